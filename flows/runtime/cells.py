"""A cell, which is one variant of a method on one data set, and what the workspace and MLflow keep of it."""

import traceback
from dataclasses import dataclass, field, replace

from filelock import BaseFileLock

from ..data.dataset import Dataset
from ..errors import InputError, WorkError
from ..evaluation.goal import Goal
from ..evaluation.splitters import Splitter
from ..results import CellResult, FoldResult, cell_name
from ..settings.compare import DataSource
from ..settings.methods import Variant
from ..tracking.cells import CellRecord
from .checkpoints import Checkpoints, code_version, digest_of


@dataclass(frozen=True)
class Cell:
    """All that decides a cell's numbers."""

    dataset: Dataset
    goal: Goal
    splitter: Splitter
    variant: Variant


def cell_key(source: DataSource, variant: Variant, cell: Cell | None) -> str:
    """Names a cell's checkpoints. `cell` is None where the data set could not be read."""
    content = cell and [cell.dataset.fingerprint, digest_of(cell.dataset.row_numbers.tolist()), repr(cell.splitter)]
    options = source.model_dump(exclude={"data", "name"}, exclude_defaults=True)
    return digest_of(content or source.data, options, variant.identity, code_version())


@dataclass
class OpenCell:
    """A cell that this command is working on. A fold's checkpoint is written before its MLflow run."""

    dataset: str
    variant: Variant
    cell: Cell | None
    record: CellRecord
    checkpoints: Checkpoints
    lock: BaseFileLock
    folds: dict[int, FoldResult] = field(default_factory=dict)
    error: str | None = None
    traceback: str | None = None
    running: int = 0
    all_submitted: bool = False

    @property
    def title(self) -> str:
        return f"{self.dataset} {cell_name(self.variant.method, self.variant.params)}"

    def add(self, result: FoldResult) -> None:
        self.record.log_fold(result)
        self.folds[result.index] = replace(result, weights=[], views=[] if result.index else result.views)

    def fail(self, error: Exception) -> None:
        if self.error:
            return
        if isinstance(error, InputError | WorkError):
            self.error = str(error)
        elif type(error).__name__ == "KilledWorker":
            self.error = "Every Dask worker that took one of its folds died, perhaps for want of memory."
        else:
            self.error = f"{type(error).__name__}: {error}"
        self.traceback = "".join(traceback.format_exception(error))

    def result(self) -> CellResult:
        folds, variant = [self.folds[index] for index in sorted(self.folds)], self.variant
        judged = (self.cell.goal, self.cell.splitter) if self.cell else (None, None)
        identity = (self.dataset, variant.method, variant.params, self.record.run_id)
        return CellResult(*identity, folds, self.error, *judged, self.traceback)
