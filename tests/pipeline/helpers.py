"""Tables to run on, and ways to look into MLflow, Prefect and the process table."""

import json
import os
import signal
import socket
import subprocess
import time
import uuid
from contextlib import contextmanager, suppress

import httpx
import numpy as np
import pandas as pd
import psutil
import yaml
from mlflow import MlflowClient

from nikflows.data.target import Target
from nikflows.evaluation.goal import Goal
from nikflows.evaluation.metrics import METRICS
from nikflows.evaluation.splitters import Shuffled
from nikflows.results import CellResult, FoldResult
from tests.conftest import NIK

PATIENCE = 300


def write_blobs(path, rows=60, seed=0, classes=("a", "b"), columns=("x", "y", "z")):
    random = np.random.default_rng(seed)
    codes = np.arange(rows) % len(classes)
    frame = pd.DataFrame(random.normal(size=(rows, len(columns))) + 1.2 * codes[:, None], columns=list(columns))
    frame["label"] = np.array(classes)[codes]
    frame.round(4).to_csv(path, index=False)
    return path


def write_yaml(path, **content):
    path.write_text(yaml.safe_dump(content, sort_keys=False))
    return path


def results_of(finished, code=0):
    assert finished.returncode == code, finished.stderr
    assert "Traceback" not in finished.stderr
    return json.loads(finished.stdout)["results"]


def numbers(results):
    """What must not depend on how or where a sweep ran."""
    keys = ("dataset", "method", "params", "fold_scores", "train_accuracy", "balanced_accuracy", "depth")
    losses = [cell["log_loss"] and round(cell["log_loss"]["mean"], 4) for cell in results]
    return [{key: cell[key] for key in keys} for cell in results], losses


def made_up_cell(dataset, method, scores, params=None, error=None, test_rows=100, metric="accuracy", seconds=1.0):
    """A cell with these figures for the deciding metric, and no predictions to speak of."""
    rows, metric = np.zeros(test_rows, dtype=int), METRICS[metric]
    classes = ["a"] if metric.task == "classification" else []
    keys = (metric.key, metric.train_key, *["balanced_accuracy"] * bool(classes))
    folds = [
        FoldResult(index, classes, rows, rows, rows, None, dict.fromkeys(keys, score) | {"fit_seconds": seconds}, 0, 1)
        for index, score in enumerate(scores)
    ]
    goal, splitter = Goal(Target(metric.task, tuple(classes)), metric), Shuffled(len(folds), 0)
    return CellResult(dataset, method, params or {}, uuid.uuid4().hex, folds, error, goal, splitter)


def mlflow_client(workspace):
    return MlflowClient(workspace if isinstance(workspace, str) else f"sqlite:///{workspace}/mlflow.db")


def runs(workspace, level=None):
    client = mlflow_client(workspace)
    ids = [experiment.experiment_id for experiment in client.search_experiments()]
    return client.search_runs(ids, f"tags.level = '{level}'" if level else "", order_by=["start_time"])


def ask_prefect(api_url, kind, **filters):
    """All flow_runs, task_runs, deployments or artifacts that match."""
    found = []
    while True:
        page = httpx.post(f"{api_url}/{kind}/filter", json=filters | {"offset": len(found)}, timeout=60)
        found += page.raise_for_status().json()
        if len(page.json()) < 200:
            return found


def of_flow_run(run):
    return {"flow_runs": {"id": {"any_": [run.data.tags["prefect.flow_run_id"]]}}}


def wait_for(condition, command=None, timeout=PATIENCE):
    deadline = time.monotonic() + timeout
    while True:
        asked = time.monotonic()
        if value := condition():
            return value
        if command is not None and command.process.poll() is not None:
            raise AssertionError(f"the command ended early:\n{command.finish().stderr}")
        assert time.monotonic() < deadline, f"waited {timeout} s in vain"
        # Asking a server is work for it too, and would slow down what is waited for.
        time.sleep(min(0.05 + 8 * (time.monotonic() - asked), 1))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Command:
    """A process in a group of its own, as a shell starts it. Its descendants are known by a mark that they inherit."""

    def __init__(self, words, folder, env):
        self.mark = uuid.uuid4().hex
        self.out, self.err = folder / f"{self.mark}.out", folder / f"{self.mark}.err"
        env = {name: value for name, value in (os.environ | env).items() if value is not None}
        with self.out.open("w") as out, self.err.open("w") as err:
            self.process = subprocess.Popen(
                list(map(str, words)),
                cwd=folder,
                env=env | {"TEST_MARK": self.mark},
                stdout=out,
                stderr=err,
                start_new_session=True,
                # A test run in the background of a shell would pass on that Ctrl-C is ignored.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )

    def stop(self, number):
        """Ctrl-C reaches the whole group, and `kill` only the one process."""
        (os.killpg if number == signal.SIGINT else os.kill)(self.process.pid, number)
        return self.finish()

    def finish(self):
        code = self.process.wait(PATIENCE)
        return subprocess.CompletedProcess(self.process.args, code, self.out.read_text(), self.err.read_text())

    def processes(self):
        alive = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get("TEST_MARK") == self.mark and process.status() != psutil.STATUS_ZOMBIE:
                    alive.append(process)
        return alive

    def leaves_nothing_behind(self):
        return wait_for(lambda: not self.processes(), timeout=60)


@contextmanager
def running(folder, *arguments, program=NIK, **env):
    command = Command([*program, *arguments], folder, env)
    try:
        yield command
    finally:
        for process in command.processes():
            with suppress(psutil.Error):
                process.kill()
        command.process.wait()
