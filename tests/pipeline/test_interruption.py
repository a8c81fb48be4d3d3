"""Real signals, sent to real commands."""

import json
import signal
import sqlite3
import sys
from collections import Counter
from contextlib import closing

import httpx
import pytest
from mlflow import MlflowClient
from mlflow.store.artifact.local_artifact_repo import LocalArtifactRepository

from nikflows.runtime.server import answers
from nikflows.tracking.store import open_store
from nikflows.workspace import Workspace
from tests.pipeline.helpers import (
    ask_prefect,
    free_port,
    mlflow_client,
    numbers,
    of_flow_run,
    results_of,
    running,
    runs,
    wait_for,
    write_blobs,
    write_yaml,
)

pytestmark = pytest.mark.slow

NO_SERVER = {"PREFECT_API_URL": None}


def saved_folds(workspace):
    return len(list(workspace.glob("checkpoints/*/fold-*.npz")))


def assert_nothing_lost_or_doubled(workspace, cells, folds, data_sets=1):
    found = runs(workspace)
    expected = {("method", "FINISHED"): cells, ("fold", "FINISHED"): cells * folds, ("summary", "FINISHED"): 1}
    expected["baseline", "FINISHED"] = data_sets
    if data_sets > 1:
        expected["rank", "FINISHED"] = cells // data_sets
    assert Counter((run.data.tags["level"], run.info.status) for run in found) == expected
    client = mlflow_client(workspace)
    for run in found:
        assert client.list_artifacts(run.info.run_id) or run.data.tags["level"] in ("baseline", "rank")
        for key in {"test_accuracy", "cv/test_accuracy", "layer/seconds", "layer_mean/H"} & set(run.data.metrics):
            steps = [point.step for point in client.get_metric_history(run.info.run_id, key)]
            assert len(steps) == len(set(steps))


def test_a_sweep_stopped_at_several_points_ends_as_an_unbroken_one(
    nik, workspace, new_workspace, tmp_path, prefect_server
):
    write_blobs(tmp_path / "a.csv")
    write_blobs(tmp_path / "b.csv", seed=1)
    methods = {"ws": {"max_layers": 2}, "forest": {"n_estimators": 20}}
    file = write_yaml(tmp_path / "s.yaml", datasets=["a.csv", "b.csv"], methods=methods, folds=8, workers=1)
    flow_runs = []

    for number, code in ((signal.SIGKILL, -9), (signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9)):
        target = saved_folds(workspace) + 2
        with running(tmp_path, "sweep", file) as command:
            wait_for(lambda target=target: saved_folds(workspace) >= target, command)
            stopped = command.stop(number)
            assert command.leaves_nothing_behind()
        assert stopped.returncode == code, stopped.stderr
        assert "Traceback" not in stopped.stderr
        assert any(run.info.status == "RUNNING" for run in runs(workspace)) == (number == signal.SIGKILL)
        flow_runs.append(of_flow_run(runs(workspace, "method")[-1]))

    kept = saved_folds(workspace)
    resumed = nik("sweep", file, "--json")
    assert json.loads(resumed.stdout)["reused_folds"] == kept < 32
    unbroken = nik("sweep", file, "--json", "--workspace", new_workspace(), "--workers", 2)
    assert numbers(results_of(resumed)) == numbers(results_of(unbroken))
    assert_nothing_lost_or_doubled(workspace, cells=4, folds=8, data_sets=2)
    for flow_run in flow_runs:
        assert ask_prefect(prefect_server, "flow_runs", **flow_run)[0]["state_type"] == "CRASHED"
        assert "RUNNING" not in {task["state_type"] for task in ask_prefect(prefect_server, "task_runs", **flow_run)}


def test_ctrl_c_waits_for_the_query_that_it_arrives_in(workspace):
    store, steps = open_store(Workspace.open(workspace)), []

    def query():
        signal.raise_signal(signal.SIGINT)
        steps.append("finished")

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            store.call(query)
        assert (steps, signal.getsignal(signal.SIGINT)) == (["finished"], signal.default_int_handler)
    finally:
        signal.signal(signal.SIGINT, before)


class Death(BaseException):
    pass


@pytest.mark.parametrize("step", ["create_run", "log_batch", "log_artifacts", "set_terminated"])
def test_dying_after_any_write_to_mlflow_doubles_nothing(nik, workspace, tmp_path, step):
    words = ("compare", write_blobs(tmp_path / "a.csv"), "--methods", "ws", "--folds", 2, "--json")
    owner = LocalArtifactRepository if step == "log_artifacts" else MlflowClient
    original, calls = getattr(owner, step), []

    def last_breath(*args, **kwargs):
        calls.append(original(*args, **kwargs))
        if len(calls) == 2:
            raise Death
        return calls[-1]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(owner, step, last_breath)
        with pytest.raises(Death):
            nik(*words)
    results_of(nik(*words))
    assert_nothing_lost_or_doubled(workspace, cells=1, folds=2)


