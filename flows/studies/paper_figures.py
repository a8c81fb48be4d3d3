"""The paper's figures, drawn from our measurements."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from ..reports.canvas import COLOURS
from ..reports.plots import MARKERS, plain_text, png
from ..results import CellResult, LayerView
from .probes import Probe, SigmaCurves, Unfolding

MOST_LAYERS_SHOWN = 5
_METRICS = {
    "H": "H: agreement\nwith the labels",
    "T": "T: scatter within /\nbetween classes",
    "C": "C: similarity between /\nwithin classes",
    "MSE": "MSE: distance from\nthe class mean",
    "CE": "CE: cross-entropy",
}


@plain_text()
def unfolding_figure(dataset: str, probe: Probe) -> bytes:
    """Figures 2 and 8 to 11."""
    depth = max(len(unfolding.outputs) for unfolding in probe.unfoldings)
    figure = Figure(figsize=(12, max(3.4, 1.3 + 0.36 * depth)), layout="constrained")
    data, *panels = figure.subplots(1, 1 + len(probe.unfoldings))
    _scatter_classes(data, probe.points, probe.labels, size=22)
    data.set(title=f"{dataset}: the input", xlabel="first column", ylabel="second column", box_aspect=1, anchor="N")
    for axes, unfolding in zip(panels, probe.unfoldings, strict=True):
        _draw_unfolding(axes, unfolding, probe.labels, depth)
    figure.legend(handles=_class_handles(["class 0", "class 1"]), loc="outside lower left", ncols=2, frameon=False)
    return png(figure, dpi=100)


def _draw_unfolding(axes: Axes, unfolding: Unfolding, labels: np.ndarray, depth: int) -> None:
    ticks = []
    for layer, (output, sigma, alignment) in enumerate(
        zip(unfolding.outputs, unfolding.sigmas, unfolding.alignments, strict=True), 1
    ):
        axes.axhline(layer, color="#cccccc", linewidth=0.8, zorder=0)
        points = np.column_stack([output / (np.abs(output).max() or 1), layer + 0.16 * (labels - 0.5)])
        _scatter_classes(axes, points, labels, size=16)
        ticks.append(f"layer {layer}, σ {sigma:.2g}\nH {alignment:.3f}")
    axes.set_yticks(range(1, len(ticks) + 1), ticks, fontsize=8)
    axes.set(title=unfolding.title, xlabel="output, scaled to ±1", xlim=(-1.1, 1.1), ylim=(depth + 0.5, 0.5))


@plain_text()
def metrics_figure(cells: Mapping[str, Mapping[str, CellResult]]) -> bytes:
    """Figures 3, 12 and 13. `cells` is by data set, and then by the title of the method."""
    figure = Figure(figsize=(12, 0.9 + 1.5 * len(cells)), layout="constrained")
    grid = figure.subplots(len(cells), len(_METRICS), squeeze=False)
    titles = list(dict.fromkeys(title for row in cells.values() for title in row))
    styles = {title: _style(kind) for kind, title in enumerate(titles)}
    for panels, (dataset, row) in zip(grid, cells.items(), strict=True):
        depth = max(len(fold.layers) for cell in row.values() for fold in cell.folds)
        for axes, metric in zip(panels, _METRICS, strict=True):
            for title, cell in row.items():
                for fold in cell.folds:
                    values = [getattr(report, metric) for report in fold.layers]
                    axes.plot(range(1, len(values) + 1), values, lw=0.9, ms=2.5, alpha=0.6, **styles[title])
            axes.set_xlim(0.6, depth + 0.4)
            axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
            if metric == "MSE":
                _log_y(axes)
            else:
                axes.set_ylim(-0.04, max(1.04, axes.get_ylim()[1]))
        panels[0].set_ylabel(dataset, fontsize=11, fontweight="bold")
    for top, bottom, title in zip(grid[0], grid[-1], _METRICS.values(), strict=True):
        top.set_title(title)
        bottom.set_xlabel("layer")
    handles = [Line2D([], [], label=title, **style) for title, style in styles.items()]
    figure.legend(handles=handles, loc="outside upper center", ncols=len(handles), frameon=False)
    return png(figure, dpi=100)


def _log_y(axes: Axes) -> None:
    """A class that has become one point has an MSE of zero, so the axis has a floor."""
    floor = 1e-6
    for line in axes.lines:
        line.set_ydata(np.maximum(np.asarray(line.get_ydata(), dtype=float), floor))
    values = np.concatenate([np.asarray(line.get_ydata()) for line in axes.lines])
    axes.set(yscale="log", ylim=(values.min() / 4, values.max() * 4))
    axes.yaxis.set_major_locator(LogLocator(numticks=4))
    axes.yaxis.set_minor_locator(NullLocator())
    axes.yaxis.set_major_formatter("{x:g}")


@plain_text()
def kernel_sequence_figure(dataset: str, input_view: LayerView, cell: CellResult) -> bytes:
    """Figures 3 and 14 to 21."""
    fold = cell.folds[0]
    shown = np.unique(np.round(np.geomspace(1, len(fold.views), MOST_LAYERS_SHOWN)).astype(int))
    if len(fold.views) <= MOST_LAYERS_SHOWN:
        shown = np.arange(1, len(fold.views) + 1)
    views = {f"{dataset}: the input": input_view}
    views |= {f"layer {layer}: H = {fold.layers[layer - 1].H:.3f}": fold.views[layer - 1] for layer in shown}

    figure = Figure(figsize=(1.2 + 2 * len(views), 4.5), layout="constrained")
    kernels, scatters = figure.subplots(2, len(views), squeeze=False)
    for above, below, (title, view) in zip(kernels, scatters, views.items(), strict=True):
        image = above.imshow(view.kernel.astype(np.float32), cmap="Blues", vmin=0, vmax=1, interpolation="nearest")
        above.set(title=title, xticks=[], yticks=[], xlabel="rows, by class")
        points = np.pad(view.preactivation, ((0, 0), (0, 2 - view.preactivation.shape[1])))
        points = points - (points.max(axis=0) + points.min(axis=0)) / 2
        reach = 1.15 * (np.abs(points).max() or 1)
        _scatter_classes(below, points, view.labels, size=10)
        below.set(xlim=(-reach, reach), ylim=(-reach, reach), aspect="equal", xticks=[], yticks=[])
        below.set_xlabel("first direction")
        for axes in (above, below):
            axes.spines[:].set(visible=True, color="#999999")
    kernels[0].set_ylabel("rows, by class")
    scatters[0].set_ylabel("second direction")
    figure.colorbar(image, ax=kernels, label="similarity of two rows", shrink=0.8, aspect=14, pad=0.015)
    if len(fold.classes) <= 10:
        handles = _class_handles(fold.classes)
        scatters[-1].legend(
            handles=handles, title="class", loc="center left", bbox_to_anchor=(1, 0.5), frameon=False, labelspacing=0.15
        )
    return png(figure, dpi=100)


@plain_text()
def sigma_figure(curves: Mapping[str, SigmaCurves]) -> bytes:
    """Figures 6 and 7."""
    columns = min(len(curves), 5)
    bands = -(-len(curves) // columns)
    figure = Figure(figsize=(max(7.5, 2.4 * columns), 0.5 + 3.7 * bands), layout="constrained")
    grid = figure.subplots(2 * bands, columns, squeeze=False)
    for axes in grid.flat:
        axes.set_visible(False)
    for place, (dataset, curve) in enumerate(curves.items()):
        band, column = divmod(place, columns)
        above, below = grid[2 * band : 2 * band + 2, column]
        handles = [
            *above.plot(curve.sigmas, curve.within, "--", color=COLOURS[0], label="mean kernel within classes"),
            *above.plot(curve.sigmas, curve.between, ":", color=COLOURS[3], label="between classes"),
            *above.plot(curve.sigmas, curve.within - curve.between, color=COLOURS[6], label="separation"),
            *below.plot(curve.sigmas, curve.hsic, color=COLOURS[2], label="HSIC"),
        ]
        for axes, objective in ((above, "separation"), (below, "hsic")):
            found = axes.axvline(curve.found[objective], color="#777777", linewidth=1, label="σ that BFGS found")
            axes.set(visible=True, xscale="log", xlabel=f"σ (found: {curve.found[objective]:.2g})")
            axes.xaxis.set_major_locator(LogLocator(numticks=4))
            axes.xaxis.set_minor_locator(NullLocator())
            axes.xaxis.set_major_formatter("{x:g}")
        above.set_title(dataset, fontweight="bold")
        if column == 0:
            above.set_ylabel("kernel value")
            below.set_ylabel("HSIC / rows²")
    figure.legend(handles=[*handles, found], loc="outside upper center", ncols=5, frameon=False, columnspacing=1)
    return png(figure, dpi=100)


def _style(code: int) -> dict[str, Any]:
    """Colour and shape both change, at different periods, so that up to 84 classes differ."""
    return {"color": COLOURS[code % len(COLOURS)], "marker": MARKERS[code % len(MARKERS)]}


def _class_handles(names: Sequence[str]) -> list[Line2D]:
    return [Line2D([], [], ls="", ms=5, label=name, **_style(code)) for code, name in enumerate(names)]


def _scatter_classes(axes: Axes, points: np.ndarray, labels: np.ndarray, size: float) -> None:
    for code in np.unique(labels):
        members = points[labels == code]
        axes.scatter(members[:, 0], members[:, 1], s=size, alpha=0.7, lw=0, **_style(int(code)))
