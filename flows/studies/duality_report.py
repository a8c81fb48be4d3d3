"""The duality study's page."""

import math
from collections.abc import Sequence
from dataclasses import asdict

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator

from nikcore import Skeleton

from ..reports.canvas import COLOURS
from ..reports.plots import plain_text, png
from ..reports.wording import decisive, one_line
from ..tracking.tracker import safe_key
from .claims import TONES
from .concentration import DELTA, SAMPLE_ROWS, SLOPES, KernelError, error_bound
from .document import Block, Document, DocumentTable, Picture, TableEntry
from .duality_checks import RULES, Check, answer
from .duality_curves import DepthCurve, WidthCurve
from .skeleton_figure import skeleton_figure

_WITHIN = f"{1 - DELTA:.0%} of pairs are within"


def duality_document(
    curves: Sequence[WidthCurve], by_depth: DepthCurve, checks: Sequence[Check], facts: str
) -> Document:
    rows: list[list[TableEntry | str]] = [
        [TableEntry(str(each.verdict), tone=TONES[each.verdict]), f"{each.check}: {each.subject}", each.finding]
        for each in checks
    ]
    verdicts = DocumentTable(
        "checks", "The rules are below.", ["Verdict", "Check", "Finding"], rows, 3, list(map(asdict, checks))
    )
    width_columns = ["Skeleton", "Width", "RMS error", _WITHIN, "Bound", "Accuracy", "Kernel's accuracy", "Gap"]
    sections: dict[str, list[Block]] = {
        "Checks": [verdicts, RULES],
        "Width": [
            "A skeleton is an architecture without its widths. Give each of its nodes r neurons with random weights, "
            "and the inner product of two rows' outputs approaches a fixed function of the rows, the skeleton's "
            "kernel, with an error that falls as 1/√r. So a wide random network needs only its last layer trained. The "
            "results are by Daniely, Frostig and Singer.",
            Picture(
                "width",
                f"Above: the kernel's error over all pairs of {SAMPLE_ROWS} rows. A bound is for {1 - DELTA:.0%} of "
                "pairs. Theorem 2's constants are known but large: kernels lie between −1 and 1, so a bound above 2 "
                "says nothing. Theorem 3's constant is unknown, so only its line's slope has meaning. Below: test "
                "accuracy with only the last layer trained, ± one standard deviation over folds.",
                _width_figure(curves),
            ),
            _grid(
                "width", "The same in numbers.", width_columns, [row for curve in curves for row in curve.records()], 2
            ),
        ],
        "Depth": [
            Picture(
                "depth",
                "The error against depth, at one width, beside theorem 3. Its constant is unknown, so the bound's line "
                "may lie under the measurements, and only its slope has meaning.",
                _depth_figure(by_depth),
            ),
            _grid("depth", "The same in numbers.", ["Depth", *width_columns[1:5]], by_depth.records(), 1),
        ],
        "Skeletons": [
            Picture(
                f"skeleton-{safe_key(curve.name)}",
                f"{curve.name}. Rows enter at the bottom, cut into one part for each input node.",
                _skeleton_png(curve.skeleton),
            )
            for curve in curves
        ],
    }
    return Document("Random networks and their kernels", answer(checks), facts, sections)


def _grid(
    name: str, caption: str, columns: list[str], records: list[dict[str, object]], text_columns: int
) -> DocumentTable:
    def text(value: object) -> str:
        return ("" if math.isnan(value) else f"{value:.3f}") if isinstance(value, float) else str(value)

    return DocumentTable(
        name, caption, columns, [[text(value) for value in row.values()] for row in records], text_columns, records
    )


@plain_text()
def _skeleton_png(skeleton: Skeleton) -> bytes:
    return png(skeleton_figure(skeleton))


@plain_text()
def _width_figure(curves: Sequence[WidthCurve]) -> bytes:
    figure = Figure(figsize=(max(5, 3.7 * len(curves)), 6.2), layout="constrained")
    grid = figure.subplots(2, len(curves), squeeze=False, sharey="row", height_ratios=(3, 2))
    for above, below, curve in zip(*grid, curves, strict=True):
        widths = [error.width for error in curve.errors]
        _draw_errors(above, widths, curve.errors, [curve.skeleton] * len(widths))
        above.set_title(f"{one_line(curve.name, 24)}: slope {decisive(curve.slope, 2, *SLOPES)}")
        spreads = [curve.networks[width].std("test_accuracy") if width in curve.networks else 0 for width in widths]
        below.errorbar(
            widths, list(map(curve.accuracy, widths)), spreads, marker="o", color=COLOURS[0], label="random network"
        )
        below.axhline(curve.limit, color=COLOURS[6], linestyle="--", label="its kernel")
        below.legend(frameon=False, loc="lower right")
        for axes in (above, below):
            _log_x(axes, widths, "width r")
    grid[0, 0].set_ylabel("error of the random network's kernel")
    grid[1, 0].set_ylabel("test accuracy")
    return png(figure, dpi=100)


@plain_text()
def _depth_figure(curve: DepthCurve) -> bytes:
    figure = Figure(figsize=(5.5, 4.2), layout="constrained")
    axes, depths, errors = figure.subplots(), list(curve.errors), list(curve.errors.values())
    _draw_errors(axes, depths, errors, [Skeleton.fully_connected(depth) for depth in depths])
    _log_x(axes, depths, "depth")
    axes.set(
        title=f"Fully connected ReLU layers of width {errors[0].width}", ylabel="error of the random network's kernel"
    )
    return png(figure, dpi=100)


def _draw_errors(axes: Axes, x: list[int], errors: Sequence[KernelError], skeletons: Sequence[Skeleton]) -> None:
    bounds = [error_bound(skeleton, error.width) for skeleton, error in zip(skeletons, errors, strict=True)]
    if known := [bound for bound in bounds if bound and np.isfinite(bound[1])]:
        axes.plot(x, [epsilon for _, epsilon in known], "--", color=COLOURS[6], label=known[0][0])
    axes.plot(x, [error.quantile for error in errors], "s-", color=COLOURS[1], label=_WITHIN)
    axes.plot(x, [error.rms for error in errors], "o-", color=COLOURS[0], label="root mean square")
    axes.set_yscale("log")
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 3)))
    axes.yaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_minor_locator(NullLocator())
    axes.legend(frameon=False, fontsize=8)


def _log_x(axes: Axes, ticks: list[int], label: str) -> None:
    axes.set(xscale="log", xlabel=label)
    axes.set_xticks(ticks, list(map(str, ticks)))
    axes.xaxis.set_minor_locator(NullLocator())
