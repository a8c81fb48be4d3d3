"""The whitened network on the layer-wise loop: try each candidate, refit those that earn a weight, and calibrate."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..blocks.rows import Rows
from ..blocks.threads import single_threaded_blas
from ..layerwise import loop
from ..layerwise.report import StopReason
from .blend import blend_weights
from .candidates import CANDIDATES, POOLED, SELECTED, Candidate
from .fitting import Learned
from .likelihoods import Gaussian, Likelihood, Probit
from .network import Network
from .problem import Problem
from .report import report_on
from .steps import Fit, Local, Refit, Step, Trial

_FAR_BEHIND = 3.0
"""The gradients of a trial that errs this many times more than the blend are not worth following."""
_REPEAT_GAIN, _LOCAL_GAIN = 0.02, 0.003
"""The shares of the error that a trial must remove to be repeated, and the local layer to be kept."""


@dataclass(frozen=True)
class State:
    """`blends` holds, for each kept layer, the weights of the network that ends with it."""

    problem: Problem
    step: Step | None
    waiting: tuple[Candidate, ...]
    kept: tuple[Fit, ...] = ()
    blends: tuple[np.ndarray, ...] = ()
    learned: tuple[Learned, ...] = ()
    earlier_error: float = np.inf
    """That of the trial before `step`."""

    @property
    def weighted(self) -> list[tuple[Fit, float]]:
        return (
            [(fit, weight) for fit, weight in zip(self.kept, self.blends[-1], strict=True) if weight]
            if self.kept
            else []
        )

    @property
    def scores(self) -> np.ndarray:
        """The blend's, of the validation predictions."""
        return np.sum([weight * fit.scores for fit, weight in self.weighted], axis=0)


@dataclass
class WhitenedRule:
    """NumPy and SciPy each bring a BLAS, and on small matrices their two pools of threads wait on each other. So each
    stage holds BLAS to one thread, and gives the cores to blocks of rows.
    """

    classes: Any
    class_weight: Any
    seed: int
    width: int
    max_layers: int
    keep_rows: bool
    searches_first = True

    @single_threaded_blas()
    def start(self, rows: Rows) -> State:
        problem = Problem.gather(rows, self.classes, self.class_weight, self.width, self.keep_rows, self._rng(0))
        train = problem.train
        self.plain: Likelihood = Gaussian() if train.targets.is_number else Probit.of(train.mean)
        self.warped = Gaussian.warped(train.values[:, 0]) if train.targets.is_number else None
        is_wide = 2 * len(problem.views[False].origin) > len(train)
        applies = {POOLED: train.groups is not None, SELECTED: is_wide}
        candidates = [each for each in CANDIDATES if applies.get(each, True) and (self.warped or not each.warped)]
        self.stop = StopReason.LAYER_CAP if len(candidates) > self.max_layers else StopReason.NO_IMPROVEMENT
        return self._advanced(State(problem, None, tuple(candidates[: self.max_layers])), None)

    @single_threaded_blas()
    def search(self, state: State, weights: None, step: int) -> State:
        assert state.step is not None, "the loop stops with the last step"
        if isinstance(state.step, Trial) and state.step.candidate == POOLED:
            return state
        return replace(state, learned=state.step.search(state.problem, self._rng(step, 0)))

    @single_threaded_blas()
    def solve(self, state: State, step: int) -> loop.Step:
        assert state.step is not None, "the loop stops with the last step"
        problem = state.problem
        fit = state.step.solve(problem, state.learned, self._rng(step, 1))
        if (blend := _blend(state, fit)) is not None:
            state = replace(state, kept=(*state.kept, fit), blends=(*state.blends, blend))
        state = self._advanced(state, fit)
        report = report_on(problem, fit, state.weighted, state.scores, blend is not None, state.step is None)
        return loop.Step(None if state.step else Network.of(problem, state.kept, state.blends), report, state)

    def check(self, history: Sequence[Any], report: Any) -> loop.Decision:
        return loop.Decision(report.kept, self.stop if report.is_last else None)

    def _advanced(self, state: State, last: Fit | None) -> State:
        """With the next step: the trials in order, a refit of each that has a weight, and then the local layer."""
        problem, waiting = state.problem, state.waiting
        while last and waiting and not _is_promising(waiting[0], last, state):
            waiting = waiting[1:]
        if waiting:
            likelihood = self.warped if self.warped and waiting[0].warped else self.plain
            gradients = last.gradients if last and waiting[0].metric else ()
            is_source = any(each.metric for each in waiting[1:2])
            trial, error = (
                Trial(waiting[0], likelihood, gradients, is_source),
                problem.error(last.scores) if last else np.inf,
            )
            return replace(state, step=trial, waiting=waiting[1:], earlier_error=error)
        step: Step | None = next(
            (Refit(fit, fit.step) for fit, _ in state.weighted if isinstance(fit.step, Trial)), None
        )
        # What near rows share does not carry over to new groups or later rows. Its search needs rows outside the folds.
        validation = problem.validation
        if not step and isinstance(state.step, Refit) and len(validation.folds) == 1 and not validation.splits:
            fits = (fit for fit, _ in state.weighted)
            step = Local(min(fits, key=lambda fit: (not fit.layer.stepped, problem.error(fit.scores))))
        return replace(state, step=step, waiting=())

    def _rng(self, *place: int) -> np.random.Generator:
        return np.random.default_rng((self.seed, *place))


def _is_promising(candidate: Candidate, last: Fit, state: State) -> bool:
    """Whether to follow the gradients of the `last` trial. A candidate is repeated only while it gains."""
    if not candidate.metric:
        return True
    error = state.problem.error(last.scores)
    if candidate == last.step.candidate and error > (1 - _REPEAT_GAIN) * state.earlier_error:
        return False
    return error < _FAR_BEHIND * state.problem.error(state.scores)


def _blend(state: State, fit: Fit) -> np.ndarray | None:
    """The weights of the kept layers and of the new one, or None if it is not kept. It takes its source's place."""
    problem, step, weights = state.problem, fit.step, np.zeros(len(state.kept) + 1)
    fits, earlier = (*state.kept, fit), state.blends[-1] if state.kept else np.zeros(0)
    replaced = [at for at, each in enumerate(state.kept) if each is step.source]
    members = [at for at, weight in enumerate(earlier) if (weight or not replaced) and at not in replaced]
    if isinstance(step, Refit) and any(isinstance(fits[at].step, Trial) for at in members):
        # A wide layer would crowd out the trials that are still narrow.
        weights[[*members, -1]] = earlier[members + replaced]
        return weights
    residuals = np.array([problem.residuals(fits[at].scores) for at in (*members, -1)])
    weights[[*members, -1]] = shares = blend_weights(residuals, len(problem.validation.rows))
    if isinstance(step, Local):
        return (
            weights if np.square(shares @ residuals).sum() < (1 - _LOCAL_GAIN) * problem.error(state.scores) else None
        )
    return weights if weights[-1] or isinstance(step, Refit) else None
