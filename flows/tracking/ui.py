"""MLflow's UI on a workspace."""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..errors import InputError
from ..settings.yaml_files import suggestion
from .store import Store
from .tracker import comparison_url


def log_file(store: Store) -> Path:
    return store.workspace.live / "mlflow-ui.log"


@contextmanager
def mlflow_ui(store: Store, port: int) -> Iterator[subprocess.Popen[bytes]]:
    # By default MLflow starts sixteen processes, most of them for background jobs that nik has no use for.
    settings = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_BACKEND_STORE_URI": store.uri}
    settings["MLFLOW_ENABLE_AI_GATEWAY"] = "false"
    options = ["--host", "127.0.0.1", "--port", str(port), "--workers", "1", "--no-serve-artifacts"]
    options += ["--default-artifact-root", store.workspace.artifacts.as_uri()]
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


def landing_url(store: Store, experiment: str | None) -> str:
    """The comparison of methods in that experiment, or else in the one that was last written to."""
    ids = {found.name: found.experiment_id for found in store.call(store.client.search_experiments)}
    if experiment is not None:
        if experiment not in ids:
            raise InputError(f"There is no experiment {experiment!r}. {suggestion(experiment, ids)}")
        return comparison_url(store.ui_url, ids[experiment])
    if latest := store.call(store.client.search_runs, list(ids.values()), "tags.level = 'method'", max_results=1):
        return comparison_url(store.ui_url, latest[0].info.experiment_id)
    return f"{store.ui_url}/#/experiments?workflowType=machine_learning"
