"""The way in: frames, sparse matrices, row weights and numeric targets."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import log_loss, recall_score

from nikcore import MeanEmbeddingNetwork, SpectralNetwork
from nikcore.columns.coding import FrameCoding
from nikcore.layerwise.inputs import new_rows, training_rows
from tests.columns.test_coding import mixed
from tests.memory import traced_memory

from . import reference
from .tables import blobs


@pytest.fixture(params=[MeanEmbeddingNetwork, SpectralNetwork])
def network(request):
    return request.param(max_layers=2, random_state=0)


def taking_frames():
    from sklearn.ensemble import HistGradientBoostingRegressor

    return HistGradientBoostingRegressor()


def test_rows_of_a_frame_with_a_number_and_weights_in_memory_and_on_dask():
    dd = pytest.importorskip("dask.dataframe")
    frame, y, w = mixed(60).assign(number=np.arange(60.0)), np.linspace(-1, 1, 60), np.arange(60) % 5
    spread = dd.from_pandas(frame.assign(y=y), npartitions=3)
    for x, target in [(frame, y), (spread.drop(columns="y"), spread["y"])]:
        estimator = taking_frames()
        rows, classes = training_rows(estimator, x, target, w)
        sample = rows.sample(100, np.random.default_rng(0))
        assert (classes, len(rows), rows.class_masses.tolist()) == (None, 48, [120])
        np.testing.assert_array_equal(sample.x, new_rows(estimator, frame, rows.coding)[w > 0])
        np.testing.assert_array_equal([sample.y, sample.weights], [y[w > 0], w[w > 0]])
        assert rows.sum(lambda x, y, w: (w @ y,))[0] == pytest.approx(w @ y)
        assert rows.coding == FrameCoding.fit(frame)


@pytest.mark.parametrize(
    ("y", "weights", "message"),
    [
        ([1, None, 3], None, "empty .* in 1 of 3 rows, first at position 1"),
        ([1, 2, np.inf], None, "infinite in 1 of 3"),
        (list("abc"), None, "must be numbers"),
        ([1, 2, 3], [1, -1, 1], "not negative"),
        ([1, 2, 3], [1, 1], "one sample_weight for each of 3 rows"),
        ([1, 2, 3], [0, 0, 0], "Every sample_weight is zero"),
    ],
)
def test_bad_targets_and_weights_are_named(y, weights, message):
    with pytest.raises(ValueError, match=message):
        training_rows(taking_frames(), mixed(3), y, weights)


@pytest.mark.parametrize("exact_rows", [0, 600])
def test_a_layer_is_measured_as_if_each_row_were_repeated_by_its_weight(network, exact_rows):
    x, y = blobs(90)
    w = np.random.default_rng(0).integers(0, 4, 90)
    network.set_params(exact_rows=exact_rows, max_layers=1).fit(x, y, sample_weight=w)
    (_, kernel), repeated = next(network.layer_views(np.repeat(x, w, axis=0))), np.repeat(y, w)
    if not exact_rows:
        features = network.transform(np.repeat(x, w, axis=0))
        kernel = features @ features.T
    assert pytest.approx(reference.alignment(kernel, repeated), abs=1e-4) == network.layers_[0].H


@pytest.mark.parametrize("rows", [300, 900, 5000])
def test_rows_of_little_weight_have_little_say(network, rows):
    """Nearly half the rows have the wrong label, and next to no weight."""
    (x, y), (new, truth) = (blobs(n, gap=1.5, seed=n) for n in (rows, 2000))
    wrong = np.random.default_rng(0).random(rows) < 0.48
    y = np.where(wrong, (y + 1) % 3, y)
    clean = log_loss(truth, network.fit(x[~wrong], y[~wrong]).predict_proba(new))
    weighted = log_loss(truth, network.fit(x, y, sample_weight=np.where(wrong, 1e-4, 1)).predict_proba(new))
    assert weighted < clean + 0.06


def test_weights_by_class_are_class_weights_and_their_scale_is_nothing(network):
    (x, y), (new, truth) = (blobs(900, classes=2, gap=0.5, shares=[0.93, 0.07], seed=seed) for seed in (0, 1))
    found = network.fit(x, y, sample_weight=np.where(y, 12e-6, 1e-6)).predict_proba(new)
    expected = network.set_params(class_weight={1: 12}).fit(x, y).predict_proba(new)
    np.testing.assert_allclose(found, expected, atol=2e-3)
    assert recall_score(truth, found.argmax(axis=1)) > 0.4


@pytest.mark.parametrize("rows", [200, 5000])
def test_a_sparse_matrix_gives_what_the_dense_one_does(network, rows):
    x, y = blobs(rows, columns=8)
    x[np.abs(x) < 0.8] = 0
    expected = network.fit(x, y).predict_proba(x)
    np.testing.assert_allclose(network.fit(sparse.coo_array(x), y).predict_proba(sparse.csc_matrix(x)), expected)


def test_a_sparse_matrix_is_never_dense_all_at_once(network, monkeypatch):
    monkeypatch.setattr("nikcore.blocks.rows._SPARSE_BLOCK_CELLS", 2**16)
    monkeypatch.setattr("nikcore.blocks.rows._SPARSE_SAMPLE_CELLS", 2**16)
    y = np.arange(12_000) % 2
    x = sparse.hstack([sparse.csr_array(3.0 * y[:, None]), sparse.random_array((len(y), 1100), density=0.002, rng=0)])
    with traced_memory() as memory:
        score = network.set_params(width=20, max_layers=1).fit(x, y).score(x, y)
    assert score > 0.99
    assert memory.peak < 4 * np.prod(x.shape)
