"""The average of the layers' scores, weighted by their leave-one-out residuals."""

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import nnls

_SHRINKAGE, _SMALL_SHRINKAGE = 10, 100
"""Over the number of cases, this pulls the weights towards equal ones: few cases cannot tell close layers apart."""
_LEAST_WEIGHT, _SMALL_LEAST_WEIGHT = 0.12, 0.04
"""A layer that weighs less is not worth its time in prediction."""


def blend_weights(residuals: np.ndarray, n_cases: int, small: bool, sampled: bool = False) -> np.ndarray:
    """The weights, at least 0 and summing to 1, with the least ‖weights · residuals‖². Each row is a layer's.

    The layers of a `small` table vary more by chance and cost little, so more of them are averaged.
    Those of a `sampled` one may differ once they see all rows, so none of them is a spare.
    """
    shrinkage, least = (_SMALL_SHRINKAGE, _SMALL_LEAST_WEIGHT) if small else (_SHRINKAGE, _LEAST_WEIGHT)
    products = residuals @ residuals.T
    products /= max(np.diag(products).min(), 1e-9 * np.diag(products).max(), 1e-300)
    shrunk = products + shrinkage / n_cases * np.eye(len(products))
    weights = _least_squares(shrunk, np.arange(len(products)))
    weights[weights < min(least, weights.max())] = 0
    weights /= weights.sum()
    return weights if small or sampled else _without_spares(weights, products, shrunk, n_cases)


def _without_spares(weights: np.ndarray, products: np.ndarray, shrunk: np.ndarray, n_cases: int) -> np.ndarray:
    """Drop layers while that adds less than one case's worth to the error, which a weight can gain by chance."""
    bound = (1 + 1 / n_cases) * weights @ products @ weights
    while len(used := np.flatnonzero(weights)) > 1:
        rivals = [_least_squares(shrunk, used[used != left_out]) for left_out in used]
        best = min(rivals, key=lambda each: float(each @ products @ each))
        if best @ products @ best > bound:
            break
        weights = best
    return weights


def _least_squares(products: np.ndarray, used: np.ndarray) -> np.ndarray:
    factor = cholesky(products[np.ix_(used, used)], lower=True)
    weights = np.zeros(len(products))
    # Minimising wᵀPw − 2Σw over w ≥ 0 gives the same direction as minimising wᵀPw over the simplex.
    weights[used] = nnls(factor.T, solve_triangular(factor, np.ones(len(used)), lower=True))[0]
    return weights / weights.sum()
