import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss, recall_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from nikcore import MeanEmbeddingNetwork, SpectralNetwork
from nikcore.methods import METHODS
from nikcore.storage.state import export_network, restore_network

from .tables import blobs, rings, wine


@pytest.fixture(params=[MeanEmbeddingNetwork, SpectralNetwork])
def network(request):
    return request.param(random_state=0)


@pytest.fixture(params=[2000, 0], ids=["exact", "random-features"])
def either_kernel(request, network):
    return network.set_params(exact_rows=request.param)


def test_scikit_learn_checks(either_kernel):
    reason = "A weighted row is left out whole, where a repeated row is judged by its own copies."
    repeats = {f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")}
    results = check_estimator(either_kernel, expected_failed_checks=repeats, on_skip=None, on_fail=None)
    assert [(result["check_name"], result["exception"]) for result in results if result["status"] == "failed"] == []
    assert len(results) > 50


def test_a_grid_search_over_a_frame_with_text_labels(network):
    x, y = blobs()
    frame, names = pd.DataFrame(100 * x, columns=list("abcd")), np.array(["cat", "dog", "émeu"])[y]
    pipeline = make_pipeline(StandardScaler(), network).set_output(transform="pandas")
    search = GridSearchCV(pipeline, {f"{pipeline.steps[1][0]}__max_layers": [1, 3]}, cv=3).fit(frame, names)
    assert search.best_score_ > 0.85
    assert set(search.predict(frame)) == set(names)
    assert search.transform(frame).shape == (150, 300)


def test_the_seed_alone_decides_the_result(network):
    x, y = rings(700)
    network.set_params(exact_rows=0, max_layers=2)
    first, again, other = (network.set_params(random_state=seed).fit(x, y).predict_proba(x) for seed in (0, 0, 1))
    np.testing.assert_array_equal(first, again)
    assert not np.allclose(first, other)


AWKWARD = {
    "duplicate rows": lambda x, y: (np.repeat(x, 3, axis=0), np.repeat(y, 3)),
    "constant columns": lambda x, y: (np.c_[x, np.zeros(len(x)), np.full(len(x), 7)], y),
    "a class of one row": lambda x, y: (np.vstack([x, x[0] + 9]), np.append(y, 3)),
    "more columns than rows": lambda x, y: (np.tile(x, 400), y),
    "one column": lambda x, y: (y[:, None] + 0.1 * x[:, :1], y),
    "huge values": lambda x, y: (x * 1e25, y),
    "tiny values": lambda x, y: (x * 1e-25, y),
    "an outlier": lambda x, y: (np.vstack([x, x[0] + 300]), np.append(y, 0)),
    "two rows": lambda x, y: (x[[0, -1]], y[[0, -1]]),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_tables(either_kernel, name):
    x, y = AWKWARD[name](*blobs(90, gap=3))
    assert either_kernel.fit(x, y).score(x, y) > 0.93
    assert np.isfinite(either_kernel.predict_proba(x)).all()
    assert np.isfinite([[r.H, r.MSE, r.CE, r.C, r.T, r.sigma] for r in either_kernel.history_]).all()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("quarter", [3, 10, 13, 37, 275])
@pytest.mark.parametrize("value", [1.0, 0.3])
def test_with_nothing_to_go_on_the_probabilities_are_the_class_shares(either_kernel, quarter, value):
    x, y = np.full((4 * quarter, 3), value), np.repeat([0, 1], [quarter, 3 * quarter])
    np.testing.assert_allclose(either_kernel.fit(x, y).predict_proba(x[:1]), [[0.25, 0.75]], atol=0.01)


@pytest.mark.parametrize("rows", [200, 1100])
def test_rows_that_coincide_are_not_told_apart_by_rounding(either_kernel, rows):
    x, y = np.full((rows, 3), 0.3), np.arange(rows) % 4 > 0
    x[:20] = 1.7
    either_kernel.fit(x, y)
    assert [report.accuracy for report in either_kernel.layers_ if report.accuracy > 0.75] == []
    np.testing.assert_allclose(either_kernel.predict_proba(x[-1:]), [[0.25, 0.75]], atol=0.01)


def test_float32_training_agrees_with_float64_under_a_large_offset(either_kernel):
    x, y = wine()
    single = either_kernel.set_params(max_layers=2).fit(x + 1e9, y)
    found, probabilities = [report.H for report in single.layers_], single.predict_proba(x + 1e9)
    either_kernel._training_dtype = np.float64
    double = either_kernel.fit(x, y)
    assert found == pytest.approx([report.H for report in double.layers_], abs=1e-4)
    np.testing.assert_allclose(probabilities, double.predict_proba(x), atol=2e-3)


def test_class_weights_recover_a_rare_class(network):
    (x, y), (new, truth) = (blobs(900, classes=2, gap=0.5, shares=[0.93, 0.07], seed=seed) for seed in (0, 1))
    plain, balanced = (
        recall_score(truth, network.set_params(class_weight=weight).fit(x, y).predict(new))
        for weight in (None, "balanced")
    )
    assert balanced > plain + 0.2


@pytest.mark.parametrize(("weights", "message"), [({7: 2}, r"names \[7\]"), ({0: -1}, "positive")])
def test_wrong_class_weights_are_refused(network, weights, message):
    with pytest.raises(ValueError, match=message):
        network.set_params(class_weight=weights).fit(*blobs())


@pytest.mark.parametrize("shape", [(80, 2), (300, 10), (150, 100)])
def test_memorised_noise_gives_no_confidence(network, shape):
    rng = np.random.default_rng(0)
    x, y = rng.standard_normal((2000, shape[1])), rng.integers(0, 2, 2000)
    network.fit(x[: shape[0]], y[: shape[0]])
    assert log_loss(y[shape[0] :], network.predict_proba(x[shape[0] :])) < np.log(2) + 0.07


def test_confidence_matches_accuracy_on_overlapping_classes(network):
    (x, y), (new, truth) = (blobs(n, gap=0.7, seed=n) for n in (500, 4000))
    probabilities = network.fit(x, y).predict_proba(new)
    assert probabilities.max(axis=1).mean() == pytest.approx(network.score(new, truth), abs=0.05)


def test_a_restored_network_is_the_same(either_kernel):
    x, y = wine()
    frame = pd.DataFrame(x).add_prefix("c")
    either_kernel.set_params(class_weight={"a": 2}).fit(frame, np.array(list("abc"))[y])
    header, arrays = export_network(either_kernel)
    restored = restore_network(json.loads(json.dumps(header, allow_nan=False)), arrays)
    np.testing.assert_array_equal(restored.predict_proba(frame), either_kernel.predict_proba(frame))
    assert (restored.layers_, restored.stop_reason_) == (either_kernel.layers_, either_kernel.stop_reason_)
    assert restored.get_params() == either_kernel.get_params()


def test_a_damaged_state_is_refused(network):
    header, arrays = export_network(network.fit(*wine()))
    foreign = json.loads(json.dumps(header).replace('"Readout"', '"Popen"'))
    shrunk = {name: array[:1] for name, array in arrays.items()}
    for damaged in [(foreign, arrays), (header, {}), (header, shrunk), (header | {"method": "svm"}, arrays)]:
        with pytest.raises(ValueError, match="incomplete or inconsistent"):
            restore_network(*damaged)


@pytest.mark.parametrize("name", ["ws", "wstar", "mlp-ce", "random-network"])
@pytest.mark.parametrize("params", [{"width": 10**9}, {"width": "wide"}, {"random_state": -1}])
def test_a_bad_parameter_is_named_before_anything_is_fitted(name, params):
    estimator = METHODS[name].build(0)
    estimator.check_params()
    with pytest.raises(ValueError, match=f"^{next(iter(params))} must be a whole number from"):
        estimator.set_params(**params).check_params()
