"""One layer on the training rows: the search for its kernel, and the solve that gives its weights."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from ..blocks.rows import map_blocks
from .candidates import Candidate, prior_of
from .evidence import BLOCK_ROWS, Observations, learn
from .features import Features, choose_centres, pruned
from .kernels import Kernel, cavity_of
from .layer import WhitenedLayer
from .likelihoods import Cavity, Likelihood, Sites
from .metric import Metric
from .problem import Problem
from .solver import Design, Solution

_SEARCH_ROWS = 20_000
_ROUNDS = 2
"""Of expectation propagation, on a quarter of the centres."""
_RIDGE_STEP, _RIDGE_RANGE = 4.0, 64.0
"""λ is a multiple of what the evidence gives. Its blocks are too small to show faint interactions, and too few rows to
show how groups and periods differ."""
_DIVISORS = (8, 4, 2, 1)
"""A solve is validated with the centres divided by each."""
_CHANCE_GAIN = 4.0
"""Over the number of validation rows, a share of the error that a choice can gain by chance."""
_NEGLIGIBLE = 0.003
"""A share of the error that is not worth twice the centres, or a λ that the evidence did not choose."""


class Learned(NamedTuple):
    theta: np.ndarray
    kernel: Kernel
    metric: Metric
    """The radial term's whole map of the view."""


def search(
    problem: Problem,
    candidate: Candidate,
    likelihood: Likelihood,
    gradients: np.ndarray | None,
    visible: np.ndarray,
    start: np.ndarray | None,
    rng: np.random.Generator,
) -> Learned:
    """The kernel of greatest evidence on the rows in the mask `visible`. From a `start` it takes half the steps."""
    train, view = problem.train, problem.views[candidate.stepped]
    rows = rng.permutation(np.flatnonzero(visible if visible.any() else ~visible))[:_SEARCH_ROWS]
    metric, variances = Metric.diagonal(np.ones(len(view.origin))), view.variances
    x = z = view.rows[rows] - view.origin
    if candidate.metric and gradients is not None:
        metric = candidate.metric(gradients)
        variances = (z := metric(x)).var(axis=0, dtype=np.float64)
    prior, groups = prior_of(problem, candidate, variances), None if train.groups is None else train.groups[rows]
    observations = Observations(z, x, train.values[rows], train.weights[rows], groups, likelihood)
    theta = learn(observations, prior, start, candidate.steps // (1 if start is None else 2), rng)
    kernel = prior.kernel(theta)
    return Learned(theta, kernel, pruned(metric, kernel.radial, variances))


@dataclass(frozen=True)
class System:
    """A layer's features and Gram matrix on the training rows: all that a solve at any λ and any width needs."""

    problem: Problem
    stepped: bool
    likelihood: Likelihood
    features: Features
    design: Design
    gram: np.ndarray
    _solutions: dict[float, Solution] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        problem: Problem,
        candidate: Candidate,
        likelihood: Likelihood,
        learned: Learned,
        width: int,
        rng: np.random.Generator,
        cavity: Cavity | None = None,
        unseen: np.ndarray | None = None,
    ) -> Self:
        """On at most `width` centres. A `cavity` from a like solve spares the rounds that settle the sites.

        The rows of the mask `unseen` are left out of those rounds.
        """
        train, view, kernel = problem.train, problem.views[candidate.stepped], learned.kernel
        grouping = problem.grouping(candidate.pooled)
        rounds = 0 if likelihood.has_noise or cavity else _ROUNDS
        cavity = cavity or Cavity.uninformed(len(train), len(likelihood.mean))
        sites = likelihood.sites(train.values, train.weights, cavity, kernel.noise)
        # Rows near a boundary between classes have the least noise, and need centres most.
        odds = 1 / (train.weights * sites.noise)
        z = map_blocks(learned.metric, view.rows)
        centres = choose_centres(z, problem.distinct, odds + 0.1 * odds.mean(), width, problem.keep_rows, rng)
        features = Features.radial(kernel, learned.metric, centres).with_additive(view.origin, view.variances)
        matrix = map_blocks(lambda block: np.pad(features(block), ((0, 0), (0, len(likelihood.mean)))), view.rows)
        phi, few = matrix[:, : len(features)], features.n_linear + len(centres) // 4
        for _ in range(rounds):
            if unseen is not None:
                sites = sites._replace(noise=np.where(unseen, 1e3, 1) * sites.noise)
            design = Design.of(features, view.rows, phi[:, :few], sites, grouping)
            (cavity,) = design.cavities(Solution.of(design.gram(), len(likelihood.mean), 1.0), [few])
            sites = likelihood.sites(train.values, train.weights, cavity, kernel.noise)
        design = Design.of(features, view.rows, phi, sites, grouping, out=matrix)
        return cls(problem, candidate.stepped, likelihood, features, design, design.gram())

    def solution(self, ridge: float, without: np.ndarray | None = None) -> Solution:
        """`without` is the Gram matrix of some rows to leave out."""
        latents, penalties = len(self.likelihood.mean), self.features.penalties(ridge)
        if without is not None:
            return Solution.of(self.gram - without, latents, penalties)
        if ridge not in self._solutions:
            self._solutions[ridge] = Solution.of(self.gram, latents, penalties)
        return self._solutions[ridge]

    def loss(self, held_out: np.ndarray) -> float:
        return self.likelihood.loss(held_out, *self.problem.held_out)

    def layer(self, weights: np.ndarray, width: int) -> WhitenedLayer:
        """From weights on the features that use only the first `width` centres."""
        coefficients, trend, intercept = self.features.collapse(weights)
        activation = replace(self.features.activation, centres=self.features.activation.centres[:width].copy())
        return WhitenedLayer(self.stepped, self.features.metric, activation, coefficients[:width], trend, intercept)

    def held_out(self, ridge: float, widths: list[int]) -> list[np.ndarray]:
        """For each number of centres, the latents of the validation rows with those left out that the plan says."""
        validation, ends = self.problem.validation, [self.features.n_linear + width for width in widths]
        if not validation.splits:
            return [each.mean for each in self.design.take(validation.rows).cavities(self.solution(ridge), ends)]
        found = []
        for without, tested in zip(self._left_out_grams, self.problem.views[self.stepped].tested, strict=True):
            weights = np.hstack(list(map(self.solution(ridge, without).weights, ends)))
            found.append(self.layer(weights, widths[-1]).latents(tested))
        return np.hsplit(np.vstack(found), len(widths))

    def without_labels(self, solved: "Solved", rows: np.ndarray) -> WhitenedLayer:
        """The solved layer, had it not seen the rows of this mask."""
        solution = self.solution(solved.ridge, self.design.gram(rows))
        return self.layer(solution.weights(self.features.n_linear + solved.width), solved.width)

    def without_optimism(self, solved: "Solved", blind: np.ndarray, blind_width: int) -> np.ndarray:
        """Validation latents for a layer whose kernel has seen the validation labels, so that its own are too good.

        `blind` are those of kernels that have not. What the layer gains on them at their own width is put down to the
        labels, and its latents are moved towards them until they have lost as much.
        """
        (narrow,) = self.held_out(solved.ridge, [min(blind_width, solved.width)])
        fair = self.loss(solved.held_out) * self.loss(blind) / max(self.loss(narrow), 1e-300)
        mixes = (solved.held_out + share * (blind - solved.held_out) for share in np.linspace(0, 1, 9))
        return next((mix for mix in mixes if self.loss(mix) >= fair), blind)

    @cached_property
    def _left_out_grams(self) -> list[np.ndarray]:
        return [self.design.gram(split.left_out) for split in self.problem.validation.splits]


