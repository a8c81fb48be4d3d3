"""How far `partial_fit` equals a fresh fit."""

import numpy as np
import pytest

from nikcore import MeanEmbeddingNetwork
from nikcore.storage.state import export_network

from . import reference
from .tables import blobs, rings


def test_the_first_layer_is_that_of_all_rows_at_the_same_sigma():
    x, y = rings(300, columns=2)
    network = MeanEmbeddingNetwork(random_state=0).fit(x[:120], y[:120])
    sigmas = [report.sigma for report in network.layers_]
    network.partial_fit(x[120:200], y[120:200]).partial_fit(x[200:], y[200:])
    np.testing.assert_allclose(next(network.layer_views(x))[0], reference.mean_embedding(x, x, y, sigmas[0]), atol=1e-5)
    assert [report.sigma for report in network.layers_] == sigmas


def test_with_random_features_the_sums_are_those_of_all_rows_and_no_row_is_kept():
    x, y = rings(900, columns=2)
    network = MeanEmbeddingNetwork(random_state=0).partial_fit(x[:300], y[:300]).partial_fit(x[300:350], y[300:350])
    size = sum(array.size for array in export_network(network)[1].values())
    first = network.partial_fit(x[350:], y[350:]).stack_[0]
    expected = first.weights.activation(first.centring(x)).T @ reference.one_hot(y)
    np.testing.assert_allclose(first.weights.sums, expected, atol=1e-3)
    assert sum(array.size for array in export_network(network)[1].values()) == size


def test_deeper_layers_differ_from_a_fresh_fit_but_learn_from_new_rows():
    (x, y), (new, truth) = rings(1500, columns=2), rings(2000, columns=2, seed=1)
    network = MeanEmbeddingNetwork(random_state=0).partial_fit(x[:100], y[:100])
    assert len(network.layers_) > 1
    before = network.score(new, truth)
    for at in range(100, 1500, 200):
        network.partial_fit(x[at : at + 200], y[at : at + 200])
    fresh = MeanEmbeddingNetwork(random_state=0, exact_rows=0).fit(x, y)
    assert before < network.score(new, truth) > fresh.score(new, truth) - 0.06


def test_a_declared_class_can_arrive_later():
    x, y = blobs(600, gap=3)
    early = (y < 2) & (np.arange(600) % 2 == 0)
    network = MeanEmbeddingNetwork(random_state=0).partial_fit(x[early], y[early], classes=[0, 1, 2])
    assert 2 not in network.predict(x)
    assert network.partial_fit(x[~early], y[~early]).score(x, y) > 0.95


def test_an_undeclared_class_is_refused():
    x, y = blobs()
    network = MeanEmbeddingNetwork().partial_fit(x[y < 2], y[y < 2])
    with pytest.raises(ValueError, match=r"classes \[2\] are new"):
        network.partial_fit(x, y)
