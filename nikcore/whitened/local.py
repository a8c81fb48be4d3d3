"""The local layer: a second radial kernel for what near rows share and a first one misses, such as a day's level.

Its parameters come from neighbourhoods, and it is solved in each cell of a partition, on the first kernel's residuals.
"""

from dataclasses import replace

import numpy as np

from ..blocks.rows import map_blocks
from ..blocks.threads import in_threads
from .candidates import Candidate, prior_of
from .cells import Cells, Partition
from .evidence import Ascent, Observations
from .features import ROWS_PER_CENTRE, Features, choose_centres, pruned
from .fitting import Learned, Solved, gain_from_rows
from .kernels import cavity_of
from .likelihoods import Cavity, Likelihood, Sites
from .metric import Metric
from .problem import Problem
from .solver import Design, Solution

_BLOCK_ROWS, _RATE = 160, 0.4
_FIRST_SCALE, _LEAD = 3.0, 5.0
"""What is added to every log w² at the start, and to those of a column along which residuals persist."""
_PERSISTENT = 4.0
"""Standard errors of the correlation between the residuals of rows that are next to each other in a column."""
_TRIAL_STEPS, _LEAST_GAIN = 30, -0.005
"""The search is given up when so many steps in a row explain less than this share of the residuals.

A kernel with nothing to find adds about 1% to them, so one that adds less than half of that may be on its way.
"""
_CELL_ROWS = 1000


def search_near(
    problem: Problem, candidate: Candidate, likelihood: Likelihood, first: Solved, rng: np.random.Generator
) -> tuple[Learned, ...]:
    """The second kernel, from the rows outside the validation fold. There is none if it would explain nothing."""
    train, view = problem.train, problem.views[candidate.stepped]
    rows = rng.permutation(np.flatnonzero(~problem.validation.folds[0]))
    base, noise = first.cavity.take(rows), first.features.kernel.noise
    x, metric = view.rows[rows] - view.origin, Metric.diagonal(np.ones(len(view.origin)))
    observations = Observations(x, x[:, :0], train.values[rows], train.weights[rows], None, likelihood)
    sites = likelihood.sites(observations.values, observations.weights, base, noise)
    persistent = _persistent(train.x[rows], (sites.responses - base.mean) / sites.noise[:, None])
    leads = persistent[problem.coordinates.sources(candidate.stepped)].all(axis=0)
    prior = prior_of(problem, candidate, view.variances).for_residuals(np.exp(_FIRST_SCALE + _LEAD * leads), noise)
    ascent, gains = Ascent(prior, None, candidate.steps, _RATE), []
    for step in range(1, candidate.steps + 1):
        block = observations.nearest(kernel := prior.kernel(ascent.theta), _BLOCK_ROWS, rng)
        covariance, own = observations.covariance(kernel, block), base.take(block)
        before = _residual_sites(observations, block, own.mean, own._replace(mean=0 * own.mean), kernel.noise)
        near = before
        if not likelihood.has_noise:
            near = _residual_sites(observations, block, own.mean, cavity_of(covariance.matrix, before), kernel.noise)
        slopes, cavity = covariance.gradient(near)
        left, whole = (np.square(before.responses - each).sum(axis=1) @ (1 / before.noise) for each in (cavity.mean, 0))
        gains.append(1 - left / max(whole, 1e-300))
        if step > _TRIAL_STEPS and np.mean(gains[-_TRIAL_STEPS:]) < _LEAST_GAIN:
            return ()
        ascent.step(prior.gradient(slopes, likelihood.has_noise) * (len(rows) / len(block)))
    kernel = prior.kernel(ascent.result)
    return (Learned(ascent.result, kernel, pruned(metric, kernel.radial, view.variances)),)


def solve_cells(
    problem: Problem, likelihood: Likelihood, first: Solved, learned: Learned, rng: np.random.Generator
) -> tuple[Cells, np.ndarray, float]:
    """The cells, what they add to each training row's latents when it is left out, and their `gain_from_rows`."""
    train, view, kernel = problem.train, problem.views[first.layer.stepped].rows, learned.kernel
    z = map_blocks(learned.metric, view)
    cells = (partition := Partition.fit(z, _CELL_ROWS))(z)
    observations = Observations(z, z[:, :0], train.values, train.weights, None, likelihood)
    mean, seeds = np.zeros_like(first.cavity.mean), rng.integers(2**32, size=cells.max() + 1)

    def solve(cell: int) -> tuple[Features, np.ndarray]:
        # Rows that the metric cannot tell apart stay in one cell, however many they are.
        rows = np.flatnonzero(cells == cell)[: 2 * _CELL_ROWS]
        distinct, width = (
            np.flatnonzero(np.isin(rows, problem.distinct)),
            len(rows) // (1 if problem.keep_rows else ROWS_PER_CENTRE),
        )
        centres = choose_centres(
            z[rows], distinct, np.ones(len(rows)), width, problem.keep_rows, np.random.default_rng(seeds[cell])
        )
        features = Features.radial(kernel, learned.metric, centres)
        phi, base = features(view[rows]), first.cavity.take(rows)
        cavity = base._replace(mean=0 * base.mean)
        for _ in range(1 if likelihood.has_noise else 2):
            sites = _residual_sites(observations, rows, base.mean, cavity, kernel.noise)
            design = Design.of(features, view[rows], phi, sites, None)
            solution = Solution.of(design.gram(), mean.shape[1], 1.0)
            (cavity,) = design.cavities(solution, [len(features)])
        mean[rows] = cavity.mean
        return features, features.whitening @ solution.weights()

    held = np.flatnonzero(np.bincount(cells[problem.distinct]) >= ROWS_PER_CENTRE).tolist()
    found, gain = dict(zip(held, in_threads(solve, held), strict=True)), 0.0
    if held:
        both = replace(first, features=found[held[0]][0], cavity=first.cavity._replace(mean=first.cavity.mean + mean))
        gain = gain_from_rows(problem, likelihood, both, np.flatnonzero(cells == held[0]), rng)
    solves = {cell: (features.activation, coefficients) for cell, (features, coefficients) in found.items()}
    return Cells(learned.metric, partition, solves), mean, gain


def _residual_sites(rows: Observations, block: np.ndarray, base: np.ndarray, cavity: Cavity, noise: float) -> Sites:
    """`base` is what the first kernel predicts of the block's rows, and `cavity` what the second adds."""
    whole = cavity._replace(mean=base + cavity.mean)
    sites = rows.likelihood.sites(rows.values[block], rows.weights[block], whole, noise)
    return sites._replace(responses=sites.responses - base)


def _persistent(x: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    """Whether rows that are neighbours in each column of `x` have like residuals. The rows come in random order."""
    residuals = residuals - residuals.mean(axis=0)
    products = (np.einsum("ij,ij->i", r[1:], r[:-1]) for r in (residuals[np.argsort(c, kind="stable")] for c in x.T))
    return np.array([each.sum() > _PERSISTENT * np.linalg.norm(each) for each in products])
