"""The summary as one self-contained HTML page, with its CSV tables and its pictures."""

import base64
from dataclasses import dataclass, field
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from .canvas import COLOURS
from .curves import CAPTIONS, prediction_figures
from .exports import csv_files
from .figures import critical_difference_figure, error_and_time_figure, parameter_figures, score_figure
from .grids import swept_parameters
from .summary import Summary, merit
from .tables import TextTable, cells_table, choices_table, overall_tables
from .verdicts import OPTIMISM, facts, failure_reasons, failures, idle_values, undefined_folds, verdict


def templates_beside(module_file: str) -> Environment:
    """The templates in a module's folder. They escape all text, and embed a PNG with the filter `embedded`."""
    templates = Environment(
        loader=FileSystemLoader(Path(module_file).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["embedded"] = lambda png: f"data:image/png;base64,{base64.b64encode(png).decode()}"
    return templates


_TEMPLATES = templates_beside(__file__)


@dataclass(frozen=True)
class Gallery:
    title: str
    pictures: list[tuple[bytes, str]]
    """Each with its caption."""
    notes: list[str] = field(default_factory=list)
    is_folded: bool = False


def summary_files(summary: Summary, title: str, footer: str, warnings: list[str]) -> dict[str, str]:
    parts = [
        {"task": f"{part.metric.task.capitalize()}, by {part.metric.title}", "blocks": _blocks(part)}
        | {"failed": failures(part), "verdict": verdict(part), "facts": facts(part)}
        for part in summary.parts
    ]
    page = _TEMPLATES.get_template("summary.html.jinja").render(
        title=title,
        parts=parts,
        optimism=OPTIMISM if summary.has_grid else None,
        failures=failure_reasons(summary),
        warnings=warnings + undefined_folds(summary),
        footer=footer,
    )
    return {"summary.html": page, **csv_files(summary)}


def _blocks(summary: Summary) -> list[TextTable | Gallery]:
    """What answers the question comes first: the cells of one data set, or the standings over several."""
    overall, several = overall_tables(summary), len(summary.best) > 1
    cells = [table for table in (cells_table(summary), choices_table(summary)) if table.rows]
    if not summary.best:
        return [*cells]
    spread = "A line is the standard deviation over folds, or a test file's 95% interval. Dashes mark the baseline."
    pictures = [(score_figure(summary), spread)]
    if several and len(summary.standings) > 1:
        pictures = [
            (critical_difference_figure(summary), _CRITICAL_DIFFERENCE),
            (error_and_time_figure(summary), "Means over the data sets, geometric for time. Lower left is better."),
            *pictures,
        ]
    galleries = [Gallery("At a glance", pictures)]
    for parameter in swept_parameters(summary.finished):
        caption = "Each point is the mean over folds, and over the method's other swept parameters."
        pictures = [(picture, caption) for picture in parameter_figures(summary, parameter)]
        galleries.append(
            Gallery(f"{parameter.method}: the effect of {parameter.name}", pictures, idle_values(parameter))
        )
    predictions = [each for dataset in summary.best if (each := _predictions(summary, dataset)).pictures]
    return [*overall, *galleries, *cells, *predictions] if several else [*cells, *galleries, *predictions]


_CRITICAL_DIFFERENCE = (
    "Critical-difference diagram. Rank 1 is the best, and a thick bar joins methods that the tests across the data "
    "sets cannot tell apart."
)


def _predictions(summary: Summary, dataset: str) -> Gallery:
    cells = sorted(summary.best[dataset].values(), key=merit, reverse=True)
    assert cells[0].goal is not None
    is_number, kinds = cells[0].goal.target.is_number, {name: kind for kind, name in enumerate(summary.methods)}
    shown = cells[: 1 if is_number else len(COLOURS)]
    if not is_number and len(kinds) > len(COLOURS):
        kinds = {cell.method: kind for kind, cell in enumerate(shown)}
    figures = prediction_figures(cells[0].goal, {cell.method: cell.predictions for cell in shown}, kinds)
    note = "Each row is predicted by a model that was not fitted on it."
    if len(shown) < len(cells):
        note += f" Only the best {len(shown)} of {len(cells)} methods {'is' if is_number else 'are'} shown."
    note += " In MLflow, each method's run has its own pictures."
    pictures = [(picture, CAPTIONS[name]) for name, picture in figures.items()]
    return Gallery(f"Predictions on {dataset}", pictures, [note], is_folded=len(summary.best) > 1)
