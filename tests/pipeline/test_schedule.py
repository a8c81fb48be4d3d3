"""Real deployments, fired by the real scheduler."""

import json
import signal
import sys
from datetime import UTC, datetime
from itertools import pairwise
from uuid import uuid4
from zoneinfo import ZoneInfo

import httpx
import pandas as pd
import pytest

import nikflows
from nikflows.pipelines.schedules.deployments import deployment_of
from nikflows.pipelines.schedules.entries import read_schedules
from tests.models.conftest import fitted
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


def test_a_schedule_scores_a_folder_with_each_new_champion(nik, workspace, tmp_path, prefect_server):
    name = f"scores-{uuid4().hex[:6]}"
    for seed in (0, 1):
        nikflows.train(write_blobs(tmp_path / "train.csv", 200, seed), method="ws", register="churn")
    registry = mlflow_client(workspace)
    registry.set_registered_model_alias("churn", "champion", "1")
    (daily := tmp_path / "daily").mkdir()
    settings = {"model": "models:/churn@champion", "data": "daily", "out": "scores/{date}.csv", "explain": 1}
    file = write_yaml(tmp_path / "schedule.yaml", schedules=[{"name": name, "interval": 3, "predict": settings}])
    scores = Deployment(prefect_server, name)

    def by_version(version):
        return [run for run in finished(workspace, "predict") if run.data.tags["model_version"] == str(version)]

    def deliver(file, frame):
        frame.to_csv(tmp_path / file, index=False)
        (tmp_path / file).replace(daily / file)

    rows = pd.read_csv(write_blobs(tmp_path / "rows.csv", 80, seed=2)).drop(columns="label")
    deliver("monday.csv", rows[:40])
    deliver("tuesday.csv", rows[40:].iloc[:, ::-1])
    with running(tmp_path, "schedule", file) as command:
        serving(command)
        (first, *_) = wait_for(lambda: by_version(1), command)
        deliver("wednesday.csv", rows.assign(y=None))
        registry.set_registered_model_alias("churn", "champion", "2")
        (second, *_) = wait_for(lambda: by_version(2), command)
        daily.rename(tmp_path / "archive")
        wait_for(lambda: "No input" in command.err.read_text(), command)
        said = command.stop(signal.SIGINT).stderr

    assert (first.data.metrics["rows"], first.data.metrics["drifted_columns"]) == (80, 0)
    assert (second.data.metrics["rows"], json.loads(second.data.tags["drifted"])) == (160, ["y"])
    assert second.data.metrics["drift/y"] == 0.5
    written = pd.read_csv(second.data.params["out"])
    assert second.data.params["out"] in {
        str(tmp_path / "scores" / f"{run['expected_start_time'][:10]}.csv") for run in scores.runs("COMPLETED")
    }
    assert (written["prediction"] == "a").mean() == second.data.metrics["share/a"]
    by_hand = nik("predict", "models:/churn/2", "archive/*day.csv", "--explain", 1, "--out", "again.csv")
    assert "Using version 2 of churn" in by_hand.stderr
    pd.testing.assert_frame_equal(written, pd.read_csv(tmp_path / "again.csv"))
    assert "version 2 of churn, the champion. Drift in 'y'." in said
    assert f"/runs/{second.info.run_id}" in said
    assert all(run["name"].startswith(f"predict {name} 20") for run in scores.runs("COMPLETED"))


def test_a_teams_own_worker_runs_what_is_deployed_to_its_pool(nik, workspace, tmp_path, prefect_server):
    pool = name = f"team-{uuid4().hex[:6]}"
    fitted(write_blobs(tmp_path / "train.csv", 200), label="z").save(tmp_path / "model.nik")
    (new := pd.read_csv(tmp_path / "train.csv").eval("x = x + 3")).to_csv(tmp_path / "new.csv", index=False)
    settings = {"model": "model.nik", "data": "new.csv", "out": "{date:%d.%m}.csv", "coverage": 0.8, "quantiles": [0.5]}
    file = write_yaml(tmp_path / "schedule.yaml", schedules=[{"name": name, "predict": settings} | YEARLY])
    start = [sys.executable, "-m", "prefect", "worker", "start", "--type", "process", "--pool", pool]
    with running(tmp_path, program=start, NIK_WORKSPACE=None, PREFECT_WORKER_QUERY_SECONDS="1") as worker:
        wait_for(lambda: httpx.get(f"{prefect_server}/work_pools/{pool}").is_success, worker)
        assert pool in nik("schedule", file, "--work-pool", "typo").stderr
        assert nik("schedule", file, "--work-pool", pool).returncode == 0
        assert "is deployed to the work pool" in nik("schedule", file).stderr
        (deployment := Deployment(prefect_server, name)).start()
        (run,) = wait_for(lambda: deployment.runs("COMPLETED", "FAILED", "CRASHED"), worker)
        assert (run["state_name"], run["work_pool_name"]) == ("Completed", pool), run["state"]["message"]
        about = {"event": {"name": ["nik.drift.detected"]}, "resource": {"id": [f"nik.predict.{name}"]}}
        (event,) = wait_for(
            lambda: httpx.post(f"{prefect_server}/events/filter", json={"filter": about}).json()["events"]
        )

    day = datetime.fromisoformat(run["expected_start_time"]).astimezone(ZoneInfo("Asia/Tokyo"))
    scores = pd.read_csv(tmp_path / f"{day:%d.%m}.csv")
    assert list(scores) == ["prediction", "lower", "upper", "quantile_0.5"]
    assert event["payload"]["columns"] == ["x"]
    (metrics,) = (run.data.metrics for run in finished(workspace, "predict"))
    assert (metrics["rows"], metrics["coverage"]) == (200, new["z"].between(scores["lower"], scores["upper"]).mean())


