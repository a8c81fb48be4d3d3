"""The layers' weights in the average of their scores, from their validation residuals."""

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import nnls

_SHRINKAGE = 30
"""Over the number of rows, this pulls the weights towards equal ones: few rows cannot tell close layers apart."""
_NEGLIGIBLE = 0.005
"""Layers are dropped while that adds less than this share to the error, since each costs time in prediction."""


def blend_weights(residuals: np.ndarray, n_rows: int) -> np.ndarray:
    """The weights, at least 0 and summing to 1, with about the least ‖weights · residuals‖². Each row is a layer's."""
    products = residuals @ residuals.T
    products /= max(np.diag(products).min(), 1e-9 * np.diag(products).max(), 1e-300)
    shrunk = products + _SHRINKAGE / n_rows * np.eye(len(products))
    weights = _least_squares(shrunk, np.arange(len(products)))
    bound = (1 + _NEGLIGIBLE) * weights @ shrunk @ weights
    while len(used := np.flatnonzero(weights)) > 1:
        rivals = [_least_squares(shrunk, used[used != left_out]) for left_out in used]
        best = min(rivals, key=lambda each: float(each @ shrunk @ each))
        if best @ shrunk @ best > bound:
            break
        weights = best
    return weights


def _least_squares(products: np.ndarray, used: np.ndarray) -> np.ndarray:
    factor = cholesky(products[np.ix_(used, used)], lower=True)
    weights = np.zeros(len(products))
    # Minimising wᵀPw − 2Σw over w ≥ 0 gives the same direction as minimising wᵀPw over the simplex.
    weights[used] = nnls(factor.T, solve_triangular(factor, np.ones(len(used)), lower=True))[0]
    return weights / weights.sum()
