"""Write runs to MLflow by id. Its fluent API is thread-local and opens stray runs, so nothing here uses it."""

import hashlib
import itertools
import json
import math
import re
import time
import uuid
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from types import TracebackType
from typing import Any, Self
from urllib.parse import quote, urlencode

from mlflow.entities import Metric, Param, Run, RunTag
from mlflow.exceptions import MlflowException

from ..system.leftovers import scratch_folder
from ..workspace import Workspace
from .store import check_servers, open_store

LONGEST_VALUE = 5000
DESCRIPTION = "mlflow.note.content"
COLOUR = "mlflow.runColor"


def safe_key(text: str) -> str:
    """Users' text as one part of an MLflow key or artifact path. Different texts get different keys."""
    safe = re.sub(r"[^A-Za-z0-9_-]+", "_", text)[:80]
    if safe == text and text:
        return text
    return f"{safe.strip('_')}_{hashlib.sha256(text.encode(errors='replace')).hexdigest()[:8]}"


def as_text(value: Any) -> str:
    text = value if isinstance(value, str) else json.dumps(value, default=str, ensure_ascii=False)
    return text if len(text) <= LONGEST_VALUE else f"{text[:LONGEST_VALUE]}…"


class Tracker:
    """Opens, fills and closes runs. As a context manager it closes those still open, as FAILED or KILLED."""

    def __init__(
        self,
        workspace: Workspace,
        tags: Mapping[str, str] | None = None,
        on_open: Callable[[str], None] | None = None,
    ) -> None:
        self.workspace = workspace
        check_servers(workspace)
        self.store = open_store(workspace)
        self.client = self.store.client
        self._tags = dict(tags or {})
        self._on_open = on_open or (lambda run_id: None)
        self._open: dict[str, str] = {}
        """Where each open run keeps its artifacts."""

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        status = "FINISHED" if error is None else "FAILED" if isinstance(error, Exception) else "KILLED"
        try:
            for run_id in list(self._open):
                self.end_run(run_id, status, error=str(error) if status == "FAILED" else None)
        except Exception:
            if error is None:
                raise

    def experiment(self, name: str) -> str:
        """The id of that experiment. The name of a deleted one cannot be used again, so it gets a number."""
        name = name[:200]
        with self.workspace.lock("mlflow"):
            for candidate in itertools.chain([name], (f"{name} ({number})" for number in itertools.count(2))):
                found = self.store.call(self.client.get_experiment_by_name, candidate)
                if found is None:
                    return self.store.call(self._create_experiment, candidate)
                if found.lifecycle_stage == "active":
                    return str(found.experiment_id)
        raise AssertionError("unreachable")

    def start_run(
        self,
        experiment_id: str,
        name: str,
        tags: Mapping[str, Any] | None = None,
        params: Mapping[str, Any] | None = None,
        parent: str | None = None,
        started: float | None = None,
        description: str = "",
    ) -> str:
        """MLflow shows a description as Markdown on one page and as it is on another, so give plain words of nik's."""
        all_tags = {key: as_text(value) for key, value in (self._tags | dict(tags or {})).items()}
        if description := self._with_link(description):
            all_tags[DESCRIPTION] = description
        if parent:
            all_tags["mlflow.parentRunId"] = parent
        # The run is noted before it exists, so that no moment of death can leave it running unnoticed.
        all_tags["nik.token"] = token = uuid.uuid4().hex
        self._on_open(f"{experiment_id}:{token}")

        def create() -> Run:
            created = self.client.create_run(experiment_id, _milliseconds(started), all_tags, name[:250])
            self._open[created.info.run_id] = created.info.artifact_uri  # inside the call, which a signal waits for
            return created

        run = self.store.call(create)
        if params:
            self.log(run.info.run_id, params=params)
        return str(run.info.run_id)

    def resume_run(self, run: Run) -> str:
        token = uuid.uuid4().hex
        self._on_open(f"{run.info.experiment_id}:{token}")
        moved = moved_link(run, self._tags["prefect.url"]) if "prefect.url" in self._tags else {}
        self.log(run.info.run_id, tags=self._tags | moved | {"nik.token": token})
        self._open[run.info.run_id] = run.info.artifact_uri
        self.store.call(self.client.update_run, run.info.run_id, status="RUNNING")
        if "error" in run.data.tags:
            self.store.call(self.client.delete_tag, run.info.run_id, "error")
        return str(run.info.run_id)

    def end_run(
        self, run_id: str, status: str = "FINISHED", error: str | None = None, ended: float | None = None
    ) -> None:
        if error:
            self.log(run_id, tags={"error": error})

        def end() -> None:
            self.client.set_terminated(run_id, status, _milliseconds(ended))
            self._open.pop(run_id, None)

        self.store.call(end)

    def describe(self, run_id: str, description: str) -> None:
        self.log(run_id, tags={DESCRIPTION: self._with_link(description)})

    def rename_run(self, run_id: str, name: str) -> None:
        self.store.call(self.client.update_run, run_id, name=name[:250])

    def delete_run(self, run_id: str) -> None:
        self.store.call(self.client.delete_run, run_id)

    def log(
        self,
        run_id: str,
        metrics: Mapping[str, float | None] | None = None,
        series: Mapping[str, Iterable[tuple[int, float]]] | None = None,
        params: Mapping[str, Any] | None = None,
        tags: Mapping[str, Any] | None = None,
        at: float | None = None,
    ) -> None:
        """Log final values, (step, value) series, parameters and tags. Missing and non-finite values are left out.

        Logging the same values with the same `at` a second time adds nothing.
        """
        points = [(key, 0, value) for key, value in (metrics or {}).items()]
        points += [(key, step, value) for key, steps in (series or {}).items() for step, value in steps]
        timestamp = _milliseconds(at)
        rows = [
            Metric(key, float(value), timestamp, int(step))
            for key, step, value in points
            if value is not None and math.isfinite(value)
        ]
        self.store.call(
            self.client.log_batch,
            run_id,
            metrics=rows,
            params=[Param(key, as_text(value)) for key, value in (params or {}).items()],
            tags=[RunTag(key, as_text(value)) for key, value in (tags or {}).items()],
            synchronous=True,
        )

    def log_gap(self, run_id: str, key: str) -> None:
        """Give the run an empty row in that metric's chart. Any value, whenever it is logged, takes its place."""
        self.store.call(self.client.log_metric, run_id, key, math.nan, timestamp=0, synchronous=True)

    def log_files(self, run_id: str, files: Mapping[str, bytes | str]) -> None:
        """Store artifacts, given by relative path and content."""
        with self.workspace.writing(), scratch_folder() as folder:
            for name, content in files.items():
                path = folder / name
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content.encode() if isinstance(content, str) else content)
            self.log_folder(run_id, folder)

    def log_folder(self, run_id: str, folder: Path) -> None:
        self.store.log_artifacts(run_id, folder, self._open.get(run_id))

    def find_runs(self, experiment_id: str, tag: str, value: str) -> list[Run]:
        """The runs with that tag, newest first. The value is an id or a hash, never users' text."""
        if not re.fullmatch(r"[\w-]+", value):
            raise ValueError(f"expected an id or a hash, got {value!r}")
        return self._search(experiment_id, f"tags.`{tag}` = '{value}'")

    def close_abandoned(self, notes: set[str]) -> None:
        """Mark as KILLED the runs that dead processes noted through `on_open` and left running."""
        for experiment_id in filter(str.isdigit, {note.partition(":")[0] for note in notes}):
            for run in self._search(experiment_id, "attributes.status = 'RUNNING'"):
                if f"{experiment_id}:{run.data.tags.get('nik.token')}" in notes:
                    self.end_run(run.info.run_id, "KILLED")

    def run_url(self, experiment_id: str, run_id: str) -> str:
        return f"{self.store.ui_url}/#/experiments/{experiment_id}/runs/{run_id}?workflowType=machine_learning"

    def _with_link(self, description: str) -> str:
        url = self._tags.get("prefect.url")
        return (f"{description} In Prefect: {url}" if url else description).strip()

    def _search(self, experiment_id: str, condition: str) -> list[Run]:
        return self.store.search(self.client.search_runs, [experiment_id], condition)

    def _create_experiment(self, name: str) -> str:
        location = None if self.store.is_served else (self.store.artifact_root / safe_key(name)).as_uri()
        try:
            tags = {"mlflow.experimentKind": "custom_model_development"}
            return str(self.client.create_experiment(name, artifact_location=location, tags=tags))
        except MlflowException:
            # Another workspace on the same server may have been first.
            if (found := self.client.get_experiment_by_name(name)) is None:
                raise
            return str(found.experiment_id)


def runs_url(ui_url: str, experiment_id: str, **query: str) -> str:
    words = urlencode({"workflowType": "machine_learning", **query}, quote_via=quote)
    return f"{ui_url}/#/experiments/{experiment_id}/runs?{words}"


def moved_link(run: Run, url: str) -> dict[str, str]:
    """The tags that point a run at another page of Prefect. What a user added to its description stays."""
    old, description = run.data.tags.get("prefect.url"), run.data.tags.get(DESCRIPTION)
    return {"prefect.url": url} | ({DESCRIPTION: description.replace(old, url)} if old and description else {})


def _milliseconds(seconds: float | None) -> int:
    return round(1000 * (time.time() if seconds is None else seconds))
