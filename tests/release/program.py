"""A program written against the first release. It changes only by an upgrade step in CHANGELOG.md."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
from sklearn.datasets import load_wine
from sklearn.preprocessing import scale

import nikcore
import nikflows


def estimators():
    X, y = load_wine(return_X_y=True)
    X = scale(X)
    for network in (
        nikcore.MeanEmbeddingNetwork(100, max_layers=2, class_weight="balanced", random_state=0),
        nikcore.SpectralNetwork(100, keep=0.5, max_layers=2, random_state=0),
        nikcore.WhitenedNetwork(width=200, max_layers=3, class_weight={0: 2, 1: 1, 2: 1}, random_state=0),
    ):
        assert network.fit(X, y).score(X, y) > 0.95
        assert network.predict_proba(X).shape == (178, 3)
        assert len(network.transform(X)) == 178
        assert len(list(network.staged_predict(X))) == len(network.layers_)
        assert 0 < network.layers_[-1].H <= 1
        assert network.stop_reason_ in ("converged", "no_improvement", "layer_cap")
    assert np.isclose(network.feature_importances_.sum(), 1)
    assert network.layers_[-1].held_out_accuracy > 0.9
    assert nikcore.MeanEmbeddingNetwork(random_state=0).partial_fit(X, y).partial_fit(X, y).score(X, y) > 0.9
    for baseline in (nikcore.ArcCosineClassifier, nikcore.TangentKernelClassifier, nikcore.RandomNetworkClassifier):
        assert baseline(random_state=0).fit(X, y).score(X, y) > 0.9
    assert nikcore.compositional_kernel(nikflows.load_skeleton("dense"), X[:5]).shape == (5, 5)


def pipeline(folder):
    table = nikflows.read_table("wine")
    assert list(table.iloc[:, -1].map(type).unique()) == [int]
    results = nikflows.compare(table, methods={"ws": {"max_layers": 1}, "svm": {}}, folds=2, seed=1, fresh=True)
    assert list(results["method"]) == ["ws", "svm"]
    assert (results["test_accuracy"] > 0.85).all()
    assert {"params", "run_id", "error", "train_accuracy", "balanced_accuracy_std", "log_loss"} <= set(results)

    nikflows.train(table, folder / "wine.nik", method="ws", params={"max_layers": 1}, register="released")
    model = nikflows.load_model(folder / "wine.nik")
    assert isinstance(model, nikflows.Model)
    assert (model.method, model.label, model.features) == ("ws", table.columns[-1], list(table.columns[:-1]))
    assert (model.predict(table) == table[model.label]).mean() > 0.9
    assert model.predict_proba(table).shape == (178, len(model.classes))
    assert list(model.predict_table(table)) == ["prediction", *(f"probability_{name}" for name in model.classes)]
    assert (model.info["rows"], len(model.network.layers_)) == (178, 1)


def commands(folder):
    def nik(*words):
        program = Path(sys.executable).with_name("nik")
        return subprocess.run([program, *map(str, words)], check=True, capture_output=True, text=True).stdout

    assert json.loads(nik("inspect", "wine", "--json"))["rows"] == 178
    assert len(nik("predict", folder / "wine.nik", "wine").splitlines()) == 179
    found = json.loads(nik("compare", "wine", "--methods", "svm,forest", "--folds", "2", "--json"))
    assert {"warnings", "experiment", "summary_run_id", "mlflow_url", "report", "reused_folds"} <= set(found)
    assert [row["status"] for row in found["results"]] == ["finished", "finished"]
    assert len(found["results"][0]["fold_scores"]) == 2
    assert found["results"][0]["log_loss"] is None
    assert {row["method"] for row in found["methods"] if row["test_accuracy"] > 0.85} == {"svm", "forest"}
    assert len(found["differences"]) == 1
    assert {"better", "worse", "difference", "wins", "p_value", "p_holm", "real"} <= set(found["differences"][0])
