"""Work through a plan: hand folds to a runner, and checkpoint and record each one as it comes back.

Only this thread writes, so workers need neither the workspace nor MLflow. A fold's checkpoint is written before
its MLflow run, and recording can be repeated, so the process may be killed at any point.
"""

import math
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from filelock import BaseFileLock, Timeout

from nikcore.methods import METHODS

from ...data.catalog.named import MissingDataError
from ...data.dataset import Dataset, load_dataset
from ...errors import InputError, WorkError
from ...evaluation.splitters import Fold, fold_warnings, split_folds
from ...results import CellResult, FoldResult, cell_name
from ...runtime.checkpoints import Checkpoints, code_version, digest_of
from ...runtime.progress import Progress, warnings_as_notes
from ...runtime.runners import Runner, open_runner
from ...runtime.tasks import run_task
from ...runtime.time_limit import TimeLimitError
from ...settings.compare import DataSource, SweepSettings
from ...tracking.cells import CellRecord
from ...tracking.tracker import Tracker
from ..fold import FoldJob, fold_task
from .plan import Plan, Variant

POLL_SECONDS = 0.01


@dataclass
class _Cell:
    dataset: str
    variant: Variant
    record: CellRecord
    checkpoints: Checkpoints
    lock: BaseFileLock
    folds: dict[int, FoldResult] = field(default_factory=dict)
    error: str | None = None
    running: int = 0
    all_submitted: bool = False

    @property
    def title(self) -> str:
        return f"{self.dataset} {cell_name(self.variant.method, self.variant.params)}"

    def result(self) -> CellResult:
        folds = [self.folds[index] for index in sorted(self.folds)]
        return CellResult(self.dataset, self.variant.method, self.variant.params, self.record.run_id, folds, self.error)


