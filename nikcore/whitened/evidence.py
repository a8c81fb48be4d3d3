"""A kernel's parameters, by the marginal likelihood on blocks of rows, so that a step's cost does not grow with them.

Each log w² and log a is a sum of terms: one that all coordinates share, and some for a kind of coordinate, a column,
and the coordinate itself. Every term has a Gaussian prior, and the search looks for the greatest posterior density.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from .activation import GAUSSIAN_SMOOTHING
from .kernels import Covariance, Kernel, cavity_of
from .likelihoods import Cavity, Likelihood, Sites

BLOCK_ROWS = 256
_GROUP_ROWS = 8
"""Of one group in a block, so that it shows both what a group shares and how groups differ."""
_NEAR_SHARE = 0.3
"""The share of the later blocks that are neighbourhoods, which alone show what happens over short distances."""
_RATE = 0.35
_SCALARS = np.array([[1.0, 0.5, 0.3, 0.1, 0.05], [2, 2, 4, 2, 2], [1, 1, 2, 1.5, 1.5]])
"""For s, c, the noise, t and s_g: the prior's median, the deviation of its logarithm, and the size of a step."""
_LEAST_SMOOTHING, _LEAST_NOISE = 0.03, 1e-4
_STEEPEST = 3e4
"""A bound on w² times the variance of z, within which distances in float32 stay precise."""


@dataclass(frozen=True)
class Terms:
    """How θ gives one weight to each coordinate: `median` · exp(the sum of its terms)."""

    positions: np.ndarray
    """(levels × coordinates): where in θ each coordinate's term is, at each level of sharing."""
    deviations: np.ndarray
    median: np.ndarray

    @classmethod
    def of(cls, levels: list[tuple[np.ndarray, float]], median: np.ndarray) -> Self:
        """Each level says which coordinates share a term, and its prior deviation. One that all share comes first."""
        codes = [np.unique(shared, return_inverse=True)[1] for shared in (0 * median, *(each for each, _ in levels))]
        sizes = np.array([each.max(initial=0) + 1 for each in codes])
        deviations = np.repeat([3.0, *(deviation for _, deviation in levels)], sizes)
        return cls(np.array(codes, int) + (np.cumsum(sizes) - sizes)[:, None], deviations, median)

    def __call__(self, theta: np.ndarray) -> np.ndarray:
        return self.median * np.exp(theta[self.positions].sum(axis=0))

    def gradient(self, slopes: np.ndarray) -> np.ndarray:
        return np.bincount(self.positions.ravel(), np.tile(slopes, len(self.positions)), len(self.deviations))


@dataclass(frozen=True)
class Prior:
    """θ holds the radial terms, the additive ones, and the logarithms of the scalars over their medians."""

    radial: Terms
    additive: Terms
    variance: float
    """Of z, summed over its coordinates."""
    scalars: np.ndarray = field(default_factory=lambda: _SCALARS[0])
    """Their medians."""

    def for_residuals(self, scales: np.ndarray, noise: float) -> "Prior":
        """With the radial term alone: lower, and with its w² times `scales`."""
        radial, scalars = replace(self.radial, median=scales * self.radial.median), self.scalars * [1 / 3, 1, 0, 1, 1]
        scalars[2] = noise
        return Prior(radial, Terms.of([], np.empty(0)), self.variance, scalars)

    @property
    def deviations(self) -> np.ndarray:
        return np.concatenate([self.radial.deviations, self.additive.deviations, _SCALARS[1]])

    @property
    def rates(self) -> np.ndarray:
        """A term that all coordinates share moves slowly, since the others can do its work."""
        terms = self.deviations[: -len(_SCALARS[1])]
        return np.concatenate([np.where(terms == 3, 0.5, terms / 1.5), _SCALARS[2]])

    def kernel(self, theta: np.ndarray) -> Kernel:
        radial, additive, scalars = np.split(theta, [len(self.radial.deviations), -len(_SCALARS[0])])
        height, smoothing, noise, *of_groups = (self.scalars * np.exp(scalars)).tolist()
        smoothing = min(smoothing + _LEAST_SMOOTHING, GAUSSIAN_SMOOTHING)
        weights = np.minimum(self.radial(radial), _STEEPEST / self.variance)
        return Kernel(weights, self.additive(additive), height, smoothing, noise + _LEAST_NOISE, *of_groups)

    def gradient(self, slopes: Kernel, has_noise: bool) -> np.ndarray:
        """With respect to θ, from that with respect to the logarithms of the kernel's parameters."""
        scalars = [slopes.height, slopes.smoothing, has_noise * slopes.noise, slopes.group_level, slopes.group_height]
        return np.concatenate([self.radial.gradient(slopes.radial), self.additive.gradient(slopes.additive), scalars])


