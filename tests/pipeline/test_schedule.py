"""Real deployments, fired by the real scheduler."""

import signal
from datetime import UTC, datetime
from itertools import pairwise

import httpx
import pytest

from tests.pipeline.helpers import ask_prefect, mlflow_client, running, runs, wait_for, write_blobs, write_yaml

pytestmark = pytest.mark.slow

YEARLY = {"cron": "0 0 29 2 *", "timezone": "Asia/Tokyo"}


class Deployment:
    def __init__(self, api_url, name):
        self.api_url, self.only = api_url, {"deployments": {"name": {"any_": [name]}}}

    def read(self):
        (found,) = ask_prefect(self.api_url, "deployments", **self.only)
        return found

    def runs(self, *states):
        return ask_prefect(self.api_url, "flow_runs", flow_runs={"state": {"type": {"any_": states}}}, **self.only)

    def start(self, **settings):
        """What the Run button of Prefect's UI does."""
        parameters = self.read()["parameters"]
        request = {"parameters": parameters | {"settings": parameters["settings"] | settings}}
        url = f"{self.api_url}/deployments/{self.read()['id']}/create_flow_run"
        httpx.post(url, json=request | {"state": {"type": "SCHEDULED"}}, timeout=60).raise_for_status()


def serving(command):
    return wait_for(lambda: "Serving" in command.err.read_text(), command)


def finished(workspace, level):
    return [run for run in runs(workspace, level) if run.info.status == "FINISHED"]


def test_an_interval_fires_again_and_again_and_survives_a_failure_and_a_kill(workspace, tmp_path, prefect_server):
    data = tmp_path / "study" / "rows.csv"
    data.parent.mkdir()
    data.write_text("")
    entry = {"name": "often", "interval": 3, "compare": {"data": "rows.csv", "methods": ["svm"], "folds": 2}}
    file = write_yaml(data.with_name("schedule.yaml"), schedules=[entry])
    often = Deployment(prefect_server, "often")

    with running(tmp_path, "schedule", file) as command:
        serving(command)
        wait_for(lambda: often.runs("FAILED"), command)
        write_blobs(tmp_path / "next.csv").replace(data)
        wait_for(lambda: finished(workspace, "method"), command)
        write_blobs(tmp_path / "next.csv", seed=1).replace(data)
        wait_for(lambda: len(often.runs("COMPLETED")) >= 2, command)
        wait_for(lambda: often.runs("PENDING") and len(command.processes()) > 1, command)
        killed = command.stop(signal.SIGKILL)
        assert command.leaves_nothing_behind()
    first, second = finished(workspace, "method")[:2]
    assert first.data.tags["fingerprint"] != second.data.tags["fingerprint"]
    assert first.data.tags["prefect.flow_run_id"] in {run["id"] for run in often.runs("COMPLETED")}
    assert "failed" in killed.stderr

    before, restart = len(often.runs("COMPLETED")), datetime.now(UTC)
    with running(tmp_path, "schedule", file) as command:
        serving(command)
        served = datetime.now(UTC)
        wait_for(lambda: len(often.runs("COMPLETED")) > before, command)
        stopped = command.stop(signal.SIGINT)
        assert command.leaves_nothing_behind()
    assert stopped.returncode == 0
    assert "Traceback" not in stopped.stderr
    assert often.read()["paused"]
    assert not often.runs("PENDING", "RUNNING")
    assert len(finished(workspace, "method")) > before  # the same data again is still a run of its own
    for run in often.runs("COMPLETED", "CANCELLED"):
        if datetime.fromisoformat(run["state"]["timestamp"]) > served:
            assert datetime.fromisoformat(run["expected_start_time"]) > restart  # no backlog is replayed
    spans = sorted((run["start_time"], run["end_time"]) for run in often.runs("COMPLETED", "FAILED"))
    assert all(end <= start for (_, end), (start, _) in pairwise(spans))


def test_runs_started_by_hand_take_other_parameters(nik, workspace, tmp_path, prefect_server):
    entries = [
        {"name": "model", "train": {"data": "wine", "method": "ws", "out": "wine.nik"}} | YEARLY,
        {"name": "grid", "sweep": {"datasets": ["wine"], "methods": {"svm": {"C": [1, 2]}}}} | YEARLY,
    ]
    file = write_yaml(tmp_path / "schedule.yaml", schedules=entries)
    model, grid = Deployment(prefect_server, "model"), Deployment(prefect_server, "grid")

    with running(tmp_path, "schedule", file) as command:
        serving(command)
        assert "already serves" in nik("schedule", file).stderr
        assert model.read()["schedules"][0]["schedule"].items() >= YEARLY.items()
        model.start()
        grid.start(folds=2)
        wait_for(
            lambda: all(deployment.runs("COMPLETED", "FAILED", "CRASHED") for deployment in (model, grid)), command
        )
        assert command.stop(signal.SIGTERM).returncode == 0

    assert [run.data.params["folds"] for run in finished(workspace, "method")] == ["2", "2"]
    assert int(mlflow_client(workspace).get_model_version_by_alias("model", "champion").version) == 1
    assert (tmp_path / "wine.nik").exists()
