"""The figures that set methods, parameters or columns side by side."""

import math
from collections.abc import Mapping

import numpy as np

from ..results import CellResult
from .axes import WIDTH, Axes, Scale
from .canvas import GREY, INK, Canvas, colour, text_width
from .grids import SweptParameter
from .summary import Standing, Summary, merit
from .wording import capital, one_line

MOST_COLUMNS_SHOWN = 25


def importance_figure(shares: Mapping[str, float]) -> bytes:
    ranked = dict(sorted(shares.items(), key=lambda item: -item[1])[:MOST_COLUMNS_SHOWN])
    which = f": the top {len(ranked)} of {len(shares)}" if len(ranked) < len(shares) else ""
    height = 90 + 22 * len(ranked)
    canvas = Canvas(640, height, f"Importance of each column{which}")
    x = Scale.over("share of the total importance", [0, *ranked.values()])
    axes = Axes(canvas, (0, 38, 640, height), x, Scale.rows([one_line(name, 32) for name in ranked]))
    for row, share in enumerate(ranked.values()):
        axes.line((0, share), row, colour(0), width=15)
    return canvas.png()


def score_figure(summary: Summary) -> bytes:
    """Each method's best cell with its spread: a row for each method or, of several data sets, for each of those."""
    kinds, several = {method: kind for kind, method in enumerate(summary.methods)}, len(summary.best) > 1
    cells = [cell for cells in summary.best.values() for cell in cells.values()]
    baselines = [cell for dataset, cell in summary.baselines.items() if dataset in summary.best]
    rows: list[float]
    if several:
        names, height = list(summary.best), 90 + len(summary.best) * (12 + 9 * len(kinds))
        rows = [names.index(cell.dataset) + 0.8 * ((kinds[cell.method] + 0.5) / len(kinds) - 0.5) for cell in cells]
    else:
        cells.sort(key=merit, reverse=True)
        failed = dict.fromkeys(cell.method for cell in summary.cells if cell.method not in kinds and cell.error)
        names = [_method_label(c.method) for c in cells] + [f"(failed) {_method_label(name)}" for name in failed]
        height, rows = 90 + 28 * len(names), list(range(len(cells)))
    spans = [np.array(_span(cell)) / summary.unit(cell.dataset) for cell in cells]
    values = [*np.concatenate(spans), *map(summary.comparable, [*cells, *baselines])]
    x, y = Scale.over(_score_label(summary), values), Scale.rows([one_line(name, 18) for name in names])
    axes = Axes.alone(capital(summary.metric.title), x, y, kinds if several else None, height)
    for baseline in baselines:
        at = names.index(baseline.dataset) if several else 0
        axes.dashes((summary.comparable(baseline),) * 2, (at - 0.5, at + 0.5) if several else (y.low, y.high))
    for cell, row, span in zip(cells, rows, spans, strict=True):
        axes.line(span, row, colour(kinds[cell.method]), width=1.5)
        axes.points(summary.comparable(cell), row, kinds[cell.method])
    return axes.png()


def parameter_figures(summary: Summary, parameter: SweptParameter) -> list[bytes]:
    """Score and time, with a line for each data set on which the parameter did anything. Others are averaged over."""
    kinds = {name: kind for kind, name in enumerate(parameter.by_dataset) if not parameter.is_idle(name)}
    panels = {_score_label(summary): summary.comparable, "seconds to fit one fold": lambda c: c.mean("fit_seconds")}
    places, figures = range(len(parameter.labels)), []
    for label, measure in panels.items() if kinds else ():
        means = np.full((len(kinds), len(places)), np.nan)
        for row, dataset in enumerate(kinds):
            for value, cells in parameter.by_dataset[dataset].items():
                means[row, parameter.labels.index(value)] = np.mean([measure(cell) for cell in cells])
        x = Scale.named(one_line(parameter.name, 40), [one_line(value, 14) for value in parameter.labels])
        axes = Axes.alone(one_line(parameter.method, 40), x, Scale.over(label, means), kinds)
        for kind, line in zip(kinds.values(), means, strict=True):
            axes.line(places, line, colour(kind), width=1.5 if parameter.is_numeric else 0.5)
            axes.points(places, line, kind)
        figures.append(axes.png())
    return figures


