"""Run a comparison or a sweep from start to end: check it, start what it needs, and call its flow."""

from pathlib import Path
from typing import Any

from ...data.dataset import load_dataset
from ...errors import InputError
from ...evaluation.splitters import splitter_for
from ...results import CellsFailedError, SweepResult
from ...runtime.launch import Call, launch
from ...runtime.progress import Progress
from ...settings.compare import CompareSettings, SweepSettings
from .plan import make_plan


def run_compare(
    settings: CompareSettings,
    *,
    frame: Any = None,
    workspace: str | Path | None = None,
    fresh: bool = False,
    progress: Progress | None = None,
) -> SweepResult:
    """Compare methods on `settings.data`, or on `frame` under that name. Failed cells are in the result."""
    source, *others = make_plan(settings.as_sweep(), check_files=frame is None).sources
    if others:
        raise InputError(f"{settings.data} matches {1 + len(others)} files. Use `nik sweep` for several data sets.")
    # A table that cannot be used is refused here, before any server starts.
    dataset = load_dataset(source.data if frame is None else frame, source.options)
    splitter_for(dataset, settings.folds, settings.seed)
    return _run(settings, workspace, fresh, Call(progress or Progress(), {source.data: dataset}))


def run_sweep(
    settings: SweepSettings,
    *,
    workspace: str | Path | None = None,
    fresh: bool = False,
    progress: Progress | None = None,
) -> SweepResult:
    """Run a sweep, going on from its finished folds unless `fresh`. Failed cells are in the result."""
    make_plan(settings)
    return _run(settings, workspace, fresh, Call(progress or Progress()))


def _run(settings: CompareSettings | SweepSettings, workspace: Any, fresh: bool, call: Call) -> SweepResult:
    with launch(workspace, call) as session:
        from .flow import compare_flow, sweep_flow

        try:
            return session.run(compare_flow if isinstance(settings, CompareSettings) else sweep_flow, settings, fresh)
        except CellsFailedError as error:
            return error.result
