"""Users' own estimators, by name and as objects."""

import json
import re
import shlex
import sys
from pathlib import Path

import nbformat
import numpy as np
import pytest
from nbclient import NotebookClient
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_wine
from sklearn.decomposition import PCA
from sklearn.model_selection import StratifiedKFold, cross_validate
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import nikflows
from nikflows.settings import parameters
from nikflows.settings.plugins import Plugin
from tests.pipeline.helpers import mlflow_client, results_of, runs, write_blobs, write_yaml

pytestmark = pytest.mark.slow

MINE = """
from sklearn.neighbors import KNeighborsClassifier
from my_choice import NEIGHBOURS

class Mine(KNeighborsClassifier):
    def __init__(self, weights="uniform"):
        super().__init__(NEIGHBOURS, weights=weights)

class NoPredict:
    def fit(self, X, y):
        return self

class WrongShape(Mine):
    def predict(self, X):
        return super().predict(X)[:3]

class Raises(Mine):
    def fit(self, X, y):
        return 1 / 0
"""


@pytest.fixture
def study(tmp_path, monkeypatch):
    folder = tmp_path / "study"
    folder.mkdir()
    write_blobs(folder / "blobs.csv")
    (folder / "my_methods.py").write_text(MINE)
    (folder / "my_choice.py").write_text("NEIGHBOURS = 1")
    (folder / "my_broken.py").write_text("import a_library_that_is_missing")
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield folder
    for name in ("my_methods", "my_choice", "fisher"):
        sys.modules.pop(name, None)


def sweep_file(folder, methods, **more):
    settings = {"datasets": ["blobs.csv"], "methods": methods, "folds": 2, "fold_artifacts": False}
    return write_yaml(folder / "sweep.yaml", **settings, **more)


def test_an_object_scores_as_in_cross_validate(workspace):
    X, y = load_wine(return_X_y=True)
    mine = make_pipeline(PCA(2), KNeighborsClassifier(3))
    table = nikflows.compare((X, y), methods={"mine": mine}, folds=3, fold_artifacts=False)
    folds = StratifiedKFold(3, shuffle=True, random_state=0)
    scorers = {"test_accuracy": "accuracy", "roc_auc": "roc_auc_ovr", "f1": "f1_macro", "log_loss": "neg_log_loss"}
    expected = cross_validate(make_pipeline(StandardScaler(), mine), X, y, cv=folds, scoring=scorers)
    for key in scorers:
        scores = np.abs(expected[f"test_{key}"])
        assert (table[key][0], table[f"{key}_std"][0]) == pytest.approx((scores.mean(), scores.std(ddof=1)))


def test_a_pipeline_that_picks_columns_by_name_gets_a_frame(workspace):
    X, y = load_wine(return_X_y=True, as_frame=True)
    mine = make_pipeline(make_column_transformer((StandardScaler(), ["hue", "proline"])), KNeighborsClassifier(3))
    table = nikflows.compare((X, y), methods={"mine": mine}, folds=2, fold_artifacts=False)
    expected = cross_validate(mine, X, y, cv=StratifiedKFold(2, shuffle=True, random_state=0))
    assert table["test_accuracy"][0] == pytest.approx(expected["test_score"].mean())


def test_editing_a_plugins_helper_computes_only_its_folds_again(workspace, nik, study):
    file = sweep_file(study, {"my_methods:Mine": {"weights": ["uniform"]}, "linear": {}})

    def run():
        found = json.loads(nik("sweep", file, "--json").stdout)
        return found["reused_folds"], found["results"][0]["train_accuracy"]["mean"]

    assert [run(), run()] == [(0, 1.0), (4, 1.0)]
    (study / "my_choice.py").write_text("NEIGHBOURS = 9")
    reused, on_training_rows = run()
    assert (reused, on_training_rows < 1) == (2, True)


def test_a_broken_plugin_fails_its_own_cell_with_its_traceback(workspace, nik, study):
    reasons = {
        "my_broken:Any": "a_library_that_is_missing",
        "my_methods:NoPredict": "no method `predict`",
        "my_methods:WrongShape": "returned the shape (3,)",
        "my_methods:Raises": "ZeroDivisionError",
    }
    *failed, finished = results_of(nik("sweep", sweep_file(study, [*reasons, "linear"]), "--json"), code=1)
    assert finished["status"] == "finished"
    assert [reasons[cell["method"]] in cell["error"] for cell in failed] == [True] * 4
    for cell, line in ((failed[0], "my_broken.py"), (failed[3], "return 1 / 0")):
        folder = Path(mlflow_client(workspace).get_run(cell["run_id"]).info.artifact_uri.removeprefix("file://"))
        assert line in (folder / "traceback.txt").read_text()


