"""Run a comparison or a sweep from start to end: check it, start what it needs, and call its flow."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...data.dataset import Dataset
from ...data.given_test import load_with_test
from ...errors import InputError
from ...evaluation.splitters import splitter_for
from ...results import CellsFailedError, SweepResult
from ...runtime.answers import Answer
from ...runtime.cells import Cell
from ...runtime.launch import Call, launch
from ...runtime.progress import Progress
from ...settings.compare import CompareSettings, DataSource, SweepSettings
from .plan import Plan, check_data, make_plan

_ABOUT_THE_TABLE = ("metric", "positive", "cost", "time", "task", "test", "weight")


def run_sweep(
    settings: CompareSettings | SweepSettings,
    *,
    tables: Mapping[str, Any] | None = None,
    estimators: Mapping[str, Any] | None = None,
    workspace: str | Path | None = None,
    fresh: bool = False,
    progress: Progress | None = None,
) -> SweepResult:
    """Run a comparison or a sweep, going on from its finished folds unless `fresh`. Failed cells are in the result.

    `tables` and `estimators` hold what the settings only name, because it is in the caller's memory.
    """
    tables, progress = tables or {}, progress or Progress()
    sweep = settings.as_sweep() if isinstance(settings, CompareSettings) else settings
    plan, loaded, answer = make_plan(sweep, check_files=False, own=estimators), dict[str, Dataset](), None
    for data in (data for source in plan.sources for data in (source.data, source.test)):
        if data and data not in tables:
            check_data(data)
    # Settings that do not suit their table are refused here, before any server starts. The other files of a sweep
    # are read in their turn, and one that cannot be read fails only its own cells.
    for source in plan.sources:
        is_held = sweep is not settings or source.data in tables or source.test in tables
        if is_held or any(getattr(source, key) is not None for key in _ABOUT_THE_TABLE):
            cells = _checked_cells(source, _read(source, tables), plan, sweep.seed)
            loaded |= {source.data: cells[0].dataset} if is_held else {}
            if sweep is not settings:
                answer = Answer(workspace, source, cells, plan.experiment, sweep.fold_artifacts)
    if answer and not fresh and (earlier := answer.load()):
        progress.warn(*earlier.warnings)
        progress.scored(earlier.cells, earlier.baselines)
        return earlier
    result = _run_flow(settings, workspace, fresh, Call(progress, loaded, estimators or {}))
    if answer:
        answer.save(result)
    return result


def _run_flow(settings: CompareSettings | SweepSettings, workspace: Any, fresh: bool, call: Call) -> SweepResult:
    with launch(workspace, call) as session:
        from .flow import compare_flow, sweep_flow

        try:
            return session.run(compare_flow if isinstance(settings, CompareSettings) else sweep_flow, settings, fresh)
        except CellsFailedError as error:
            return error.result


def _checked_cells(source: DataSource, dataset: Dataset, plan: Plan, seed: int) -> list[Cell]:
    variants = plan.variants(dataset.target.task, source.weight)
    try:
        goal = source.goal_for(dataset.target, dataset.class_totals)
        for variant in variants:
            variant.check(goal, dataset.weights is not None)
    except InputError as error:
        raise InputError(f"{source.name}: {error}") from None
    splitter = splitter_for(dataset, plan.folds, seed)
    return [Cell(dataset, goal, splitter, variant) for variant in variants]


def _read(source: DataSource, tables: Mapping[str, Any]) -> Dataset:
    data, test = (name and tables.get(name, name) for name in (source.data, source.test))
    dataset = load_with_test(data, test, source.options)
    return replace(dataset, name=str(source.name))
