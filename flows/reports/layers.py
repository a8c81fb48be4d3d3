"""A fold's layers as metric series and as figures."""

from collections.abc import Sequence

import numpy as np
from matplotlib.ticker import MaxNLocator

from nikcore.layerwise.report import LayerReport

from ..results import LAYER_METRICS, LayerView
from .canvas import COLOURS, INK, Box, Canvas, one_line

Series = dict[str, list[tuple[int, float]]]

SIDE = 400
LONGEST_NAME = 16
MOST_NAMED_CLASSES = 4 * len(COLOURS)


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


def layer_figures(views: Sequence[LayerView], classes: Sequence[str]) -> dict[str, bytes]:
    figures = {}
    for layer, view in enumerate(views, start=1):
        figures[f"layers/{layer:02}/kernel.png"] = kernel_figure(view, classes, layer)
        figures[f"layers/{layer:02}/preactivation.png"] = preactivation_figure(view, classes, layer)
    return figures


def kernel_figure(view: LayerView, classes: Sequence[str], layer: int) -> bytes:
    present, counts = np.unique(view.labels, return_counts=True)
    title = f"Layer {layer}: kernel of {len(view.labels)} training rows, sorted by class"
    canvas, box = _matrix_frame(title, [classes[code] for code in present], counts, "class", "class")
    kernel = np.nan_to_num(view.kernel.astype(np.float32))
    low, high = min(0.0, round(float(kernel.min()), 1)), max(1.0, round(float(kernel.max()), 1))
    canvas.heat_map(box, (kernel - low) / (high - low), "viridis")
    canvas.colour_bar(box, low, high, "viridis", "similarity of two rows")
    return canvas.png()


def confusion_figure(counts: np.ndarray, classes: Sequence[str]) -> bytes:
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
            canvas.text(x, y, str(counts[row, column]), size, ink="white" if shares[row, column] > 0.55 else INK)
    return canvas.png()


def preactivation_figure(view: LayerView, classes: Sequence[str], layer: int) -> bytes:
    points, present = np.nan_to_num(view.preactivation.astype(float)), np.unique(view.labels)
    names = ("first direction", "second direction")
    if points.shape[1] == 1:
        points, names = np.column_stack([points, np.arange(len(points))]), ("preactivation", "row, sorted by class")
    named = present[:MOST_NAMED_CLASSES]
    legend_width = 60 + 7 * max(len(one_line(classes[code], LONGEST_NAME)) for code in named)
    left, top = 80, 40
    canvas = Canvas(left + SIDE + legend_width + 10, top + SIDE + 52, f"Layer {layer}: preactivation of training rows")
    canvas.draw.rectangle((left, top, left + SIDE, top + SIDE), outline=INK)
    xs, x_ticks = _scale(points[:, 0])
    ys, y_ticks = _scale(points[:, 1])
    for offset, text in x_ticks:
        canvas.draw.line((left + offset, top + SIDE, left + offset, top + SIDE + 4), INK)
        canvas.text(left + offset, top + SIDE + 14, text)
    for offset, text in y_ticks:
        canvas.draw.line((left - 4, top + SIDE - offset, left, top + SIDE - offset), INK)
        canvas.text(left - 6, top + SIDE - offset, text, align=1)
    canvas.text(left + SIDE / 2, top + SIDE + 36, names[0], size=13)
    canvas.text(14, top + SIDE / 2, names[1], size=13, upright=True)
    # In class order, the last class would hide the others wherever they overlap.
    for row in np.random.default_rng(0).permutation(len(points)):
        canvas.marker(left + xs[row], top + SIDE - ys[row], int(view.labels[row]))
    canvas.text(left + SIDE + 14, top + 6, "class" if len(named) == len(present) else "first classes", align=0)
    for line, code in enumerate(named, start=1):
        y = top + 8 + line * min(20, SIDE // len(named))
        canvas.marker(left + SIDE + 20, y, int(code))
        canvas.text(left + SIDE + 30, y, one_line(classes[code], LONGEST_NAME), align=0)
    return canvas.png()


def _scale(values: np.ndarray) -> tuple[np.ndarray, list[tuple[float, str]]]:
    """Pixel offsets of the values, and of round ticks with their text."""
    margin = 0.05 * (np.ptp(values) or abs(values[0]) or 1.0)
    low, high = values.min() - margin, values.max() + margin
    ticks = [tick for tick in MaxNLocator(5).tick_values(low, high) if low <= tick <= high]
    texts = [f"{0 if abs(tick) < 1e-6 * margin else tick:.5g}" for tick in ticks]
    pixels = SIDE / (high - low)
    return (values - low) * pixels, [((tick - low) * pixels, text) for tick, text in zip(ticks, texts, strict=True)]


def _matrix_frame(title: str, names: Sequence[str], sizes: np.ndarray, across: str, down: str) -> tuple[Canvas, Box]:
    """Axes for a square matrix whose rows and columns fall into named blocks of the given sizes."""
    names = [one_line(name, LONGEST_NAME) for name in names]
    edges = SIDE * np.concatenate([[0], np.cumsum(sizes)]) / sizes.sum()
    longest = 8 * max(map(len, names))
    upright = bool(longest > np.diff(edges).min())
    left, top, below = 40 + longest, 40, 14 + (longest if upright else 14)
    canvas = Canvas(left + SIDE + 75, top + SIDE + below + 26, title)
    last = -SIDE
    for name, middle in zip(names, (edges[:-1] + edges[1:]) / 2, strict=True):
        if middle - last >= 13:
            last = middle
            canvas.text(left - 5, top + middle, name, align=1)
            canvas.text(left + middle, top + SIDE + (5 if upright else 13), name, 12, 1 if upright else 0.5, upright)
    canvas.text(left + SIDE / 2, top + SIDE + below + 10, across, size=13)
    canvas.text(14, top + SIDE / 2, down, size=13, upright=True)
    return canvas, (left, top, left + SIDE, top + SIDE)
