"""Real MLflow and Prefect servers that go away in the middle of a run, and servers that refuse."""

import json
import signal
import socket
import sqlite3
import sys
import threading
from contextlib import closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest

from nikflows.runtime.checkpoints import Checkpoints
from nikflows.runtime.server import answers
from nikflows.tracking.store import open_store
from nikflows.workspace import Workspace
from tests.pipeline.helpers import (
    ask_prefect,
    free_port,
    mlflow_client,
    of_flow_run,
    results_of,
    running,
    runs,
    wait_for,
    write_yaml,
)
from tests.pipeline.test_interruption import NO_SERVER, assert_nothing_lost_or_doubled, saved_folds

pytestmark = pytest.mark.slow

QUICK = ("compare", "wine", "--methods", "svm", "--folds", 3, "--workers", 1, "--json")


class Cable:
    """A port that leads to a real server, and can be cut and mended."""

    def __init__(self, url):
        self.target, self.port, self.sockets = urlsplit(url).port, free_port(), []
        self.url = url.replace(f":{self.target}", f":{self.port}")
        self.mend()

    def mend(self):
        self.sockets.append(listener := socket.create_server(("127.0.0.1", self.port)))
        threading.Thread(target=self._accept, args=(listener,), daemon=True).start()

    def cut(self, seconds=None):
        while self.sockets:
            with suppress(OSError), self.sockets.pop(0) as end:
                end.shutdown(socket.SHUT_RDWR)
        if seconds:
            threading.Timer(seconds, self.mend).start()

    def _accept(self, listener):
        with suppress(OSError):
            while True:
                ends = [listener.accept()[0], socket.create_connection(("127.0.0.1", self.target))]
                self.sockets += ends
                for pair in (ends, ends[::-1]):
                    threading.Thread(target=self._carry, args=pair, daemon=True).start()

    def _carry(self, source, sink):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)


@contextmanager
def after_the_second_fold(event):
    original, saved = Checkpoints.save, []

    def save(*args):
        saved.append(original(*args))
        if len(saved) == 2:
            event()

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Checkpoints, "save", save)
        yield
    assert len(saved) >= 2


def test_an_mlflow_server_that_fails_in_a_run_costs_no_fold(nik, workspace, new_workspace, monkeypatch):
    home, port = new_workspace(), free_port()
    options = ("--port", port, "--workers", 1, "--backend-store-uri", f"sqlite:///{home}/mlflow.db")
    settings = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_ENABLE_AI_GATEWAY": "false"}
    with running(home, *options, program=[sys.executable, "-m", "mlflow", "server"], **settings) as server:
        wait_for(lambda: answers(f"http://127.0.0.1:{port}/health"), server)
        cable = Cable(f"http://127.0.0.1:{port}")
        monkeypatch.setenv("MLFLOW_TRACKING_URI", cable.url)

        with pytest.MonkeyPatch.context() as patch, after_the_second_fold(cable.cut):
            patch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
            failed = nik(*QUICK)
        assert failed.returncode == 1
        assert f"Cannot use MLflow at {cable.url}" in failed.stderr
        assert "Check that it is running" in failed.stderr

        cable.mend()
        resumed = nik(*QUICK)
        (cell,) = results_of(resumed)
        assert json.loads(resumed.stdout)["reused_folds"] >= 2
        assert json.loads(resumed.stdout)["mlflow_url"].startswith(cable.url)
        assert_nothing_lost_or_doubled(cable.url, cells=1, folds=3)
        assert "folds.csv" in [artifact.path for artifact in mlflow_client(cable.url).list_artifacts(cell["run_id"])]

        with after_the_second_fold(lambda: cable.cut(seconds=0.5)):
            results_of(nik(*QUICK, "--fresh"))
        assert [run.info.status for run in runs(cable.url, "fold")] == ["FINISHED"] * 6
        cable.cut()
    assert not runs(workspace)
    assert not (workspace / "artifacts").exists()


def test_a_short_outage_of_the_users_prefect_server_loses_no_task(nik, workspace, prefect_server, monkeypatch):
    cable = Cable(prefect_server)
    monkeypatch.setenv("PREFECT_API_URL", cable.url)
    with after_the_second_fold(lambda: cable.cut(seconds=0.5)):
        results_of(nik(*QUICK))
    cable.cut()
    flow_run = of_flow_run(runs(workspace, "method")[0])

    def evaluated():
        tasks = ask_prefect(prefect_server, "task_runs", **flow_run)
        return [task["state_type"] for task in tasks if task["name"].startswith("evaluate wine svm")]

    wait_for(lambda: evaluated() == ["COMPLETED"] * 3, timeout=60)
    assert ask_prefect(prefect_server, "flow_runs", **flow_run)[0]["state_type"] == "COMPLETED"


FROM_A_NOTEBOOK = """
import asyncio, json, psutil, nikflows

def servers():
    return [child.pid for child in psutil.Process().children() if "server_process" in " ".join(child.cmdline())]

async def cell(seed):
    table = nikflows.compare("wine", methods="svm", folds=2, seed=seed)
    return table.error.isna().all().item(), servers()

print(json.dumps([asyncio.run(cell(seed)) for seed in (1, 2)]))
"""


