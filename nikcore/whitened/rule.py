"""The whitened network on the layer-wise loop: a metric, then σ, λ and a ridge solve, then the blend's decision."""

import math
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..blocks.rows import Rows
from ..blocks.threads import single_threaded_blas
from ..calibration import softmax
from ..conformal import Conformal
from ..hsic import Labels
from ..layer_metrics import kernel_moments, layer_metrics
from ..layerwise.loop import Decision, Step
from .activation import RadialActivation
from .evidence_fitting import evidence_weights, fit_evidence
from .fitting import Fit, fit_layer
from .inputs.targets import standard
from .layer import WhitenedLayer
from .outputs.blend import blend_weights
from .outputs.calibration import ScoreLink
from .outputs.recall import Recall
from .outputs.spread import Spread
from .plan import LayerKind, LayerPlan, Move, WhitenedReport
from .problem import Problem
from .recipe import Recipe
from .weights import LayerWeights, column_importances, derive_weights, plain_weights

_NOISY_ROWS = 4000


@dataclass(frozen=True)
class State:
    """The layers tried so far. `fitted` holds each one's scores on the rows that reports are measured on."""

    problem: Problem
    fits: tuple[Fit, ...] = ()
    history: tuple[WhitenedReport, ...] = ()
    fitted: tuple[np.ndarray, ...] = ()


@dataclass
class WhitenedRule:
    labels: Labels | None
    seed: int
    width: int
    max_layers: int
    recipe: Recipe

    def start(self, rows: Rows) -> State:
        problem = Problem.gather(rows, self.labels, self.width, self.recipe, np.random.default_rng((self.seed, 0)))
        self.plan = LayerPlan(
            self.recipe, self.max_layers, self.width, len(rows), problem.evidence_kinds, problem.complete
        )
        return State(problem)

    def solve(self, state: State, step: int) -> LayerWeights:
        move = self.plan.next(state.history)
        assert move is not None, "the loop stops when the plan ends"
        doubt = _doubt(state)
        with single_threaded_blas():
            if move.kind.is_evidence and move.source is None:
                return evidence_weights(state.problem, move, doubt, np.random.default_rng((self.seed, step, 1)))
            if move.source is None:
                return plain_weights(state.problem, move)
            source = state.fits[move.source]
            return derive_weights(state.problem, move, source.weights, source.gradients, doubt)

    def search(self, state: State, weights: LayerWeights, step: int) -> Step:
        # NumPy and SciPy each bring a BLAS, and on small matrices their two pools of threads wait on each other.
        with nullcontext() if weights.move.kind.refits else single_threaded_blas():
            return self._search(state, weights, step)

    def check(self, history: Sequence[Any], report: Any) -> Decision:
        return Decision(self.plan.keeps(history, report), self.plan.stop([*history, report]))

    def _search(self, state: State, weights: LayerWeights, step: int) -> Step:
        problem, move = state.problem, weights.move
        source = None if move.source is None else state.fits[move.source]
        solve = fit_evidence if weights.solvers else fit_layer
        fit = solve(problem, weights, source, np.random.default_rng((self.seed, step)))
        fits, (y, shares) = (*state.fits, fit), problem.cases
        scores = np.array([each.held_out for each in fits])
        residuals = ((scores - problem.targets.values(y)) * np.sqrt(shares)[:, None]).reshape(step, -1)
        blend, members = np.zeros(step), _members(state.history, move)
        learned = blend_weights(residuals[members], len(y), small=fits[0].exact, sampled=not problem.complete)
        blend[members] = learned if self.recipe.learned_blend else 1 / len(members)
        held_out, is_number = np.tensordot(blend, scores, axes=1), problem.targets.scale is not None

        layer = _layer(problem, fit, blend)
        view = problem.views[weights.stepped][problem.reported]
        fitted = (*state.fitted, layer.scores(view))
        report = WhitenedReport(
            **_measure(problem, weights.metric(view), fit.activation, np.tensordot(blend, fitted, axes=1)),
            sigma=fit.activation.sigma,
            width=len(fit.activation.centres),
            iterations=fit.tried,
            refused=0 if weights.solvers else fit.tried - 1,
            held_out_accuracy=None if is_number else float(np.average(held_out.argmax(axis=1) == y, weights=shares)),
            kind=move.kind,
            source=move.source,
            exact=fit.exact,
            ridge=fit.ridge,
            error=float(np.square(residuals[-1]).sum()),
            skill=fit.skill,
            blend_error=float(np.square(blend @ residuals).sum()),
            blend=tuple(blend.tolist()),
            needs_centres=fit.needs_centres,
        )
        report = replace(report, kept=self.plan.keeps(state.history, report))
        later = State(problem, fits, (*state.history, report), fitted)
        return Step(_calibrated(layer, problem, held_out) if report.kept else None, report, later)


