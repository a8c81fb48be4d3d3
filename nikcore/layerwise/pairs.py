"""A few sampled rows whose pairs choose σ, and on which Ws judges its candidates by the exact kernel."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..blocks.rows import Sample, one_hot, slices
from ..hsic import Labels
from ..kernels import KernelColumns, gaussian, squared_distances
from .bandwidth import Objective, PairHistogram, coarse_sigma, pair_histogram, pair_weights
from .convergence import HeldOut
from .readout import class_offsets, held_out_closeness

# Kernel values computed at once, so that they never leave the cache.
_STRIP_VALUES = 2**17
_ROUNDING = 1e-5


@dataclass(frozen=True)
class Alignment:
    """A preactivation at its own best σ."""

    H: float
    held_out: HeldOut
    histogram: PairHistogram

    @property
    def accuracy(self) -> float:
        return self.held_out.accuracy


@dataclass(frozen=True)
class PairSample:
    positions: np.ndarray
    """Its rows in the sample."""
    rows: Sample
    """Their classes and weights."""
    labels: Labels
    objective: Objective

    def histogram(self, z: np.ndarray) -> PairHistogram:
        """The σ objective, given the preactivation of the whole sample."""
        return pair_histogram(_distances(z[self.positions]), self.rows.y, self._pair_weights, self.rows.w)

    def quality(self, z: np.ndarray, copy: np.ndarray) -> Alignment:
        """`z` is the preactivation of these rows, and `copy` its leave-one-out copy."""
        distances = _distances(z)
        histogram = pair_histogram(distances, self.rows.y, self._pair_weights, self.rows.w)
        sigma = coarse_sigma(histogram)
        class_gram, kernel_norm = self._moments(distances, sigma)
        unseen = KernelColumns(z, sigma).combine(copy, self._members, skip_diagonal=True)
        scores = held_out_closeness(unseen, self.rows, self.labels.counts, class_gram)
        held_out = HeldOut.measure(scores, class_offsets(self.labels, use_priors=False), self.rows, self.labels)
        return Alignment(self.labels.alignment(class_gram, kernel_norm), held_out, histogram)

    @cached_property
    def _pair_weights(self) -> np.ndarray:
        return pair_weights(self.labels, self.objective)

    @cached_property
    def _members(self) -> np.ndarray:
        return one_hot(self.rows.y, self.labels.n_classes, w=self.rows.w)

    def _moments(self, distances: np.ndarray, sigma: float) -> tuple[np.ndarray, float]:
        """YᵀKY and the norm of the centred kernel, from the upper triangle."""
        weights = self.labels.row_weights(self.rows.y, self.rows.w)
        single, sums = weights.astype(np.float32), np.zeros_like(self._members)
        # The norm is a difference of sums. Without the kernel's typical value they do not cancel in float32.
        level, squares = gaussian(distances[::7, 3::7] if len(distances) > 3 else distances, sigma).mean(), 0.0
        for rows in _strips(len(distances)):
            strip = gaussian(distances[rows, rows.start :], sigma)
            strip -= level
            _add_strip(sums, strip, rows, self._members)
            twice = single[rows.start :].copy()
            twice[len(strip) :] *= 2
            squares += weights[rows] @ (np.square(strip, out=strip) @ twice)
        totals, mass = sums @ self.labels.weights, weights.sum()
        centred = squares - 2 * (weights @ np.square(totals)) / mass + (weights @ totals / mass) ** 2
        class_gram = self._members.T @ sums.astype(np.float64)
        class_gram += float(level) * np.outer(self.labels.counts, self.labels.counts)
        return class_gram, float(np.sqrt(max(centred, 0)))


def symmetric_kernel_sums(distances: np.ndarray, sigma: float, members: np.ndarray) -> np.ndarray:
    """KY from the upper triangle of K."""
    sums = np.zeros_like(members)
    for rows in _strips(len(distances)):
        _add_strip(sums, gaussian(distances[rows, rows.start :], sigma), rows, members)
    return sums


def _distances(z: np.ndarray) -> np.ndarray:
    # Rounding depends on a row's place in its block, and so on its class. No σ may resolve rows that differ only so.
    if np.abs(z - z[0]).max() <= _ROUNDING * np.abs(z[0]).max():
        return np.zeros((len(z), len(z)), np.float32)
    return squared_distances(z, z, np.float32)


def _strips(n_rows: int) -> list[slice]:
    return slices(n_rows, max(_STRIP_VALUES // n_rows, 32))


def _add_strip(sums: np.ndarray, strip: np.ndarray, rows: slice, members: np.ndarray) -> None:
    """Add some rows of a symmetric matrix from their diagonal on, and their mirror image."""
    sums[rows] += strip @ members[rows.start :]
    sums[rows.stop :] += strip[:, len(strip) :].T @ members[rows]
