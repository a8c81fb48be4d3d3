"""`nik train` and the Python functions, against a real Prefect server and MLflow database."""

import json
import re
import shutil
from fractions import Fraction

import httpx
import numpy as np
import pandas as pd
import pytest
from mlflow import MlflowClient
from sklearn.neighbors import KNeighborsClassifier

import nikflows
from tests.data.samples import as_text, customers
from tests.models.conftest import fitted
from tests.shared import shared_file

QUICK = {"method": "wstar", "params": {"max_layers": 1}}


def client(workspace):
    return MlflowClient(f"sqlite:///{workspace}/mlflow.db", f"sqlite:///{workspace}/mlflow.db")


def test_train_fits_all_rows_and_records_the_run(nik, workspace, tmp_path):
    frame = customers(200).replace({"stay": "$a_b$ <b>", "pause": "=1+1"}).rename(columns={"age": "[red]/$^"})
    (tmp_path / "t.csv").write_text(as_text(frame), encoding="utf-8")
    result = nik("train", "t.csv", "--out", "m.nik", "--param", "max_layers=2", "--json")
    assert result.returncode == 0, result.stderr
    shown, model = json.loads(result.stdout), nikflows.load_model(tmp_path / "m.nik")
    assert (shown["method"], shown["rows"], shown["classes"]) == ("whitened", 200, ["$a_b$ <b>", "=1+1", "churn"])
    assert "left out as an id" in result.stderr
    np.testing.assert_array_equal(model.predict_proba(frame), fitted(frame).predict_proba(frame))

    mlflow = client(workspace)
    run = mlflow.get_run(shown["run_id"])
    assert (run.info.status, run.data.tags["level"], run.data.params["max_layers"]) == ("FINISHED", "train", "2")
    assert "prefect.url" in run.data.tags
    assert len(mlflow.get_metric_history(run.info.run_id, "layer/H")) == len(model.network.layers_)
    assert {"layers", "feature_importances.png"} <= {file.path for file in mlflow.list_artifacts(run.info.run_id)}
    assert sorted(path.name for path in tmp_path.iterdir()) == ["m.nik", "t.csv"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--out", "m", "--method", "linear,svm"], "--keep-rows"),
        (["--out", "m", "--method", "linear,forest", "--param", "widht=3"], "no parameter 'widht'"),
        (["--out", "m", "--method", "linear", "--runner", "dask"], "trains one of"),
        (["--out", "m", "--method", "wstr"], "Did you mean 'wstar'"),
        (["--out", "m", "--param", "widht=3"], "Did you mean 'width'"),
        (["--out", "m", "--param", 'class_weight={"gone": 2}'], "'gone'"),
        (["--out", "m", "--param", "class_weight={stay: 2"], "--param class_weight"),
        (["--out", "m", "--label", "income", "--method", "ws"], "Use --method whitened"),
        (["--out", "m", "--label", "income", "--cost", "a=1"], "--cost is for classes"),
        (["--out", "m", "--metric", "rocauc"], "Did you mean 'roc_auc'"),
        (["--out", "m", "--metric", "rmse"], "is for regression"),
        (["--out", "m", "--positive", "chrun"], "Did you mean 'churn'"),
        (["--out", "m", "--cost", "churn=-1"], "negative"),
        (["--out", "m", "--time", "joind"], "'joined'"),
        (["--out", "m", "--runner", "dask"], "folder of Parquet files"),
        (["--out", "t.csv"], "would be overwritten"),
        (["--out", "."], "is a folder"),
        (["--register", "a/b"], "register"),
        ([], "--out"),
    ],
)
def test_bad_input_is_refused_before_anything_starts(nik, tmp_path, arguments, words):
    (tmp_path / "t.csv").write_text(as_text(customers()), encoding="utf-8")
    result = nik("train", "t.csv", *arguments)
    assert (result.returncode, [path.name for path in tmp_path.iterdir()]) == (2, ["t.csv"])
    assert words in result.stderr


