"""What a fit says about each of its layers."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..blocks.rows import Rows
from ..hsic import Labels
from ..layer_metrics import kernel_moments, layer_metrics
from ..layerwise.report import LayerReport
from ..stored import stored
from .layer import WhitenedLayer
from .problem import Problem
from .steps import Fit


@stored
@dataclass(frozen=True, kw_only=True)
class WhitenedReport(LayerReport):
    """`accuracy`, `held_out_accuracy` and `blend_error` are those of the blend that ends with this layer."""

    kind: str
    """A candidate's name, "refit" or "local"."""
    ridge: float
    """λ: the noise's variance over the radial term's."""
    error: float
    """This layer's own mean squared validation residual."""
    blend_error: float
    is_last: bool = False
    """Whether no step follows."""


def report_on(
    problem: Problem, fit: Fit, blend: list[tuple[Fit, float]], scores: np.ndarray, kept: bool, is_last: bool
) -> WhitenedReport:
    """`blend` holds the layers that have a weight once `fit` is kept or not, and `scores` are its validation scores."""
    solved, targets, (values, weights) = fit.solved[0], problem.train.targets, problem.held_out
    kernel, fitted = solved.features.kernel, np.sum([weight * each.fitted for each, weight in blend], axis=0)
    counts, odds = problem.train.values * problem.train.weights[:, None], targets.class_weights
    accuracy = math.nan if targets.is_number else _accuracy(fitted * odds, counts[problem.reported])
    measured: dict[str, Any] = _layer_metrics(problem, fit.layer) | {"accuracy": accuracy}
    return WhitenedReport(
        **measured,
        sigma=fit.layer.activation.sigma,
        width=len(fit.layer.activation.centres),
        iterations=fit.step.candidate.steps,
        held_out_accuracy=None if targets.is_number else _accuracy(scores * odds, values * weights[:, None] * odds),
        kept=kept,
        kind=fit.step.kind,
        ridge=solved.ridge * (kernel.noise if fit.step.likelihood.has_noise else 1) / kernel.height,
        error=problem.error(fit.scores),
        blend_error=problem.error(scores),
        is_last=is_last,
    )


def _accuracy(scores: np.ndarray, counts: np.ndarray) -> float:
    return float(counts[np.arange(len(counts)), scores.argmax(axis=1)].sum() / counts.sum())


def _layer_metrics(problem: Problem, layer: WhitenedLayer) -> dict[str, Any]:
    """On a sample of rows. A number counts as two classes: above its mean, and below."""
    train, rows = problem.train, problem.reported
    y, is_number = train.classes[rows], train.targets.is_number
    class_weights = np.ones(2) if is_number else train.targets.class_weights
    labels = Labels(np.bincount(y, minlength=len(class_weights)), class_weights)
    z = layer.metric(problem.views[layer.stepped].rows[rows])
    kernel = replace(layer.activation, centres=z)(z)
    preactivations, activations = (Rows.from_arrays(part, y, len(class_weights)) for part in (z, kernel))
    moments = kernel_moments(kernel, y, labels)
    return layer_metrics(preactivations, moments.kernel_sums(activations), moments, labels)
