"""A skeleton as a picture: inputs at the bottom, and one row for each level."""

from pathlib import Path

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch

from nikcore import Skeleton, dual_activation

from ..reports.canvas import COLOURS
from ..reports.plots import MARKERS, plain_text
from ..reports.wording import one_line
from ..system.files import atomic_write

_MOST_NAMED_IN_A_ROW = 6
_LINE = "#8a8a8a"


def draw_skeleton(skeleton: Skeleton, path: str | Path) -> None:
    """Write a picture of the skeleton. The file's suffix chooses the format: .png, .svg or .pdf."""
    with plain_text(), atomic_write(path) as temporary:
        skeleton_figure(skeleton).savefig(temporary, format=Path(path).suffix[1:] or "png", dpi=120)


@plain_text()
def skeleton_figure(skeleton: Skeleton) -> Figure:
    levels = skeleton.levels()
    widest = max(map(len, levels))
    places = {
        node: ((index + 0.5) / len(level), float(height))
        for height, level in enumerate(levels)
        for index, node in enumerate(level)
    }
    size = (float(np.clip(0.14 * widest + 2.5, 4.5, 12)), min(0.7 + 0.65 * len(levels), 30))
    figure = Figure(figsize=size, layout="constrained")
    axes = figure.subplots()

    lines = [(places[source], places[node]) for source, node in skeleton.edges]
    straight = [(start, end) for start, end in lines if end[1] - start[1] == 1]
    axes.add_collection(LineCollection(straight, colors=_LINE, linewidths=0.9 if len(lines) < 50 else 0.4, zorder=1))
    for start, end in lines:
        if end[1] - start[1] > 1:
            # An edge that skips a level bends, so that it does not hide behind the nodes on its way.
            axes.add_patch(FancyArrowPatch(start, end, arrowstyle="-", connectionstyle="arc3,rad=-0.4", color=_LINE))

    kinds = {"input": list(skeleton.inputs)}
    for node, activation in skeleton.activations.items():
        kinds.setdefault(dual_activation(activation).name, []).append(node)
    for kind, (label, nodes) in enumerate(kinds.items()):
        x, y = np.transpose([places[node] for node in nodes])
        colour, marker = COLOURS[kind % len(COLOURS)], MARKERS[kind % len(MARKERS)]
        axes.scatter(x, y, 90 if widest < 20 else 30, colour, marker=marker, label=label, zorder=2)
    for node in (node for level in levels if len(level) <= _MOST_NAMED_IN_A_ROW for node in level):
        axes.annotate(one_line(str(node), 16), places[node], (9, 3), textcoords="offset points", fontsize=8)

    axes.set(xlim=(0, 1), ylim=(-0.3, skeleton.depth + 0.3), xticks=[], yticks=range(len(levels)), ylabel="depth")
    axes.spines[:].set_visible(False)
    figure.legend(loc="outside right upper", frameon=False)
    return figure