def test_a_command_ends_when_its_own_server_dies_and_python_calls_share_the_next(
    new_workspace, prefect_server, prefect_workspace, tmp_path
):
    workspace = new_workspace()
    if prefect_workspace.prefect_db.exists():  # spares the migrations
        with closing(sqlite3.connect(prefect_workspace.prefect_db)) as shared:
            shared.execute("VACUUM INTO ?", [str(workspace / "prefect.db")])
    own = NO_SERVER | {"NIK_WORKSPACE": str(workspace)}
    methods = {"svm": {}, "boosting": {"max_iter": 10**7, "min_samples_leaf": 1}}  # would take hours
    config = write_yaml(tmp_path / "c.yaml", data="wine", methods=methods, folds=2, workers=1)
    with running(tmp_path, "compare", "--config", config, **own) as command:
        wait_for(lambda: len(runs(workspace, "fold")) == 2, command)
        (server,) = (process for process in command.processes() if "server_process" in " ".join(process.cmdline()))
        server.send_signal(signal.SIGKILL)
        command.process.wait(30)
        ended = command.finish()
        assert command.processes() == []
    assert ended.returncode == 1
    assert "Prefect server" in ended.stderr.splitlines()[-1]
    assert "Traceback" not in ended.stderr
    assert saved_folds(workspace) == 2
    assert "RUNNING" not in {run.info.status for run in runs(workspace)}
    stopped = runs(workspace, "method")[0].data.tags["prefect.flow_run_id"]

    with running(tmp_path, "-c", FROM_A_NOTEBOOK, program=[sys.executable], **own) as python:
        finished = python.finish()
        assert python.processes() == []
    assert finished.returncode == 0, finished.stderr
    first, second = json.loads(finished.stdout)
    assert first == second
    assert (first[0], len(first[1])) == (True, 1)
    ids = [stopped, *(run.data.tags["prefect.flow_run_id"] for run in runs(workspace, "method")[-2:])]
    with closing(sqlite3.connect(workspace / "prefect.db")) as history:
        states = dict(history.execute("SELECT id, state_type FROM flow_run"))
        query = "SELECT count(*) FROM task_run WHERE flow_run_id = ? AND name LIKE 'evaluate wine svm%'"
        assert [history.execute(query, [run_id]).fetchone() for run_id in ids[1:]] == [(2,), (2,)]
    assert [states[run_id] for run_id in ids] == ["CRASHED", "COMPLETED", "COMPLETED"]


@contextmanager
def answering(status, body, version=None):
    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            content = (version if version and self.path == "/version" else body).encode()
            self.send_response(200 if self.path.endswith("/health") else status)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_POST = answer

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@pytest.mark.parametrize(
    ("variable", "status", "body", "remedy"),
    [
        ("MLFLOW_TRACKING_URI", 401, "You are not authenticated.", "set MLFLOW_TRACKING_USERNAME"),
        ("MLFLOW_TRACKING_URI", 401, '{"detail": "from a proxy"}', "set MLFLOW_TRACKING_USERNAME"),
        ("MLFLOW_TRACKING_URI", 403, "Permission denied", "ask its owner for the right"),
        ("MLFLOW_TRACKING_URI", 403, '{"error_code": "PERMISSION_DENIED"}', "ask its owner for the right"),
        ("MLFLOW_TRACKING_URI", 403, "Invalid Host header", "--allowed-hosts"),
        ("PREFECT_API_URL", 401, '{"exception_message": "Unauthorized"}', "set PREFECT_API_AUTH_STRING"),
        ("PREFECT_API_URL", 403, "Forbidden", "ask its owner for the right"),
    ],
)
def test_a_server_that_refuses_gets_the_remedy_for_that(nik, workspace, monkeypatch, variable, status, body, remedy):
    with answering(status, body) as url:
        monkeypatch.setenv(variable, url)
        finished = nik(*QUICK)
    assert finished.returncode == 1
    assert remedy in finished.stderr
    assert "is running" not in finished.stderr


@pytest.mark.parametrize(("variable", "path"), [("MLFLOW_TRACKING_URI", ""), ("PREFECT_API_URL", "/api")])
@pytest.mark.parametrize("password", ["secret", "secret/hush"])
def test_an_unreachable_server_is_named_without_its_password(nik, workspace, monkeypatch, variable, path, password):
    address = f"127.0.0.1:{free_port()}{path}"
    monkeypatch.setenv(variable, f"http://me:{password}@{address}")
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    finished = nik(*QUICK)
    assert finished.returncode == 1
    assert address in finished.stderr
    assert variable in finished.stderr
    assert not any(piece in finished.stderr for piece in password.split("/"))


def test_databricks_is_a_server(nik, workspace, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "databricks")
    monkeypatch.setenv("MLFLOW_ENABLE_DB_SDK", "false")  # it would look for credentials beyond these variables
    monkeypatch.setenv("DATABRICKS_CONFIG_FILE", str(tmp_path / "none"))
    monkeypatch.setenv("DATABRICKS_TOKEN", "made-up")
    with answering(200, "{}") as url:
        monkeypatch.setenv("DATABRICKS_HOST", url)
        store = open_store(Workspace.open(workspace))
        assert (store.is_served, store.ui_url) == (True, f"{url}/ml")
    with answering(401, "Invalid access token") as url:
        monkeypatch.setenv("DATABRICKS_HOST", url)
        assert "set DATABRICKS_HOST and DATABRICKS_TOKEN" in nik(*QUICK).stderr
    assert not (tmp_path / "databricks").exists()


def test_a_folder_is_no_tracking_address(nik, workspace, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "./runs")
    assert "needs a server or a database" in nik(*QUICK).stderr
