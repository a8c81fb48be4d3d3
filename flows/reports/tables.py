"""A summary as tables of plain text, which the terminal, the page and Prefect each dress in their own way."""

import math
import re
from dataclasses import dataclass, replace

from ..results import BASELINE, CellResult, cell_name
from .summary import ALPHA, Difference, Standing, Summary, merit
from .verdicts import OPTIMISM, facts, failure_reasons, headline, notes
from .wording import capital, figure

MARKDOWN_WIDTH = 72
_LONG_WORD = re.compile(r"(\S{18})(?=\S{3})")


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


def summary_tables(summary: Summary) -> list[TextTable]:
    return [table for table in (cells_table(summary), choices_table(summary), *overall_tables(summary)) if table.rows]


def overall_tables(summary: Summary) -> list[TextTable]:
    tables = [standings_table(summary), across_table(summary)] if len(summary.best) > 1 else []
    return [table for table in tables if table.rows]


def cells_table(summary: Summary) -> TextTable:
    """The best comes first on each data set, and the verdicts stand next to the names, where a phone shows them."""
    several, metric = len(summary.datasets) > 1, summary.metric
    cells = [*summary.baselines.values(), *summary.cells]
    cells.sort(key=lambda cell: (summary.datasets.index(cell.dataset), -merit(cell)))
    metrics = list(dict.fromkeys(each for cell in cells if cell.goal for each in cell.goal.metrics))
    figures = {capital(each.title): each.key for each in metrics if each is not metric}
    figures |= {f"Train {each.title}": each.train_key for each in metrics if each.is_default}
    figures |= {"Layers": "depth", "Fit s": "fit_seconds"}
    figures = {name: key for name, key in figures.items() if any(not math.isnan(cell.mean(key)) for cell in cells)}
    rows = [
        [cell.dataset] * several
        + [cell.name, _score(cell), _against_best(summary, cell), _beats_baseline(summary.against_baseline(cell))]
        + ["" if cell.error else _figure(key, cell.mean(key)) for key in figures.values()]
        for cell in cells
    ]
    columns = ["Data set"] * several + ["Method", capital(metric.title), "p to best", "Beats baseline", *figures]
    strong = [at for at, cell in enumerate(cells) if any(cell is leader for leader in summary.leaders(cell.dataset))]
    spare = [name for name in reversed(figures) if name != "Fit s"] + ["Fit s"] * ("Fit s" in figures)
    title = "Each data set" if several else f"Methods on {summary.datasets[0]}"
    return TextTable(title, columns, rows, 1 + several, _cells_note(summary), frozenset(strong), tuple(spare))


def choices_table(summary: Summary) -> TextTable:
    folds: dict[tuple[str, str, str], list[str]] = {}
    for cell in summary.finished:
        for fold in cell.folds:
            if fold.chosen is not None:
                choice = cell_name("", fold.chosen).strip() or "the defaults"
                folds.setdefault((cell.dataset, cell.method, choice), []).append(str(fold.index + 1))
    several = len(summary.datasets) > 1
    rows = [[*names[not several :], ", ".join(numbers)] for names, numbers in folds.items()]
    columns = ["Data set"] * several + ["Method", "Choice", "Folds"]
    note = "Each fold chose on its own training rows, so its test rows took no part in the choice."
    return TextTable("What tuning chose", columns, rows, len(columns), note)


def standings_table(summary: Summary) -> TextTable:
    def row(standing: Standing) -> list[str]:
        if standing.method == BASELINE:
            return [BASELINE, "", figure(standing.score), "", ""]
        tests = [summary.against_baseline(cell) for cell in standing.cells]
        beats = f"{sum(_beats_baseline(test) == 'yes' for test in tests)} of {len(tests)}" if any(tests) else ""
        seconds = _figure("fit_seconds", standing.mean("fit_seconds"))
        return [standing.method, f"{standing.mean_rank:.2f}", figure(standing.score), beats, seconds]

    standings = [*summary.standings, *filter(None, [summary.baseline_standing])]
    shared = len(summary.shared)
    which = f"all {shared} data sets" if shared == len(summary.datasets) else f"the {shared} that every method finished"
    note = f"Means over {which}. Rank 1 is the best. Fit s is the time to fit one fold."
    note += f" Each data set's {summary.metric.title} is divided by its baseline's." * summary.is_relative
    columns = ["Method", "Mean rank", capital(summary.metric.title), "Beats baseline", "Fit s"]
    strong = [at for at, each in enumerate(standings) if math.isclose(each.mean_rank, standings[0].mean_rank)]
    return TextTable("Methods over the data sets", columns, list(map(row, standings)), 1, note, frozenset(strong))


