"""Where MLflow keeps its data: the user's tracking server, or a SQLite database in the workspace."""

import os
import re
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from mlflow import MlflowClient
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
from mlflow.utils.credentials import get_default_host_creds
from mlflow.utils.databricks_utils import get_databricks_host_creds
from mlflow.utils.rest_utils import http_request

from ..errors import WorkError
from ..system.signals import uninterrupted
from ..system.urls import without_credentials
from ..workspace import Workspace
from .address import artifact_root, kind_of, local_uri, own_stores, tracking_uri
from .database import prepare_database
from .failures import explained

Result = TypeVar("Result")

OLDEST_SERVER = (3, 16)
"""Version 2 has no logged models, and before 3.16 a tag holds 5,000 characters, which is less than a saved view."""

_first_files: dict[str, int] = {}


@dataclass(frozen=True)
class Store:
    workspace: Workspace
    uri: str
    client: MlflowClient

    @property
    def is_served(self) -> bool:
        """Whether a server stands behind the address, with a UI and a place for artifacts of its own."""
        return kind_of(self.uri) in ("server", "databricks")

    @property
    def ui_url(self) -> str:
        if kind_of(self.uri) == "databricks":
            return f"{self.call(get_databricks_host_creds, self.uri).host.rstrip('/')}/ml"
        if self.is_served:
            return without_credentials(self.uri).rstrip("/")
        return f"http://127.0.0.1:{self.workspace.read_manifest()['mlflow_port']}"

    @property
    def artifact_root(self) -> Path:
        """Where new experiments keep their artifacts, unless the store is served."""
        return artifact_root(self.workspace)

    def call(self, function: Callable[..., Result], *args: Any, **kwargs: Any) -> Result:
        """Make a call to MLflow, and explain its failure. MLflow itself waits for a locked database or a server."""
        # Stopped inside a query, SQLite would keep its lock, and no run could be closed.
        with explained(self.uri, self.workspace), nullcontext() if self.is_served else uninterrupted():
            return function(*args, **kwargs)

    def search(self, function: Callable[..., Any], *args: Any, **kwargs: Any) -> list[Any]:
        """Every page of one of the client's `search_` calls."""
        found = list(page := self.call(function, *args, **kwargs))
        while page.token:
            found += (page := self.call(function, *args, **kwargs, page_token=page.token))
        return found

    def log_artifacts(self, run_id: str, folder: Path, location: str | None = None) -> None:
        """The client's own call remembers a run's folder for the life of the process, even if the workspace moves.

        `location` is the run's `artifact_uri`, where the caller has it at hand.
        """
        location = location or self.call(self.client.get_run, run_id).info.artifact_uri
        self.call(get_artifact_repository(location, tracking_uri=self.uri).log_artifacts, str(folder))


def open_store(workspace: Workspace) -> Store:
    uri = address = tracking_uri(workspace)
    # Two processes that create the database at once crash in its migrations.
    with explained(uri, workspace), workspace.lock("mlflow"):
        _link_artifacts(workspace)
        if is_local := uri == local_uri(workspace):
            workspace.begin_database(workspace.mlflow_db)
            prepare_database(workspace)
            address = _address_of_this_file(workspace)
        client = MlflowClient(tracking_uri=address, registry_uri=os.environ.get("MLFLOW_REGISTRY_URI") or address)
        client.search_experiments(max_results=1)
        if is_local:
            workspace.finish_database(workspace.mlflow_db)
    return Store(workspace, uri, client)


def check_servers(workspace: Workspace) -> None:
    """Refuse a server that is too old to record in. One that does not tell its version is tried."""
    for variable, uri in own_stores().items():
        if not uri.startswith(("http://", "https://")):
            continue
        with explained(uri, workspace):
            answer = http_request(get_default_host_creds(uri), "/version", "GET", raise_on_status=False)
        found = re.match(r"(\d+)\.(\d+)[\w.]*", answer.text[:20]) if answer.ok else None
        if found and (int(found[1]), int(found[2])) < OLDEST_SERVER:
            raise WorkError(
                f"The server at {without_credentials(uri)} runs MLflow {found[0]}, and nik needs MLflow "
                f"{OLDEST_SERVER[0]}.{OLDEST_SERVER[1]} or later. Upgrade it, or unset {variable}."
            )


def _link_artifacts(workspace: Workspace) -> None:
    if (link := artifact_root(workspace)) != workspace.artifacts and not link.exists():
        workspace.artifacts.mkdir(exist_ok=True)
        link.parent.mkdir(parents=True, exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(workspace.artifacts)


def _address_of_this_file(workspace: Workspace) -> str:
    """MLflow keeps an address's connection open, so a database that was deleted and made again needs another one."""
    if not workspace.mlflow_db.exists():
        workspace.mlflow_db.touch()
    uri, file = local_uri(workspace), workspace.mlflow_db.stat().st_ino
    return uri if _first_files.setdefault(uri, file) == file else f"{uri}?timeout=20.{file}"