def _doubt(state: State) -> float:
    """From 0 to 1, how much noise hides: what no layer explains of the labels, which many rows average out."""
    skill = max([0.0, *(fit.skill for fit in state.fits)])
    return (1 - skill) * min(1, _NOISY_ROWS / len(state.problem.rows))


def _layer(problem: Problem, fit: Fit, blend: np.ndarray) -> WhitenedLayer:
    return WhitenedLayer(
        encoding=problem.encoding,
        stepped=fit.weights.stepped,
        metric=fit.weights.metric,
        activation=fit.activation,
        coefficients=fit.coefficients,
        prior=problem.targets.prior,
        importances=column_importances(problem, fit.weights.stepped, fit.gradients),
        blend=blend,
        link=problem.targets.scale or ScoreLink(1, 1),
        expansion=problem.expansion.fitted(),
        latent=fit.latent,
        own_link=fit.own_link,
    )


def _calibrated(layer: WhitenedLayer, problem: Problem, held_out: np.ndarray) -> WhitenedLayer:
    """With all that the blend's held-out scores say: its link, its trust in repeated rows, and its conformal scores."""
    (y, shares), pool = problem.cases, problem.pool
    cases = np.concatenate([fold.cases for fold in problem.folds])
    if problem.targets.scale is None:
        link = ScoreLink.fit(held_out, y, shares)
        recall, chances = Recall.fit(pool, cases, softmax(link(held_out)))
        conformal = Conformal.fit(1 - chances[np.arange(len(y)), y], shares / problem.targets.class_weights[y])
        return replace(layer, link=link, recall=recall, conformal=conformal)
    recall, held_out = Recall.fit(pool, cases, held_out)
    errors = np.abs(standard(held_out - problem.targets.values(y)))
    spread, expected = Spread.fit(problem.views[True][pool.case_rows[cases]], standard(held_out), errors)
    return replace(layer, recall=recall, spread=spread, conformal=Conformal.fit(errors / expected, shares))


def _measure(problem: Problem, z: np.ndarray, activation: RadialActivation, scores: np.ndarray) -> dict[str, Any]:
    """The layer metrics on a sample of rows. A number counts as two classes: above its mean, and below."""
    targets, masses = problem.targets, problem.pool.masses[problem.reported]
    y, n_classes = masses.argmax(axis=1), len(targets.prior)
    labels = Labels(np.bincount(y, minlength=n_classes), np.ones(n_classes) * targets.class_weights)
    kernel = replace(activation, centres=z)(z)
    preactivations, activations = (Rows.from_arrays(part, y, n_classes) for part in (z, kernel))
    moments = kernel_moments(kernel, y, labels)
    measured = layer_metrics(preactivations, moments.kernel_sums(activations), moments, labels)
    counts = masses / targets.class_weights
    correct = float(counts[np.arange(len(y)), scores.argmax(axis=1)].sum() / counts.sum())
    return measured | {"accuracy": math.nan if targets.scale else correct}


def _members(history: Sequence[WhitenedReport], move: Move) -> list[int]:
    """The layers that may have weight beside the new one: those kept, unless another has replaced them."""
    moves = [*(Move(report.kind, report.source) for report in history if report.kept), move]
    replaced = {each.source for each in moves if each.kind in (LayerKind.WIDE, LayerKind.LOCAL)}
    return [at for at, report in enumerate(history) if report.kept and at not in replaced] + [len(history)]
