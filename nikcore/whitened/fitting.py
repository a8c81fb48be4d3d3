"""The σ stage: choose a layer's centres, σ and λ, and solve its ridge."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..blocks.rows import map_blocks
from ..calibration import softmax
from .activation import SMOOTHING, RadialActivation, median_distance
from .evidence.latent import LatentFunction
from .evidence.posterior import Posterior, Solver
from .inputs.pool import Witnesses
from .metric import LayerMetric
from .outputs.calibration import ScoreLink
from .plan import LEAST_SKILL, MANY_ROWS, LayerKind
from .problem import Problem
from .search import (
    FIRST_GAUSSIAN,
    FIRST_LAPLACE,
    FIRST_RIDGE,
    GAUSSIAN_SIGMAS,
    LAPLACE_SIGMAS,
    RIDGES,
    Candidate,
    System,
    choose_ridge,
    choose_sigma,
)
from .weights import LayerWeights, favour_interactions, margin_gradients

_GAIN_FROM_WIDTH = 0.01
"""If doubling a narrow layer's centres gained less than this, noise limits it, and half the full width will do."""
_EASY_ODDS = 0.1
"""Every row's chance to be a centre is at least this share of the mean, so that no region is left without any."""


@dataclass(frozen=True)
class Fit:
    """A solved layer, and what later layers need of it."""

    weights: LayerWeights
    activation: RadialActivation
    coefficients: np.ndarray
    exact: bool
    ridge: float
    tried: int
    skill: float
    held_out: np.ndarray
    """The leave-one-out scores of every fold's cases."""
    gradients: list[np.ndarray]
    """Of each fold's model without its witnesses, in the coordinates of the view, with unit norm."""
    needs_centres: bool
    """Whether more centres are likely to help."""
    own_link: ScoreLink | None = None
    sigma_at: int = FIRST_LAPLACE
    ridge_at: int = FIRST_RIDGE
    hardness: np.ndarray | None = None
    latent: LatentFunction | None = None
    posterior: Posterior | None = None
    local_solver: Solver | None = None


def fit_layer(problem: Problem, weights: LayerWeights, source: Fit | None, rng: np.random.Generator) -> Fit:
    kind, view = weights.move.kind, problem.views[weights.stepped]
    centres = _centres(problem, kind, source, rng)
    sigmas = GAUSSIAN_SIGMAS if weights.gaussian else LAPLACE_SIGMAS

    def system(metric: LayerMetric, z: np.ndarray, witnesses: Witnesses, sigma_at: int) -> System:
        sigma = sigmas[sigma_at] * median_distance(z)
        if centres is None:
            return problem.exact_system(z, witnesses, sigma, weights.gaussian)
        if kind is LayerKind.SUPPORT:
            return problem.support_system(z, witnesses, centres, sigma, weights.gaussian)
        activation = RadialActivation(z[centres], sigma, weights.gaussian, SMOOTHING)
        if kind is LayerKind.WIDE and not problem.complete:
            return problem.streamed_system(weights.stepped, metric, witnesses, activation)
        return problem.pool_system(z, witnesses, activation)

    embedded = [map_blocks(metric, view) for metric in weights.fold_metrics]
    folds = list(zip(weights.fold_metrics, embedded, problem.folds, strict=True))
    found = _search(lambda at: [system(*fold, at) for fold in folds], weights, source, is_exact=centres is None)

    activation, coefficients = found.activations[0], found.solutions[0].coefficients
    if weights.metric is not weights.fold_metrics[0]:
        final = system(weights.metric, weights.metric(view), Witnesses.of(problem.pool, np.arange(0)), found.sigma_at)
        activation, coefficients = final.activation, final.solve(RIDGES[found.ridge_at]).coefficients

    blinded = problem.recipe.cross_fit and not kind.refits
    blind = [solution.blind() if blinded else solution.coefficients for solution in found.solutions]
    held_out = np.vstack([solution.held_out for solution in found.solutions])
    skill = problem.skill(held_out)
    # Among many classes a ridge's scores are far flatter than probabilities, and would lose to a worse evidence layer.
    link = ScoreLink.fit(held_out, *problem.cases) if held_out.shape[1] > 2 else None
    no_skill = skill < LEAST_SKILL
    gradients = []
    for (metric, z, _), own_activation, own_coefficients in zip(folds, found.activations, blind, strict=True):
        slopes = margin_gradients(z[problem.probe], own_activation, own_coefficients, problem.targets.prior)
        if problem.recipe.interactions and (source is None or no_skill):
            slopes = favour_interactions(slopes, 0.0 if no_skill else 1.0)
        slopes = metric.pull_back(slopes, view.shape[1])
        gradients.append((slopes / (np.linalg.norm(slopes) or 1)).astype(np.float32))
    guides_centres = problem.recipe.hard_centres and not kind.refits and not problem.is_exact(problem.narrow_width)
    return Fit(
        weights=weights,
        activation=activation,
        coefficients=coefficients,
        exact=centres is None and problem.complete,
        sigma_at=found.sigma_at,
        ridge_at=found.ridge_at,
        ridge=RIDGES[found.ridge_at],
        tried=found.tried,
        skill=skill,
        held_out=softmax(link(held_out)) if link else held_out,
        own_link=link,
        gradients=gradients,
        hardness=_hardness(problem, embedded[0], activation, blind[0]) if guides_centres else None,
        needs_centres=_needs_centres(problem, found),
    )