def test_a_plugin_reaches_dask_workers_and_the_process_of_a_time_limit(workspace, nik, study):
    file = sweep_file(study, ["my_methods:Mine"], runner="dask", workers=1, time_limit=100)
    (cell,) = results_of(nik("sweep", file, "--json"))
    assert cell["train_accuracy"]["mean"] == 1


def test_a_misspelt_parameter_of_a_plugin_is_refused(nik, study):
    finished = nik("sweep", sweep_file(study, {"my_methods:Mine": {"weihgts": "distance"}}))
    assert (finished.returncode, "Did you mean 'weights'?" in finished.stderr) == (2, True)


def test_an_objects_hash_follows_its_parameters_and_its_functions():
    def code(neighbours, step):
        return Plugin(make_pipeline(FunctionTransformer(step), KNeighborsClassifier(neighbours))).code

    assert code(3, np.tanh) == code(3, np.tanh)
    assert len({code(3, np.tanh), code(5, np.tanh), code(3, lambda x: x), code(3, lambda x: -x)}) == 4


def test_a_missing_extra_names_the_install_command(nik, monkeypatch):
    monkeypatch.setattr(parameters, "find_spec", lambda name: None)
    finished = nik("compare", "wine", "--methods", "catboost")
    assert (finished.returncode, "pip install 'nik[peers]'" in finished.stderr) == (2, True)


def examples(language):
    page = (Path(__file__).parents[2] / "docs" / "extending.md").read_text()
    return re.findall(rf"^```{language}\n(.*?)^```", page, re.S | re.M)


def test_the_manuals_weight_rule_is_compared_with_ws_and_wstar_and_has_layer_curves(workspace, nik, study, tmp_path):
    rule, (command,) = examples("python")[1], examples("sh")
    assert len(rule.splitlines()) < 40
    (tmp_path / "fisher.py").write_text(rule)
    own, *papers = results_of(nik(*shlex.split(command)[1:], "--json"))
    assert [cell["method"] for cell in papers] == ["ws", "wstar"]
    assert own["test_accuracy"]["mean"] > 0.95

    client = mlflow_client(workspace)
    folds = [run for run in runs(workspace, "fold") if run.data.tags["mlflow.parentRunId"] == own["run_id"]]
    depths = [len(client.get_metric_history(run.info.run_id, "layer/H")) for run in folds]
    assert np.mean(depths) == pytest.approx(own["depth"]["mean"])
    assert len(client.get_metric_history(own["run_id"], "layer_mean/H")) == max(depths) > 1
    assert "layer_curves.png" in [file.path for file in client.list_artifacts(own["run_id"])]


def test_the_manuals_estimators_run_from_yaml_and_from_python(workspace, nik, tmp_path):
    (tmp_path / "own.yaml").write_text(*examples("yaml"))
    assert [
        cell["test_accuracy"]["mean"] > 0.9 for cell in results_of(nik("compare", "--config", "own.yaml", "--json"))
    ] == [True, True]
    exec(examples("python")[0], found := {})
    assert (found["table"]["test_accuracy"] > 0.9).tolist() == [True, True]


NOTEBOOK = [
    """
import nikflows, psutil
from sklearn.datasets import load_iris
from sklearn.inspection import permutation_importance
from sklearn.neighbors import KNeighborsClassifier

class Near(KNeighborsClassifier):
    pass

X, y = load_iris(return_X_y=True, as_frame=True)
table = nikflows.compare((X, y), methods={"near": Near(3), "ws": {"max_layers": 1}}, folds=2)
assert list(table.method) == ["near", "ws"] and (table.test_accuracy > 0.8).all(), table
started = psutil.Process().children()
""",
    """
table = nikflows.sweep(datasets=["wine", (X, y)], methods={"svm": {"C": [1, 10]}}, folds=2, fold_artifacts=False)
assert list(table.dataset) == ["wine", "wine", "table 2", "table 2"], table
assert psutil.Process().children() == started != [], "the second call must use the first one's server"
""",
    """
model = nikflows.train((X, y), method="ws", register="iris")
assert (model.version, model.is_champion, len(model.run_id)) == (1, True, 32)
importances = permutation_importance(model, X, y, n_repeats=2, random_state=0).importances_mean
assert X.columns[importances.argmax()].startswith("petal"), importances
""",
]


def test_a_notebook_compares_sweeps_and_trains_in_a_real_kernel(new_workspace, tmp_path, monkeypatch):
    monkeypatch.setenv("NIK_WORKSPACE", str(new_workspace()))
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source) for source in NOTEBOOK])
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
    assert [cell.execution_count for cell in notebook.cells] == [1, 2, 3]
