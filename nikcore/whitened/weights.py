"""The weight solve: a layer's metric, from the gradients of its source."""

from dataclasses import dataclass, field, replace

import numpy as np

from .activation import RadialActivation
from .evidence.posterior import Solver
from .metric import LayerMetric, column_means
from .plan import LayerKind, Move
from .problem import Problem

_COLUMN_POWER = 0.45
_DIRECTION_POWER = 0.35
"""Powers of the gradient outer product, on each side of a distance. A full matrix is noisier than its diagonal."""
_RIVALS = 2


@dataclass(frozen=True)
class LayerWeights:
    """A layer before its σ is known."""

    move: Move
    stepped: bool
    gaussian: bool
    fold_metrics: list[LayerMetric]
    metric: LayerMetric
    """The network's own: that of the only fold, or that of all the folds' gradients together."""
    solvers: list[Solver] = field(default_factory=list)
    """In an evidence layer, which has no `fold_metrics`: one for each fold, and the network's own last."""


def plain_weights(problem: Problem, move: Move) -> LayerWeights:
    metric = LayerMetric.weighing(np.ones(problem.views[False].shape[1]))
    return LayerWeights(move, False, False, [metric] * len(problem.folds), metric)


def derive_weights(
    problem: Problem, move: Move, source: LayerWeights, gradients: list[np.ndarray], doubt: float
) -> LayerWeights:
    """`gradients` are the source's, for each fold. With more `doubt`, more faint coordinates are left out."""
    if move.kind.refits or move.kind in (LayerKind.GAUSSIAN, LayerKind.LOCAL):
        return replace(source, move=move, gaussian=source.gaussian or move.kind is LayerKind.GAUSSIAN)
    if move.kind is LayerKind.VALUES:
        encoding = problem.encoding
        metric = LayerMetric.weighing(np.ones(len(encoding.flags) + len(encoding.numbers)))
        return LayerWeights(move, False, True, [metric] * len(problem.folds), metric)
    stepped = move.kind is LayerKind.COLUMNS

    def learn(slopes: np.ndarray) -> LayerMetric:
        if move.kind is LayerKind.DIRECTIONS:
            return LayerMetric.turning(slopes, _DIRECTION_POWER)
        squares = np.square(slopes).sum(axis=0, dtype=np.float64) ** (2 * _COLUMN_POWER)
        if stepped != source.stepped:
            sources, variances = problem.encoding.sources(source.stepped), problem.variances[source.stepped]
            squares = column_means(squares, variances, sources, problem.expansion.width)[
                problem.encoding.sources(stepped)
            ]
        return LayerMetric.weighing(np.sqrt(squares), doubt)

    metrics = [learn(slopes) for slopes in gradients]
    return LayerWeights(move, stepped, False, metrics, metrics[0] if len(metrics) == 1 else learn(np.vstack(gradients)))


def margin_gradients(
    z: np.ndarray, activation: RadialActivation, coefficients: np.ndarray, prior: np.ndarray
) -> np.ndarray:
    """At each row, the gradients of its best class's lead over its closest rivals.

    Only these decide the row's class, and their cost does not grow with the number of classes.
    """
    kernel, by_class = activation(z), np.ascontiguousarray(coefficients.T, dtype=np.float32)
    best, *rivals = np.argsort(-(kernel @ by_class.T + prior), axis=1).T[: 1 + _RIVALS]
    return activation.gradients(z, kernel, [by_class[best] - by_class[rival] for rival in rivals])


def favour_interactions(gradients: np.ndarray, ratio: float) -> np.ndarray:
    """Shrink the gradients' leading direction to at most `ratio` times the length of all the others together.

    Among hundreds of columns a kernel is nearly linear, so its gradients nearly all point one way, even where that
    way is noise. Columns that matter only in combination show in what is left.
    """
    axis = gradients[np.square(gradients).sum(axis=1).argmax()]
    for _ in range(4):
        axis = (gradients @ axis) @ gradients
        axis /= np.linalg.norm(axis) or 1
    along = gradients @ axis
    leading = along @ along
    others = np.vdot(gradients, gradients) - leading
    if not leading > others > 1e-9 * leading:
        return gradients
    return gradients - (1 - ratio * np.sqrt(others / leading)) * np.outer(along, axis)


def column_importances(problem: Problem, stepped: bool, gradients: list[np.ndarray]) -> np.ndarray:
    """Each input column's share of the diagonal of the gradient outer product, in units of standard deviations."""
    energy = np.square(np.vstack(gradients)).sum(axis=0) * problem.variances[stepped]
    shares = np.bincount(problem.sources(stepped).ravel(), np.tile(energy, 2), problem.rows.n_columns)
    return shares / (shares.sum() or 1)
