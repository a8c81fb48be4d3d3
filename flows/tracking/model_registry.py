"""One name in MLflow's model registry: its versions, their held-out scores, and the `champion` alias."""

import tempfile
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from mlflow.exceptions import MlflowException

from ..errors import InputError
from ..models.champion import Promotion, Score
from ..models.model import Model, load_model
from .model_logging import LoggedModel
from .tracker import Tracker, safe_key

CHAMPION = "champion"
_TRIAL = "trial.nik"


class Registry:
    def __init__(self, tracker: Tracker, name: str) -> None:
        self.name = name
        self._tracker, self._client, self._call = tracker, tracker.client, tracker.store.call

    def lock(self) -> AbstractContextManager[Any]:
        """Two runs that both judged themselves against the old champion could otherwise leave the worse one on top."""
        return self._tracker.workspace.lock(f"model-{safe_key(self.name)}")

    def champion(self) -> int | None:
        version = self._call(self._registered).aliases.get(CHAMPION)
        return None if version is None else int(version)

    def set_champion(self, version: int) -> None:
        self._call(self._client.set_registered_model_alias, self.name, CHAMPION, str(version))

    def add_version(self, logged: LoggedModel, score: Score | None, verdict: Promotion) -> int:
        tags = {"promoted": str(verdict.promote).lower(), "verdict": verdict.reason}
        if score is not None:
            tags |= {"held_out_accuracy": repr(score.accuracy), "held_out_rows": str(score.rows)}
        create = self._client.create_model_version
        return int(
            self._call(create, self.name, logged.location, logged.run_id, tags, model_id=logged.model_id).version
        )

    def recorded_score(self, version: int) -> Score | None:
        tags = self._version(version).tags
        try:
            rows = int(tags["held_out_rows"])
            return Score(round(float(tags["held_out_accuracy"]) * rows), rows) if rows > 0 else None
        except (KeyError, OverflowError, ValueError):
            return None

    def keep_trial(self, run: str, trial: Model) -> None:
        with self._tracker.workspace.writing(), tempfile.TemporaryDirectory(prefix="nik-") as folder:
            trial.save(Path(folder, _TRIAL))
            self._tracker.log_folder(run, Path(folder))

    def trial_model(self, version: int) -> Model | None:
        """None if the version's run, or that file in it, is gone."""
        run = self._version(version).run_id
        with tempfile.TemporaryDirectory(prefix="nik-") as folder:
            try:
                return load_model(self._client.download_artifacts(run, _TRIAL, folder)) if run else None
            except (InputError, MlflowException, OSError):
                return None

    def _version(self, version: int) -> Any:
        return self._call(self._client.get_model_version, self.name, str(version))

    def _registered(self) -> Any:
        try:
            return self._client.create_registered_model(self.name)
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":
                raise
            return self._client.get_registered_model(self.name)
