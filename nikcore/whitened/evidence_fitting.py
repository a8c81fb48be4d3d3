"""An evidence layer on the loop: the weight solve learns its kernels, and the σ stage solves and scores them."""

from dataclasses import replace
from functools import partial

import numpy as np

from ..calibration import fit_offsets, fit_scale
from .evidence.kernel import EvidenceKernel, Prior, learn_kernel
from .evidence.latent import ClassChances, LatentFunction, NumberMeans, by_class
from .evidence.likelihoods import Gaussian, Likelihood, Probit, first_sites
from .evidence.local import learn_local_kernel, persistent_columns
from .evidence.posterior import Posterior, Solver
from .fitting import Fit
from .inputs.pool import Witnesses, masses_in
from .inputs.targets import standard
from .plan import LayerKind, Move
from .problem import Problem
from .weights import LayerWeights

_SEARCH_ROWS = 20_000
_SMEARING_POINTS = 24
_NEEDS_CENTRES = 0.03
"""If the centres miss a larger share of the noise than this, an exact solve is worth its time."""


def evidence_weights(problem: Problem, move: Move, doubt: float, rng: np.random.Generator) -> LayerWeights:
    pool, view, variances = problem.pool, problem.views[True], problem.variances[True]
    if problem.targets.scale is None:
        likelihood: Likelihood = Probit.of(problem.targets.prior)
    else:
        warp = problem.warp if move.kind is LayerKind.WARPED else None
        likelihood = Gaussian.of(standard(pool.masses) / pool.weights, warp)
    origin = view.mean(axis=0, dtype=np.float64).astype(np.float32)
    prior, kernels = _prior(problem), []
    for fold in problem.folds:
        rows = rng.permutation(np.delete(np.arange(len(pool)), fold.rows))[:_SEARCH_ROWS]
        kernels.append(learn_kernel(view[rows] - origin, pool.masses[rows], likelihood, prior, problem.recipe, rng))
    if len(kernels) > 1:
        kernels.append(EvidenceKernel.pooled(kernels))
    solvers = [Solver.of(kernel, likelihood, origin, variances, doubt) for kernel in kernels]
    return LayerWeights(move, True, False, [], solvers[-1].metric, solvers)


def fit_evidence(problem: Problem, weights: LayerWeights, source: Fit | None, rng: np.random.Generator) -> Fit:
    pool, view, solver = problem.pool, problem.views[True], weights.solvers[-1]
    exact = problem.is_exact(problem.width if source else problem.narrow_width) and (problem.complete or not source)
    local = source.local_solver if source else None
    if source and source.posterior and weights.move.kind is LayerKind.LOCAL:
        if (local := _local_solver(problem, solver, source.posterior, rng)) is None:
            return replace(source, weights=weights)
        posteriors, exact = [local.with_local_solves(view, pool.masses, source.posterior)], False
    elif source and source.posterior:
        posteriors = [_widened(problem, solver, local, source.posterior, exact, rng)]
    elif exact:
        posteriors = [weights.solvers[0].exact(view, pool.masses)]
        # Sites hardly depend on the fold's kernel, so the first solve's serve the others.
        posteriors += [each.exact(view, pool.masses, posteriors[0]) for each in weights.solvers[1:]]
    else:
        posteriors = [_narrow(problem, solver, rng)]
    latents = np.vstack(
        [_case_latents(problem, *each) for each in zip(weights.solvers, posteriors, problem.folds, strict=False)]
    )
    final, scores = posteriors[-1], _scores(problem, solver.likelihood, latents, posteriors[-1])
    held_out = scores(latents)
    return Fit(
        weights=weights,
        activation=final.activation,
        coefficients=final.coefficients,
        exact=exact and problem.complete,
        ridge=solver.kernel.noise / solver.kernel.height,
        tried=problem.recipe.evidence_steps,
        skill=problem.skill(held_out),
        held_out=held_out,
        gradients=[_gradients(problem, solver, final)],
        needs_centres=final.unexplained > _NEEDS_CENTRES and local is None,
        latent=LatentFunction(final.trend, final.intercept, final.local, scores),
        posterior=final,
        local_solver=local,
    )


def _prior(problem: Problem) -> Prior:
    view = problem.views[True][problem.probe]
    return Prior.of(
        view,
        np.array([problem.rows.n_columns, 1]) @ problem.sources(True),
        problem.encoding.stepped_kinds,
        problem.recipe,
    )