def test_ctrl_c_does_not_wait_for_a_long_fit_and_sigkill_is_mended_by_any_command(nik, workspace, tmp_path):
    methods = {"svm": {}, "boosting": {"max_iter": 10**7, "min_samples_leaf": 1}}
    config = write_yaml(tmp_path / "c.yaml", data="wine", methods=methods, folds=2, workers=1)
    with running(tmp_path, "compare", "--config", config) as command:
        wait_for(lambda: "svm: accuracy" in command.err.read_text(), command)
        wait_for(lambda: runs(workspace, "method")[0].info.status == "FINISHED", command)  # during the long fit
        assert command.stop(signal.SIGINT).returncode == 130  # the fit itself would take hours
    with running(tmp_path, "compare", "--config", config, "--time-limit", 3600) as command:
        wait_for(lambda: len(command.processes()) == 2, command)
        command.stop(signal.SIGKILL)
        assert command.leaves_nothing_behind()
    assert [run.info.status for run in runs(workspace, "method")] == ["FINISHED", "RUNNING"]
    results_of(nik("compare", "spiral", "--methods", "svm", "--folds", 2, "--json"))
    assert [run.info.status for run in runs(workspace, "method")] == ["FINISHED", "KILLED", "FINISHED"]


def test_commands_share_a_new_workspace_and_its_own_server(tmp_path):
    workspace = tmp_path / "mlruns"
    words = ("compare", "wine", "--methods", "ws,svm", "--folds", 3, "--json")
    with running(tmp_path, *words, **NO_SERVER) as early:
        wait_for(lambda: any(path.stat().st_size for path in workspace.glob("*.db")), early)
        early.stop(signal.SIGKILL)  # while the databases are being made
        assert early.leaves_nothing_behind()
    with running(tmp_path, *words, **NO_SERVER) as one, running(tmp_path, *words, **NO_SERVER) as other:
        first, second = one.finish(), other.finish()
        assert one.processes() == other.processes() == []
    assert results_of(first) == results_of(second)
    assert not list(workspace.glob("*.unfinished"))
    assert sum(json.loads(finished.stdout)["reused_folds"] for finished in (first, second)) == 6
    assert_nothing_lost_or_doubled(workspace, cells=2, folds=3)
    with closing(sqlite3.connect(workspace / "prefect.db")) as history:
        assert history.execute("SELECT state_type FROM flow_run").fetchall() == [("COMPLETED",)] * 2
        tasks = history.execute("SELECT name, state_type FROM task_run").fetchall()
    assert {state for _, state in tasks} == {"COMPLETED"}
    names = Counter(name.split()[0] for name, _ in tasks)
    assert (names["load"], names["evaluate"], names["summarize"], names["end-of-history"]) == (2, 6, 2, 0)

    # The same workspace through `nik ui`, whose two servers must not outlive even SIGKILL.
    port = free_port()
    with running(tmp_path, "ui", "--port", port, **NO_SERVER) as ui:
        wait_for(lambda: "Prefect: " in ui.out.read_text(), ui)
        mlflow_url, prefect_url = (line.split()[1] for line in ui.out.read_text().splitlines())
        assert mlflow_url == json.loads(first.stdout)["mlflow_url"].replace(":5000/", f":{port}/")
        run = runs(workspace, "fold")[0]
        query = {"run_id": run.info.run_id, "path": "predictions.csv"}
        assert httpx.get(f"http://127.0.0.1:{port}/get-artifact", params=query, timeout=60).text.startswith("row,")
        assert "<html" in httpx.get(prefect_url, headers={"accept": "text/html"}, timeout=60).text
        addresses = {link.laddr.ip for process in ui.processes() for link in process.net_connections()}
        assert addresses == {"127.0.0.1"}
        ui.stop(signal.SIGKILL)
        assert ui.leaves_nothing_behind()
    assert not answers(prefect_url)


def test_a_stop_that_a_library_turns_into_an_error_is_still_a_stop(tmp_path):
    script = """
import signal, nikflows.cli.app as cli
def command(*words, **options):
    try:
        signal.raise_signal(signal.SIGINT)
    except KeyboardInterrupt as stop:
        raise ValueError("could not serialise") from stop
cli.app = command
cli.main()
"""
    with running(tmp_path, script, program=[sys.executable, "-c"]) as command:
        stopped = command.finish()
    assert (stopped.returncode, stopped.stderr.startswith("Stopped.")) == (130, True)
