"""Run a comparison or a sweep from start to end: check it, start what it needs, and call its flow."""

from __future__ import annotations

from collections.abc import Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from ...errors import InputError, WorkError
from ...results import SweepResult
from ...runtime.progress import Progress
from ...runtime.session import open_session
from ...settings.compare import CompareSettings, SweepSettings
from .plan import make_plan

if TYPE_CHECKING:
    import pandas as pd

    from ...data.dataset import Dataset


class CellsFailedError(WorkError):
    """Ends the flow as failed in Prefect, and still carries the cells that finished."""

    def __init__(self, result: SweepResult) -> None:
        first = result.failures[0]
        super().__init__(
            f"{len(result.failures)} of {len(result.cells)} cells failed. {first.dataset} {first.name}: {first.error}"
        )
        self.result = result


@dataclass(frozen=True)
class Caller:
    """What a flow gets beside its parameters, which Prefect stores and so must be plain data."""

    progress: Progress = field(default_factory=Progress)
    loaded: Mapping[str, Dataset] = field(default_factory=dict)


_caller: ContextVar[Caller | None] = ContextVar("nik_caller", default=None)


def current_caller() -> Caller:
    return _caller.get() or Caller()


def run_compare(
    settings: CompareSettings,
    *,
    frame: pd.DataFrame | None = None,
    workspace: str | Path | None = None,
    fresh: bool = False,
    progress: Progress | None = None,
) -> SweepResult:
    """Compare methods on `settings.data`, or on `frame` under that name. Failed cells are in the result."""
    from ...data.dataset import load_dataset
    from ...evaluation.splitters import split_folds

    source, *others = make_plan(settings.as_sweep(), check_files=frame is None).sources
    if others:
        raise InputError(f"{settings.data} matches {1 + len(others)} files. Use `nik sweep` for several data sets.")
    # A table that cannot be used is refused here, before any server starts.
    dataset = load_dataset(source.data if frame is None else frame, source.options)
    split_folds(dataset, settings.folds, settings.seed)
    return _launch(settings, workspace, fresh, Caller(progress or Progress(), {source.data: dataset}))


def run_sweep(
    settings: SweepSettings,
    *,
    workspace: str | Path | None = None,
    fresh: bool = False,
    progress: Progress | None = None,
) -> SweepResult:
    """Run a sweep, going on from its finished folds unless `fresh`. Failed cells are in the result."""
    make_plan(settings)
    return _launch(settings, workspace, fresh, Caller(progress or Progress()))


def _launch(
    settings: CompareSettings | SweepSettings, workspace: str | Path | None, fresh: bool, caller: Caller
) -> SweepResult:
    with open_session(workspace) as session:
        caller.progress.status("Starting Prefect and MLflow")
        from .flow import compare_flow, sweep_flow

        token = _caller.set(caller)
        try:
            return session.run(compare_flow if isinstance(settings, CompareSettings) else sweep_flow, settings, fresh)
        except CellsFailedError as error:
            return error.result
        finally:
            _caller.reset(token)