class Ascent:
    """Adam's steps on θ under its prior. The rate falls, and the last steps are averaged into `result`."""

    def __init__(self, prior: Prior, theta: np.ndarray | None, steps: int, rate: float = _RATE) -> None:
        self.deviations, self.rates, self.steps, self.done = prior.deviations, rate * prior.rates, steps, 0
        self.momentum, self.squares, self.result = np.zeros((3, len(self.rates)))
        self.theta = np.zeros(len(self.rates)) if theta is None else theta

    def step(self, gradient: np.ndarray) -> None:
        """`gradient` is that of minus the log likelihood."""
        self.done += 1
        gradient = gradient + self.theta / self.deviations**2
        self.momentum, self.squares = 0.7 * self.momentum + 0.3 * gradient, 0.95 * self.squares + 0.05 * gradient**2
        direction = self.momentum / (1 - 0.7**self.done) / (np.sqrt(self.squares / (1 - 0.95**self.done)) + 0.3)
        self.theta = self.theta - self.rates * min(1, 2.2 * (1 - self.done / self.steps) + 0.1) * direction
        if self.done > self.steps - (averaged := max(self.steps * 3 // 10, 1)):
            self.result = self.result + self.theta / averaged


@dataclass(frozen=True)
class Observations:
    """The rows whose labels one search sees. `z` and `x` are centred, and `values` are the targets."""

    z: np.ndarray
    x: np.ndarray
    values: np.ndarray
    weights: np.ndarray
    groups: np.ndarray | None
    likelihood: Likelihood

    def covariance(self, kernel: Kernel, block: np.ndarray) -> Covariance:
        z = self.z[block]
        return Covariance(
            kernel, z - z.mean(axis=0), self.x[block], None if self.groups is None else self.groups[block]
        )

    def sites(self, kernel: Kernel, block: np.ndarray, cavity: Cavity) -> Sites:
        return self.likelihood.sites(self.values[block], self.weights[block], cavity, kernel.noise)

    def nearest(self, kernel: Kernel, size: int, rng: np.random.Generator) -> np.ndarray:
        """The rows around one that is drawn at random."""
        weights = kernel.radial.astype(np.float32)
        distances = self._squares @ weights - self.z @ (2 * weights * self.z[rng.integers(len(self.z))])
        return np.argpartition(distances, min(size, len(distances)) - 1)[:size]

    @cached_property
    def _squares(self) -> np.ndarray:
        return np.square(self.z)

    def blocks(self, rng: np.random.Generator) -> Iterator[np.ndarray]:
        """Disjoint blocks, pass after pass."""
        while True:
            order = rng.permutation(len(self.z))
            if self.groups is not None:
                order = order[np.argsort(self.groups[order], kind="stable")]
                groups = self.groups[order]
                runs = np.cumsum((np.arange(len(order)) - np.searchsorted(groups, groups)) % _GROUP_ROWS == 0)
                order = order[np.argsort(rng.permutation(runs[-1] + 1)[runs], kind="stable")]
            yield from np.array_split(order, max(round(len(order) / BLOCK_ROWS), 1))


def learn(
    rows: Observations, prior: Prior, start: np.ndarray | None, steps: int, rng: np.random.Generator
) -> np.ndarray:
    """θ after so many stochastic steps. From a `start` that an earlier search found, the steps are shorter."""
    ascent = Ascent(prior, start, steps, _RATE if start is None else _RATE * 0.5)
    size, blocks = len(rows.z), rows.blocks(rng)
    is_long = size > 3.5 * BLOCK_ROWS
    cavity = Cavity.uninformed(size, len(rows.likelihood.mean))
    for step in range(1, steps + 1):
        kernel = prior.kernel(ascent.theta)
        is_late = start is not None or step > steps / 3
        is_near = rows.groups is None and is_long and is_late and rng.random() < _NEAR_SHARE
        block = rows.nearest(kernel, BLOCK_ROWS, rng) if is_near else next(blocks)
        covariance, own = rows.covariance(kernel, block), cavity.take(block)
        if is_long and not rows.likelihood.has_noise:
            # Here a row comes up too seldom for its last cavity to be of use.
            own = cavity_of(covariance.matrix, rows.sites(kernel, block, own))
        slopes, (cavity.mean[block], cavity.variance[block]) = covariance.gradient(rows.sites(kernel, block, own))
        ascent.step(prior.gradient(slopes, rows.likelihood.has_noise) * (size / len(block)))
    return ascent.result
