"""The whitened network on the layer-wise loop: a metric, then σ, λ and a ridge solve, then the blend's verdict."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..blocks.rows import Rows
from ..blocks.threads import single_threaded_blas
from ..hsic import Labels
from ..layerwise.loop import Step, Verdict
from ..metrics import kernel_moments, layer_metrics
from .activation import RadialActivation
from .blend import blend_weights
from .calibration import ScoreLink
from .fitting import Fit, fit_layer
from .layer import WhitenedLayer
from .plan import LayerKind, LayerPlan, Move, WhitenedReport
from .problem import Problem
from .recipe import Recipe
from .search import RIDGES
from .weights import LayerWeights, column_importances, derive_weights, plain_weights


@dataclass(frozen=True)
class FitState:
    """The layers tried so far. `fitted` holds each one's scores on the rows that reports are measured on."""

    problem: Problem
    fits: tuple[Fit, ...] = ()
    history: tuple[WhitenedReport, ...] = ()
    fitted: tuple[np.ndarray, ...] = ()


@dataclass(frozen=True)
class WhitenedRule:
    labels: Labels
    seed: int
    width: int
    max_layers: int
    recipe: Recipe

    @property
    def plan(self) -> LayerPlan:
        return LayerPlan(self.recipe, self.max_layers, self.width, int(self.labels.counts.sum()))

    def start(self, rows: Rows) -> FitState:
        rng = np.random.default_rng((self.seed, 0))
        return FitState(Problem.gather(rows, self.labels, self.width, self.recipe, rng))

    def solve(self, state: FitState, step: int) -> LayerWeights:
        move = self.plan.next(state.history)
        assert move is not None, "the loop stops when the plan ends"
        if move.source is None:
            return plain_weights(state.problem, move)
        source = state.fits[move.source]
        with single_threaded_blas():
            return derive_weights(state.problem, move, source.weights, source.gradients)

    def search(self, state: FitState, weights: LayerWeights, step: int) -> Step:
        # NumPy and SciPy each bring a BLAS, and on small matrices their two pools of threads wait on each other.
        with nullcontext() if weights.move.kind.refits else single_threaded_blas():
            return self._search(state, weights, step)

    def _search(self, state: FitState, weights: LayerWeights, step: int) -> Step:
        problem, move = state.problem, weights.move
        source = None if move.source is None else state.fits[move.source]
        fit = fit_layer(problem, weights, source, np.random.default_rng((self.seed, step)))
        z = weights.metric(problem.views[weights.stepped][problem.reported])
        fits, fitted = (*state.fits, fit), (*state.fitted, fit.activation.combine(z, fit.coefficients))

        labels, shares = problem.cases
        scores = np.array([each.held_out for each in fits])
        residuals = ((scores - np.eye(self.labels.n_classes)[labels]) * np.sqrt(shares)[:, None]).reshape(step, -1)
        blend, members = np.zeros(step), _members(state.history, move)
        blend[members] = (
            blend_weights(residuals[members], len(labels)) if self.recipe.learned_blend else 1 / len(members)
        )
        held_out = np.tensordot(blend, scores, axes=1)
        predicted = (np.tensordot(blend, fitted, axes=1) + self.labels.shares).argmax(axis=1)
        report = WhitenedReport(
            **self._measure(problem, z, fit.activation, predicted),
            sigma=fit.activation.sigma,
            width=len(fit.activation.centres),
            iterations=fit.tried,
            refused=fit.tried - 1,
            held_out_accuracy=float(np.average(held_out.argmax(axis=1) == labels, weights=shares)),
            kind=move.kind,
            source=move.source,
            exact=fit.exact,
            ridge=RIDGES[fit.ridge_at],
            error=float(np.square(residuals[-1]).sum()),
            skill=fit.skill,
            blend_error=float(np.square(blend @ residuals).sum()),
            blend=tuple(blend.tolist()),
        )
        report = replace(report, kept=self.plan.keeps(state.history, report))
        layer = WhitenedLayer(
            encoding=problem.encoding,
            stepped=weights.stepped,
            metric=weights.metric,
            activation=fit.activation,
            coefficients=fit.coefficients,
            prior=self.labels.shares,
            importances=column_importances(problem, weights.stepped, fit.gradients),
            blend=blend,
            link=ScoreLink.fit(held_out, labels, shares),
        )
        return Step(layer if report.kept else None, report, FitState(problem, fits, (*state.history, report), fitted))

    def check(self, history: Sequence[Any], report: Any) -> Verdict:
        return Verdict(self.plan.keeps(history, report), self.plan.stop([*history, report]))

    def _measure(
        self, problem: Problem, z: np.ndarray, activation: RadialActivation, predicted: np.ndarray
    ) -> dict[str, Any]:
        """The layer metrics on a sample of rows, with the training accuracy of the blend."""
        n_classes, counts = self.labels.n_classes, problem.pool.counts[problem.reported]
        y = counts.argmax(axis=1)
        labels = Labels(np.bincount(y, minlength=n_classes), self.labels.weights)
        kernel = replace(activation, centres=z)(z)
        preactivations, activations = (Rows.from_arrays(part, y, n_classes) for part in (z, kernel))
        moments = kernel_moments(kernel, y, labels)
        measured = layer_metrics(preactivations, moments.kernel_sums(activations), moments, labels)
        return measured | {"accuracy": float(counts[np.arange(len(y)), predicted].sum() / counts.sum())}


def _members(history: Sequence[WhitenedReport], move: Move) -> list[int]:
    """The layers that may have weight beside the new one: those kept, unless a wide layer has replaced them."""
    moves = [*(Move(report.kind, report.source) for report in history), move]
    replaced = {each.source for each in moves if each.kind is LayerKind.WIDE}
    return [at for at, report in enumerate(history) if report.kept and at not in replaced] + [len(history)]