def _search(
    build: Callable[[int], list[System]], weights: LayerWeights, source: Fit | None, is_exact: bool
) -> Candidate:
    """σ and λ, from where the source left them. `build` gives the systems for a position on the σ grid."""
    if source is None:
        return choose_sigma(build, FIRST_LAPLACE, FIRST_RIDGE, len(LAPLACE_SIGMAS))
    # A layer without skill ends at a huge λ, where the error is too flat for a walk to leave.
    kind, has_skill = weights.move.kind, source.skill >= LEAST_SKILL
    ridge_at = source.ridge_at if has_skill else FIRST_RIDGE
    if kind is LayerKind.GAUSSIAN or (kind is LayerKind.VALUES and not source.weights.gaussian):
        return choose_sigma(build, FIRST_GAUSSIAN, ridge_at + 1, len(GAUSSIAN_SIGMAS))
    if kind is LayerKind.VALUES:
        return choose_sigma(build, source.sigma_at, ridge_at, len(GAUSSIAN_SIGMAS))
    # σ is a multiple of the median distance, so it carries over to a new metric. So does λ, to a like one.
    is_alike = kind is source.weights.move.kind or (kind is LayerKind.WIDE and is_exact and not source.needs_centres)
    return replace(choose_ridge(build(source.sigma_at), ridge_at, has_skill and is_alike), sigma_at=source.sigma_at)


def _centres(problem: Problem, kind: LayerKind, source: Fit | None, rng: np.random.Generator) -> np.ndarray | None:
    """Rows of the pool in random order, or None for an exact solve on all of them."""
    width = problem.width if kind.refits else problem.narrow_width
    if problem.is_exact(width) and (problem.complete or kind is not LayerKind.WIDE):
        return None
    if kind is LayerKind.SUPPORT:
        width *= 2
    elif kind is LayerKind.WIDE and source and not source.needs_centres and len(problem.rows) <= MANY_ROWS:
        width = max(width // 2, problem.narrow_width)
    elif not kind.refits and not (source and source.needs_centres):
        width = max(width // 2, 2)
    odds = 1.0 if source is None or source.hardness is None else source.hardness
    # The smallest exponential clocks are a draw without replacement in proportion to the odds.
    return rng.permutation(np.argsort(rng.exponential(size=len(problem.pool)) / odds)[:width])


def _hardness(problem: Problem, z: np.ndarray, activation: RadialActivation, coefficients: np.ndarray) -> np.ndarray:
    """Each row's squared error. A witness is compared with its own prediction, so its label chooses no centre."""
    if problem.targets.scale:
        return np.ones(len(z))
    single = coefficients.astype(np.float32)
    scores = (map_blocks(lambda block: activation(block) @ single, z) + problem.targets.prior).clip(0, 1)
    labels, witnesses = problem.pool.majority, problem.folds[0].rows
    labels[witnesses] = scores[witnesses].argmax(axis=1)
    scores[np.arange(len(labels)), labels] -= 1
    errors = np.square(scores).sum(axis=1)
    return errors + _EASY_ODDS * errors.mean() + 1e-12


def _needs_centres(problem: Problem, found: Candidate) -> bool:
    halved = found.solutions[0].halved
    return halved is None or found.error < (1 - _GAIN_FROM_WIDTH) * problem.folds[0].squared_error(halved)
