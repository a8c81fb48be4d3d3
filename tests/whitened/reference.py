"""A textbook Gaussian process, with dense matrices and a refit for everything that is left out."""

import numpy as np
from scipy.spatial.distance import cdist


def radial(a, b, kernel):
    c, w = kernel.smoothing, np.sqrt(kernel.radial)
    return np.exp(c - np.sqrt(c * c + (1 + 2 * c) * cdist(a * w, b * w, "sqeuclidean")))


def covariance(a, b, kernel):
    """Between rows of different groups."""
    return kernel.height * radial(a, b, kernel) + (a * kernel.additive) @ b.T + 1


def within_groups(x, groups, kernel):
    return (groups[:, None] == groups) * (kernel.group_level + kernel.group_height * radial(x, x, kernel))


def posterior_mean(x, y, at, kernel, groups=None, centres=None):
    """At rows of a new group. With `centres` the radial term is Nyström's, and what that misses of a row is noise."""

    def between(a, b):
        if centres is None:
            return covariance(a, b, kernel)
        inner = radial(centres, centres, kernel) + 1e-4 * np.eye(len(centres))
        nystrom = radial(a, centres, kernel) @ np.linalg.solve(inner, radial(centres, b, kernel))
        return covariance(a, b, kernel) + kernel.height * (nystrom - radial(a, b, kernel))

    matrix = between(x, x)
    np.fill_diagonal(matrix, np.diag(covariance(x, x, kernel)) + kernel.noise)
    matrix += 0 if groups is None else within_groups(x, groups, kernel)
    return between(at, x) @ np.linalg.solve(matrix, y)
