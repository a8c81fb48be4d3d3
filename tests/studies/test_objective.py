"""The dense measurements, on weights whose answer is known."""

import numpy as np
import pytest
from scipy.linalg import orth
from sklearn.datasets import load_wine
from sklearn.preprocessing import scale

from nikcore import MeanEmbeddingNetwork, SpectralNetwork
from nikflows.studies.objective import LayerObjective, gaussian_kernel, gradient_gap, label_kernel, layer_objectives

X, Y = load_wine(return_X_y=True)
X, Y = scale(X)[::3], Y[::3]
SIGMA = 2.0


def objective(w):
    return LayerObjective(label_kernel(Y), SIGMA, X @ w, X @ X.T, w.T @ w)


def random_weights(columns=2):
    return orth(np.random.default_rng(0).normal(size=(X.shape[1], columns)))


def test_the_share_outside_the_span_is_that_of_the_numerical_gradient():
    w = random_weights()
    layer, gradient = objective(w), np.zeros_like(w)
    for place in np.ndindex(w.shape):
        step = np.zeros_like(w)
        step[place] = 1e-6
        gradient[place] = layer.value(X @ (w + step)) - layer.value(X @ (w - step))
    expected = np.linalg.norm(gradient - w @ w.T @ gradient) / np.linalg.norm(gradient)
    assert layer.gradient_off_span() == pytest.approx(expected, rel=1e-5)
    assert expected > 0.5


def test_the_fixed_point_of_equation_13_is_stationary():
    w = random_weights()
    for _ in range(60):
        weighted = label_kernel(Y) * gaussian_kernel(X @ w, SIGMA)
        w = np.linalg.eigh(X.T @ (weighted - np.diag(weighted.sum(axis=1))) @ X).eigenvectors[:, -2:]
    assert objective(w).gradient_off_span() < 1e-6


def test_only_a_square_orthonormal_w_is_a_rotation():
    assert objective(random_weights(X.shape[1])).is_rotation()
    assert not objective(random_weights(X.shape[1] - 1)).is_rotation()


def test_equation_15_has_the_gradient_only_with_a_fixed_kernel_and_a_squared_norm():
    layers = [objective(random_weights())]
    assert gradient_gap(layers, frozen=True, power=2) < 1e-6
    assert gradient_gap(layers, frozen=True, power=1) > 0.1
    assert gradient_gap(layers, frozen=False, power=2) > 0.1
    assert layers[0].value_gap() > 0.1


@pytest.mark.parametrize("exact_rows", [0, 300])
def test_weights_are_read_from_fitted_networks_with_the_norms_that_define_them(exact_rows):
    for layer in layer_objectives(SpectralNetwork(exact_rows=exact_rows, random_state=0).fit(X, Y), X, Y):
        np.testing.assert_allclose(layer.weight_gram @ layer.weight_gram, layer.weight_gram, atol=0.02)
        assert np.trace(layer.weight_gram) > 1.9
    for layer in layer_objectives(MeanEmbeddingNetwork(exact_rows=exact_rows, random_state=0).fit(X, Y), X, Y):
        np.testing.assert_allclose(layer.weight_gram.diagonal(), 1, atol=1e-3)