def _local_solver(problem: Problem, solver: Solver, earlier: Posterior, rng: np.random.Generator) -> Solver | None:
    pool, likelihood, noise = problem.pool, solver.likelihood, solver.kernel.noise
    rows = rng.permutation(np.delete(np.arange(len(pool)), problem.folds[0].rows))
    masses, mean, variance = pool.masses[rows], earlier.mean[rows], earlier.variance[rows]
    sites = likelihood.sites(masses, mean, variance, noise)
    persistent = persistent_columns(pool.x[rows], (sites.responses - mean) / sites.noise[:, None])
    leads = persistent[problem.sources(True)].all(axis=0)
    view = problem.views[True][rows] - solver.origin
    kernel = learn_local_kernel(view, masses, mean, sites, noise, likelihood, _prior(problem), leads, rng)
    return Solver.of(kernel, likelihood, solver.origin, problem.variances[True]) if kernel else None


def _narrow(problem: Problem, solver: Solver, rng: np.random.Generator) -> Posterior:
    """Rounds on more and more centres. The early ones settle the sites, and tell how many are needed."""
    centres, most = rng.permutation(len(problem.pool)), problem.narrow_width
    solve = partial(solver.on_centres, problem.views[True], problem.pool.masses)
    posterior = None
    if isinstance(solver.likelihood, Probit):
        for _ in range(2):
            posterior = solve(centres[: max(most // 4, 1)], posterior)
    posterior = solve(centres[: most // 2], posterior)
    return solve(centres[:most], posterior) if posterior.unexplained > _NEEDS_CENTRES else posterior


def _widened(
    problem: Problem, solver: Solver, local: Solver | None, earlier: Posterior, exact: bool, rng: np.random.Generator
) -> Posterior:
    pool, view = problem.pool, problem.views[True]
    if exact:
        return solver.exact(view, pool.masses, earlier)
    if not problem.complete:
        masses = masses_in(problem.rows, problem.targets, pool.x) * problem.row_weight
        centres = rng.permutation(len(pool))[: max(problem.width // 2, 1)]
        earlier = solver.on_all_rows(problem.streamed_view(), problem.masses_of, view, masses, centres, earlier)
    if local or earlier.unexplained > _NEEDS_CENTRES:
        return (local or solver).with_local_solves(view, pool.masses, earlier)
    return earlier


def _case_latents(problem: Problem, solver: Solver, posterior: Posterior, witnesses: Witnesses) -> np.ndarray:
    """A row is left out whole, and what its case does not remove of it is then observed again."""
    rows = witnesses.rows[witnesses.case_rows]
    mean, variance, rest = posterior.mean[rows], posterior.variance[rows], problem.pool.masses[rows] - witnesses.removed
    if (again := rest.sum(axis=1) > 1e-9).any():
        sites = solver.likelihood.sites(rest[again], mean[again], variance[again], solver.kernel.noise)
        mean[again] += (variance[again] / (variance[again] + sites.noise))[:, None] * (sites.responses - mean[again])
    return mean


def _scores(
    problem: Problem, likelihood: Likelihood, latents: np.ndarray, posterior: Posterior
) -> ClassChances | NumberMeans:
    if isinstance(likelihood, Probit):
        (y, shares), margins = problem.cases, by_class(latents)
        scale = fit_scale(margins, y, shares)
        chances = ClassChances(scale, fit_offsets(scale * margins, y, shares))
        return replace(chances, scale=fit_scale(margins, y, shares, chances.offsets))
    residuals = np.sort((first_sites(likelihood, problem.pool.masses, 0).responses - posterior.mean)[:, 0])
    means = [part.mean() for part in np.array_split(residuals, min(_SMEARING_POINTS, len(residuals)))]
    return NumberMeans(likelihood.centre, likelihood.unit, likelihood.warp, np.array(means))


def _gradients(problem: Problem, solver: Solver, posterior: Posterior) -> np.ndarray:
    """Of the latent that is largest at each row, for the importances."""
    view = problem.views[True][problem.reported]
    z, leading = solver.metric(view), posterior.mean[problem.reported].argmax(axis=1)
    by_row = posterior.coefficients.T[leading].astype(np.float32)
    slopes = solver.metric.pull_back(
        posterior.activation.gradients(z, posterior.activation(z), [by_row]), view.shape[1]
    )
    return slopes + posterior.trend.T[leading]
