"""Progress on stderr: a bar in a terminal, and a line for each cell in a log."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich import progress as bars

from ..data.embeddings.embed import reporting
from ..data.text import counted
from ..results import CellResult
from ..runtime.progress import Progress
from .notes import merged
from .terminal import console, printable

_WORTH_A_LINE = 20


class _TerminalProgress(Progress):
    def __init__(self, bar: bars.Progress, show_verdict: bool) -> None:
        self._bar, self._show_verdict = bar, show_verdict
        self._said: set[str] = set()
        self._task = bar.add_task("Reading", total=None)
        self._done = self._total = 0
        self._status = ""
        self._encoding = bar.add_task("", visible=False)

    def start(self, folds: int) -> None:
        self._total += folds
        self._bar.update(self._task, total=self._total)

    def status(self, text: str) -> None:
        self._bar.update(self._task, description=printable(text))
        if self._bar.disable and text != self._status and text.startswith(("Starting", "Waiting")):
            self._say(text)
        self._status = text

    def advance(self, folds: int = 1) -> None:
        self._done += folds
        self._bar.update(self._task, completed=self._done)

    def encoding(self, done: int, total: int, what: str) -> None:
        text = f"Encoding {counted(total, 'new ' + what)}"
        if not done:
            self._bar.reset(self._encoding, total=total, description=text)
        self._bar.update(self._encoding, completed=done, visible=done < total)
        if self._bar.disable and not done and total >= _WORTH_A_LINE:
            self._say(text)

    def warn(self, *texts: str) -> None:
        for text in merged(text for text in texts if text not in self._said):
            self._say(f"Note: {text}")
        self._said.update(texts)

    def scored(self, cells: list[CellResult], baselines: list[CellResult]) -> None:
        if self._show_verdict:
            from .results import show_verdict

            self._bar.stop()  # or it would be drawn over the table
            show_verdict(cells, baselines)
            self._bar.start()

    def cell_done(self, cell: CellResult) -> None:
        if cell.error or self._bar.disable:
            outcome = f"{cell.goal.metric.title} {cell.mean():.4g}" if cell.goal and not cell.error else "failed"
            self._say(f"[{self._done}/{self._total} folds] {cell.dataset} {cell.name}: {outcome}")

    def _say(self, text: str) -> None:
        self._bar.console.print(printable(text), soft_wrap=True)


@contextmanager
def terminal_progress(*, show_verdict: bool = False) -> Iterator[Progress]:
    stderr = console(stderr=True)
    with bars.Progress(
        bars.SpinnerColumn(),
        bars.BarColumn(bar_width=24),
        bars.MofNCompleteColumn(),
        bars.TimeElapsedColumn(),
        bars.TextColumn("{task.description}", markup=False),
        console=stderr,
        transient=True,
        disable=not stderr.is_terminal,
        refresh_per_second=5,
        redirect_stdout=False,
    ) as bar:
        yield _TerminalProgress(bar, show_verdict)


@contextmanager
def encoding_bar() -> Iterator[None]:
    """For a prediction, which has no other bar. It is gone before any output is printed."""
    stderr = console(stderr=True)
    columns = (*bars.Progress.get_default_columns(), bars.MofNCompleteColumn())
    bar = bars.Progress(*columns, console=stderr, transient=True, redirect_stdout=False)
    task = bar.add_task("")

    def report(done: int, total: int, what: str) -> None:
        bar.update(task, completed=done, total=total, description=f"Encoding {what}s")
        if stderr.is_terminal:
            bar.start() if done < total else bar.stop()

    try:
        with reporting(report):
            yield
    finally:
        bar.live.stop()
