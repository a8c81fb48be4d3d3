"""The figures that a method or a sweep gets once, drawn with Matplotlib and without its global pyplot state."""

import io
import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from nikcore.layerwise.report import LayerReport

from ..evaluation.metrics import Metric
from ..results import CellResult, short_value
from .canvas import COLOURS, one_line

MOST_COLUMNS_SHOWN = 25
MARKERS = "osD^vP<X>*hp"

CURVES = {
    "H": "H: agreement of kernel and labels",
    "accuracy": "Training accuracy",
    "T": "T: scatter within / between classes",
    "C": "C: similarity between / within classes",
    "MSE": "MSE: distance from the class mean",
    "CE": "CE: cross-entropy",
}


@contextmanager
def plain_text() -> Iterator[None]:
    """Draw with dollar signs as they are, and without a warning for each glyph that the font lacks."""
    style: Any = {"text.parse_math": False, "text.usetex": False, "font.size": 9, "axes.titlesize": 10}
    style |= {"axes.spines.top": False, "axes.spines.right": False}
    with matplotlib.rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def png(figure: Figure, dpi: int = 110) -> bytes:
    stream = io.BytesIO()
    figure.savefig(stream, format="png", dpi=dpi)
    return stream.getvalue()


@plain_text()
def layer_curves(folds: Sequence[Sequence[LayerReport]], title: str) -> bytes:
    figure = Figure(figsize=(10, 5.4))
    figure.subplots_adjust(left=0.07, right=0.98, bottom=0.09, top=0.87, wspace=0.27, hspace=0.45)
    figure.suptitle(f"{one_line(title, 60)}: each fold in grey, and the mean of those that reach the layer in blue")
    depth = max(map(len, folds))
    steps = np.arange(1, depth + 1)
    for axes, (name, heading) in zip(figure.subplots(2, 3).flat, CURVES.items(), strict=True):
        values = np.full((depth, len(folds)), np.nan)
        for column, layers in enumerate(folds):
            values[: len(layers), column] = [getattr(report, name) for report in layers]
        axes.plot(steps, values, ".-", color="0.75", linewidth=0.8, markersize=4)
        axes.plot(steps, np.ma.masked_invalid(values).mean(axis=1), "o-", color=COLOURS[0], markersize=4)
        axes.set_title(heading, y=1.02)
        axes.set(xlabel="layer", xlim=(0.7, depth + 0.3), xticks=steps[:: math.ceil(depth / 8)])
        axes.yaxis.set_major_locator(MaxNLocator(4))
        axes.ticklabel_format(axis="y", useOffset=False)
    return png(figure)


@plain_text()
def importance_figure(shares: Mapping[str, float]) -> bytes:
    ranked = sorted(shares.items(), key=lambda item: -item[1])[:MOST_COLUMNS_SHOWN]
    figure = Figure(figsize=(7, 1.2 + 0.24 * len(ranked)), layout="constrained")
    axes = figure.subplots()
    axes.barh(range(len(ranked)), [share for _, share in ranked], color=COLOURS[0])
    axes.set_yticks(range(len(ranked)), [one_line(name, 40) for name, _ in ranked])
    which = f": the top {len(ranked)} of {len(shares)}" if len(ranked) < len(shares) else ""
    axes.set(xlabel="share of the total importance", title=f"Importance of each column{which}")
    axes.set_ylim(len(ranked) - 0.4, -0.6)
    return png(figure)


@plain_text()
def score_figure(best: Mapping[str, Mapping[str, CellResult]], methods: Sequence[str], metric: Metric) -> bytes:
    """A row for each data set, with a point for each method's best cell."""
    figure = Figure(figsize=(8, 1.4 + len(best) * (0.14 + 0.1 * len(methods))), layout="constrained")
    axes = figure.subplots()
    for place, method in enumerate(methods):
        rows = [(row, cells[method]) for row, cells in enumerate(best.values()) if method in cells]
        axes.errorbar(
            [cell.mean() for _, cell in rows],
            [row + 0.7 * ((place + 0.5) / len(methods) - 0.5) for row, _ in rows],
            xerr=[cell.std() for _, cell in rows],
            fmt=MARKERS[place % len(MARKERS)],
            color=COLOURS[place % len(COLOURS)],
            markersize=5,
            elinewidth=1,
            label=method,
        )
    for row in range(0, len(best), 2):
        axes.axhspan(row - 0.5, row + 0.5, color="0.95", zorder=0)
    axes.set_yticks(range(len(best)), [one_line(name, 28) for name in best])
    axes.set(xlabel=f"{metric.title}: mean and standard deviation over folds", ylim=(len(best) - 0.5, -0.5))
    figure.legend(loc="outside upper center", ncols=min(len(methods), 6), frameon=False)
    return png(figure, dpi=140)


@plain_text()
def parameter_figure(cells: Sequence[CellResult], parameter: str, metric: Metric) -> bytes:
    """Score and time against one parameter, with a line for each data set. Other parameters are averaged over."""

    def label(cell: CellResult) -> str:
        return short_value(cell.params[parameter]) if parameter in cell.params else "default"

    values = {label(cell): cell.params.get(parameter) for cell in cells}
    numeric = all(isinstance(value, int | float) for value in values.values())
    labels = sorted(values, key=lambda text: values[text] or 0) if numeric else list(values)
    datasets = list(dict.fromkeys(cell.dataset for cell in cells))
    figure = Figure(figsize=(9, max(3.4, 0.19 * len(datasets))), layout="constrained")
    panels = {metric.key: metric.title, "fit_seconds": "seconds to fit one fold"}
    for axes, (key, heading) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        lines = []
        for place, dataset in enumerate(datasets):
            groups = [[cell for cell in cells if (cell.dataset, label(cell)) == (dataset, text)] for text in labels]
            means = [np.mean([cell.mean(key) for cell in group]) if group else np.nan for group in groups]
            style = MARKERS[place % len(MARKERS)] + ("-" if numeric else ":")
            lines += axes.plot(means, style, color=COLOURS[place % len(COLOURS)], markersize=5)
        axes.set_xticks(range(len(labels)), labels, rotation=30 if sum(map(len, labels)) > 36 else 0)
        axes.set(xlabel=parameter, ylabel=heading, xlim=(-0.3, len(labels) - 0.7))
    axes.set_ylim(bottom=0)
    figure.legend(lines, [one_line(name, 24) for name in datasets], loc="outside right center", frameon=False)
    return png(figure, dpi=140)
