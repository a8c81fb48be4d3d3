"""A sweep's result in the terminal."""

import shlex
import shutil
import sys
from pathlib import Path

from rich import box
from rich.table import Table
from rich.text import Text

from ..reports.page import failure_reasons
from ..reports.summary import Summary, as_json
from ..reports.tables import TextTable, summary_tables
from ..results import SweepResult
from ..workspace import Workspace
from .terminal import console, note, print_json, printable


def show_result(result: SweepResult, workspace: Path | None, *, json: bool) -> int:
    """Print it, and return the exit code."""
    summary = Summary(result.cells)
    if result.reused_folds:
        note(f"Finished folds taken from the workspace: {result.reused_folds}. --fresh computes them again.")
    if json:
        print_json(as_json(result))
    else:
        for table in summary_tables(summary):
            print_table(table)
        print(f"Summary:   {printable(_short(result.report_folder / 'summary.html'))}")
        print(f"In MLflow: {result.mlflow_url}")
        if not result.served:
            print(f"To open that link, first run: {printable(ui_command(workspace))}", flush=True)
    for reason in failure_reasons(summary):
        note(f"Failed: {reason}")
    return 1 if result.failures else 0


def print_table(table: TextTable) -> None:
    out = console()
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
        out.print(Text(table.note, style="dim"), width=min(out.width, 100))
    out.print()


def ui_command(workspace: Path | None) -> str:
    """The command as the user can type it here, also where its environment is not activated."""
    program = Path(sys.executable).with_name("nik")
    on_path = shutil.which("nik")
    words = ["nik" if not program.exists() or (on_path and program.samefile(on_path)) else _short(program), "ui"]
    if (root := Workspace.locate(workspace)) != Path("mlruns").resolve():
        words += ["--workspace", _short(root)]
    return shlex.join(words)


def _short(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
