"""Grids, failures, time limits, and when old work may be used again."""

import json
import shutil
import subprocess
import sys

import pandas as pd
import pytest

from nikflows.runtime import cells
from tests.pipeline.helpers import (
    ask_prefect,
    mlflow_client,
    numbers,
    of_flow_run,
    results_of,
    runs,
    write_blobs,
    write_yaml,
)

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("workspace")]


@pytest.fixture
def quick(tmp_path):
    """The words of a small comparison."""
    return ("compare", write_blobs(tmp_path / "blobs.csv"), "--methods", "svm", "--folds", 2, "--json")


def test_a_grid_runs_on_the_same_folds_and_is_summed_up(nik, workspace, tmp_path):
    for seed, name in enumerate("ab"):
        write_blobs(tmp_path / f"{name}.csv", seed=seed)
    methods = {"svm": {"C": [0.001, 1]}, "gp": {}}
    file = write_yaml(tmp_path / "grid.yaml", datasets=["a.csv", "b.csv"], methods=methods, folds=2)

    finished = nik("sweep", file, "--out", "report")

    assert finished.returncode == 0
    for expected in ("Mean rank", "Wilcoxon", "corrected resampled t-test", "optimistic estimate", "svm C=0.001"):
        assert expected in finished.stdout
    tested = {}
    for run in runs(workspace, "fold"):
        rows = pd.read_csv(f"{run.info.artifact_uri}/predictions.csv").row
        tested.setdefault((run.data.tags["dataset"], run.data.tags["fold"]), set()).add(tuple(rows))
    assert [len(variants) for variants in tested.values()] == [1] * 4
    (summary,) = runs(workspace, "summary")
    client = mlflow_client(workspace)
    assert len(client.search_runs([summary.info.experiment_id], "params.C = '0.001' and tags.level = 'method'")) == 2
    stored = {artifact.path for artifact in client.list_artifacts(summary.info.run_id)}
    assert stored == {path.name for path in (tmp_path / "report").iterdir()}
    assert "svm: the effect of C" in (tmp_path / "report" / "summary.html").read_text()
    assert pd.read_csv(tmp_path / "report" / "results.csv")["rank"].notna().sum() == 4
    ranks = {run.data.tags["method"]: run.data.metrics["mean_rank/accuracy"] for run in runs(workspace, "rank")}
    assert ranks == pd.read_csv(tmp_path / "report" / "methods.csv", index_col="method").mean_rank.to_dict()


def test_failures_do_not_lose_the_rest(nik, workspace, tmp_path, prefect_server, monkeypatch):
    monkeypatch.setenv("NIK_DATA_DIR", str(tmp_path))
    write_blobs(tmp_path / "good.csv")
    (tmp_path / "bad.csv").write_bytes(b"")
    methods = {"svm": {"kernel": ["precomputed", "rbf"]}}
    file = write_yaml(tmp_path / "s.yaml", datasets=["bad.csv", "cifar10", "good.csv"], methods=methods, folds=2)

    finished = nik("sweep", file, "--json")

    results = results_of(finished, code=1)
    assert [cell["status"] for cell in results] == ["failed"] * 5 + ["finished"]
    for cell, reason in zip(results[::2], ("empty", "Put cifar10.csv", "square matrix"), strict=True):
        run = mlflow_client(workspace).get_run(cell["run_id"])
        assert (run.info.status, run.data.tags["error"]) == ("FAILED", cell["error"])
        assert reason in cell["error"]
        assert reason in finished.stderr
    assert ask_prefect(prefect_server, "flow_runs", **of_flow_run(run))[0]["state_type"] == "FAILED"

    before = len(runs(workspace))
    assert results_of(nik("sweep", file, "--json"), code=1) == results
    assert len(runs(workspace)) == before
    write_blobs(tmp_path / "bad.csv", seed=1)
    assert results_of(nik("sweep", file, "--json"), code=1)[1]["status"] == "finished"


