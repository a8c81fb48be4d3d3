import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize

from nikcore.whitened.blend import blend_weights


def test_the_weights_minimise_the_error_over_the_simplex():
    residuals = np.random.default_rng(0).normal(size=(4, 500)) * [[1], [1.3], [0.8], [1]]
    residuals[3] += 2 * residuals[2]
    slow = minimize(
        lambda w: np.square(w @ residuals).mean(),
        np.full(4, 0.25),
        bounds=[(0, 1)] * 4,
        constraints={"type": "eq", "fun": lambda w: w.sum() - 1},
        tol=1e-12,
    )
    assert_allclose(blend_weights(residuals, 10**9), slow.x, atol=1e-4)
    assert_allclose(blend_weights(np.zeros((2, 5)), 5), [0.5, 0.5])


def test_many_rows_keep_one_of_two_layers_that_err_alike_and_few_keep_both():
    first, second, faint = np.random.default_rng(0).normal(size=(3, 3000))
    residuals = np.array([first, second, first + 0.001 * faint])
    assert (blend_weights(residuals, 100) > 0.2).all()
    weights = blend_weights(residuals, 3000)
    assert weights[1] == pytest.approx(0.5, abs=0.05)
    assert sorted(weights[[0, 2]]) == pytest.approx([0, 0.5], abs=0.05)
