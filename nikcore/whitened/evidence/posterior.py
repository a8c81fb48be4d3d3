"""An evidence layer's ridge solve, given its kernel: exact, on centres, or on centres and then exactly in each cell.

Each minimises Σ_i ‖response_i − f(x_i)‖² / noise_i + ‖f‖², and gives every row's leave-one-out mean and variance.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from ...blocks.rows import CHUNK_ROWS, Rows, Sums, Weights, add_up, map_blocks, slices
from ...blocks.threads import in_threads
from ..activation import RadialActivation
from ..gram import gram_panels, upper_triangle
from ..metric import LayerMetric
from .kernel import EvidenceKernel, inverse_factor, left_out
from .latent import LocalSolves, Partition
from .likelihoods import Likelihood, Sites, first_sites

_DROPPED_SHARE, _NOISY_DROPPED_SHARE = 0.004, 0.03
"""The weakest coordinates, up to this share of a term's variance, are left out. The second is at a doubt of 1."""
_FAR = 4.0
"""A variance beyond this puts most rows out of each other's reach, and makes no other coordinate matter less."""
_CENTRE_JITTER = 1e-4
_CELL_ROWS = 1600
_PART_ROWS = 520
"""Rows whose features are made at once, so that a worker holds a block's only once."""


@dataclass(frozen=True)
class Posterior:
    activation: RadialActivation
    coefficients: np.ndarray
    trend: np.ndarray
    intercept: np.ndarray
    mean: np.ndarray
    """(rows × latents): the pool's rows, each left out. `variance` is theirs too."""
    variance: np.ndarray
    unexplained: float = 0.0
    """The variance that the centres cannot express, as a share of the noise."""
    local: LocalSolves | None = None


