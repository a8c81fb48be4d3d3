"""One name in MLflow's model registry: its versions, the reason for each one's fate, and the `champion` alias."""

import re
from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import Any
from urllib.parse import quote

from mlflow.exceptions import MlflowException

from ..errors import InputError
from ..evaluation.promotion import Promotion
from ..models.model import Model
from ..system.leftovers import scratch_folder
from .model_logging import LoggedModel
from .model_lookup import CHAMPION, download_model, find, versions_of
from .tracker import Tracker, as_text, safe_key

_TRIAL = "trial.nik"
_PENDING = "pending"


class Registry:
    """Every method raises WorkError if MLflow fails, so that a passing failure is never taken for an answer."""

    def __init__(self, tracker: Tracker, name: str) -> None:
        self.name = name
        self._tracker, self._store, self._client = tracker, tracker.store, tracker.client

    def lock(self) -> AbstractContextManager[Any]:
        """The runs of one workspace take turns."""
        return self._tracker.workspace.lock(f"model-{safe_key(self.name)}")

    def champion(self) -> int | None:
        registered = find(self._store, self._client.get_registered_model, self.name)
        version = registered and registered.aliases.get(CHAMPION)
        return None if version is None else int(version)

    def describe(self, description: str) -> None:
        """Create the registered model if it is new. A description that it has already is kept."""
        if not self._store.call(self._create_or_get).description:
            self._store.call(self._client.update_registered_model, self.name, _markdown_text(description))

    def add_version(self, logged: LoggedModel, promotion: Promotion, description: str, tags: Mapping[str, Any]) -> int:
        tags = {**tags, "verdict": promotion.reason, "promoted": _PENDING if promotion.promoted else "false"}
        created = self._store.call(
            self._client.create_model_version,
            self.name,
            logged.location,
            logged.run_id,
            {key: as_text(value) for key, value in tags.items()},
            description=_markdown_text(description),
            model_id=logged.model_id,
        )
        return int(created.version)

    def versions_that_won(self, pending: bool) -> set[int]:
        """Those that were promoted and, with `pending`, those that are about to be."""
        states = ("true", _PENDING) if pending else ("true",)
        return {
            int(each.version) for each in versions_of(self._store, self.name) if each.tags.get("promoted") in states
        }

    def set_champion(self, version: int) -> None:
        self._store.call(self._client.set_registered_model_alias, self.name, CHAMPION, str(version))

    def settle(self, version: int, promotion: Promotion, description: str) -> None:
        self._store.call(self._client.update_model_version, self.name, str(version), _markdown_text(description))
        for key, value in (("verdict", as_text(promotion.reason)), ("promoted", str(promotion.promoted).lower())):
            self._store.call(self._client.set_model_version_tag, self.name, str(version), key, value)

    def version_url(self, version: int) -> str:
        return f"{self._store.ui_url}/#/models/{quote(self.name, safe='')}/versions/{version}"

    def trial_model(self, version: int) -> Model | None:
        """None if the version's run, or that file in it, is gone or cannot be read by this nik."""
        run_id = self._store.call(self._client.get_model_version, self.name, str(version)).run_id
        run = find(self._store, self._client.get_run, run_id) if run_id else None
        try:
            return run and download_model(self._store, run.info.artifact_uri, _TRIAL)
        except InputError:
            return None

    def _create_or_get(self) -> Any:
        try:
            return self._client.create_registered_model(self.name)
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise
            return self._client.get_registered_model(self.name)


def keep_trial(tracker: Tracker, run: str, trial: Model) -> None:
    with tracker.workspace.writing(), scratch_folder() as folder:
        trial.save(folder / _TRIAL)
        tracker.log_folder(run, folder)


def _markdown_text(text: str) -> str:
    """MLflow shows descriptions as Markdown, and these name users' columns and classes."""
    escaped = re.sub(r"[\\`*\[\]<>&~|]|(?<![^\W_])_|_(?![^\W_])", lambda sign: f"&#{ord(sign[0])};", text)
    return escaped if len(escaped) <= 5000 else escaped[:4999] + "…"
