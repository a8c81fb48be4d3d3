"""Kernel ridge regression, slowly and in float64, from its definition."""

from functools import partial

import numpy as np
from scipy.spatial.distance import cdist

from nikcore.whitened.activation import SMOOTHING


def kernel(a, b, sigma, gaussian, smoothing=SMOOTHING):
    distances = cdist(a, b) / sigma
    return np.exp(-(distances**2) / 2) if gaussian else np.exp(smoothing - np.hypot(smoothing, distances))


def ridge_scores(z, y, weights, prior, at, sigma, gaussian, ridge, centres=None, smoothing=SMOOTHING):
    """The minimiser of Σ w‖y − π − f(z)‖² + λ‖f‖², over all functions or the span of the centres, at some points."""
    targets, k = np.eye(len(prior))[y] - prior, partial(kernel, sigma=sigma, gaussian=gaussian, smoothing=smoothing)
    if centres is None:
        coefficients = np.linalg.solve(k(z, z) + np.diag(ridge / weights), targets)
        return k(at, z) @ coefficients + prior
    features = k(z, centres)
    system = features.T @ (weights[:, None] * features) + ridge * k(centres, centres)
    coefficients = np.linalg.solve(system, features.T @ (weights[:, None] * targets))
    return k(at, centres) @ coefficients + prior


def evidence_kernel(a, b, kernel):
    """The formula at the head of `nikcore.whitened.evidence.kernel`."""
    c, squares = kernel.smoothing, cdist(a, b, "sqeuclidean", w=kernel.radial)
    return kernel.height * np.exp(c - np.sqrt(c**2 + (1 + 2 * c) * squares)) + (a * kernel.additive) @ b.T + 1
