"""A fold's layers as metric series and as figures."""

from collections.abc import Sequence

import numpy as np

from nikcore.layerwise.report import LayerReport

from ..data.target import Target
from ..results import LAYER_METRICS, LayerView
from .axes import Axes, Scale
from .canvas import COLOURS, FIRST_SHADE, LAST_SHADE, LIGHT, Box, Canvas, colour
from .wording import figure, one_line

Series = dict[str, list[tuple[int, float]]]

SIDE = 400
LONGEST_NAME = 16
MOST_NAMED_CLASSES = 4 * len(COLOURS)
BANDS = 4

CURVES = {
    "H": "H: agreement of kernel and labels",
    "accuracy": "Training accuracy",
    "T": "T: scatter within / between classes",
    "C": "C: similarity between / within classes",
    "MSE": "MSE: distance from the class mean",
    "CE": "CE: cross-entropy",
}
NUMBER_CURVES = {"H": "H: agreement of kernel and labels", "MSE": "MSE", "sigma": "σ"}


def layer_series(layers: Sequence[LayerReport]) -> Series:
    return {f"layer/{name}": [(report.layer, getattr(report, name)) for report in layers] for name in LAYER_METRICS}


def layer_means(folds: Sequence[Sequence[LayerReport]]) -> Series:
    """Means over the folds that reach each layer, and how many those are."""
    by_layer = [[layers[depth] for layers in folds if len(layers) > depth] for depth in range(max(map(len, folds)))]
    means: Series = {"layer_mean/folds": [(step, len(reports)) for step, reports in enumerate(by_layer, start=1)]}
    for name in LAYER_METRICS:
        values = [float(np.mean([getattr(report, name) for report in reports])) for reports in by_layer]
        means[f"layer_mean/{name}"] = list(enumerate(values, start=1))
    return means


