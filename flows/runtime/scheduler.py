"""Hands folds to a runner, and checkpoints and records each one as it comes back.

Only this thread writes, so workers need neither the workspace nor MLflow. Recording can be repeated, so the process
may be killed at any point. Checkpoints are written at once. MLflow follows a little later, since its pictures cost
more than small fits do, and nobody should wait for them to read the verdict.
"""

import math
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from filelock import BaseFileLock, Timeout
from prefect import Task

from ..errors import WorkError
from ..evaluation.splitters import Fold
from ..results import CellResult, FoldResult, cell_name
from ..settings.compare import DataSource, SweepSettings
from ..settings.methods import Variant
from ..tracking.cells import CellRecord
from ..tracking.tracker import Tracker
from .cells import Cell, cell_key
from .checkpoints import Checkpoints, code_version, digest_of
from .open_cell import OpenCell
from .progress import Progress, warnings_as_notes
from .runners import Runner, open_runner
from .time_limit import TimeLimitError

POLL_SECONDS = 0.01
RECORDING_LAG = 60.0
"""Seconds for which a result may wait to be recorded in MLflow, while folds keep coming back."""
LULL = 5.0
"""Seconds with no new result. Beside fits that take so long, the records cost little."""
MOST_UNRECORDED = 200
"""Each holds its layers' weights until then."""


class FoldJob:
    """All that a worker needs. It is no dataclass, because Prefect would search the fields of one for futures."""

    def __init__(self, cell: Cell, fold: Fold, widths: tuple[int, ...] | None, time_limit: float, threads: int) -> None:
        self.cell, self.fold, self.widths, self.time_limit, self.threads = cell, fold, widths, time_limit, threads


