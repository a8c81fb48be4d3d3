"""A layer's last solve on a table that is larger than its sample: one pass over all rows, on threads or on Dask."""

from dataclasses import dataclass, replace

import numpy as np

from ..blocks.rows import CHUNK_ROWS, Sums, Weights, context_columns, map_blocks, slices
from .coordinates import Coordinates
from .expansion import CrossFitted
from .features import Features
from .fitting import Solved
from .layer import WhitenedLayer
from .likelihoods import Cavity, Likelihood
from .problem import Problem
from .solver import Design, Grouping, Solution
from .training import Targets
from .validation import Parts

_PART_ROWS = 520
"""Rows whose views are made at once, so that a worker holds little but a block's features."""


def solve_on_all_rows(problem: Problem, likelihood: Likelihood, solved: Solved, pooled: bool) -> WhitenedLayer:
    """The layer that was `solved` on the sample gives each row of the table its site."""
    layer, features, ridge = solved.layer, solved.features, solved.ridge
    block_gram = _BlockGram(
        problem.coordinates,
        problem.cross_fitted,
        problem.validation.parts,
        problem.train.targets,
        problem.train.table_weight,
        problem.table.group_sizes,
        pooled,
        likelihood,
        layer,
        features,
    )
    (gram,) = problem.table.sum(block_gram, CHUNK_ROWS, 4 * len(features) * (3 * CHUNK_ROWS + len(features)))
    coefficients, trend, intercept = features.collapse(
        Solution.of(gram, len(likelihood.mean), features.penalties(ridge)).weights()
    )
    return replace(layer, activation=features.activation, coefficients=coefficients, trend=trend, intercept=intercept)


@dataclass(frozen=True)
class _BlockGram:
    """All that a worker needs. It holds none of the sample's rows."""

    coordinates: Coordinates
    cross_fitted: CrossFitted
    parts: Parts
    targets: Targets
    row_weight: float
    group_sizes: np.ndarray | None
    pooled: bool
    likelihood: Likelihood
    layer: WhitenedLayer
    features: Features

    def __call__(self, x: np.ndarray, y: np.ndarray, w: Weights = None, context: np.ndarray | None = None) -> Sums:
        (groups, times), clock = context_columns(context), self.coordinates.clock
        x = clock.completed(x, times) if clock else x
        parts = self.parts(x, groups, times)
        expanded = (self.cross_fitted(x[rows], parts[rows]) for rows in slices(len(x), _PART_ROWS))
        view = np.vstack([self.coordinates.views(each)(self.layer.stepped) for each in expanded])
        phi, cavity = map_blocks(self.features, view), Cavity.uninformed(len(x), len(self.likelihood.mean))
        if not self.likelihood.has_noise:
            cavity = Cavity(self.layer.latents(view), self.features.missed(phi))
        weights = np.minimum(np.ones(len(y)) if w is None else w, self.targets.heaviest) * self.row_weight
        sites = self.likelihood.sites(self.targets(y), np.maximum(weights, 1e-6), cavity, self.features.kernel.noise)
        grouping = None
        if groups is not None and self.group_sizes is not None:
            grouping = Grouping.of(groups, self.group_sizes, times, self.pooled)
        design = Design.of(self.features, view, phi, sites, grouping).matrix
        return (design.T @ design,)
