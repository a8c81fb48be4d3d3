"""The three steps that a fit is made of. Each searches a kernel's parameters, and then solves a layer with them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .candidates import LOCAL, Candidate
from .fitting import Learned, Solved, System, gain_from_rows, search, solve
from .layer import WhitenedLayer
from .likelihoods import Likelihood
from .local import search_near, solve_cells
from .problem import Problem
from .streaming import solve_on_all_rows
from .validation import MANY_CLASSES

_TRIAL_WIDTH = 400
_NEEDS_CENTRES = 0.005
"""The gain from the second half of a trial's centres at which its refit gets all that the budget allows."""


@dataclass(frozen=True)
class Fit:
    """A solved layer, and what later steps need of it.

    Attributes
    ----------
    learned, solved : one for each fold in a trial, and else one.
    latents, scores : of the validation predictions.
    fitted : the scores of the rows that reports are measured on.
    gradients : for the next trial: without each fold's labels, and then with all labels.
    rows_gain : the share by which rows as centres would lower the error.
    """

    step: "Step"
    learned: tuple[Learned, ...]
    solved: tuple[Solved, ...]
    layer: WhitenedLayer
    latents: np.ndarray
    scores: np.ndarray
    fitted: np.ndarray
    gradients: tuple[np.ndarray, ...] = ()
    rows_gain: float = 0.0

    @classmethod
    def of(
        cls,
        problem: Problem,
        step: "Step",
        learned: tuple[Learned, ...],
        solved: tuple[Solved, ...],
        layer: WhitenedLayer,
        latents: np.ndarray,
    ) -> Self:
        layer = replace(layer, link=step.likelihood.link(latents, *problem.held_out))
        fitted = layer.scores(layer.latents(problem.views[layer.stepped].rows[problem.reported]))
        return cls(step, learned, solved, layer, latents, layer.scores(latents), fitted)


@dataclass(frozen=True)
class Trial:
    """A candidate on few centres. Each fold has a kernel of its own, which never sees that fold's labels."""

    candidate: Candidate
    likelihood: Likelihood
    gradients: tuple[np.ndarray, ...]
    """Those of the trial before, if the candidate takes its metric from them."""
    is_source: bool
    """Whether the next one does."""
    source = None

    @property
    def kind(self) -> str:
        return self.candidate.name

    def search(self, problem: Problem, rng: np.random.Generator) -> tuple[Learned, ...]:
        folds = problem.validation.folds
        pairs = zip(folds, self.gradients or [None] * len(folds), strict=False)
        return tuple(search(problem, self.candidate, self.likelihood, each, ~fold, None, rng) for fold, each in pairs)

    def solve(self, problem: Problem, learned: tuple[Learned, ...], rng: np.random.Generator) -> Fit:
        stepped, width = self.candidate.stepped, min(problem.width, _TRIAL_WIDTH)
        probe, gradients = problem.views[stepped].rows[problem.probe], []
        solved: list[Solved] = []
        for fold, kernel in zip(problem.validation.folds, learned, strict=True):
            # λ hardly depends on the fold, nor do the sites of few classes, so the first fold's serve the others.
            if len(self.likelihood.mean) >= MANY_CLASSES:
                unseen = fold if problem.train.times is None else problem.validation.splits[0].left_out
                system = System.of(problem, self.candidate, self.likelihood, kernel, width, rng, unseen=unseen)
            else:
                cavity = solved[0].cavity if solved else None
                system = System.of(problem, self.candidate, self.likelihood, kernel, width, rng, cavity)
            solved.append(solve(system, solved[0].ridge if solved else None))
            if self.is_source:
                gradients.append(system.without_labels(solved[-1], fold).gradients(probe))
        if self.is_source:
            gradients.append(
                np.vstack([each.layer.gradients(probe[at :: len(solved)]) for at, each in enumerate(solved)])
            )
        latents = np.choose(problem.validation.fold_of_rows[:, None], [each.held_out for each in solved])
        fit = Fit.of(problem, self, learned, tuple(solved), solved[0].layer, latents)
        return replace(fit, gradients=tuple(gradients))


@dataclass(frozen=True)
class Refit:
    """A trial that earned a weight, again: with every label, on all rows, and on as many centres as help."""

    source: Fit
    trial: Trial
    kind = "refit"

    @property
    def candidate(self) -> Candidate:
        return self.trial.candidate

    @property
    def likelihood(self) -> Likelihood:
        return self.trial.likelihood

    def search(self, problem: Problem, rng: np.random.Generator) -> tuple[Learned, ...]:
        start, every_row = (
            np.mean([each.theta for each in self.source.learned], axis=0),
            np.ones(len(problem.train), bool),
        )
        gradients = self.trial.gradients[-1] if self.trial.gradients else None
        return (search(problem, self.candidate, self.likelihood, gradients, every_row, start, rng),)

    def solve(self, problem: Problem, learned: tuple[Learned, ...], rng: np.random.Generator) -> Fit:
        trials = self.source.solved
        narrow = max(each.width for each in trials)
        needs_centres = np.mean([each.width_gain for each in trials]) > _NEEDS_CENTRES or problem.is_sampled
        width = problem.width if needs_centres else min(problem.width, 2 * narrow)
        system = System.of(problem, self.candidate, self.likelihood, learned[0], width, rng, trials[0].cavity)
        solved = solve(system, trials[0].ridge)
        latents, layer = system.without_optimism(solved, self.source.latents, narrow), solved.layer
        del system
        if problem.is_sampled:
            layer = solve_on_all_rows(problem, self.likelihood, solved, self.candidate.pooled)
        fit = Fit.of(problem, self, learned, (solved,), layer, latents)
        return replace(
            fit, rows_gain=gain_from_rows(problem, self.likelihood, solved, np.arange(len(problem.train)), rng)
        )


@dataclass(frozen=True)
class Local:
    """A refitted layer, and a second radial term for what it leaves unexplained between near rows."""

    source: Fit
    kind = "local"

    @property
    def candidate(self) -> Candidate:
        return replace(LOCAL, stepped=self.source.layer.stepped)

    @property
    def likelihood(self) -> Likelihood:
        return self.source.step.likelihood

    def search(self, problem: Problem, rng: np.random.Generator) -> tuple[Learned, ...]:
        return search_near(problem, self.candidate, self.likelihood, self.source.solved[0], rng)

    def solve(self, problem: Problem, learned: tuple[Learned, ...], rng: np.random.Generator) -> Fit:
        if not learned:
            return replace(self.source, step=self)
        first = self.source.solved[0]
        cells, added, gain = solve_cells(problem, self.likelihood, first, learned[0], rng)
        latents = self.source.latents + added[problem.validation.rows]
        fit = Fit.of(problem, self, learned, (first,), replace(self.source.layer, cells=cells), latents)
        return replace(fit, rows_gain=gain)


Step = Trial | Refit | Local