def across_table(summary: Summary) -> TextTable:
    def row(test: Difference) -> list[str]:
        sets, is_tie = test.wins + test.ties + test.losses, test.wins == test.losses and abs(test.difference) < 1e-11
        unsure = "too few sets" if sets < summary.fewest_sets else "could be chance"
        return [
            f"{test.better} {'and' if is_tie else 'over'} {test.worse}",
            "tie" if is_tie else "real" if test.real else unsure,
            _p_value(test.p_holm),
            f"{summary.real_leads(test.better, test.worse)} of {sets}",
            f"{test.wins} / {test.ties} / {test.losses}",
            "+" * (test.difference >= 0) + figure(test.difference, like=1),
        ]

    note = f"Wilcoxon's signed-rank test on {summary.metric.title}, with Holm's correction. Real means p < {ALPHA}."
    if len(summary.best) < summary.fewest_sets:
        note += f" With fewer than {summary.fewest_sets} data sets it cannot find any difference real."
    note += " Real on counts the data sets whose own test finds the lead real."
    columns = ["Pair", "Difference", "p", "Real on", "Won / tied / lost", "Mean gain"]
    return TextTable("Differences across the data sets", columns, list(map(row, summary.across)), 1, note)


def summary_markdown(summary: Summary) -> str:
    blocks = []
    for part in summary.parts:
        blocks += [markdown_text(" ".join(headline(part))), markdown_text(facts(part))]
        blocks += map(markdown, summary_tables(part))
        blocks += [f"- {markdown_text(note)}" for note in notes(part)]
    blocks += [f"- Failed: {markdown_text(reason)}" for reason in failure_reasons(summary)]
    return "\n\n".join(filter(None, blocks))


def markdown(table: TextTable) -> str:
    """Prefect's page lets a table that is wider than its column of text run over what is beside it."""
    table = replace(table, rows=[[_LONG_WORD.sub(r"\1 ", text) for text in row] for row in table.rows])
    table = table.narrowed(MARKDOWN_WIDTH)
    rule = ["---"] * table.text_columns + ["---:"] * (len(table.columns) - table.text_columns)
    lines = [list(map(markdown_text, table.columns)), rule, *(list(map(markdown_text, row)) for row in table.rows)]
    body = "\n".join(f"| {' | '.join(line)} |" for line in lines)
    return f"### {markdown_text(table.title)}\n\n{body}\n\n{markdown_text(table.note)}"


def markdown_text(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$#!:@])", r"\\\1", " ".join(text.split()))


def _cells_note(summary: Summary) -> str:
    ways = {
        False: ("the mean over folds, ± its standard deviation", "corrected resampled t-test"),
        True: ("that of the test file, with its 95% bootstrap interval", "paired bootstrap"),
    }
    used = [ways[is_file] for is_file in dict.fromkeys(len(cell.folds) == 1 for cell in summary.finished)]
    if not used:
        return ""
    figures, tests = (" or ".join(texts) for texts in zip(*used, strict=True))
    note = (
        f"{capital(summary.metric.title)} is {figures}. Methods are tested against the best one and against the "
        f"baseline ({tests}, Holm's correction): * and yes mark a real difference, p < {ALPHA}."
    )
    return note + f" {OPTIMISM}" * summary.has_grid


def _score(cell: CellResult) -> str:
    if cell.error:
        return "failed"
    mean = cell.mean()
    if math.isnan(mean):
        return figure(mean)
    if interval := cell.interval:
        return f"{figure(mean)} [{figure(interval[0], mean)}, {figure(interval[1], mean)}]"
    return figure(mean) + f" ±{figure(cell.std(), mean)}" * (not math.isnan(cell.std()))


def _against_best(summary: Summary, cell: CellResult) -> str:
    leaders = summary.leaders(cell.dataset)
    if any(cell is leader for leader in leaders):
        return "tied" if leaders[1:] else "best"
    test = summary.against_leader(cell)
    return _p_value(test.p_holm) + "*" * test.real if test else ""


def _beats_baseline(test: Difference | None) -> str:
    return "" if test is None else "no" if test.better == BASELINE else "yes" if test.real else "unclear"


def _figure(key: str, value: float) -> str:
    is_rough = key == "depth" or (key == "fit_seconds" and value >= 1)
    return f"{value:.1f}" if is_rough and not math.isnan(value) else figure(value, 1 if key == "fit_seconds" else None)


def _p_value(value: float) -> str:
    return "<0.001" if value < 0.001 else f"{value:.3f}"
