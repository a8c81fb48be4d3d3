"""Metrics, costs, splits and tuning, from the flag to the verdict."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import nikflows
from nikflows.data.dataset import load_dataset
from nikflows.evaluation.splitters import folds_of
from tests.pipeline.helpers import write_blobs, write_yaml
from tests.shared import shared_file

pytestmark = [pytest.mark.usefixtures("workspace"), pytest.mark.filterwarnings("ignore::UserWarning")]
QUICK = {"folds": 3, "fold_artifacts": False}


def document(finished):
    assert finished.returncode == 0, finished.stderr
    return json.loads(finished.stdout)


def test_costs_beat_refusing_everyone_on_the_german_loans(nik):
    flags = ("--methods", "whitened,svm", "--cost", "bad=5,good=1", "--folds", 3, "--json")
    found = document(nik("compare", shared_file("raw/credit-g.arff"), *flags))
    assert (found["metric"], found["baselines"][0]["cost"]["mean"]) == ("cost", pytest.approx(0.7, abs=0.001))
    assert [cell["cost"]["mean"] < 0.6 for cell in found["results"]] == [True, True]


def test_time_shows_the_drop_that_shuffled_folds_hide():
    random = np.random.default_rng(0)
    x, day = random.normal(size=(600, 2)), np.arange(600) // 2
    turn = np.pi * day / 200
    frame = pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "day": pd.Timestamp("2024") + pd.to_timedelta(day, "D")})
    frame["label"] = x[:, 0] * np.cos(turn) + x[:, 1] * np.sin(turn) > 0
    shuffled = nikflows.compare(frame, methods="svm", shuffle=True, **QUICK)
    with pytest.warns(UserWarning, match="'day' says when the rows happened"):
        in_order = nikflows.compare(frame, methods="svm", **QUICK)
    assert in_order["test_accuracy"][0] < 0.75 < 0.85 < shuffled["test_accuracy"][0]


def test_a_test_file_gets_the_scores_of_one_fit_with_an_interval_and_a_test(nik, tmp_path):
    train, test = (write_blobs(tmp_path / f"{seed}.csv", 150, seed) for seed in (0, 1))
    flags = ("--methods", "svm,linear", "--metric", "roc_auc", "--positive", "a", "--json")
    found = document(nik("compare", train, "--test", test, *flags))
    (x, y), (new, truth) = ((table.iloc[:, :-1], table.label) for table in map(pd.read_csv, (train, test)))
    scores = -make_pipeline(StandardScaler(), SVC()).fit(x, y).decision_function(new)
    svm = found["results"][0]
    assert svm["roc_auc"]["mean"] == pytest.approx(roc_auc_score(truth == "a", scores))
    assert svm["average_precision"]["mean"] == pytest.approx(average_precision_score(truth == "a", scores))
    assert svm["interval"][0] < svm["roc_auc"]["mean"] < svm["interval"][1]
    assert 0 < found["differences"][0]["p_value"] < 1


def test_tuning_chooses_as_a_grid_search_inside_each_training_fold(nik, tmp_path):
    data, grid = write_blobs(tmp_path / "blobs.csv", 90), [0.001, 0.1, 100]
    file = write_yaml(tmp_path / "s.yaml", datasets=["blobs.csv"], methods={"svm": {"gamma": grid}}, tune=True, **QUICK)
    found = document(nik("sweep", file, "--json"))
    (cell,), dataset, searches = found["results"], load_dataset(data), []
    for fold in folds_of(dataset, 3, 0):
        inner = StratifiedKFold(3, shuffle=True, random_state=0)
        search = GridSearchCV(make_pipeline(StandardScaler(), SVC()), {"svc__gamma": grid}, cv=inner)
        search.fit(dataset.features.iloc[fold.train], dataset.labels[fold.train])
        score = search.score(dataset.features.iloc[fold.test], dataset.labels[fold.test])
        searches.append(({"gamma": search.best_params_["svc__gamma"]}, score))
    assert list(zip(cell["chosen"], cell["fold_scores"], strict=True)) == searches
    assert not any("optimistic" in warning for warning in found["warnings"])


@pytest.mark.parametrize("names", [("2", "10"), ("good", "Bad")])
def test_class_weights_reach_the_named_class_in_every_method(names):
    random = np.random.default_rng(0)
    table = (random.normal(size=(100, 2)), np.where(np.arange(100) % 4, *names))
    weights = {"class_weight": {names[1].lower(): 1000}}
    methods = dict.fromkeys(["svm", "linear", "boosting"], weights)
    found = nikflows.compare(table, methods=methods, folds=2, fold_artifacts=False)
    assert (found["test_accuracy"] < 0.45).all(), found[["test_accuracy", "error"]]  # unweighted, they get about 0.75
    with pytest.raises(nikflows.InputError, match="no class 'absent' for class_weight"):
        nikflows.compare(table, methods={"svm": {"class_weight": {"absent": 2}}})


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("blobs.csv --metric roc_acu", "Did you mean 'roc_auc'?"),
        ("blobs.csv --positive c", "The classes are 'a', 'b'"),
        ("blobs.csv --cost a=-1", "cannot be negative"),
        ("blobs.csv --time dat", "no column 'dat'"),
        ("blobs.csv --methods svm --metric log_loss", "svm gives no probabilities"),
        ("blobs.csv --test absent.csv", "absent.csv"),
    ],
)
def test_what_cannot_be_done_is_refused_before_any_flow(nik, tmp_path, workspace, flags, expected):
    write_blobs(tmp_path / "blobs.csv")
    finished = nik("compare", *flags.split())
    assert (finished.returncode, expected in finished.stderr) == (2, True), finished.stderr
    assert not (workspace / "workspace.json").exists()
