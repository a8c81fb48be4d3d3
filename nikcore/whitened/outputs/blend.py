"""The average of the layers' scores, weighted by their leave-one-out residuals."""

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import nnls

_SHRINKAGE, _SMALL_SHRINKAGE = 10, 100
"""Over the number of cases, this pulls the weights towards equal ones: few cases cannot tell close layers apart."""
_LEAST_WEIGHT, _SMALL_LEAST_WEIGHT = 0.12, 0.04
"""A layer that weighs less is not worth its time in prediction."""


def blend_weights(residuals: np.ndarray, n_cases: int, small: bool) -> np.ndarray:
    """The weights, at least 0 and summing to 1, with the least ‖weights · residuals‖². Each row is a layer's.

    The layers of a `small` table vary more by chance and cost little, so more of them are averaged.
    """
    shrinkage, least = (_SMALL_SHRINKAGE, _SMALL_LEAST_WEIGHT) if small else (_SHRINKAGE, _LEAST_WEIGHT)
    products = residuals @ residuals.T
    products /= max(np.diag(products).min(), 1e-9 * np.diag(products).max(), 1e-300)
    factor = cholesky(products + shrinkage / n_cases * np.eye(len(products)), lower=True)
    # Minimising wᵀPw − 2Σw over w ≥ 0 gives the same direction as minimising wᵀPw over the simplex.
    weights = nnls(factor.T, solve_triangular(factor, np.ones(len(products)), lower=True))[0]
    weights[weights < min(least * weights.sum(), weights.max())] = 0
    return weights / weights.sum()