@dataclass
class Scheduler:
    settings: SweepSettings
    tracker: Tracker
    experiment_id: str
    fresh: bool
    progress: Progress
    total_folds: int
    several_sources: bool

    reused_folds: int = field(default=0, init=False)
    _cells: list[OpenCell] = field(default_factory=list, init=False)
    _running: dict[Any, OpenCell] = field(default_factory=dict, init=False)
    _cleanup: ExitStack = field(default_factory=ExitStack, init=False)
    _unrecorded: deque[tuple[float, Callable[[], None]]] = field(default_factory=deque, init=False)
    _runner: Runner | None = field(default=None, init=False)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Submit cells inside this block. It ends when all are done and recorded."""
        self.progress.start(self.total_folds)
        with warnings_as_notes(self.progress), self._cleanup:
            try:
                yield
                self.wait()
                self._record(older_than=0)
            except BaseException:
                self._keep_finished_folds()
                raise

    def wait(self) -> None:
        """Until every fold has come back."""
        while self._running:
            self._collect()

    def submit(self, task: Task[..., Any], source: DataSource, cell: Cell, folds: list[Fold]) -> None:
        """Start `task(title, job)` for each fold that has no checkpoint."""
        try:
            cell.variant.check(cell.goal, cell.dataset.weights is not None)
            if cell.variant.problem:
                raise cell.variant.problem
        except Exception as error:
            self.fail(source, cell.variant, error)
            return
        opened = self._open(source, cell.variant, cell)
        for fold in folds:
            if result := opened.checkpoints.load(fold.index):
                self.reused_folds += 1
                self._add(opened, result)
        for fold in (fold for fold in folds if fold.index not in opened.folds):
            self.progress.status(opened.title)
            runner, widths = self._start_runner(), self._widths(opened, fold)
            # A queue keeps workers busy while this thread records, but a queued fold's time left would be stale.
            while len(self._running) >= runner.slots() * (1 if self.settings.time_limit else 2):
                self._collect()
            spent = sum(result.metrics["fit_seconds"] for result in opened.folds.values())
            if (time_left := (self.settings.time_limit or math.inf) - spent) <= 0:
                self._fail(opened, TimeLimitError())
            if opened.error:
                break
            job = FoldJob(cell, fold, widths, time_left, runner.threads)
            self._running[runner.tasks.submit(task, {"title": f"{opened.title} fold {fold.index + 1}", "job": job})] = (
                opened
            )
            opened.running += 1
        opened.all_submitted = True
        self._close_if_done(opened)

    def fail(self, source: DataSource, variant: Variant, error: Exception) -> None:
        """Record a cell that cannot even start."""
        opened = self._open(source, variant, None)
        opened.fail(error)
        opened.all_submitted = True
        self._close_if_done(opened)

    def results(self, variants: list[Variant] | None) -> list[CellResult]:
        """By data set, and then in the order of `variants` or of their start."""
        names = list(dict.fromkeys(cell.dataset for cell in self._cells))
        place = variants.index if variants else lambda variant: 0
        return [cell.result() for cell in sorted(self._cells, key=lambda c: (names.index(c.dataset), place(c.variant)))]

    def _open(self, source: DataSource, variant: Variant, cell: Cell | None) -> OpenCell:
        workspace, name, key = self.tracker.workspace, str(source.name), cell_key(source, variant, cell)
        # Another command may be at the same cell. Waiting for it spares the work, and a second MLflow run.
        lock = workspace.lock(f"cells/{key}")
        while not self._try_lock(lock):
            self.progress.status(f"Waiting for another command to finish {name} {variant.method}")
            self._record(older_than=0)  # the other may be waiting for one of ours
            self._collect()
        self._cleanup.callback(lock.release)
        checkpoints = Checkpoints(workspace, key)
        if self.fresh:
            checkpoints.clear()
        record = CellRecord(
            self.tracker,
            self.experiment_id,
            key=digest_of(key, name, self.settings.fold_artifacts),
            source=source,
            dataset=cell.dataset if cell else None,
            goal=cell.goal if cell else None,
            method=variant.method,
            name=cell_name(variant.method, variant.params),
            params=variant.all_params(self.settings.seed, cell.goal.target.task) if cell else variant.params,
            widths_from=variant.widths_from,
            settings=self.settings,
            code_version=code_version(),
        )
        record.open(fresh=self.fresh, name_the_data=self.several_sources)
        self._cells.append(OpenCell(name, variant, cell, record, checkpoints, lock))
        return self._cells[-1]

    def _try_lock(self, lock: BaseFileLock) -> bool:
        with self.tracker.workspace.writing(), suppress(Timeout):
            return bool(lock.acquire(timeout=0))
        return False

    def _start_runner(self) -> Runner:
        """Started at the first fold that needs it, so that a finished sweep is read back without a cluster."""
        if self._runner is None:
            self._runner = self._cleanup.enter_context(open_runner(self.settings, self.total_folds))
        return self._runner

    def _widths(self, cell: OpenCell, fold: Fold) -> tuple[int, ...] | None:
        """The widths that this cell copies, if their method is part of the sweep. If not, the worker finds them."""
        for other in reversed(self._cells):
            if (other.dataset, other.variant) == (cell.dataset, cell.variant.widths_from):
                while other.running and fold.index not in other.folds:
                    self._collect()
                if fold.index in other.folds:
                    return tuple(report.width for report in other.folds[fold.index].layers)
        return None

    def _collect(self) -> None:
        """Take in the folds that have come back, or wait a moment."""
        if self._runner:
            self._runner.slots()  # raises if the cluster has gone
        done = [future for future in self._running if future.wrapped_future.done()]
        if not done:
            time.sleep(POLL_SECONDS)
        for future in done:
            cell = self._running[future]
            try:
                result = future.result()
            except Exception as error:
                self._fail(cell, error)
            else:
                cell.checkpoints.save(result)
                self._add(cell, result)
            del self._running[future]
            cell.running -= 1
            self._close_if_done(cell)
        is_lull = self._unrecorded and time.monotonic() - self._unrecorded[-1][0] >= LULL
        self._record(older_than=0 if is_lull else RECORDING_LAG)

    def _add(self, cell: OpenCell, result: FoldResult) -> None:
        cell.add(result)
        self._unrecorded.append((time.monotonic(), partial(cell.record.log_fold, result)))
        self.progress.advance()
        self._record(older_than=RECORDING_LAG if len(self._unrecorded) < MOST_UNRECORDED else 0)

    def _record(self, older_than: float) -> None:
        while self._unrecorded and time.monotonic() - self._unrecorded[0][0] >= older_than:
            self._unrecorded.popleft()[1]()

    def _fail(self, cell: OpenCell, error: Exception) -> None:
        if isinstance(error, TimeLimitError):
            error = WorkError(f"It passed the time limit of {self.settings.time_limit:g} s. Raise time_limit to go on.")
        cell.fail(error)

    def _keep_finished_folds(self) -> None:
        for future, cell in self._running.items():
            with suppress(Exception):
                if future.wrapped_future.done():
                    cell.checkpoints.save(future.result())

    def _close_if_done(self, cell: OpenCell) -> None:
        if cell.all_submitted and not cell.running:
            result = cell.result()
            for step in (partial(cell.record.close, result), cell.lock.release):
                self._unrecorded.append((time.monotonic(), step))
            self.progress.advance((result.splitter or self.settings).folds - len(cell.folds))
            self.progress.cell_done(result)
