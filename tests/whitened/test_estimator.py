"""`WhitenedNetwork` as a scikit-learn estimator, on the shared loop and in the model format."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_wine, make_classification
from sklearn.utils.estimator_checks import check_estimator

from nikcore import WhitenedNetwork, WhitenedRegressor
from nikcore.layerwise.loop import Stages
from nikcore.layerwise.report import StopReason
from nikcore.storage.state import export_network, restore_network
from nikcore.whitened import training


@pytest.fixture(scope="module")
def wine():
    X, y = load_wine(return_X_y=True)
    return X, y, WhitenedNetwork(random_state=0).fit(X, y)


@pytest.mark.parametrize("estimator", [WhitenedNetwork, WhitenedRegressor])
def test_it_passes_scikit_learns_checks(estimator):
    results = check_estimator(estimator(), on_fail=None, on_skip=None)
    assert [result["check_name"] for result in results if result["status"] == "failed"] == []


def test_each_layers_kernel_is_searched_and_then_its_weights_are_solved(wine):
    calls, plain = [], Stages()

    def search(*arguments):
        calls.append("search" if (state := plain.search(*arguments)).learned else "no kernel")
        return state

    def solve(*arguments):
        calls.append("solve" if (found := plain.solve(*arguments)).report.width else "no weights")
        return found

    reports = list(WhitenedNetwork(random_state=0).grow(*wine[:2], Stages(solve, search)))
    assert calls == ["search", "solve"] * len(reports)


def test_later_layers_find_a_label_that_follows_directions():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 10))
    a, b, c = (X @ np.linalg.qr(rng.normal(size=(10, 3)))[0]).T
    net = WhitenedRegressor(random_state=0).fit(X, np.sin(2 * a) + b * c)
    assert net.layers_[-1].blend_error < 0.5 * net.layers_[0].blend_error


def test_the_candidates_come_in_order_and_those_with_a_weight_are_refitted(wine):
    X, y, net = wine
    kinds = [report.kind for report in net.history_]
    assert list(dict.fromkeys(kinds))[:3] == ["steps", "columns", "plain"]
    weighted = [report.kind for report, weight in zip(net.layers_, net.stack_.blends[-1], strict=True) if weight]
    assert set(weighted) == {"refit"}
    assert net.stop_reason_ is StopReason.NO_IMPROVEMENT
    staged = list(net.staged_predict(X))
    assert len(staged) == len(net.layer_weights()) == len(list(net.layer_views(X))) == len(net.layers_)
    assert_array_equal(staged[-1], net.predict(X))
    assert_allclose([np.mean(predicted == y) for predicted in staged], [report.accuracy for report in net.layers_])


def test_the_layer_cap_is_named(wine):
    net = WhitenedNetwork(max_layers=2, random_state=0).fit(*wine[:2])
    assert (sum(report.kind != "refit" for report in net.history_), net.stop_reason_) == (2, StopReason.LAYER_CAP)


@pytest.mark.parametrize("width", [3000, 30])
def test_a_restored_network_predicts_the_same(wine, width):
    X, y, _ = wine
    net = WhitenedNetwork(width=width, random_state=0).fit(X, y)
    header, arrays = export_network(net)
    restored = restore_network(json.loads(json.dumps(header, allow_nan=False)), arrays)
    assert_array_equal(restored.predict_proba(X), net.predict_proba(X))
    assert_array_equal(restored.feature_importances_, net.feature_importances_)
    assert restored.history_ == net.history_


@pytest.mark.parametrize("width", [3000, 2])
@pytest.mark.parametrize(
    ("X", "y", "accuracy"),
    [
        pytest.param([[0.0], [1.0]], [0, 1], 1, id="two rows"),
        pytest.param(np.ones((12, 3)), [0] * 8 + [1] * 4, 2 / 3, id="one distinct row"),
        pytest.param(np.r_[np.zeros(20), np.ones(20), 9][:, None], [0] * 20 + [1] * 20 + [2], 40 / 41, id="lone class"),
        pytest.param(np.arange(40.0)[:, None] * [1e150, 0], [0] * 20 + [1] * 20, 0.9, id="huge and constant"),
    ],
)
def test_degenerate_tables_fit(X, y, accuracy, width):
    with np.errstate(all="raise", under="ignore"):
        net = WhitenedNetwork(width=width, random_state=0).fit(X, y)
        assert net.score(X, y) >= accuracy
    assert_allclose(net.predict_proba(X).sum(axis=1), 1)
    assert_allclose(net.feature_importances_.sum(), 1)


def test_rows_far_outside_the_training_range_get_probabilities(wine):
    X, _, net = wine
    assert_allclose(net.predict_proba(X[:3] * [[1e300], [-1e30], [0]]).sum(axis=1), 1)


def test_memory_maps_and_dask_arrays_give_the_fit_of_an_array(tmp_path, monkeypatch):
    da = pytest.importorskip("dask.array")
    monkeypatch.setattr(training, "SAMPLE_ROWS", 1000)
    X, y = make_classification(6000, 8, n_informative=5, flip_y=0.1, random_state=0)
    X[:, 0] += 1e8
    np.save(tmp_path / "x.npy", X)
    sources = [(X, y), (np.load(tmp_path / "x.npy", mmap_mode="r"), y), (da.from_array(X, (700, 8)), da.from_array(y))]
    plain, mapped, chunked = (WhitenedNetwork(width=150, random_state=0).fit(*source) for source in sources)
    assert plain.layers_[-1].kind == "refit"
    assert plain.score(X, y) > 0.85
    assert_array_equal(mapped.predict_proba(X), plain.predict_proba(X))
    # Other chunks round the float32 sums differently, and a wide Gaussian kernel magnifies that.
    difference = np.abs(chunked.predict_proba(X) - plain.predict_proba(X))
    assert difference.mean() < 5e-4
    assert difference.max() < 1e-2


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("counts", [(999, 1), (1, 999), (501, 1, 498)])
def test_a_class_too_rare_for_the_reports_sample_can_be_fitted(counts):
    y = np.repeat(range(len(counts)), counts)
    X = np.random.default_rng(0).normal(size=(1000, 2)) + 9 * y[:, None]
    assert WhitenedNetwork(width=120, max_layers=3, random_state=0).fit(X, y).score(X, y) >= 0.999
