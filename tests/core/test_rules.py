"""The fitted layers are the paper's Ws and W*, and the loop keeps and stops as it says."""

from itertools import pairwise

import numpy as np
import pytest

from nikcore import MeanEmbeddingNetwork, SpectralNetwork
from nikcore.layerwise.convergence import Stopping
from nikcore.layerwise.loop import Decision, Stages
from nikcore.layerwise.report import LayerReport, StopReason

from . import reference
from .tables import blobs, rings, wine

NETWORKS = [MeanEmbeddingNetwork, SpectralNetwork]


def test_ws_layers_are_normalised_class_sums():
    x, y = rings(150, columns=2)
    network = MeanEmbeddingNetwork(guard=False, max_layers=3, random_state=0).fit(x, y)
    assert len(network.layers_) > 1
    z = x
    for (found, _), report in zip(network.layer_views(x), network.layers_, strict=True):
        z = reference.mean_embedding(z, z, y, report.sigma)
        np.testing.assert_allclose(found, z, atol=1e-4)


def test_wstar_is_orthonormal_and_the_top_eigenvectors_of_its_own_q():
    x, y = wine()
    layer = SpectralNetwork(max_layers=1, tolerance=1e-5, max_iterations=50, random_state=0).fit(x, y).stack_[0].weights
    w = layer.weights
    np.testing.assert_allclose(w.T @ w, np.eye(6), atol=1e-6)
    q = reference.q_matrix(x, reference.kernel(x @ w, x @ w, layer.working_sigma), y)
    top = np.linalg.eigh(q).eigenvectors[:, -6:]
    np.testing.assert_allclose(w @ w.T, top @ top.T, atol=0.01)


def test_keep_sets_the_width_from_the_singular_values():
    x, y = wine()
    shares = np.cumsum(np.linalg.svd(x, compute_uv=False))
    for keep in (0.7, 0.9):
        width = SpectralNetwork(keep=keep, max_layers=1).fit(x, y).layers_[0].width
        assert width == 1 + np.count_nonzero(shares < keep * shares[-1])


@pytest.mark.parametrize("network", NETWORKS)
def test_reports_match_the_dense_metrics_and_staged_predictions(network):
    x, y = wine()
    fitted = network(random_state=0).fit(x, y)
    for report, (z, kernel), predicted in zip(
        fitted.layers_, fitted.layer_views(x), fitted.staged_predict(x), strict=True
    ):
        expected = reference.layer_metrics(z, kernel, y)
        assert {name: getattr(report, name) for name in expected} == pytest.approx(expected, rel=0.01, abs=1e-4)
        assert (report.accuracy, report.width) == (np.mean(predicted == y), z.shape[1])
        assert report.seconds > 0


@pytest.mark.parametrize("network", NETWORKS)
@pytest.mark.parametrize("seed", range(4))
def test_random_labels_are_shattered_with_h_rising(network, seed):
    rng = np.random.default_rng(seed)
    x, y = rng.standard_normal((50 + 10 * seed, 2)), rng.integers(0, 2, 50 + 10 * seed)
    fitted = network(random_state=seed).fit(x, y)
    assert fitted.score(x, y) >= 0.98
    assert all(first.H < second.H for first, second in pairwise(fitted.layers_))
    assert [report.layer for report in fitted.layers_] == list(range(1, len(fitted.layers_) + 1))


def test_the_guard_keeps_ws_from_memorising():
    (x, y), (new, truth) = (blobs(300, columns=30, classes=10, gap=0.45, seed=seed) for seed in (0, 1))
    guarded, free = (MeanEmbeddingNetwork(guard=guard, random_state=0).fit(x, y) for guard in (True, False))
    assert free.layers_[-1].H > guarded.layers_[-1].H
    assert guarded.score(new, truth) > free.score(new, truth) + 0.02


@pytest.mark.parametrize("network", NETWORKS)
def test_each_stop_reason(network):
    assert network(random_state=0).fit(*blobs(gap=30, classes=2)).stop_reason_ == StopReason.CONVERGED
    assert network(max_layers=1, random_state=0).fit(*rings(200)).stop_reason_ == StopReason.LAYER_CAP
    conflicting = np.repeat([[0.0], [1.0]], 20, axis=0), np.tile([0, 1], 20)
    assert network(random_state=0).fit(*conflicting).stop_reason_ == StopReason.NO_IMPROVEMENT


def report(h, **changes):
    return LayerReport(H=h, MSE=0, CE=0, C=0, T=0, sigma=1, width=2, iterations=1, accuracy=1, **changes)


def test_a_dip_is_looked_past_but_not_kept():
    stopping, history = Stopping(0.99, 20, lookahead=1), [report(0.8), report(0.7, kept=False)]
    assert stopping.check(history[:1], report(0.7)) == Decision(False, None)
    assert stopping.check(history, report(0.85, dips=1)) == Decision(True, None)
    assert stopping.check(history, report(0.75, dips=1)) == Decision(False, StopReason.NO_IMPROVEMENT)
    assert stopping.check(history[:1], report(0.995, memorises=True)) == Decision(False, StopReason.NO_IMPROVEMENT)


def test_a_layer_built_on_a_dip_carries_it():
    x, y = rings(300)
    verdicts = iter(
        [Decision(True, None), Decision(False, None), Decision(True, None), Decision(False, StopReason.LAYER_CAP)]
    )
    network = SpectralNetwork(random_state=0)
    tried = list(network.grow(x, y, Stages(check=lambda *_: next(verdicts))))
    assert [(each.layer, each.kept, each.dips) for each in tried] == [(1, 1, 0), (2, 0, 0), (2, 1, 1), (3, 0, 0)]
    assert network.score(x, y) == tried[2].accuracy
    assert len(list(network.staged_predict(x))) == len(list(network.layer_views(x))) == 2
    assert "dip1_weights" in network.layer_weights()[1]
