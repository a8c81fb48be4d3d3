import math

import numpy as np
import pytest

from nikcore import dual_activation

from .reference import integrated_dual

CORRELATIONS = [-1, -0.9, 0, 0.4, 0.99, 1]
NAMED = {
    "identity": lambda x: x,
    "relu": lambda x: max(x, 0),
    "step": lambda x: float(x > 0),
    "exponential": math.exp,
    "erf": math.erf,
    "sine": math.sin,
    "hermite2": lambda x: x**2 - 1,
    "hermite3": lambda x: x**3 - 3 * x,
    "tanh": math.tanh,
    "gelu": lambda x: x * (1 + math.erf(x / math.sqrt(2))),
}


@pytest.mark.parametrize("name", NAMED)
def test_named_duals_agree_with_numerical_integration(name):
    expected = [integrated_dual(NAMED[name], rho) for rho in CORRELATIONS]
    np.testing.assert_allclose(dual_activation(name)(CORRELATIONS), expected, atol=1e-6, rtol=0)


@pytest.mark.parametrize("name", NAMED)
def test_named_activations_are_normalised(name):
    x = (np.arange(-12_000, 12_000) + 0.5) / 1000
    mean_square = np.sum(dual_activation(name).activation(x) ** 2 * np.exp(-(x**2) / 2)) / 1000 / math.sqrt(2 * math.pi)
    assert mean_square == pytest.approx(1, abs=1e-6)


@pytest.mark.parametrize("name", [name for name in NAMED if name != "step"])
def test_the_dual_of_the_derivative_is_the_derivative_of_the_dual(name):
    dual, rho = dual_activation(name), np.linspace(-0.95, 0.95, 11)
    np.testing.assert_allclose(dual.derivative(rho), (dual(rho + 1e-5) - dual(rho - 1e-5)) / 2e-5, atol=1e-6)


@pytest.mark.parametrize(
    ("function", "name"),
    [
        (lambda x: 7 * np.maximum(x, 0), "relu"),
        (lambda x: x > 0, "step"),
        (np.exp, "exponential"),
        (math.erf, "erf"),
    ],
)
def test_a_function_is_normalised_and_matches_its_closed_form_up_to_the_ends(function, name):
    rho = np.cos(np.linspace(0, np.pi, 777))
    numerical, closed = dual_activation(function), dual_activation(name)
    np.testing.assert_allclose(numerical(rho), closed(rho), atol=1e-6, rtol=0)
    np.testing.assert_allclose(numerical.derivative(rho), closed.derivative(rho), atol=1e-5, rtol=0)
    np.testing.assert_allclose(numerical.activation(rho + 2), closed.activation(rho + 2), rtol=1e-6)


def test_a_function_with_kinks_away_from_zero():
    expected = [integrated_dual(lambda x: min(max(x, -0.3), 1.1), rho, kinks=(-0.3, 1.1)) for rho in (-0.5, 0.9)]
    np.testing.assert_allclose(dual_activation(lambda x: np.clip(x, -0.3, 1.1))([-0.5, 0.9]), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("activation", "message"),
    [
        ("rleu", "Unknown activation 'rleu'.*relu"),
        (3, "a name or a function"),
        (np.zeros_like, "zero almost everywhere"),
        (np.log, "must be finite"),
        (lambda x: np.exp(x**2 / 3), "grows too fast"),
    ],
)
def test_bad_activations_are_explained(activation, message):
    with pytest.raises(ValueError, match=message):
        dual_activation(activation)


def test_a_number_gives_a_number_and_a_false_correlation_is_refused():
    assert dual_activation("relu")(0) == pytest.approx(1 / math.pi)
    assert dual_activation("relu")(1 + 1e-12) == 1
    with pytest.raises(ValueError, match="from -1 to 1"):
        dual_activation("relu")([0.5, 1.5])
