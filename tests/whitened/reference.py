"""Kernel ridge regression, slowly and in float64, from its definition."""

import numpy as np
from scipy.spatial.distance import cdist


def kernel(a, b, sigma, gaussian):
    distances = cdist(a, b) / sigma
    return np.exp(-(distances**2) / 2) if gaussian else np.exp(-distances)


def ridge_scores(z, y, weights, prior, at, sigma, gaussian, ridge, centres=None):
    """The minimiser of Σ w‖y − π − f(z)‖² + λ‖f‖², over all functions or the span of the centres, at some points."""
    targets = np.eye(len(prior))[y] - prior
    if centres is None:
        coefficients = np.linalg.solve(kernel(z, z, sigma, gaussian) + np.diag(ridge / weights), targets)
        return kernel(at, z, sigma, gaussian) @ coefficients + prior
    features = kernel(z, centres, sigma, gaussian)
    system = features.T @ (weights[:, None] * features) + ridge * kernel(centres, centres, sigma, gaussian)
    coefficients = np.linalg.solve(system, features.T @ (weights[:, None] * targets))
    return kernel(at, centres, sigma, gaussian) @ coefficients + prior
