"""The summary as one self-contained HTML page, with its CSV tables."""

import base64
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from .plots import parameter_figure, score_figure
from .summary import OPTIMISM, Summary
from .tables import across_table, cells_table, csv_text, standings_table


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


def summary_files(summary: Summary, title: str, facts: str, warnings: list[str]) -> dict[str, str]:
    tables = {name: csv_text(table) for name, table in summary.tables().items()}
    return {"summary.html": _page(summary, title, facts, warnings), **tables}


def failure_reasons(summary: Summary) -> list[str]:
    """One line for each reason, so that a data set that cannot be read is reported once."""
    names: dict[tuple[str, str], list[str]] = {}
    for cell in summary.cells:
        if cell.error:
            names.setdefault((cell.dataset, cell.error), []).append(cell.name)
    return [f"{dataset} ({', '.join(cells)}): {error}" for (dataset, error), cells in names.items()]


def _page(summary: Summary, title: str, facts: str, warnings: list[str]) -> str:
    several = len(summary.datasets) > 1
    parameters = [
        (method, name, parameter_figure([c for c in summary.finished if c.method == method], name, summary.metric))
        for method, name in summary.swept_parameters()
    ]
    return _TEMPLATES.get_template("summary.html.jinja").render(
        title=title,
        facts=facts,
        headline=_headline(summary),
        optimism=OPTIMISM if summary.has_grid else None,
        failures=failure_reasons(summary),
        overall=[table for table in (standings_table(summary), across_table(summary)) if several and table.rows],
        accuracy=score_figure(summary.best, summary.methods, summary.metric) if summary.best else None,
        parameters=parameters,
        cells=cells_table(summary),
        warnings=warnings,
    )


def _headline(summary: Summary) -> str:
    if len(summary.standings) < 2:
        return ""
    first, *others = summary.standings
    several = len(summary.best) > 1
    tests = summary.across if several else summary.within
    beaten = [test.worse for test in tests if test.better == first.method and test.real]
    unsure = [standing.method for standing in others if standing.method not in beaten]
    claim = f"the best mean rank, {first.mean_rank:.2f}, and a mean" if several else "the best"
    sentences = [f"{first.method} has {claim} test accuracy{' of' if several else ','} {first.test_accuracy:.3f}."]
    if beaten:
        sentences.append(f"Its lead over {', '.join(beaten)} is real.")
    if unsure:
        sentences.append(f"Its difference from {', '.join(unsure)} could be chance.")
    return " ".join(sentences)
