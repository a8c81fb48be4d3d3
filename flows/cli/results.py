"""A sweep's result in the terminal."""

import os
import re
import shlex
import shutil
import sys
from pathlib import Path
from urllib.parse import urlsplit

from rich import box
from rich.table import Table
from rich.text import Text

from ..reports.exports import as_json
from ..reports.summary import Summary
from ..reports.tables import TextTable, summary_tables
from ..reports.verdicts import facts, failure_reasons, headline, notes
from ..results import CellResult, SweepResult
from ..workspace import Workspace
from .notes import merged
from .terminal import console, note, print_json, printable
from .ui import ui_lock

WIDTH = 100
"""Of a table in a log or a pipe, and of a paragraph anywhere."""


def show_verdict(cells: list[CellResult], baselines: list[CellResult]) -> None:
    summary = Summary(cells, baselines)
    for part in summary.parts:
        _print_paragraph(facts(part))
        for table in summary_tables(part):
            print_table(table)
        if sentences := headline(part):
            _print_paragraph(" ".join(["Verdict:", *sentences]))
    sys.stdout.flush()


def show_result(result: SweepResult, workspace: Path | None, *, json: bool) -> int:
    """Print what follows the verdict, or all as JSON, and return the exit code."""
    summary = Summary(result.cells, result.baselines)
    if result.reused_folds:
        note(f"Finished folds taken from the workspace: {result.reused_folds}. --fresh computes them again.")
    for text in merged(notes(summary)):
        note(f"Note: {text}")
    if json:
        print_json(as_json(result))
    else:
        print(f"Summary:   {printable(_short(result.report_folder / 'summary.html'))}")
        print_link(result.mlflow_url, workspace)
    for reason in failure_reasons(summary):
        note(f"Failed: {reason}")
    return 1 if result.failures else 0


def print_table(table: TextTable) -> None:
    out = console()
    if table.spare_columns and not out.is_terminal:
        out.width = WIDTH
    table = table.narrowed(out.width)
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for position, column in enumerate(table.columns):
        is_text = position < table.text_columns
        grid.add_column(column, justify="left" if is_text else "right", no_wrap=not is_text, overflow="fold")
    for position, row in enumerate(table.rows):
        grid.add_row(*(Text(printable(text)) for text in row), style="bold" if position in table.strong_rows else None)
    out.print(Text(printable(table.title), style="bold"))
    out.print(grid)
    if table.note:
        text = table.note if out.is_terminal else _by_clauses(table.note)
        out.print(Text(text, style="dim"), width=min(out.width, WIDTH))
    out.print()


def print_link(url: str, workspace: Path | None) -> None:
    print("\n".join(link_lines(url, workspace)), flush=True)


def link_lines(url: str, workspace: Path | None) -> list[str]:
    """A link into MLflow and, if nothing serves it yet, the command that will."""
    has_server = os.environ.get("MLFLOW_TRACKING_URI", "").startswith(("http://", "https://"))
    if has_server or Workspace(Workspace.locate(workspace)).is_held(ui_lock(urlsplit(url).port)):
        return [f"In MLflow: {url}"]
    return [f"In MLflow: {url}", f"To open that link, first run: {printable(ui_command(workspace))}"]


def ui_command(workspace: Path | None) -> str:
    """The command as the user can type it here, also where its environment is not activated."""
    program = Path(sys.executable).with_name("nik")
    on_path = shutil.which("nik")
    words = ["nik" if not program.exists() or (on_path and program.samefile(on_path)) else _short(program), "ui"]
    if (root := Workspace.locate(workspace)) != Path("mlruns").resolve():
        words += ["--workspace", _short(root)]
    return shlex.join(words)


def _print_paragraph(text: str) -> None:
    if text:
        out = console()
        # A pipe gets whole sentences, so that they can be searched for.
        out.print(Text(printable(text)), width=min(out.width, WIDTH), soft_wrap=not out.is_terminal)
        out.print()


def _by_clauses(text: str) -> str:
    """Broken only after punctuation, so that a log can be searched for any phrase."""
    lines = [""]
    for clause in re.split(r"(?<=[.:,]) | (?=\()", text):
        if lines[-1] and len(lines[-1]) + len(clause) >= WIDTH:
            lines.append("")
        lines[-1] = f"{lines[-1]} {clause}".lstrip()
    return "\n".join(lines)


def _short(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
