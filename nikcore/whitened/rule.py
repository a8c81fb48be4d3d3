"""The whitened network on the layer-wise loop: a metric, then σ, λ and a ridge solve, then the blend's verdict."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from ..calibration import fit_scale
from ..hsic import Labels
from ..layerwise.loop import Step, Verdict
from ..layerwise.report import LayerReport, StopReason
from ..metrics import kernel_moments, layer_metrics
from ..rows import Rows, map_blocks
from .activation import RadialActivation, median_distance
from .blend import blend_weights
from .layer import WhitenedLayer
from .metric import LayerMetric, column_means
from .plan import LayerKind, Move, Plan, WhitenedReport
from .pool import Witnesses
from .recipe import Recipe
from .search import FIRST_RIDGE, FIRST_SIGMA, GAUSSIAN_SIGMAS, LAPLACE_SIGMAS, RIDGES, Candidate, System, choose_sigma
from .workspace import Workspace, narrow_width

_LEAST_GAIN = 1e-3
"""The share by which a layer must lower the blend's error to be kept."""
_GAIN_FROM_WIDTH = 0.01
"""If doubling a narrow layer's centres gained less than this, noise limits it, and half the full width will do."""


@dataclass(frozen=True)
class Weights:
    """A layer before its σ: the metric of each strand, and that of the network."""

    move: Move
    stepped: bool
    gaussian: bool
    strand_metrics: list[LayerMetric]
    metric: LayerMetric


@dataclass(frozen=True)
class Tried:
    """What later layers need of an earlier one."""

    weights: Weights
    report: WhitenedReport
    sigma_at: int
    ridge_at: int
    gradients: list[np.ndarray]
    """Of each strand, in the coordinates of the view."""
    held_out: np.ndarray
    reported_scores: np.ndarray
    hardness: np.ndarray | None
    gain_from_width: float


@dataclass(frozen=True)
class State:
    space: Workspace
    plan: Plan
    tried: tuple[Tried, ...] = ()

    @property
    def history(self) -> list[WhitenedReport]:
        return [earlier.report for earlier in self.tried]


