"""MLflow's UI on a workspace, and the links into and out of it."""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import UUID

from mlflow.entities import Run

from ..errors import InputError
from ..settings.yaml_files import suggestion
from .store import Store
from .tracker import Tracker, moved_link, runs_url
from .views import has_view, view_url

_TOP_RUNS = "tags.level != 'fold'"


def log_file(store: Store) -> Path:
    return store.workspace.live / "mlflow-ui.log"


@contextmanager
def mlflow_ui(store: Store, port: int) -> Iterator[subprocess.Popen[bytes]]:
    # By default MLflow starts sixteen processes, most of them for background jobs that nik has no use for.
    settings = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_BACKEND_STORE_URI": store.uri}
    settings["MLFLOW_ENABLE_AI_GATEWAY"] = "false"
    options = ["--host", "127.0.0.1", "--port", str(port), "--workers", "1", "--no-serve-artifacts"]
    options += ["--default-artifact-root", store.artifact_root.as_uri()]
    with store.workspace.writing(), log_file(store).open("wb") as log:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", f"{__package__}.ui_process", str(os.getpid()), "server", *options],
            env=os.environ | settings,
            cwd=store.workspace.live,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    try:
        yield process
    finally:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def landing_url(tracker: Tracker, experiment: str | None) -> str:
    """What the latest command printed, in that experiment or in any."""
    store, ids = tracker.store, _experiment_ids(tracker)
    if experiment is not None and experiment not in ids:
        raise InputError(f"There is no experiment {experiment!r}. {suggestion(experiment, ids)}")
    chosen = list(ids.values()) if experiment is None else [ids[experiment]]
    latest = store.call(store.client.search_runs, chosen, f"{_TOP_RUNS} and tags.level != 'rank'", max_results=1)
    if not latest:
        return (
            runs_url(store.ui_url, chosen[0])
            if experiment
            else f"{store.ui_url}/#/experiments?workflowType=machine_learning"
        )
    level, experiment_id, run_id = latest[0].data.tags["level"], latest[0].info.experiment_id, latest[0].info.run_id
    if level == "summary" and has_view(tracker, experiment_id, run_id):
        return view_url(store.ui_url, experiment_id, run_id)
    if level in ("summary", "method", "baseline"):
        # A comparison that is under way or was stopped, or one whose release saved no views.
        return runs_url(store.ui_url, experiment_id, searchFilter="tags.level = 'method'", compareRunsMode="CHART")
    return tracker.run_url(experiment_id, run_id)


def run_tags(tracker: Tracker) -> dict[str, dict[str, str]]:
    """Those of every run of nik's but the folds, by id."""
    return {run.info.run_id: run.data.tags for run in _search(tracker, _TOP_RUNS)}


def runs_of_flow(tracker: Tracker, flow_run_id: str) -> list[Run]:
    return _search(tracker, f"tags.`prefect.flow_run_id` = '{UUID(flow_run_id)}'")


def relink(tracker: Tracker, flow_run_id: str, url: str) -> None:
    # Folds go first, since it is by the other runs that an unfinished move is noticed.
    for run in sorted(runs_of_flow(tracker, flow_run_id), key=lambda run: run.data.tags.get("level") != "fold"):
        tracker.log(run.info.run_id, tags=moved_link(run, url))


def _experiment_ids(tracker: Tracker) -> dict[str, str]:
    return {found.name: found.experiment_id for found in tracker.store.search(tracker.client.search_experiments)}


def _search(tracker: Tracker, condition: str) -> list[Run]:
    return tracker.store.search(tracker.client.search_runs, list(_experiment_ids(tracker).values()), condition)
