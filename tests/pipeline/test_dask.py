"""Folds on real Dask workers."""

import json
import signal
import sys
from contextlib import ExitStack

import pytest

from tests.pipeline.helpers import (
    ask_prefect,
    free_port,
    numbers,
    of_flow_run,
    results_of,
    running,
    runs,
    wait_for,
    write_blobs,
    write_yaml,
)
from tests.pipeline.test_interruption import assert_nothing_lost_or_doubled, saved_folds

distributed = pytest.importorskip("distributed", reason="the extra `dask` is not installed")

pytestmark = pytest.mark.slow

DASK = [sys.executable, "-m", "dask"]


@pytest.fixture
def sweep_file(tmp_path):
    (tmp_path / "private").mkdir()
    write_blobs(tmp_path / "private" / "a.csv")
    methods = {"wstar": {"max_layers": 3}, "mlp-ce": {}, "forest": {"n_estimators": 20}}
    return write_yaml(tmp_path / "private" / "s.yaml", datasets=["a.csv"], methods=methods, folds=5)


def test_a_cluster_that_loses_a_worker_gives_the_threaded_numbers(
    nik, workspace, new_workspace, tmp_path, sweep_file, prefect_server
):
    port = free_port()
    address = f"tcp://127.0.0.1:{port}"
    nothing_of_ours = {"NIK_WORKSPACE": None, "PREFECT_API_URL": None}
    with ExitStack() as stack:
        quiet = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
        stack.enter_context(running(tmp_path, "scheduler", "--port", port, *quiet, program=DASK))
        words = ("worker", address, "--nthreads", 1, "--no-nanny", *quiet)
        workers = [stack.enter_context(running(tmp_path, *words, program=DASK, **nothing_of_ours)) for _ in range(2)]
        client = stack.enter_context(distributed.Client(address, timeout=120, set_as_default=False))
        client.wait_for_workers(2, timeout=120)

        command = stack.enter_context(running(tmp_path, "sweep", sweep_file, "--dask-address", address, "--json"))
        wait_for(lambda: saved_folds(workspace) >= 1, command)
        sweep_file.with_name("a.csv").rename(tmp_path / "out of reach")
        wait_for(lambda: sum(map(bool, client.processing().values())) == 2, command)
        workers[0].stop(signal.SIGKILL)
        assert saved_folds(workspace) < 15
        on_dask = results_of(command.finish())

    (tmp_path / "out of reach").rename(sweep_file.with_name("a.csv"))
    assert numbers(on_dask) == numbers(results_of(nik("sweep", sweep_file, "--json", "--workspace", new_workspace())))
    assert_nothing_lost_or_doubled(workspace, cells=3, folds=5)
    assert not (tmp_path / "mlruns").exists()
    tasks = ask_prefect(prefect_server, "task_runs", **of_flow_run(runs(workspace)[0]))
    assert {task["state_type"] for task in tasks} <= {"COMPLETED", "CRASHED"}
    assert any(task["name"].startswith("solve-weights") for task in tasks)


def test_a_local_cluster_ends_with_its_command(workspace, tmp_path, sweep_file):
    with running(tmp_path, "sweep", sweep_file, "--runner", "dask", "--workers", 1) as command:
        wait_for(lambda: saved_folds(workspace) >= 1, command)
        assert len(command.processes()) > 1
        stopped = command.stop(signal.SIGINT)
        assert command.leaves_nothing_behind()
    assert stopped.returncode == 130
    assert "Traceback" not in stopped.stderr

    kept = saved_folds(workspace)
    with running(tmp_path, "sweep", sweep_file, "--runner", "dask", "--workers", 1, "--json") as command:
        finished = command.finish()
        assert command.leaves_nothing_behind()
    assert len(results_of(finished)) == 3
    assert json.loads(finished.stdout)["reused_folds"] == kept
    assert_nothing_lost_or_doubled(workspace, cells=3, folds=5)


def test_a_missing_scheduler_is_explained(nik, workspace, sweep_file, monkeypatch):
    monkeypatch.setattr("nikflows.runtime.cluster.CONNECT_TIMEOUT", 0.5)
    address = f"tcp://127.0.0.1:{free_port()}"
    finished = nik("sweep", sweep_file, "--dask-address", address)
    assert finished.returncode == 1
    assert f"Cannot reach the Dask scheduler at {address}" in finished.stderr
    assert "RUNNING" not in {run.info.status for run in runs(workspace)}
