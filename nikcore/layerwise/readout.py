"""Fits the readout of a layer: its class means, and the scale that turns closeness to them into probabilities."""

from dataclasses import replace

import numpy as np

from ..blocks.rows import Sample
from ..calibration import fit_offsets, fit_scale, softmax
from ..conformal import ClassSets
from ..hsic import Labels
from ..layer_metrics import closeness
from .convergence import HeldOut
from .layers import ClassSums, Readout

# The log-odds of a class that has no rows yet: it is never predicted, and sums with it stay finite.
_ABSENT = -1e9
# Under the indicator kernel, a row is closer to its own class mean than to any other by 2.
_CLEAR_MARGIN = 1.0
# Closeness is summed in float32, and a larger scale would turn its rounding errors into odds.
_MAX_SCALE = 1e4


def class_offsets(labels: Labels, use_priors: bool) -> np.ndarray:
    present = labels.counts > 0
    offsets = np.full(labels.n_classes, _ABSENT)
    offsets[present] = np.log(labels.shares[present]) if use_priors else 0
    return offsets


def held_out_closeness(kernel_sums: np.ndarray, rows: Sample, counts: np.ndarray, gram: np.ndarray) -> np.ndarray:
    """Closeness from kernel sums that lack each row's own term, so that its own class has one row fewer."""
    means = kernel_sums.astype(np.float64)
    others = counts[rows.y] - rows.weights
    means[np.arange(len(rows)), rows.y] *= counts[rows.y] / np.where(others > 1e-3, others, 1)
    return closeness(means, counts, gram)


def fit_readout(
    classes: ClassSums,
    labels: Labels,
    trained: np.ndarray,
    held_out: np.ndarray,
    sample: Sample,
    use_priors: bool,
) -> tuple[Readout, HeldOut]:
    """The scale and offsets (c) with the least log loss of softmax(scale · `held_out` + offsets).

    `trained` and `held_out` (n × c) are the closeness of sampled training rows, with and without their own labels.
    """
    y, sampled = sample.y, labels.for_sample(sample.class_counts)
    offsets, row_weights = class_offsets(labels, use_priors), sampled.row_weights(y, sample.relative)
    # Where rows were memorised, held-out scores are tiny, and a few lucky ones would set a huge scale. One imagined
    # mistake on a typical training row keeps the scale to what the evidence supports.
    possible = trained + class_offsets(labels, False)
    leaders = np.argsort(possible, axis=1)[:, -2:]
    margins = np.diff(np.take_along_axis(possible, leaders, axis=1))[:, 0]
    typical = np.argpartition(margins, len(y) // 2)[len(y) // 2]
    scale = fit_scale(
        np.vstack([held_out, trained[typical]]),
        np.append(y, leaders[typical, 0]),
        np.append(row_weights, row_weights.mean() / 2),
        offsets,
    )
    scale = min(scale, _MAX_SCALE)
    estimate = HeldOut.measure(scale * held_out, offsets, sample, sampled)
    if use_priors and estimate.above_chance:
        # A class that is spread out has a short mean, and so lies near every row. Its offset makes up for that.
        offsets = offsets + fit_offsets(scale * held_out + offsets, y, row_weights)
    if use_priors:
        scale = max(scale, _scale_that_keeps_separation(possible, y, offsets))
    accuracy = row_weights @ ((scale * held_out + offsets).argmax(axis=1) == y) / row_weights.sum()
    sets = ClassSets.fit(softmax(scale * held_out + offsets), y, sample.relative)
    return Readout(classes, labels.counts, scale, offsets, sets), replace(estimate, accuracy=float(accuracy))


def _scale_that_keeps_separation(trained: np.ndarray, y: np.ndarray, offsets: np.ndarray) -> float:
    """The least scale at which the priors overrule no training row that lies well inside its own class.

    On labels that cannot be predicted the fitted scale nears zero, and the priors alone would then decide.
    """
    margins = trained[np.arange(len(y)), y, None] - trained
    margins[np.arange(len(y)), y] = np.inf
    clear = margins.min(axis=1) > _CLEAR_MARGIN
    handicaps = offsets - offsets[y[clear], None]
    return 1.05 * float((handicaps / margins[clear]).max(initial=0))