@pytest.mark.parametrize(
    ("line", "run_as"),
    [
        ("0 0 * * MON-SUN", "0 0 * * MON-SUN"),
        ("0 0 * * L5", "0 0 * * L5"),
        ("1-1 1-11 11-11,2 * mon-MON", "1 1-11 11,2 * mon"),
    ],
)
def test_cron_lines_mean_to_prefect_what_they_mean_to_cron(tmp_path, line, run_as):
    file = write_yaml(tmp_path / "s.yaml", schedules=[{"name": "a", "cron": line, "compare": {"data": "wine"}}])
    assert read_schedules(file)[1][0].cron == run_as


def test_every_key_reaches_the_flow_with_its_paths_taken_from_the_file(tmp_path):
    for name in ("rows.csv", "test.csv"):
        write_blobs(tmp_path / name)
    goal = {"metric": "cost", "positive": "b", "cost": {"b": 5}, "task": "classification"}
    kinds = {
        "compare": {"data": "rows.csv", "test": "test.csv", **goal},
        "sweep": {"datasets": ["rows.csv"], "methods": {"svm": {"C": [1, 2]}}, "tune": True, **goal},
        "train": {"data": "rows.csv", "time": "x", "out": "m.nik", **goal},
        "predict": {"model": "m.nik", "data": "new/*.csv", "out": "{date}.csv", "coverage": 0.9, "keep": ["x"]},
    }
    entries = [{"name": kind, kind: settings} | YEARLY for kind, settings in kinds.items()]
    source, entries = read_schedules(write_yaml(tmp_path / "s.yaml", work_pool="team", schedules=entries))
    assert source.work_pool == "team"
    for entry in entries:
        deployment = deployment_of(entry, source.path)
        assert deployment.entrypoint == f"nikflows.pipelines.scheduled.{entry.kind}_flow"
        received = type(entry.settings).model_validate(json.loads(json.dumps(deployment.parameters["settings"])))
        assert received.model_dump() == entry.settings.model_dump()
    compare, sweep, train, predict = (entry.settings for entry in entries)
    assert (compare.test, predict.data) == (str(tmp_path / "test.csv"), str(tmp_path / "new/*.csv"))
    assert (sweep.tune, train.time, train.cost, predict.model) == (True, "x", {"b": 5}, train.out)


SCORING = {"model": "models:/churn@champion", "data": "daily", "out": "scores.csv"}


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ({"cron": "0 0 * * 5L", "predict": SCORING}, "the last Friday is L5"),
        (YEARLY | {"predict": SCORING | {"out": "{today}.csv"}}, "Write {date}"),
        (YEARLY | {"predict": SCORING | {"out": "daily/{date}.csv"}}, "would be read as part of"),
        (YEARLY | {"predict": SCORING | {"data": "*.csv"}}, "would be read as part of"),
        (YEARLY | {"predict": SCORING | {"data": "**/*.csv"}}, "would be read as part of"),
        (YEARLY | {"predict": SCORING | {"model": "typo.nik"}}, "no entry writes it"),
        (YEARLY | {"predict": SCORING | {"coverage": 90}}, "coverage"),
        (YEARLY | {"predict": SCORING | {"label": "y"}}, "settled when the model was trained"),
    ],
)
def test_a_bad_entry_is_refused_before_anything_starts(nik, tmp_path, entry, words):
    result = nik("schedule", write_yaml(tmp_path / "s.yaml", schedules=[{"name": "a"} | entry]))
    assert (result.returncode, [path.name for path in tmp_path.iterdir()]) == (2, ["s.yaml"])
    assert words in result.stderr