@dataclass(frozen=True)
class Solver:
    kernel: EvidenceKernel
    likelihood: Likelihood
    metric: LayerMetric
    additive: LayerMetric
    origin: np.ndarray
    """The mean of the view."""

    @classmethod
    def of(
        cls,
        kernel: EvidenceKernel,
        likelihood: Likelihood,
        origin: np.ndarray,
        variances: np.ndarray,
        doubt: float = 0.0,
    ) -> Self:
        share = np.interp(doubt, [0, 1], [_DROPPED_SHARE, _NOISY_DROPPED_SHARE])

        def strongest(weights: np.ndarray) -> LayerMetric:
            order = np.argsort(weights * variances, kind="stable")
            totals = np.cumsum((weights * variances)[order])
            used = np.sort(order[totals >= share * min(totals[-1], _FAR)])
            return LayerMetric(used, np.empty((0, 0)), np.sqrt(weights[used]))

        return cls(kernel, likelihood, strongest(kernel.radial), strongest(kernel.additive), origin)

    def exact(self, view: np.ndarray, masses: np.ndarray, earlier: Posterior | None = None) -> Posterior:
        activation, u = self._activation(self.metric(view)), self._linear_features(view)
        matrix = activation(activation.centres)
        matrix *= self.kernel.height
        matrix += u @ u.T
        # Sites from an earlier solve are nearly right, and those from none need a round more.
        rounds = 1 if earlier else 2 * self.likelihood.rounds - 1
        alpha, mean, variance = self._settled(
            matrix, masses, self.likelihood.mean, self._sites(masses, earlier), rounds
        )
        return Posterior(activation, self.kernel.height * alpha, *self._trend(u.T @ alpha), mean, variance)

    def on_centres(
        self, view: np.ndarray, masses: np.ndarray, centres: np.ndarray, earlier: Posterior | None = None
    ) -> Posterior:
        """One round, with the sites that an earlier one gives."""
        basis = self._basis(view[centres])
        features = map_blocks(partial(self._features, *basis), view)
        sites = self._widened(self._sites(masses, earlier), features)
        blocks = slices(len(view), CHUNK_ROWS)
        sums = add_up(in_threads(lambda rows: gram_panels(self._design(features[rows], sites.take(rows))), blocks))
        return self._solved(basis, sums, features, sites)

    def on_all_rows(
        self,
        views: Rows,
        masses_of: Callable[..., np.ndarray],
        view: np.ndarray,
        masses: np.ndarray,
        centres: np.ndarray,
        earlier: Posterior,
    ) -> Posterior:
        """One more round, over rows that are only visited. `masses` are those that the pool's rows have among them."""
        basis, width = self._basis(view[centres]), len(centres) + len(self.additive.coordinates)
        block = partial(self._block_sums, basis, replace(earlier, mean=earlier.mean[:0], variance=earlier.variance[:0]))
        sums = views.sum(partial(block, masses_of), CHUNK_ROWS, 4 * width * (2 * CHUNK_ROWS + 2 * width))
        features = map_blocks(partial(self._features, *basis), view)
        return self._solved(basis, sums, features, self._sites_near(earlier, view, features, masses))

    def with_local_solves(self, view: np.ndarray, masses: np.ndarray, earlier: Posterior) -> Posterior:
        z, sites = map_blocks(self.metric, view), self._sites(masses, earlier)
        cells = (partition := Partition.fit(z, _CELL_ROWS))(z)
        mean, variance = earlier.mean.copy(), earlier.variance.copy()

        def solve(cell: int) -> tuple[RadialActivation, np.ndarray]:
            # Rows that the metric cannot tell apart stay in one cell, however many they are.
            rows = np.flatnonzero(cells == cell)[: 2 * _CELL_ROWS]
            activation = self._activation(z[rows])
            matrix = self.kernel.height * activation(activation.centres)
            alpha, mean[rows], variance[rows] = self._settled(
                matrix, masses[rows], earlier.mean[rows], sites.take(rows), 1
            )
            return activation, self.kernel.height * alpha

        held = np.unique(cells).tolist()
        solves = dict(zip(held, in_threads(solve, held, 24 * _CELL_ROWS**2), strict=True))
        return replace(earlier, mean=mean, variance=variance, local=LocalSolves(self.metric, partition, solves))

    def _settled(
        self, matrix: np.ndarray, masses: np.ndarray, prior: np.ndarray, sites: Sites, rounds: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        for done in range(1, rounds + 1):
            # float32 cannot factorise a kernel that is far larger than its noise.
            precise = len(matrix) < 600 or sites.noise.min() < 2e-4 * matrix[0, 0]
            inverse = inverse_factor(matrix.astype(np.float64) if precise else matrix, sites.noise)
            alpha, mean, variance = left_out(inverse, sites, prior)
            if done < rounds:
                sites = self.likelihood.sites(masses, mean, variance, self.kernel.noise)
        return alpha.astype(np.float64), mean, variance

    def _sites(self, masses: np.ndarray, earlier: Posterior | None) -> Sites:
        if earlier is None:
            return first_sites(self.likelihood, masses, self.kernel.noise)
        return self.likelihood.sites(masses, earlier.mean, earlier.variance, self.kernel.noise)

    def _activation(self, centres: np.ndarray) -> RadialActivation:
        return RadialActivation(centres, (1 + 2 * self.kernel.smoothing) ** -0.5, False, self.kernel.smoothing)

    def _linear_features(self, view: np.ndarray) -> np.ndarray:
        return np.hstack([self.additive(view - self.origin), np.ones((len(view), 1), np.float32)])

    def _trend(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The weights on the view itself and the intercept, from those on `_linear_features`."""
        trend = self.additive.pull_back(weights[:-1].T, len(self.origin)).T
        return trend, self.likelihood.mean + weights[-1] - self.origin @ trend

    def _basis(self, centres: np.ndarray) -> tuple[RadialActivation, np.ndarray]:
        """The kernel with these rows of the view, and the map that makes it into features of unit prior variance."""
        activation = self._activation(self.metric(centres))
        inverse = inverse_factor(activation(activation.centres).astype(np.float64), _CENTRE_JITTER)
        return activation, (np.sqrt(self.kernel.height) * inverse.T).astype(np.float32)

    def _features(self, activation: RadialActivation, whitening: np.ndarray, view: np.ndarray) -> np.ndarray:
        return np.hstack([_times_upper(activation(self.metric(view)), whitening), self._linear_features(view)])

    def _missed(self, features: np.ndarray) -> np.ndarray:
        radial = features[:, : -len(self.additive.coordinates) - 1]
        return np.maximum(self.kernel.height - np.einsum("ij,ij->i", radial, radial), 0)

    def _widened(self, sites: Sites, features: np.ndarray) -> Sites:
        """What the centres cannot express at a row counts as its noise."""
        return sites._replace(noise=sites.noise + self._missed(features))

    def _sites_near(self, earlier: Posterior, view: np.ndarray, features: np.ndarray, masses: np.ndarray) -> Sites:
        missed = self._missed(features)
        mean = np.tile(self.likelihood.mean, (len(view), 1))
        if self.likelihood.rounds > 1:
            mean = earlier.activation.combine(self.metric(view), earlier.coefficients)
            mean += view @ earlier.trend + earlier.intercept
        sites = self.likelihood.sites(masses, mean, missed, self.kernel.noise)
        return sites._replace(noise=sites.noise + missed)

    def _block_sums(
        self,
        basis: tuple[RadialActivation, np.ndarray],
        earlier: Posterior,
        masses_of: Callable[..., np.ndarray],
        view: np.ndarray,
        y: np.ndarray,
        w: Weights = None,
    ) -> Sums:
        masses, width = masses_of(y, w), len(basis[1]) + len(self.additive.coordinates) + 1
        design = np.empty((len(view), width + len(self.likelihood.mean)), np.float32)
        for rows in slices(len(view), _PART_ROWS):
            features = self._features(*basis, view[rows])
            design[rows] = self._design(features, self._sites_near(earlier, view[rows], features, masses[rows]))
        return gram_panels(design)

    def _design(self, features: np.ndarray, sites: Sites) -> np.ndarray:
        """Each row's features and then its responses, over its noise's deviation."""
        design = np.hstack([features, sites.responses - self.likelihood.mean], dtype=np.float32)
        design *= (sites.noise**-0.5).astype(np.float32)[:, None]
        return design

    def _solved(
        self,
        basis: tuple[RadialActivation, np.ndarray],
        sums: Sums,
        features: np.ndarray,
        sites: Sites,
    ) -> Posterior:
        (activation, whitening), width = basis, features.shape[1]
        gram, cross = np.hsplit(upper_triangle(sums)[:width], [width])
        inverse = inverse_factor(gram, 1.0)
        weights, single = inverse.T @ (inverse @ cross), inverse.T.astype(np.float32)
        variance = map_blocks(lambda block: np.einsum("ij,ij->i", *[_times_upper(block, single)] * 2), features)
        leverage = np.minimum(variance / sites.noise, 0.99)[:, None]
        fitted = features @ weights.astype(np.float32) + self.likelihood.mean
        missed, (radial, linear) = self._missed(features), np.vsplit(weights, [len(whitening)])
        mean = (fitted - leverage * sites.responses) / (1 - leverage)
        variance = variance / (1 - leverage[:, 0]) + missed
        unexplained = float(np.average(missed / sites.noise, weights=1 / sites.noise))
        return Posterior(activation, whitening @ radial, *self._trend(linear), mean, variance, unexplained)


def _times_upper(x: np.ndarray, upper: np.ndarray) -> np.ndarray:
    """x · upper, skipping most of the triangle's zeros."""
    product = np.empty_like(x)
    for columns in slices(len(upper), 192):
        np.matmul(x[:, : columns.stop], upper[: columns.stop, columns], out=product[:, columns])
    return product
