"""σ by BFGS on log σ. Both objectives depend only on pair distances, so these are binned once."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.optimize import minimize

from ..blocks.rows import Weights, class_slices
from ..hsic import Labels

Objective = Literal["hsic", "separation"]

# The leading bits of a float32 are a logarithmic scale: dropping 18 of the 23 mantissa bits leaves 32 bins an octave.
_DROPPED_BITS = 18
_BINS = 40 << (23 - _DROPPED_BITS)
_GRID_POINTS = 32
# Below this share of the median distance, float32 rows no longer resolve the kernel.
_NARROWEST = 1e-3


@dataclass(frozen=True)
class PairHistogram:
    """An objective of the form Σ weight · exp(-distance / 2σ²), over bins of squared distance."""

    distances: np.ndarray
    weights: np.ndarray
    median: float
    """About the median of the non-zero distances, not squared."""

    @property
    def narrowest(self) -> float:
        return _NARROWEST * self.median

    def values(self, sigmas: np.ndarray) -> np.ndarray:
        exponents = np.outer(-0.5 / sigmas**2, self.distances).clip(-60, 0).astype(np.float32)
        return np.exp(exponents, out=exponents) @ self.weights

    def value_and_slope(self, log_sigma: float) -> tuple[float, float]:
        exponents = self.distances * (0.5 * np.exp(-2 * log_sigma))
        terms = self.weights * np.exp(-np.minimum(exponents, 100))
        return float(terms.sum()), float(2 * terms @ exponents)


def pair_weights(labels: Labels, objective: Objective) -> np.ndarray:
    """The weight of a pair of rows from each pair of classes: Γ, or the two averages of eq. 147."""
    if objective == "hsic":
        return labels.gamma
    within = (labels.masses**2).sum()
    between = labels.masses.sum() ** 2 - within
    same = np.eye(labels.n_classes, dtype=bool)
    return np.outer(labels.weights, labels.weights) * np.where(same, 1 / within, -1 / between)


def pair_histogram(distances: np.ndarray, y: np.ndarray, class_weights: np.ndarray, w: Weights = None) -> PairHistogram:
    """Bin the squared distances between rows sorted by class. Coincident rows add a constant, and are left out."""
    bits = distances.astype(np.float32, copy=False).view(np.int32)
    # Distances more than 40 octaves below the largest are rounding errors, and share bin 0 with the true zeros.
    lowest = max((int(bits.max()) >> _DROPPED_BITS) - _BINS + 1, 0)
    weights, counts = np.zeros(_BINS), np.zeros(_BINS)
    for k, members in class_slices(y):
        # The matrix is symmetric, so a class is paired only with itself and with those after it.
        bins = np.maximum(bits[members, members.start :], lowest << _DROPPED_BITS)
        bins >>= _DROPPED_BITS
        partner_weights = class_weights[k, k:] * np.where(np.arange(len(class_weights) - k), 2, 1)
        partners = y[members.start :] - k
        if w is None:
            found = _weighted_counts(bins, lowest, partners, partner_weights)
        else:
            found = _counts(bins, lowest, np.outer(w[members], partner_weights[partners] * w[members.start :]).ravel())
        weights += found[0]
        counts += found[1]
    used = 1 + np.flatnonzero(counts[1:])
    centres = ((2 * (used + lowest) + 1) << (_DROPPED_BITS - 1)).astype(np.int32).view(np.float32).astype(np.float64)
    if not len(used):
        return PairHistogram(centres, weights[used], 1.0)
    below = np.cumsum(counts[used])
    return PairHistogram(centres, weights[used], float(np.sqrt(centres[np.searchsorted(below, below[-1] / 2)])))


def _counts(bins: np.ndarray, lowest: int, pair_weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    pairs = np.subtract(bins, lowest, dtype=np.intp).ravel()
    return np.bincount(pairs, pair_weights, _BINS), np.bincount(pairs, minlength=_BINS)


def _weighted_counts(
    bins: np.ndarray, lowest: int, partners: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The weight and the number of the pairs in each bin. Column j of `bins` has the weight `weights[partners[j]]`."""
    if len(weights) * _BINS > 2 * bins.size:
        return _counts(bins, lowest, np.tile(weights[partners], len(bins)))
    # With many pairs, one count for each class of partner is quicker than a weight for each pair.
    cells = np.add(bins, partners * _BINS - lowest, dtype=np.intp).ravel()
    table = np.bincount(cells, minlength=len(weights) * _BINS).reshape(len(weights), _BINS)
    return weights @ table, table.sum(axis=0)


def coarse_sigma(histogram: PairHistogram) -> float:
    """The best σ on a log grid. Where the objective is flat it takes the widest, which generalises best."""
    if not len(histogram.distances):
        return histogram.median
    low, high = _log_range(histogram)
    sigmas = np.exp(np.linspace(high, low, _GRID_POINTS))
    values = histogram.values(sigmas)
    best = int(np.argmax(values >= values.max() - 1e-4 * np.abs(values).max()))
    if not 0 < best < _GRID_POINTS - 1 or values[best + 1] >= values[best]:
        return float(sigmas[best])
    # The top of the parabola through the best point and its neighbours.
    wider, centre, narrower = values[best - 1 : best + 2]
    return float(sigmas[best] * (sigmas[1] / sigmas[0]) ** (0.5 * (wider - narrower) / (wider - 2 * centre + narrower)))


def best_sigma(histogram: PairHistogram) -> float:
    """The σ that maximises Σ_ij Γ_ij exp(-‖z_i - z_j‖² / 2σ²), or the kernel separation, by BFGS on log σ.

    The objective's tails are flat, so the search starts from the grid's best point.
    """
    start = np.log(coarse_sigma(histogram))
    size = np.abs(histogram.weights).sum()
    if size == 0:
        return float(np.exp(start))
    size = max(abs(histogram.value_and_slope(start)[0]), 1e-3 * size)
    low, high = _log_range(histogram)

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        inside = min(max(point[0], low), high)
        value, slope = histogram.value_and_slope(inside)
        return -value / size, np.array([-slope / size if inside == point[0] else 0.0])

    found = minimize(loss, [start], jac=True, method="BFGS", options={"gtol": 2e-3, "maxiter": 20})
    return float(np.exp(np.clip(found.x[0], low, high)))


def _log_range(histogram: PairHistogram) -> tuple[float, float]:
    return float(np.log(histogram.narrowest)), float(np.log(2 * np.sqrt(histogram.distances[-1])))
