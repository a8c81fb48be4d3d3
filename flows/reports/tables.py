"""A summary as tables of plain text, which the terminal, the page and Prefect each dress in their own way."""

import io
import math
import re
from dataclasses import dataclass, replace

import pandas as pd

from ..results import CellResult
from ..system.files import write_rows
from .summary import ALPHA, OPTIMISM, Summary

FEWEST_SETS_FOR_WILCOXON = 6


@dataclass(frozen=True)
class TextTable:
    title: str
    columns: list[str]
    rows: list[list[str]]
    text_columns: int
    """How many columns, from the left, hold names rather than numbers."""
    note: str = ""
    strong_rows: frozenset[int] = frozenset()
    spare_columns: tuple[str, ...] = ()
    """Those that a narrow terminal can do without, in the order in which they go."""

    def narrowed(self, width: int) -> "TextTable":
        columns = list(zip(self.columns, *self.rows, strict=True)) if self.spare_columns else []
        if sum(max(map(len, column)) + 2 for column in columns) - 2 <= width:
            return self
        names, *rows = map(
            list, zip(*(column for column in columns if column[0] != self.spare_columns[0]), strict=True)
        )
        return replace(self, columns=names, rows=rows, spare_columns=self.spare_columns[1:]).narrowed(width)


Table = TextTable


def summary_tables(summary: Summary) -> list[TextTable]:
    tables = [cells_table(summary)]
    if len(summary.datasets) > 1:
        tables += [standings_table(summary), across_table(summary)]
    return [table for table in tables if table.rows]


def cells_table(summary: Summary) -> TextTable:
    several = len(summary.datasets) > 1
    columns = ["Method", "Test", "Train", "Balanced", "Log loss", "Layers", "Fit s", "p"]
    rows, strong = [], set()
    for position, cell in enumerate(summary.cells):
        if cell is summary.leader(cell.dataset):
            strong.add(position)
        rows.append([cell.dataset] * several + [cell.name, *_scores(cell), _verdict(summary, cell)])
    note = "Test, Train and Balanced are accuracies: the mean over folds, ± its standard deviation."
    if summary.within:
        note += (
            " p tests a method against the best one (corrected resampled t-test, Holm's correction):"
            f" * marks a real difference, p < {ALPHA}."
        )
    if summary.has_grid:
        note += f" {OPTIMISM}"
    splits = dict.fromkeys(cell.splitter.description for cell in summary.cells if cell.splitter)
    title = ("Each data set" if several else summary.datasets[0]) + "".join(f", {text}" for text in splits)
    spare = ("Layers", "Train", "Log loss", "Balanced")
    return TextTable(title, ["Data set"] * several + columns, rows, 1 + several, note, frozenset(strong), spare)


def standings_table(summary: Summary) -> TextTable:
    rows = [
        [
            standing.method,
            f"{standing.mean_rank:.2f}",
            *map(_number, (standing.test_accuracy, standing.balanced_accuracy, standing.log_loss)),
            _seconds(standing.fit_seconds),
        ]
        for standing in summary.standings
    ]
    shared = summary.standings[0].datasets if rows else 0
    which = f"all {shared} data sets" if shared == len(summary.datasets) else f"the {shared} that every method finished"
    columns = ["Method", "Mean rank", "Test accuracy", "Balanced", "Log loss", "Fit s"]
    note = f"Means over {which}. Rank 1 is the best. Fit s is the time to fit one fold."
    return TextTable("Methods over the data sets", columns, rows, 1, note, frozenset({0}))


def across_table(summary: Summary) -> TextTable:
    rows = [
        [
            f"{test.better} over {test.worse}",
            f"{test.difference:+.3f}",
            f"{test.wins} / {test.ties} / {test.losses}",
            _p_value(test.p_holm),
            "real" if test.real else "could be chance",
        ]
        for test in summary.across
    ]
    note = (
        f"Wilcoxon's signed-rank test on {summary.metric.title}, with Holm's correction. Real means p < {ALPHA}."
    )
    if len(summary.best) < FEWEST_SETS_FOR_WILCOXON:
        note += f" With fewer than {FEWEST_SETS_FOR_WILCOXON} data sets it cannot find any difference real."
    columns = ["Pair", "Mean gain", "Won / tied / lost", "p", "Difference"]
    return TextTable("Differences across the data sets", columns, rows, 1, note)


def csv_text(frame: pd.DataFrame) -> str:
    write_rows(frame, text := io.StringIO())
    return text.getvalue()


def markdown(table: TextTable) -> str:
    rule = ["---"] * table.text_columns + ["---:"] * (len(table.columns) - table.text_columns)
    lines = [list(map(markdown_text, table.columns)), rule, *(list(map(markdown_text, row)) for row in table.rows)]
    body = "\n".join(f"| {' | '.join(line)} |" for line in lines)
    return f"### {markdown_text(table.title)}\n\n{body}\n\n{markdown_text(table.note)}"


def markdown_text(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$#!:@])", r"\\\1", " ".join(text.split()))


def _scores(cell: CellResult) -> list[str]:
    if cell.error:
        return ["failed", "", "", "", "", ""]
    return [
        f"{cell.mean():.3f} ±{cell.std():.3f}",
        *(_number(cell.mean(metric)) for metric in ("train_accuracy", "balanced_accuracy", "log_loss")),
        _number(cell.mean("depth"), digits=1),
        _seconds(cell.mean("fit_seconds")),
    ]


def _verdict(summary: Summary, cell: CellResult) -> str:
    if test := summary.against_leader(cell):
        return _p_value(test.p_holm) + "*" * test.real
    return "best" if cell is summary.leader(cell.dataset) else ""


def _number(value: float, digits: int = 3) -> str:
    return "–" if math.isnan(value) else f"{value:.{digits}f}"


def _seconds(value: float) -> str:
    return f"{value:.3f}" if value < 1 else f"{value:.1f}"


def _p_value(value: float) -> str:
    return "<0.001" if value < 0.001 else f"{value:.3f}"
