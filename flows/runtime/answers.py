"""A finished comparison, read back from the workspace with neither Prefect nor MLflow started."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..errors import WorkError
from ..results import BASELINE, REPORT_FILES, CellResult, SweepResult
from ..settings.compare import DataSource
from ..system.files import atomic_write
from ..tracking.provenance import versions
from ..workspace import Workspace
from .cells import Cell, cell_key
from .checkpoints import Checkpoints, digest_of

_KEPT = ("warnings", "experiment", "experiment_id", "run_id", "mlflow_url")


class Answer:
    """It holds only while nothing has touched what it describes: MLflow's database, the report and the port.

    Otherwise, or if the workspace has moved or a killed command has left runs open, the flow runs. It takes up the same
    checkpoints, and mends whatever is missing.
    """

    def __init__(self, workspace: str | Path | None, source: DataSource, cells: Sequence[Cell], *settings: Any) -> None:
        self._workspace, self._cells = Workspace(Workspace.locate(workspace)), cells
        self._keys = [cell_key(source, cell.variant, cell) for cell in cells]
        key = digest_of(self._keys, source.name, cells[0].dataset.warnings, settings, versions())
        self._baseline = Checkpoints(self._workspace, key)
        self._path = self._workspace.checkpoints / key / "answer.json"

    def load(self) -> SweepResult | None:
        if self._workspace.journals:
            return None
        try:
            kept = json.loads(self._path.read_text(encoding="utf-8"))
            if kept["state"] != self._state(folder := Path(kept["report_folder"])):
                return None
            checkpoints = [*(Checkpoints(self._workspace, key) for key in self._keys), self._baseline]
            *cells, baseline = map(self._cell, [*self._cells, self._cells[0]], checkpoints, kept["runs"])
            places: dict[str, Any] = {name: kept[name] for name in _KEPT} | {"report_folder": folder}
        except (OSError, ValueError, LookupError, TypeError):
            return None
        baselines, reused = [replace(baseline, method=BASELINE, params={})], sum(len(cell.folds) for cell in cells)
        return SweepResult(cells, reused_folds=reused, missing_data={}, baselines=baselines, **places)

    def save(self, result: SweepResult) -> None:
        if result.failures:
            return
        kept = {name: getattr(result, name) for name in _KEPT} | {"report_folder": str(result.report_folder)}
        kept["runs"] = [[cell.run_id, [f.finished for f in cell.folds]] for cell in (*result.cells, *result.baselines)]
        with suppress(OSError, WorkError):  # it only saves time
            kept["state"] = self._state(result.report_folder)
            for fold in result.baselines[0].folds:
                self._baseline.save(fold)
            with atomic_write(self._path) as temporary:
                temporary.write_text(json.dumps(kept), encoding="utf-8")

    def _state(self, report_folder: Path) -> list[Any]:
        from ..tracking.address import store_id

        if store_id(self._workspace) != "local":
            raise OSError("another's store can change unseen")
        database = self._workspace.mlflow_db
        files = [database, *database.parent.glob(f"{database.name}-*"), *map(report_folder.joinpath, REPORT_FILES)]
        stamps = [[str(file), (found := file.stat()).st_size, found.st_mtime_ns] for file in files]
        return [self._workspace.read_manifest(), stamps]

    def _cell(self, cell: Cell, checkpoints: Checkpoints, run: list[Any]) -> CellResult:
        run_id, finished = run
        folds = [fold for fold in map(checkpoints.load, range(cell.splitter.folds)) if fold]
        if [fold.finished for fold in folds] != finished:
            raise LookupError("a fold is gone, or was computed again")
        identity = (cell.dataset.name, cell.variant.method, cell.variant.params, run_id)
        return CellResult(*identity, folds, goal=cell.goal, splitter=cell.splitter)
