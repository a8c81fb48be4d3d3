"""A cell while a command works on it: its checkpoints, its MLflow runs and its folds so far."""

import traceback
from dataclasses import dataclass, field, replace

from filelock import BaseFileLock

from ..errors import InputError, WorkError
from ..results import CellResult, FoldResult, cell_name
from ..settings.methods import Variant
from ..tracking.cells import CellRecord
from .cells import Cell
from .checkpoints import Checkpoints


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
        goal, splitter = (self.cell.goal, self.cell.splitter) if self.cell else (None, None)
        identity = (self.dataset, variant.method, variant.params, self.record.run_id)
        return CellResult(*identity, folds, self.error, goal, splitter, self.traceback)
