"""`nik train` and the Python functions, against a real Prefect server and MLflow database."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from mlflow import MlflowClient

import nikflows
from nikflows.data.dataset import load_dataset
from nikflows.data.parts import RowsInMemory
from nikflows.models.champion import Score, is_held_out, judge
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
        (["--out", "m", "--method", "svm"], "svm is for comparison only"),
        (["--out", "m", "--method", "wstr"], "Did you mean 'wstar'"),
        (["--out", "m", "--param", "widht=3"], "Did you mean 'width'"),
        (["--out", "m", "--param", 'class_weight={"gone": 2}'], "'gone'"),
        (["--out", "m", "--label", "income"], "classifier"),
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


@pytest.mark.filterwarnings("ignore:Column 'customer_id'")
def test_the_champion_moves_only_to_a_model_that_is_no_worse(workspace):
    def champion_after(frame):
        nikflows.train(frame, register="churn", **QUICK)
        return int(client(workspace).get_model_version_by_alias("churn", "champion").version)

    frame = customers(400)
    assert champion_after(frame) == 1
    assert champion_after(frame.assign(status=np.random.default_rng(0).permutation(frame["status"]))) == 1
    # The world changed: the old champion is now mostly wrong, and a model that learnt the change replaces it.
    assert champion_after(frame.replace({"stay": "churn", "churn": "stay"})) == 3
    tags = [client(workspace).get_model_version("churn", str(number)).tags for number in (2, 3)]
    assert [version["promoted"] for version in tags] == ["false", "true"]
    assert "on the same rows" in tags[1]["verdict"]


@pytest.mark.parametrize(
    ("new", "now", "then", "promoted"),
    [(90, 90, 90, True), (89, 90, 80, False), (91, None, 90, True), (89, None, 90, False), (52, 48, 90, False),
     (75, 40, 90, True), (51, 20, 90, False)],
)  # fmt: skip
def test_the_rule(new, now, then, promoted):
    verdict = judge(Score(new, 100), now and Score(now, 100), Score(2 * then, 200), commonest_class=Score(50, 100))
    assert verdict.promote == promoted


def test_a_row_is_held_out_of_every_version_of_a_file():
    def held_out(frame):
        return set(frame["customer_id"][RowsInMemory(load_dataset(frame)).total(is_held_out, None)])

    old = customers(500)
    grown = pd.concat([old, customers(300, seed=1).assign(city="Oslo")]).sample(frac=1, random_state=0)
    assert 70 < len(held_out(old)) < 130
    assert held_out(grown[["plan", *grown.columns.drop("plan")]]) & set(old["customer_id"]) == held_out(old)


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