@dataclass
class Engine:
    settings: SweepSettings
    plan: Plan
    tracker: Tracker
    experiment_id: str
    fresh: bool
    progress: Progress
    loaded: Mapping[str, Dataset]

    warnings: list[str] = field(default_factory=list, init=False)
    missing_data: dict[str, str] = field(default_factory=dict, init=False)
    reused_folds: int = field(default=0, init=False)
    _cells: list[_Cell] = field(default_factory=list, init=False)
    _running: dict[Any, _Cell] = field(default_factory=dict, init=False)
    _cleanup: ExitStack = field(default_factory=ExitStack, init=False)
    _runner: Runner | None = field(default=None, init=False)

    def run(self) -> list[CellResult]:
        self.progress.start(self.plan.cells * self.plan.folds)
        with warnings_as_notes(self.progress), self._cleanup:
            try:
                for source in self.plan.sources:
                    self._run_source(source)
                while self._running:
                    self._collect()
            except BaseException:
                self._keep_finished_folds()
                raise
        names = [source.name for source in self.plan.sources]
        self._cells.sort(key=lambda cell: (names.index(cell.dataset), self.plan.variants.index(cell.variant)))
        return [cell.result() for cell in self._cells]

    def _run_source(self, source: DataSource) -> None:
        name = str(source.name)
        self.progress.status(f"Reading {name}")
        try:
            dataset = run_task("load", name, self._load, source)
            folds = run_task("split-folds", name, split_folds, dataset, self.plan.folds, self.settings.seed)
        except Exception as error:
            if isinstance(error, MissingDataError):
                self.missing_data[name] = str(error)
            for variant in self.plan.variants:
                cell = self._open_cell(source, None, variant)
                cell.error, cell.all_submitted = self._reason(error), True
                self._close_if_done(cell)
            return
        for warning in [*dataset.warnings, *fold_warnings(dataset, self.plan.folds)]:
            self.warnings.append(f"{name}: {warning}")
            self.progress.warn(self.warnings[-1])
        for variant in sorted(self.plan.variants, key=lambda variant: variant.shaper is not None):
            self._run_cell(self._open_cell(source, dataset, variant), dataset, folds)

    def _load(self, source: DataSource) -> Dataset:
        dataset = self.loaded.get(source.data) or load_dataset(source.data, source.options)
        return replace(dataset, name=str(source.name))

    def _open_cell(self, source: DataSource, dataset: Dataset | None, variant: Variant) -> _Cell:
        workspace, name = self.tracker.workspace, str(source.name)
        content = [dataset.fingerprint, digest_of(dataset.row_numbers.tolist())] if dataset else source.data
        inputs = (source.options.model_dump(exclude_defaults=True), self.plan.folds, self.settings.seed)
        key = digest_of(content, *inputs, asdict(variant), code_version())
        # Another command may be at the same cell. Waiting for it spares the work, and a second MLflow run.
        lock = workspace.lock(f"cells/{key}")
        while not self._try_lock(lock):
            self.progress.status(f"Waiting for another command to finish {name} {variant.method}")
            self._collect()
        self._cleanup.callback(lock.release)
        checkpoints = Checkpoints(workspace, key)
        if self.fresh:
            checkpoints.clear()
        defaults = METHODS[variant.method].build(self.settings.seed).get_params(deep=False)
        record = CellRecord(
            self.tracker,
            self.experiment_id,
            key=digest_of(key, name, self.settings.fold_artifacts),
            source=source,
            dataset=dataset,
            method=variant.method,
            name=cell_name(variant.method, variant.params),
            params=defaults | variant.params,
            shaper=(variant.shaper.method, variant.shaper.params) if variant.shaper else None,
            settings=self.settings,
            code_version=code_version(),
        )
        record.open(fresh=self.fresh, name_the_data=len(self.plan.sources) > 1)
        self._cells.append(_Cell(name, variant, record, checkpoints, lock))
        return self._cells[-1]

    def _try_lock(self, lock: BaseFileLock) -> bool:
        with self.tracker.workspace.writing():
            try:
                lock.acquire(timeout=0)
            except Timeout:
                return False
        return True

    def _run_cell(self, cell: _Cell, dataset: Dataset, folds: list[Fold]) -> None:
        for fold in self._unfinished(cell, folds):
            self.progress.status(cell.title)
            runner = self._start_runner()
            widths = self._widths(cell, fold)
            # A queue keeps workers busy while this thread records, but a queued fold's time left would be stale.
            while len(self._running) >= runner.slots() * (1 if self.settings.time_limit else 2):
                self._collect()
            spent = sum(result.metrics["fit_seconds"] for result in cell.folds.values())
            time_left = (self.settings.time_limit or math.inf) - spent
            if time_left <= 0:
                cell.error = cell.error or self._reason(TimeLimitError())
            if cell.error:
                break
            job = FoldJob(dataset, fold, cell.variant, self.settings.seed, widths, time_left, runner.threads)
            future = runner.tasks.submit(fold_task, {"title": f"{cell.title} #{fold.index + 1}", "job": job})
            self._running[future] = cell
            cell.running += 1
        cell.all_submitted = True
        self._close_if_done(cell)

    def _unfinished(self, cell: _Cell, folds: list[Fold]) -> Iterator[Fold]:
        for fold in folds:
            if result := cell.checkpoints.load(fold.index):
                self.reused_folds += 1
                self._record(cell, result)
        return (fold for fold in folds if fold.index not in cell.folds)

    def _start_runner(self) -> Runner:
        """Started at the first fold that needs it, so that a finished sweep is read back without a cluster."""
        if self._runner is None:
            self._runner = self._cleanup.enter_context(open_runner(self.settings, self.plan.cells * self.plan.folds))
        return self._runner

    def _widths(self, cell: _Cell, fold: Fold) -> tuple[int, ...] | None:
        """The shaping method's widths on this fold, if it is part of the sweep. If not, the worker finds them."""
        for other in reversed(self._cells):
            if (other.dataset, other.variant) == (cell.dataset, cell.variant.shaper):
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
                cell.error = cell.error or self._reason(error)
            else:
                cell.checkpoints.save(result)
                self._record(cell, result)
            del self._running[future]
            cell.running -= 1
            self._close_if_done(cell)

    def _keep_finished_folds(self) -> None:
        for future, cell in self._running.items():
            with suppress(Exception):
                if future.wrapped_future.done():
                    cell.checkpoints.save(future.result())

    def _record(self, cell: _Cell, result: FoldResult) -> None:
        cell.record.log_fold(result)
        cell.folds[result.index] = replace(result, weights=[], views=[] if result.index else result.views)
        self.progress.advance()

    def _close_if_done(self, cell: _Cell) -> None:
        if cell.all_submitted and not cell.running:
            result = cell.result()
            cell.record.close(result)
            cell.lock.release()
            self.progress.advance(self.plan.folds - len(cell.folds))
            self.progress.cell_done(result)

    def _reason(self, error: Exception) -> str:
        if isinstance(error, TimeLimitError):
            return f"It passed the time limit of {self.settings.time_limit:g} s. Raise time_limit to go on."
        if type(error).__name__ == "KilledWorker":
            return "Every Dask worker that took one of its folds died, perhaps for want of memory."
        return str(error) if isinstance(error, InputError | WorkError) else f"{type(error).__name__}: {error}"