def indistinct_groups(summary: Summary) -> list[tuple[int, int]]:
    """The first and last place of each longest run of standings among which no difference is real."""
    methods, groups = [standing.method for standing in summary.standings], [(0, 0)]
    for first in range(len(methods)):
        last = max(first, groups[-1][1])
        while last + 1 < len(methods) and not any(
            (test := summary.test(None, method, methods[last + 1])) and test.real
            for method in methods[first : last + 1]
        ):
            last += 1
        if last > max(first, groups[-1][1]):
            groups.append((first, last))
    return groups[1:]


def critical_difference_figure(summary: Summary) -> bytes:
    """Demšar's diagram, with bars from the summary's own pairwise tests."""
    standings, groups = summary.standings, indistinct_groups(summary)
    labels = [f"{_method_label(standing.method)} {standing.mean_rank:.2f}" for standing in standings]
    margin, top = 28 + max(map(text_width, labels)), 64
    below = top + 22 + 9 * len(groups)
    canvas = Canvas(WIDTH, below + 22 * len(labels), f"Mean rank over {len(summary.shared)} data sets")

    def at(rank: float) -> float:
        return margin + (WIDTH - 16 - margin) * (rank - 1) / (len(labels) - 1)

    canvas.line([(at(1), top), (at(len(labels)), top)])
    for rank in range(1, len(labels) + 1):
        canvas.line([(at(rank), top - 4), (at(rank), top)])
        canvas.text(at(rank), top - 13, str(rank) * ((rank - 1) % math.ceil(len(labels) / 10) == 0))
    for place, (standing, label) in enumerate(zip(standings, labels, strict=True)):
        x, y, ink = at(standing.mean_rank), below + 22 * place, colour(summary.methods.index(standing.method))
        canvas.line([(x, top), (x, y), (margin - 12, y)], ink, width=1.5)
        canvas.text(margin - 16, y, label, align=1)
    for level, (first, last) in enumerate(groups):
        y = top + 12 + 9 * level
        canvas.line([(at(standings[first].mean_rank) - 4, y), (at(standings[last].mean_rank) + 4, y)], INK, width=4)
    return canvas.png()


def error_and_time_figure(summary: Summary) -> bytes:
    def error(standing: Standing) -> float:
        return 1 - standing.score if summary.metric.higher_is_better else standing.score

    def decades(standing: Standing) -> float:
        return float(np.mean([math.log10(max(cell.mean("fit_seconds"), 1e-4)) for cell in standing.cells]))

    standings, kinds = summary.standings, {method: kind for kind, method in enumerate(summary.methods)}
    times, errors = list(map(decades, standings)), list(map(error, standings))
    powers = range(math.floor(min(times)), math.floor(max(times)) + 2)
    x = Scale("seconds to fit one fold", powers[0] - 0.1, powers[-1] + 0.1, {at: f"{10.0**at:g}" for at in powers})
    baseline = [error(each) for each in filter(None, [summary.baseline_standing])]
    label = "1 − " * summary.metric.higher_is_better + _score_label(summary)
    # A baseline far above every method would squeeze them into one line.
    is_near = bool(baseline) and baseline[0] <= 2 * max(errors)
    axes = Axes.alone("Error against fit time", x, Scale.over(label, errors + baseline * is_near), kinds)
    if is_near:
        axes.dashes((x.low, x.high), (baseline[0], baseline[0]))
    if baseline:
        axes.canvas.text(WIDTH - 14, 34, f"baseline {baseline[0]:.3f}", size=11, align=1, ink=GREY)
    for standing, time, each in zip(standings, times, errors, strict=True):
        axes.points(time, each, kinds[standing.method], radius=6)
    return axes.png()


def _method_label(method: str) -> str:
    return one_line(method.rpartition(":")[2], 18)


def _score_label(summary: Summary) -> str:
    return summary.metric.title + " / the baseline's" * summary.is_relative


def _span(cell: CellResult) -> tuple[float, float]:
    return cell.interval or (cell.mean() - cell.std(), cell.mean() + cell.std())