@dataclass(frozen=True)
class WhitenedRule:
    labels: Labels
    seed: int
    width: int
    max_layers: int
    recipe: Recipe

    def start(self, rows: Rows) -> State:
        space = Workspace.gather(rows, self.labels, self.width, self.recipe, np.random.default_rng((self.seed, 0)))
        widen = not (space.complete and space.is_exact(narrow_width(self.width)))
        return State(space, Plan(self.recipe, self.max_layers, widen))

    def solve(self, state: State, step: int) -> Weights:
        space, move = state.space, state.plan.next(state.history)
        assert move is not None
        if move.source is None:
            plain = LayerMetric.weighing(np.ones(space.views[False].shape[1]))
            return Weights(move, False, False, [plain] * len(space.strands), plain)
        source = state.tried[move.source]
        if move.kind in (LayerKind.GAUSSIAN, LayerKind.WIDE):
            return replace(
                source.weights, move=move, gaussian=source.weights.gaussian or move.kind is LayerKind.GAUSSIAN
            )
        stepped = move.kind is LayerKind.COLUMNS

        def learn(gradients: np.ndarray) -> LayerMetric:
            if move.kind is LayerKind.DIRECTIONS:
                return LayerMetric.turning(gradients, self.recipe.power)
            squares = np.square(gradients).sum(axis=0) ** (2 * self.recipe.power)
            if stepped != source.weights.stepped:
                sources, variances = space.encoding.sources(not stepped), space.variances[not stepped]
                squares = column_means(squares, variances, sources, space.rows.n_columns)
                squares = squares[space.encoding.sources(stepped)]
            return LayerMetric.weighing(np.sqrt(squares))

        metrics = [learn(gradients) for gradients in source.gradients]
        pooled = metrics[0] if len(metrics) == 1 else learn(np.vstack(source.gradients))
        return Weights(move, stepped, False, metrics, pooled)

    def search(self, state: State, weights: Weights, step: int) -> Step:
        space, move = state.space, weights.move
        rng = np.random.default_rng((self.seed, step))
        source = None if move.source is None else state.tried[move.source]
        wide = move.kind is LayerKind.WIDE
        view = space.views[weights.stepped]
        width = self.width if wide else narrow_width(self.width)
        if wide and source and not space.is_exact(width) and source.gain_from_width < _GAIN_FROM_WIDTH:
            width = -(-width // 2)
        streamed = wide and not space.complete
        exact = space.is_exact(width) and not streamed
        centres = None if exact else self._centres(len(space.pool), width, source, rng)
        grid = GAUSSIAN_SIGMAS if weights.gaussian else LAPLACE_SIGMAS

        def system(metric: LayerMetric, z: np.ndarray, witnesses: Witnesses, sigma_at: int) -> System:
            sigma = grid[sigma_at] * median_distance(z)
            if centres is None:
                return space.exact_system(z, witnesses, sigma, weights.gaussian)
            activation = RadialActivation(z[centres], sigma, weights.gaussian)
            if streamed:
                return space.streamed_system(weights.stepped, metric, witnesses, activation)
            return space.pool_system(z, witnesses, activation)

        embedded = [map_blocks(metric, view) for metric in weights.strand_metrics]
        parts = list(zip(weights.strand_metrics, embedded, space.strands, strict=True))
        free = move.kind in (LayerKind.PLAIN, LayerKind.GAUSSIAN) or (self.recipe.sigma_everywhere and not wide)
        fresh = move.kind in (LayerKind.PLAIN, LayerKind.GAUSSIAN)
        sigma_at = FIRST_SIGMA if fresh or source is None else source.sigma_at
        found = choose_sigma(
            lambda at: [system(*part, at) for part in parts],
            sigma_at,
            source.ridge_at if source else FIRST_RIDGE,
            range(len(grid)) if free else range(sigma_at, sigma_at + 1),
        )
        z, activation, coefficients = embedded[0], found.activations[0], found.solutions[0].coefficients
        if weights.metric is not weights.strand_metrics[0]:
            z = weights.metric(view)
            final = system(weights.metric, z, Witnesses.of(space.pool, np.arange(0)), found.sigma_at)
            activation, coefficients = final.activation, final.solve(RIDGES[found.ridge_at]).coefficients

        blind = [
            solution.blind() if self.recipe.cross_fit and not wide else solution.coefficients
            for solution in found.solutions
        ]
        gradients = [
            self._gradients(space, metric, view.shape[1], points[space.probe], strand_activation, strand_coefficients)
            for (metric, points, _), strand_activation, strand_coefficients in zip(
                parts, found.activations, blind, strict=True
            )
        ]
        hardness = None
        if self.recipe.hard_centres and not wide and not exact:
            hardness = self._hardness(space, z, activation, blind[0])
        held_out = np.vstack([solution.held_out for solution in found.solutions])
        labels = np.concatenate([strand.case_labels for strand in space.strands])
        case_weights = np.concatenate([strand.case_weights for strand in space.strands])
        case_weights /= case_weights.sum()
        reported_scores = activation.combine(z[space.reported], coefficients) + self.labels.shares

        scores = np.array([*(earlier.held_out for earlier in state.tried), held_out])
        residuals = (scores - np.eye(self.labels.n_classes)[labels]) * np.sqrt(case_weights)[:, None]
        residuals = residuals.reshape(len(scores), -1)
        replaced = {report.source for report in state.history if report.kind is LayerKind.WIDE}
        replaced |= {move.source} if wide else set()
        members = [at for at, report in enumerate(state.history) if report.kept and at not in replaced] + [step - 1]
        blend = np.zeros(step)
        blend[members] = (
            blend_weights(residuals[members], len(labels)) if self.recipe.learned_blend else 1 / len(members)
        )
        blended = np.tensordot(blend, scores, axes=1)
        blend_error = float(np.square(blend @ residuals).sum())
        best = min((report.blend_error for report in state.history if report.kept), default=np.inf)
        kept = wide or not self.recipe.learned_blend or bool(blend[-1] > 0 and blend_error < (1 - _LEAST_GAIN) * best)

        y = space.pool.majority[space.reported]
        fitted = np.tensordot(blend, [*(earlier.reported_scores for earlier in state.tried), reported_scores], axes=1)
        counts = space.pool.counts[space.reported]
        report = WhitenedReport(
            **self._measure(z[space.reported], y, activation)
            | {"accuracy": float(counts[np.arange(len(y)), fitted.argmax(axis=1)].sum() / counts.sum())},
            sigma=activation.sigma,
            width=len(activation.centres),
            iterations=found.tried,
            refused=found.tried - 1,
            kept=kept,
            held_out_accuracy=float(case_weights @ (blended.argmax(axis=1) == labels)),
            kind=move.kind,
            source=move.source,
            ridge=RIDGES[found.ridge_at],
            error=float(np.square(residuals[-1]).sum()),
            blend_error=blend_error,
            blend=tuple(blend.tolist()),
        )
        report = replace(report, stop=self._stop(state.plan, [*state.history, report]))
        layer = None
        if kept:
            energy = sum(np.square(part).sum(axis=0) for part in gradients) * space.variances[weights.stepped]
            importances = np.bincount(space.encoding.sources(weights.stepped), energy, space.rows.n_columns)
            layer = WhitenedLayer(
                encoding=space.encoding,
                stepped=weights.stepped,
                metric=weights.metric,
                activation=activation,
                coefficients=coefficients,
                prior=self.labels.shares,
                importances=importances / (importances.sum() or 1),
                blend=blend,
                scale=fit_scale(blended, labels, case_weights),
            )
        tried = Tried(
            weights,
            report,
            found.sigma_at,
            found.ridge_at,
            gradients,
            held_out,
            reported_scores,
            hardness,
            _gain_from_width(space, found),
        )
        return Step(layer, report, replace(state, tried=(*state.tried, tried)))

    def check(self, history: Sequence[LayerReport], report: LayerReport) -> Verdict:
        return Verdict(report.kept, cast(WhitenedReport, report).stop)

    def _stop(self, plan: Plan, history: list[WhitenedReport]) -> StopReason | None:
        if plan.next(history) is not None:
            return None
        narrow = [report for report in history if report.kind is not LayerKind.WIDE]
        return StopReason.NO_IMPROVEMENT if plan.explore(narrow) is None else StopReason.LAYER_CAP

    def _centres(self, n_rows: int, width: int, source: Tried | None, rng: np.random.Generator) -> np.ndarray:
        odds = np.ones(n_rows) if source is None or source.hardness is None else source.hardness
        return rng.permutation(np.argsort(rng.exponential(size=n_rows) / odds)[:width])

    def _hardness(
        self, space: Workspace, z: np.ndarray, activation: RadialActivation, coefficients: np.ndarray
    ) -> np.ndarray:
        fast = coefficients.astype(np.float32)
        scores = map_blocks(lambda block: activation(block) @ fast, z) + self.labels.shares
        labels = space.pool.majority
        labels[space.strands[0].rows] = scores[space.strands[0].rows].argmax(axis=1)
        errors = np.square(scores.clip(0, 1) - np.eye(self.labels.n_classes)[labels]).sum(axis=1)
        return errors + 0.1 * errors.mean() + 1e-12

    def _gradients(
        self,
        space: Workspace,
        metric: LayerMetric,
        n_coordinates: int,
        z: np.ndarray,
        activation: RadialActivation,
        coefficients: np.ndarray,
    ) -> np.ndarray:
        kernel, by_class = activation(z), np.ascontiguousarray(coefficients.T, dtype=np.float32)
        order = np.argsort(-(kernel @ by_class.T + self.labels.shares), axis=1)
        parts = [
            activation.gradients(z, kernel, by_class[order[:, 0]] - by_class[rival])
            for rival in order.T[1 : 1 + self.recipe.contrasts]
        ]
        gradients = metric.pull_back(np.vstack(parts), n_coordinates)
        return gradients / (np.linalg.norm(gradients) or 1)

    def _measure(self, z: np.ndarray, y: np.ndarray, activation: RadialActivation) -> dict[str, float]:
        n_classes = self.labels.n_classes
        labels = Labels(np.bincount(y, minlength=n_classes), self.labels.weights)
        kernel = replace(activation, centres=z)(z)
        preactivations, activations = (Rows.from_arrays(part, y, n_classes) for part in (z, kernel))
        return layer_metrics(preactivations, activations, kernel_moments(kernel, y, labels), labels)


def _gain_from_width(space: Workspace, found: Candidate) -> float:
    halved = found.solutions[0].halved
    if halved is None:
        return np.inf
    return 1 - found.error / max(space.strands[0].squared_error(halved), 1e-300)