@dataclass(frozen=True)
class Solved:
    """`layer` has no link yet.

    Attributes
    ----------
    held_out : (validation predictions × latents).
    width_gain : the share by which the second half of the centres lowered the validation error.
    cavity : of every training row.
    """

    layer: WhitenedLayer
    features: Features
    ridge: float
    held_out: np.ndarray
    width_gain: float
    cavity: Cavity

    @property
    def width(self) -> int:
        return len(self.layer.activation.centres)


def solve(system: System, ridge: float | None) -> Solved:
    """With the number of centres that validates best. Without a `ridge`, λ walks on from 1 while that helps."""
    most = len(system.features.whitening)
    widths = sorted({-(-most // divisor) for divisor in _DIVISORS})

    def attempt(ridge: float) -> tuple[np.ndarray, list[np.ndarray]]:
        found = system.held_out(ridge, widths)
        return np.array([system.loss(each) for each in found]), found

    factors, ridge = () if ridge else (1 / _RIDGE_STEP, _RIDGE_STEP), ridge or 1.0
    errors, found = attempt(ridge)
    for factor in factors:
        while 1 / _RIDGE_RANGE <= ridge * factor <= _RIDGE_RANGE:
            # A lower λ risks more than a higher one, so few rows must show more for it.
            least = max(_NEGLIGIBLE, _CHANCE_GAIN / len(system.problem.validation.rows) * (factor < 1))
            if (other := attempt(ridge * factor))[0].min() > (1 - least) * errors.min():
                break
            (errors, found), ridge = other, ridge * factor
        if ridge != 1:
            break
    best = int(np.flatnonzero(errors <= (1 + _NEGLIGIBLE) * errors.min())[0])
    end, solution = system.features.n_linear + widths[best], system.solution(ridge)
    return Solved(
        layer=system.layer(solution.weights(end), widths[best]),
        features=system.features,
        ridge=ridge,
        held_out=found[best],
        width_gain=float(1 - errors[best] / errors[best - 1]) if widths[best] == most and best else 0.0,
        cavity=system.design.cavities(solution, [end])[0],
    )


def gain_from_rows(
    problem: Problem, likelihood: Likelihood, solved: Solved, rows: np.ndarray, rng: np.random.Generator
) -> float:
    """The share by which the error would fall if every row were a centre, from a few neighbourhoods among `rows`.

    What the centres miss of the kernel is solved exactly there, on the left-out residuals.
    """
    if problem.keep_rows or problem.validation.splits:
        return 0.0
    train, features, view = problem.train, solved.features, problem.views[solved.layer.stepped].rows
    z, losses = map_blocks(features.metric, view[rows]), np.zeros(2)
    for seed in rng.integers(len(rows), size=min(4, -(-len(rows) // BLOCK_ROWS))):
        block = rows[near := np.argsort(np.square(z - z[seed]).sum(axis=1))[:BLOCK_ROWS]]
        radial = features(view[block])[:, features.n_linear :].astype(np.float64)
        missed = features.kernel.height * replace(features.activation, centres=z[near])(z[near]) - radial @ radial.T
        values, weights, before = train.values[block], train.weights[block], solved.cavity.take(block)
        sites = likelihood.sites(values, weights, before, features.kernel.noise)
        rounding = 1e-3 * features.kernel.height
        added = cavity_of(missed, Sites(sites.responses - before.mean, sites.noise + rounding, sites.counted)).mean
        losses += [likelihood.loss(latents, values, weights) for latents in (before.mean + added, before.mean)]
    return max(1 - float(losses[0] / (losses[1] or 1)) ** (0.5 if train.targets.is_number else 1), 0.0)
