"""From an address to the model file inside a logged model. A name that is unknown gets a list of those that exist."""

import os
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from mlflow.artifacts import download_artifacts, list_artifacts
from mlflow.exceptions import MlflowException

from ..data.text import listing, names, printable, quoted
from ..errors import InputError
from ..models.model import Model, load_model
from ..system.leftovers import scratch_folder
from ..system.urls import without_credentials
from ..workspace import Workspace
from .store import Store, open_store

CHAMPION = "champion"
_REGISTERED = re.compile(r"models:/+(?P<name>[^/@]+)(?:@(?P<alias>[^/@]*)|/(?P<version>[^/@]*))?/?")
_OF_A_RUN = re.compile(r"runs:/+(?P<run>\w{1,200})/model/?", re.ASCII)
_LOGGED = re.compile(r"m-[0-9a-f]{32}")
_LATEST = "latest"
_MOST_LISTED = 30


def look_up(address: str, workspace: str | Path | None) -> Model:
    found = _REGISTERED.fullmatch(address) or _OF_A_RUN.fullmatch(address)
    if found is None:
        raise InputError(
            f"{quoted(address, 200)} is not a model's address. Write models:/NAME@ALIAS, models:/NAME/3, "
            "models:/NAME/latest, models:/m-ID or runs:/RUN_ID/model."
        )
    root = Workspace.locate(workspace)
    if not os.environ.get("MLFLOW_TRACKING_URI") and not Workspace(root).mlflow_db.exists():
        raise InputError(
            f"There is no workspace at {root} to look up {printable(address)} in. Name the one that it was trained in "
            "with --workspace, or set MLFLOW_TRACKING_URI."
        )
    store = open_store(Workspace.open(root))
    if found.re is _OF_A_RUN:
        return _of_run(store, found["run"])
    if found["alias"] is found["version"] is None and _LOGGED.fullmatch(found["name"]):
        return _by_id(store, found["name"])
    return _registered(store, **found.groupdict())


def find(store: Store, getter: Callable[..., Any], *args: str) -> Any:
    """None only if MLflow says that there is no such thing. Any other failure is a WorkError."""

    def get() -> Any:
        try:
            return getter(*args)
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
            return None

    return store.call(get)


def versions_of(store: Store, name: str) -> list[Any]:
    # MLflow's filters cannot escape a quote, so a name with one is picked out here.
    condition = None if re.search(r"['\"\\]", name) else f"name = '{name}'"
    return [each for each in store.search(store.client.search_model_versions, condition) if each.name == name]


def download_model(store: Store, folder_uri: str, file: str) -> Model | None:
    """None if the folder has no such file. It is listed first: a failed download may be just an outage."""
    if file not in (Path(entry.path).name for entry in store.call(list_artifacts, folder_uri, tracking_uri=store.uri)):
        return None
    with scratch_folder() as folder:
        uri = f"{folder_uri}/{file}"
        return load_model(store.call(download_artifacts, uri, dst_path=str(folder), tracking_uri=store.uri))


def _registered(store: Store, name: str, alias: str | None, version: str | None) -> Model:
    client = store.client
    if (registered := find(store, client.get_registered_model, name)) is None:
        known = sorted(model.name for model in store.search(client.search_registered_models))
        way_out = f"The models are {names(known, _MOST_LISTED)}" if known else "Add one with nik train --register"
        raise InputError(f"There is no registered model {quoted(name)} in {_place(store)}. {way_out}.")
    aliases = {known: str(number) for known, number in registered.aliases.items()}
    number = (version if alias is None else aliases.get(alias)) or ""
    if (alias or "").lower() == _LATEST or (version and not version.isdigit()):
        number = _latest(store, name, (alias or version or "").lower())
    entry = find(store, client.get_model_version, name, number) if re.fullmatch("[0-9]{1,9}", number) else None
    if entry is None:
        lacks = f"has no alias {quoted(alias)}" if alias else f"has no version {quoted(version)}"
        raise InputError(
            f"The model {quoted(name)} {lacks if alias or version else 'needs @ALIAS or /VERSION after its name'}. "
            f"Its aliases: {names(sorted(aliases), _MOST_LISTED) or 'none'}. Its versions: {_versions(store, name)}."
        )
    location = store.call(client.get_model_version_download_uri, name, number)
    model = _logged(store, location, f"Version {number} of {quoted(name)}")
    is_champion = aliases.get(CHAMPION) == str(entry.version)
    return replace(model, run_id=entry.run_id or None, name=name, version=int(entry.version), is_champion=is_champion)


def _latest(store: Store, name: str, stage: str) -> str:
    """The highest version of all, or of a stage such as Production. Empty if there is none."""
    found = [int(each.version) for each in versions_of(store, name) if stage in (_LATEST, each.current_stage.lower())]
    return str(max(found, default=""))


def _by_id(store: Store, model_id: str) -> Model:
    if (logged := find(store, store.client.get_logged_model, model_id)) is None:
        raise InputError(f"There is no logged model {model_id} in {_place(store)}. MLflow's Models tab lists them.")
    return replace(_logged(store, logged.artifact_location, f"The model {model_id}"), run_id=logged.source_run_id)


def _of_run(store: Store, run_id: str) -> Model:
    if (run := find(store, store.client.get_run, run_id)) is None:
        raise InputError(f"There is no run {run_id} in {_place(store)}. `nik train` prints the address of its model.")
    outputs = run.outputs.model_outputs if run.outputs else []
    logged = find(store, store.client.get_logged_model, outputs[-1].model_id) if outputs else None
    if logged is None:
        raise InputError(f"The run {run_id} has no model. Only a finished run of `nik train` has one.")
    return replace(_logged(store, logged.artifact_location, f"The model of run {run_id}"), run_id=run_id)


def _logged(store: Store, location: str, what: str) -> Model:
    if (model := download_model(store, f"{location.rstrip('/')}/artifacts", "model.nik")) is None:
        raise InputError(f"{what} holds no nik model file: nik did not train it, or its files are gone. Use another.")
    return model


def _versions(store: Store, name: str) -> str:
    return (
        listing(sorted((int(each.version) for each in versions_of(store, name)), reverse=True), _MOST_LISTED) or "none"
    )


def _place(store: Store) -> str:
    return without_credentials(store.uri) if os.environ.get("MLFLOW_TRACKING_URI") else str(store.workspace.root)