def layer_curves(folds: Sequence[Sequence[LayerReport]], title: str, is_number: bool = False) -> bytes:
    curves, depth = NUMBER_CURVES if is_number else CURVES, max(map(len, folds))
    heading = f"{one_line(title, 44)}: each fold in grey, and the mean of those that reach the layer in blue"
    canvas = Canvas(990, 40 + 80 * len(curves), heading)
    x, steps = Scale.named("layer", [str(layer + 1) for layer in range(depth)], most=8), np.arange(depth)
    for place, (name, label) in enumerate(curves.items()):
        values = np.full((len(folds), depth), np.nan)
        for row, layers in enumerate(folds):
            values[row, : len(layers)] = [getattr(report, name) for report in layers]
        left, top = 330 * (place % 3), 40 + 240 * (place // 3)
        canvas.text(left + 180, top + 10, label, size=13)
        axes = Axes(canvas, (left, top + 24, left + 330, top + 240), x, Scale.over("", values))
        for line in values:
            axes.line(steps if depth > 1 else (-0.1, 0.1), line, LIGHT, width=1)
        means = np.ma.masked_invalid(values).mean(axis=0).filled(np.nan)
        axes.line(steps, means, colour(0))
        axes.points(steps, means, 0)
    return canvas.png()


def layer_figures(views: Sequence[LayerView], classes: Sequence[str]) -> dict[str, bytes]:
    """With no classes, the label is a number, and the rows are shown in bands of it."""
    figures, order = {}, _natural_order(classes)
    for layer, view in enumerate(views, start=1):
        shown, names = _in_order(view, order, classes) if classes else _in_bands(view)
        noun = "class" if classes else "label"
        figures[f"layers/{layer:02}/kernel.png"] = kernel_figure(shown, names, layer, noun)
        figures[f"layers/{layer:02}/preactivation.png"] = preactivation_figure(shown, names, layer, noun)
    return figures


def kernel_figure(view: LayerView, classes: Sequence[str], layer: int, noun: str = "class") -> bytes:
    present, counts = np.unique(view.labels, return_counts=True)
    title = f"Layer {layer}: kernel of {len(view.labels)} training rows, sorted by {noun}"
    canvas, box = _matrix_frame(title, [classes[code] for code in present], counts, noun, noun)
    kernel = np.nan_to_num(view.kernel.astype(np.float32))
    low, high = min(0.0, round(float(kernel.min()), 1)), max(1.0, round(float(kernel.max()), 1))
    canvas.heat_map(box, (kernel - low) / (high - low), "viridis")
    canvas.colour_bar(box, low, high, "viridis", "similarity of two rows")
    return canvas.png()


def confusion_figure(counts: np.ndarray, classes: Sequence[str]) -> bytes:
    """`counts` follows `classes`, and the picture has them in natural order."""
    order = _natural_order(classes)
    counts, classes = counts[np.ix_(order, order)], [classes[code] for code in order]
    title = f"Confusion matrix of {counts.sum():,} test rows"
    canvas, box = _matrix_frame(title, classes, np.ones(len(classes)), "predicted class", "true class")
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    canvas.heat_map(box, shares, "Blues")
    canvas.colour_bar(box, 0, 1, "Blues", "share of the true class")
    step = SIDE / len(classes)
    size = min(14, int(step / (0.66 * len(str(counts.max())))), int(step))
    if size >= 7:
        for row, column in np.argwhere(counts):
            x, y = box[0] + (column + 0.5) * step, box[1] + (row + 0.5) * step
            ink = FIRST_SHADE if shares[row, column] > 0.55 else LAST_SHADE
            canvas.text(x, y, str(counts[row, column]), size, ink=ink)
    return canvas.png()


def preactivation_figure(view: LayerView, classes: Sequence[str], layer: int, noun: str = "class") -> bytes:
    points, present = np.nan_to_num(view.preactivation.astype(float)), np.unique(view.labels)
    names = ("first direction", "second direction")
    if points.shape[1] == 1:
        points, names = np.column_stack([points, np.arange(len(points))]), ("preactivation", f"row, sorted by {noun}")
    named, right = present[:MOST_NAMED_CLASSES], SIDE + 90
    legend_width = 40 + 8 * max(8, *(len(one_line(classes[code], LONGEST_NAME)) for code in named))
    canvas = Canvas(right + legend_width, SIDE + 90, f"Layer {layer}: preactivation of training rows", zoom=1)
    axes = Axes(canvas, (0, 40, right, SIDE + 90), *map(Scale.over, names, points.T))
    # In class order, the last class would hide the others wherever they overlap.
    rows = np.random.default_rng(0).permutation(len(points))
    canvas.markers(axes.places(*points[rows].T), view.labels[rows])
    canvas.text(right, 46, noun if len(named) == len(present) else "first classes", align=0)
    for line, code in enumerate(named, start=1):
        y = 48 + line * min(20, SIDE // len(named))
        canvas.markers([(right + 6, y)], [code])
        canvas.text(right + 16, y, one_line(classes[code], LONGEST_NAME), align=0)
    return canvas.png()


def _natural_order(classes: Sequence[str]) -> list[int]:
    return Target("classification", tuple(classes)).natural_order


def _in_order(view: LayerView, order: list[int], classes: Sequence[str]) -> tuple[LayerView, list[str]]:
    labels = np.argsort(order)[view.labels]
    rows = np.argsort(labels, kind="stable")
    shown = LayerView(labels[rows], view.kernel[rows][:, rows], view.preactivation[rows])
    return shown, [classes[code] for code in order]


def _in_bands(view: LayerView) -> tuple[LayerView, list[str]]:
    tops = np.unique(np.quantile(view.labels, np.arange(1, BANDS + 1) / BANDS, method="lower"))
    banded = LayerView(np.searchsorted(tops, view.labels), view.kernel, view.preactivation)
    return banded, [f"≤ {figure(top)}" for top in tops]


def _matrix_frame(title: str, names: Sequence[str], sizes: np.ndarray, across: str, down: str) -> tuple[Canvas, Box]:
    """Axes for a square matrix whose rows and columns fall into named blocks of the given sizes."""
    names = [one_line(name, LONGEST_NAME) for name in names]
    edges = SIDE * np.concatenate([[0], np.cumsum(sizes)]) / sizes.sum()
    longest = 8 * max(map(len, names))
    upright = bool(longest > np.diff(edges).min())
    left, top, below = 40 + longest, 40, 14 + (longest if upright else 14)
    canvas = Canvas(left + SIDE + 75, top + SIDE + below + 26, title, zoom=1)
    last = -SIDE
    for name, middle in zip(names, (edges[:-1] + edges[1:]) / 2, strict=True):
        if middle - last >= 13:
            last = middle
            canvas.text(left - 5, top + middle, name, align=1)
            canvas.text(left + middle, top + SIDE + (5 if upright else 13), name, 12, 1 if upright else 0.5, upright)
    canvas.text(left + SIDE / 2, top + SIDE + below + 10, across, size=13)
    canvas.text(14, top + SIDE / 2, down, size=13, upright=True)
    return canvas, (left, top, left + SIDE, top + SIDE)
