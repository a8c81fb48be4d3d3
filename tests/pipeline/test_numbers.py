"""A number as the label, through every command."""

import json
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import nikflows
from tests.pipeline.helpers import mlflow_client, results_of, runs, write_yaml

pytestmark = [pytest.mark.usefixtures("workspace"), pytest.mark.filterwarnings("ignore::UserWarning")]


def houses(rows=200, seed=0):
    """Prices are ten times as noisy in the town b."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame({"area": random.uniform(30, 200, rows), "town": random.choice(["a", "b", None], rows)})
    noise = random.normal(0, np.where(frame.town == "b", 3e4, 3e3))
    return frame.assign(price=(3000 * frame.area + 1e5 * (frame.town == "a") + noise).round(2))


def artifacts(run):
    return Path(run.info.artifact_uri.removeprefix("file://"))


def test_a_number_gets_its_own_methods_metrics_baseline_and_pictures(nik, workspace, tmp_path):
    frame = houses()
    frame.assign(price=frame.price.map("${:,.2f}".format)).to_csv(tmp_path / "houses.csv", index=False)
    finished = nik("compare", "houses.csv", "--folds", 2, "--json")
    cells, found = results_of(finished), json.loads(finished.stdout)
    assert (found["task"], found["metric"]) == ("regression", "rmse")
    assert [cell["method"] for cell in cells] == ["whitened", "linear", "forest", "boosting"]
    assert found["baselines"][0]["rmse"]["mean"] == pytest.approx(frame.price.std(), rel=0.05)
    assert min(cell["r2"]["mean"] for cell in cells) > 0.8

    functions = {"rmse": metrics.root_mean_squared_error, "mae": metrics.mean_absolute_error, "r2": metrics.r2_score}
    for run in runs(workspace, "fold"):
        table = pd.read_csv(artifacts(run) / "predictions.csv")
        assert table.label.tolist() == frame.price[table.row - 2].tolist()
        expected = {name: function(table.label, table.prediction) for name, function in functions.items()}
        assert {name: run.data.metrics[name] for name in expected} == pytest.approx(expected)
    whitened = mlflow_client(workspace).get_run(cells[0]["run_id"])
    assert {"predicted.png", "residuals.png", "layer_curves.png"} <= {f.name for f in artifacts(whitened).iterdir()}
    assert "Predicted against true" in Path(found["report"]).read_text()


def test_the_peers_do_both_tasks_with_words_and_empty_cells():
    methods = {"catboost": {"iterations": 60}, "lightgbm": {"min_child_samples": 5}, "svm": {}}
    towns = houses().assign(price=houses().town.isna())
    table = nikflows.sweep([houses(), towns], methods=methods, folds=2, fold_artifacts=False)
    assert list(table["metric"]) == ["rmse"] * 3 + ["accuracy"] * 3
    assert (table["r2"][:3] > 0.9).all()
    assert (table["test_accuracy"][3:] == 1).all()


def test_groups_and_times_decide_which_rows_a_fold_tests_on(nik, workspace, tmp_path):
    frame = houses(120).assign(street=np.arange(120) % 12, week=np.arange(120) // 4)
    frame.to_csv(tmp_path / "houses.csv", index=False)
    tables = [
        {"data": "houses.csv", "name": name, "label": "price", flag: name}
        for flag, name in (("group", "street"), ("time", "week"))
    ]
    file = write_yaml(tmp_path / "s.yaml", datasets=tables, methods=["linear"], metric="mae", folds=3)
    cells = results_of(nik("sweep", file, "--json"))
    assert [(cell["split"], cell["metric"]) for cell in cells] == [("grouped", "mae"), ("time", "mae")]

    tested = {"street": {}, "week": {}}
    for run in runs(workspace, "fold"):
        rows, column = pd.read_csv(artifacts(run) / "predictions.csv").row - 2, run.data.tags["dataset"]
        tested[column][run.data.tags["fold"]] = sorted(set(frame[column][rows]))
    streets, weeks = ([value for fold in "123" for value in folds[fold]] for folds in tested.values())
    assert sorted(streets) == list(range(12))
    assert weeks == list(range(weeks[0], 30))
    assert weeks[0] in (7, 8)


def test_task_makes_ratings_a_number():
    ratings = houses().assign(price=lambda frame: pd.qcut(frame.price, 10, labels=False) + 1)
    found = [nikflows.compare(ratings, methods="linear", folds=2, task=task) for task in (None, "regression")]
    assert [table["metric"][0] for table in found] == ["accuracy", "rmse"]


def test_intervals_from_training_to_the_registry_to_the_command(nik, tmp_path):
    new = houses(3000, seed=1)
    new.to_csv(tmp_path / "new.csv", index=False)
    shuffled = houses(600).assign(price=houses(600, seed=2).price)
    models = [nikflows.train(table, register="prices") for table in (houses(600), shuffled)]
    assert [model.is_champion for model in models] == [True, False]

    finished = nik("predict", "models:/prices@champion", "new.csv", "--coverage", 0.9)
    assert "Using version 1 of prices" in finished.stderr
    table = pd.read_csv(StringIO(finished.stdout))
    assert list(table) == ["prediction", "lower", "upper"]
    assert 0.86 < new.price.between(table.lower, table.upper).mean() < 0.94
    widths = (table.upper - table.lower).groupby(new.town == "b").mean()
    assert widths[True] > 3 * widths[False]

    refused = nik("predict", "models:/prices@champion", "new.csv", "--coverage", 0.9999, "--out", "p.csv")
    assert (refused.returncode, "needs at least 19,999 rows" in refused.stderr) == (2, True), refused.stderr
    assert not (tmp_path / "p.csv").exists()


@pytest.mark.parametrize(
    ("prices", "flags", "expected"),
    [
        ([7.5] * 200, "", "7.5"),
        ([np.inf, *houses().price[1:]], "", "line 2"),
        (houses().price, "--methods ws", "whitened, linear, svm"),
        (houses().price, "--metric accuracy", "Choose from rmse, mae"),
        (houses().price, "--positive 1", "--positive is for classes"),
    ],
)
def test_what_cannot_be_done_with_a_number_is_refused_first(nik, workspace, tmp_path, prices, flags, expected):
    houses().assign(price=prices).to_csv(tmp_path / "houses.csv", index=False)
    finished = nik("compare", "houses.csv", *flags.split())
    assert (finished.returncode, expected in finished.stderr) == (2, True), finished.stderr
    assert not (workspace / "workspace.json").exists()
