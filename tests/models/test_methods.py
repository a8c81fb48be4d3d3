"""Every named method as a model: trained, saved, registered and served, with no training row unless it is allowed."""

import io
import json
import re
import zipfile
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest
from mlflow import pyfunc
from mlflow.pyfunc import scoring_server
from sklearn.neighbors import KNeighborsClassifier

import nikflows
from nikcore.methods import METHODS
from nikcore.storage import libraries
from nikflows.pipelines.train.checks import new_network
from nikflows.settings.train import TrainSettings
from tests.models.conftest import fitted
from tests.models.test_train import client

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::UserWarning")]
SECRET = "zyqwxk"
QUICK = {
    "ws": {"max_layers": 1},
    "wstar": {"max_layers": 1},
    "mlp-mse": {"widths": [3], "width": 20, "learning_rate": 0.02, "max_epochs": 40},
    "mlp-ce": {"width": 20, "learning_rate": 0.02, "max_epochs": 40},
    "random-network": {"width": 64, "skeleton": "dense"},
    "forest": {"n_estimators": 10},
    "boosting": {"max_iter": 20},
    "catboost": {"iterations": 30},
    "lightgbm": {"n_estimators": 30, "min_data_per_group": 5},
}


def shops(rows, seed=0):
    """One row has a town, and a word among its sizes, that no other has."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame({"size": random.normal(size=rows).round(5), "staff": random.normal(size=rows).round(5)})
    table["town"] = [SECRET, *random.choice(["Ayr", "Ely", "Rye"], rows - 1)]
    sales = table["size"] + (table["town"] == "Ely") + 0.3 * random.normal(size=rows)
    return table.assign(sales=np.exp(sales).round(3), grade=np.array([1, 2, 10])[np.digitize(sales, [-0.2, 0.9])])


TABLE, NEW = shops(300), shops(400, seed=1)


def installed(name):
    return pytest.param(name, marks=pytest.mark.skipif(not find_spec(METHODS[name].library or "numpy"), reason="extra"))


def every_byte(content):
    """Of a file, and of the archives inside it."""
    if not zipfile.is_zipfile(stream := io.BytesIO(content)):
        return content
    with zipfile.ZipFile(stream) as archive:
        return b"".join(every_byte(archive.read(name)) for name in archive.namelist())


@pytest.mark.parametrize("method", list(map(installed, METHODS)))
def test_a_method_answers_the_same_from_memory_its_file_the_registry_and_mlflow(method, workspace, tmp_path):
    table, keep_rows = TABLE.drop(columns="sales").astype({"staff": object}), METHODS[method].stores_rows
    table.loc[1, "staff"] = SECRET
    settings = {"method": method, "params": QUICK.get(method, {}), "keep_rows": keep_rows}
    model = nikflows.train(table, tmp_path / "m", register="shops", **settings)
    expected = model.predict_table(NEW, coverage=0.9)
    assert model.is_champion
    assert (expected["prediction"] == NEW["grade"]).mean() > 0.6
    held = pd.Series([str(y) in each.split("|") for y, each in zip(NEW["grade"], expected["plausible"], strict=True)])
    assert held.groupby(NEW["grade"]).mean().min() > 0.75
    for source in (tmp_path / "m", "models:/shops@champion"):
        pd.testing.assert_frame_equal(nikflows.load_model(source).predict_table(NEW, coverage=0.9), expected)
    served = pyfunc.load_model(str(next(workspace.rglob("MLmodel")).parent))
    request = json.dumps({"dataframe_records": NEW.to_dict("records"), "params": {"coverage": 0.9}})
    response = scoring_server.invocations(request, "application/json", served, served.metadata.get_input_schema())
    pd.testing.assert_frame_equal(pd.DataFrame(json.loads(response.response)["predictions"]), expected)
    assert model.predict_table(NEW[:20], explain=1)["reason_1"].str.startswith(("size", "town")).mean() > 0.7

    written = b"".join(every_byte(path.read_bytes()) for path in workspace.rglob("*") if path.is_file())
    assert (SECRET.encode() in written) == keep_rows


def made(method, label="grade", **params):
    settings = TrainSettings(data="t", method=method, params=QUICK.get(method, {}) | params)
    model = fitted(TABLE[["size", "staff", "town", label]], "linear")
    typed = replace(model.preprocessor, typed=METHODS[method].takes_frames)
    y = np.unique(TABLE[label].astype(str), return_inverse=True)[1] if model.classes else TABLE[label]
    x = typed.transform(TABLE.astype({"town": "category"}))
    return replace(model, method=method, preprocessor=typed, network=new_network(settings, model.target).fit(x, y))


@pytest.mark.parametrize("method", [installed(name) for name in METHODS if METHODS[name].regressor])
def test_a_regressor_is_read_back_from_its_file(method, tmp_path):
    (model := made(method, "sales")).save(tmp_path / "m")
    np.testing.assert_array_equal(nikflows.load_model(tmp_path / "m").predict(NEW), model.predict(NEW))


def test_a_number_gets_quantiles_that_follow_its_skew_and_keep_its_sign(nik, workspace, tmp_path):
    shops(1500).drop(columns="grade").to_csv(tmp_path / "t.csv", index=False)
    NEW.to_csv(tmp_path / "new.csv", index=False)
    assert nik("train", "t.csv", "--out", "m", "--method", "linear").returncode == 0
    result = nik("predict", "m", "new.csv", "--quantiles", "0.1,0.5,0.9", "--coverage", 0.8)
    table = pd.read_csv(io.StringIO(result.stdout))
    assert list(table) == ["prediction", "lower", "upper", "quantile_0.1", "quantile_0.5", "quantile_0.9"]
    quantiles = table.filter(like="quantile").to_numpy()
    assert table.min(axis=None) == 0 <= np.diff(quantiles).min()
    np.testing.assert_allclose((NEW[["sales"]].to_numpy() <= quantiles).mean(axis=0), [0.1, 0.5, 0.9], atol=0.06)
    reached = NEW["sales"].between(table["lower"], table["upper"]).mean()
    assert f"Coverage reached on the 400 labelled rows: {reached:.4f}, where 0.8 was asked for\n" in result.stderr
    for bad in ("0,0.5", "90", "half", ""):
        assert "between 0 and 1" in nik("predict", "m", "new.csv", "--quantiles", bad).stderr
    with pytest.raises(nikflows.InputError, match="'grade' has classes"):
        made("linear").predict_table(NEW, quantiles=[0.5])


def test_of_several_methods_the_best_is_trained(nik, workspace, tmp_path):
    table = TABLE[["size", "staff"]].assign(y=TABLE["size"] * TABLE["staff"] > 0)
    table.to_csv(tmp_path / "t.csv", index=False)
    words = ("--method", "linear, forest", "--param", "n_estimators=5", "--param", "min_samples_leaf=1")
    shown = json.loads(nik("train", "t.csv", "--out", "m", "--metric", "log_loss", *words, "--json").stdout)
    assert (shown["method"], list(shown["compared"])) == ("forest", ["forest", "linear"])
    assert shown["compared"]["forest"] < 0.6 < shown["compared"]["linear"]
    run = client(workspace).get_run(shown["run_id"])
    assert (run.data.tags["method"], run.data.metrics["cv/linear"]) == ("forest", shown["compared"]["linear"])
    trees = [each.tree_ for each in nikflows.load_model(tmp_path / "m").network.estimators_]
    assert (len(trees), min(tree.n_node_samples.min() for tree in trees)) == (5, 5)
    assert "min_samples_leaf=1 would put training rows" in " ".join(shown["warnings"])


def _set(part, name, value):
    return lambda network: part(network)[name].__setitem__(0, value)


def _first_tree(network):
    return {name: getattr(network.estimators_[0].tree_, name) for name in ("children_left", "feature")}


@pytest.mark.parametrize(
    ("method", "tamper"),
    [
        ("forest", _set(_first_tree, "children_left", 10**9)),
        ("forest", _set(_first_tree, "children_left", 0)),
        ("forest", _set(_first_tree, "feature", 10**9)),
        ("boosting", _set(lambda network: network._predictors[0][0].nodes, "right", 10**9)),
        ("boosting", _set(lambda network: network._predictors[0][0].nodes, "feature_idx", -7)),
        ("boosting", _set(lambda network: network._predictors[0][0].nodes, "is_categorical", 1)),
        ("svm", lambda network: setattr(network, "support_vectors_", network.support_vectors_[:2])),
    ],
)
def test_an_index_that_would_crash_the_process_is_refused(method, tamper, tmp_path):
    tamper((model := made(method, "sales")).network)
    model.save(tmp_path / "m")
    with pytest.raises(nikflows.InputError, match="out of bounds"):
        nikflows.load_model(tmp_path / "m")


@pytest.mark.parametrize("name", ["left_child", "split_feature", "num_leaves"])
def test_so_is_one_in_lightgbms_text(name):
    pytest.importorskip("lightgbm")
    text = libraries.dump(made("lightgbm").network.booster_).decode()
    with pytest.raises(ValueError, match="out of bounds"):
        libraries.load("lightgbm", "Booster", re.sub(rf"(?m)^{name}=-?\d+", f"{name}=9999", text, count=1).encode())


def test_only_the_listed_types_are_built():
    from skops.io import dumps

    with pytest.raises(TypeError, match="KNeighborsClassifier"):
        libraries.load("sklearn", "Ridge", dumps(KNeighborsClassifier()))