def test_a_method_or_parameter_that_the_file_cannot_hold_is_refused_first(tmp_path):
    for settings in ({"method": "own.rules:Rule"}, {"method": KNeighborsClassifier()}):
        with pytest.raises(nikflows.InputError, match="holds no code"):
            nikflows.train("wine", workspace=tmp_path / "w", **settings)
    with pytest.raises(nikflows.InputError, match=r"could not be saved.*Fraction"):
        nikflows.train("wine", workspace=tmp_path / "w", params={"class_weight": {"1": Fraction(1, 2)}})
    assert not list(tmp_path.iterdir())


def test_costs_weights_and_a_baseline(nik, workspace, prefect_server, tmp_path):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"debt": random.normal(size=1500)})
    frame["loan"] = np.where(frame["debt"] + random.normal(size=1500) > 0.7, "bad", "good")
    frame.to_csv(tmp_path / "t.csv", index=False)
    words = ("train", "t.csv", "--out", "m.nik", "--method", "ws", "--param", "max_layers=1")
    weights, costs = ("--param", "class_weight={Bad: 2, good: 1}"), ("--cost", "bad=5,good=1")
    refused = nik(*words, *weights, *costs)
    assert (refused.returncode, "would count twice" in refused.stderr) == (2, True)
    assert nik(*words, *weights).returncode == 0
    assert nikflows.load_model(tmp_path / "m.nik").network.class_weight == {0: 2, 1: 1}
    result = nik(*words, *costs)
    assert result.returncode == 0, result.stderr
    model = nikflows.load_model(tmp_path / "m.nik")
    assert f"Accuracy on those rows: {(model.predict(frame) == frame['loan']).mean():.4f}" in result.stdout

    experiment, run = re.search(r"In MLflow: http\S+/experiments/(\d+)/runs/(\w+)", result.stdout).groups()
    run = client(workspace).get_run(run)
    assert run.info.experiment_id == experiment
    assert run.data.metrics["held_out_cost"] < 0.62 < run.data.metrics["baseline_cost"] < 0.75
    assert f"ignores the features has {run.data.metrics['baseline_cost']:.4f}" in result.stdout
    flow_run = httpx.get(f"{prefect_server}/flow_runs/{run.data.tags['prefect.flow_run_id']}", trust_env=False)
    assert flow_run.json()["name"] == "t.csv: train ws"


def test_a_first_version_that_learnt_nothing_is_champion_with_a_warning(workspace):
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(200, 3))).assign(day=pd.date_range("2024", periods=200))
    with (
        pytest.warns(UserWarning, match="'day' says when"),
        pytest.warns(UserWarning, match="does not beat the baseline"),
    ):
        model = nikflows.train((X, random.integers(2, size=200)), register="noise", **QUICK)
    assert (model.version, model.is_champion) == (1, True)
    assert client(workspace).get_run(model.run_id).data.tags["level"] == "train"


def test_python_reads_and_compares(workspace, tmp_path):
    (tmp_path / "t.csv").write_text(as_text(customers(), ";"), encoding="utf-8")
    with pytest.warns(UserWarning, match="left out as an id"):
        table = nikflows.read_table(tmp_path / "t.csv", drop=["age"])
    assert table.to_dict("list") == customers().drop(columns=["customer_id", "age"]).to_dict("list")
    results = nikflows.compare(table, methods=["forest"], folds=2)
    assert results["method"].tolist() == ["forest"]
    run = client(workspace).get_run(results["run_id"][0])
    assert run.data.metrics["cv/test_accuracy"] == pytest.approx(results["test_accuracy"][0])


def test_every_public_name_exists():
    assert all(callable(getattr(nikflows, name)) for name in nikflows.__all__)


def test_adult_from_raw_files_to_predictions(nik, workspace, tmp_path):
    shutil.copy(shared_file("raw/adult-test.csv"), tmp_path)
    small = ["--param", "width=300", "--param", "max_layers=1"]
    assert nik("train", shared_file("raw/adult-train.csv"), "--out", "m", *small).returncode == 0
    assert nik("predict", "m", "adult-test.csv", "--out", "p.csv").returncode == 0
    truth = pd.read_csv(tmp_path / "adult-test.csv", header=None)[14].str.strip(" .")
    predicted = pd.read_csv(tmp_path / "p.csv")["prediction"]
    assert len(predicted) == 16_281
    assert (predicted == truth).mean() >= 0.82