def test_a_time_limit_stops_a_cell_and_spares_the_others(nik, tmp_path):
    write_blobs(tmp_path / "a.csv")
    methods = {"boosting": {"max_iter": 10**7, "min_samples_leaf": 1}, "svm": {}}
    file = write_yaml(tmp_path / "s.yaml", datasets=["a.csv"], methods=methods, folds=2, time_limit=2, workers=2)
    endless, quick = results_of(nik("sweep", file, "--json"), code=1)
    assert "time limit of 2 s" in endless["error"]
    assert quick["status"] == "finished"


def test_a_time_limit_stops_a_network_between_its_stages(nik):
    words = ("compare", "wine", "--methods", "ws", "--folds", 2, "--json")
    (stopped,) = results_of(nik(*words, "--time-limit", 1e-6), code=1)
    (finished,) = results_of(nik(*words))
    assert "time limit" in stopped["error"]
    assert finished["run_id"] == stopped["run_id"]


def test_only_unchanged_work_is_used_again(nik, quick, tmp_path, monkeypatch):
    def reused(*more):
        document = json.loads(nik(*quick, *more).stdout)
        return document["reused_folds"], document["results"][0]["run_id"]

    _, first = reused()
    assert reused() == (2, first)
    assert reused("--experiment", "elsewhere")[0] == 2
    others = [reused("--seed", 1), reused("--drop", "z"), reused("--fresh")]
    frame = pd.read_csv(tmp_path / "blobs.csv")
    frame.loc[7, "x"] += 0.0001
    frame.to_csv(tmp_path / "blobs.csv", index=False)
    others.append(reused())
    monkeypatch.setattr(cells, "code_version", lambda: "edited")
    others.append(reused())
    assert [count for count, _ in others] == [0] * 5
    assert len({first, *(run_id for _, run_id in others)}) == 6


def test_a_finished_comparison_answers_alike_without_prefect_or_mlflow(nik, quick):
    first = json.loads(nik(*quick).stdout)
    script = "import sys; from nikflows.cli.app import run; run(sys.argv[1:]); print(*sys.modules, file=sys.stderr)"
    again = subprocess.run([sys.executable, "-c", script, *map(str, quick)], capture_output=True, text=True, check=True)
    assert json.loads(again.stdout) == first | {"reused_folds": 2}
    assert not {"prefect", "mlflow", "sklearn", "matplotlib"} & set(again.stderr.split())


def test_damaged_or_lost_checkpoints_are_computed_again(nik, quick, workspace):
    first = results_of(nik(*quick))
    for damaged in workspace.glob("checkpoints/*/fold-0.npz"):  # the method's and the baseline's
        damaged.write_bytes(damaged.read_bytes()[:200])
    assert json.loads(nik(*quick).stdout)["reused_folds"] == 1
    shutil.rmtree(workspace / "checkpoints")
    assert numbers(results_of(nik(*quick))) == numbers(first)
    assert (len(runs(workspace, "method")), len(runs(workspace, "fold"))) == (1, 2)


def test_runs_deleted_in_mlflow_are_written_again(nik, quick, workspace):
    results_of(nik(*quick))
    client = mlflow_client(workspace)
    client.delete_experiment(client.get_experiment_by_name("blobs").experiment_id)
    again = json.loads(nik(*quick).stdout)
    assert (again["reused_folds"], len(runs(workspace, "fold"))) == (2, 2)


def test_a_warning_from_every_fold_is_shown_once(nik, tmp_path):
    file = write_yaml(tmp_path / "s.yaml", datasets=["wine"], methods={"svm": {"max_iter": 1}}, folds=3)
    assert nik("sweep", file).stderr.count("Note: ConvergenceWarning") == 1


def test_fold_artifacts_can_be_left_out(nik, workspace, tmp_path):
    file = write_yaml(tmp_path / "s.yaml", datasets=["wine"], methods=["svm"], folds=2, fold_artifacts=False)
    results_of(nik("sweep", file, "--json"))
    assert all("test_accuracy" in run.data.metrics for run in runs(workspace, "fold"))
    assert not list(workspace.rglob("predictions.csv"))
