"""The flows of a sweep and of a comparison, which is a sweep of one data set with no grids."""

from dataclasses import dataclass, field
from pathlib import Path

from prefect.runtime import flow_run

from ...data.catalog.named import MissingDataError
from ...data.dataset import Dataset
from ...data.parts import RowsInMemory
from ...data.text import listing
from ...evaluation.goal import Goal
from ...evaluation.splitters import Fold, Splitter, splitter_for
from ...results import BASELINE, CellResult, CellsFailedError, FoldResult, SweepResult
from ...runtime.cells import Cell
from ...runtime.endings import nik_flow
from ...runtime.launch import current_call
from ...runtime.recording import flow_tracker
from ...runtime.scheduler import Scheduler
from ...runtime.tasks import opaque
from ...settings.compare import CompareSettings, SweepSettings
from ...tracking.tracker import Tracker
from ..stages import encode, load, split_folds
from .fold import run_fold
from .plan import make_plan
from .publish import publish, show_result_in_prefect


def _run_name() -> str:
    settings = dict(flow_run.parameters["settings"])  # a scheduled run's settings are not yet a model
    tables = [dict(table) if not isinstance(table, str) else {"data": table} for table in settings.get("datasets", [])]
    names = [table.get("name") or Path(table["data"]).name for table in tables or [settings]]
    return f"{listing(names, 3)}: {listing(settings.get('methods') or ['the default methods'], 4)}"


@nik_flow("compare", _run_name)
def compare_flow(settings: CompareSettings, fresh: bool = False) -> SweepResult:
    """Compare methods on one data set by cross-validation."""
    return _run(settings.as_sweep(), fresh)


@nik_flow("sweep", _run_name)
def sweep_flow(settings: SweepSettings, fresh: bool = False) -> SweepResult:
    """Cross-validate methods and parameter grids on several data sets."""
    return _run(settings, fresh)


def _run(settings: SweepSettings, fresh: bool) -> SweepResult:
    with flow_tracker() as tracker:
        result = cross_validate(settings, tracker, fresh)
    show_result_in_prefect(result)
    if result.failures:
        raise CellsFailedError(result)
    return result


def cross_validate(settings: SweepSettings, tracker: Tracker, fresh: bool) -> SweepResult:
    """Run a sweep as tasks of the calling flow. Cells that fail are in the result, and raise nothing."""
    plan = make_plan(settings, check_files=False, own=current_call().estimators)
    progress, found = current_call().progress, _Findings()
    experiment_id = tracker.experiment(plan.experiment)
    scheduler = Scheduler(settings, tracker, experiment_id, fresh, progress, plan.fits, len(plan.sources) > 1)
    with scheduler.running():
        for source in plan.sources:
            name = str(source.name)
            progress.status(f"Reading {name}")
            try:
                dataset = load(name, source.data, source.options, source.test)
                goal = source.goal_for(dataset.target, dataset.class_totals)
                splitter = splitter_for(dataset, settings.folds, settings.seed)
                folds = split_folds(name, opaque(dataset), splitter)
                if dataset.schema.encoders:
                    encode(name, opaque(RowsInMemory(dataset)))
            except Exception as error:
                found.missing_data |= {name: str(error)} if isinstance(error, MissingDataError) else {}
                for variant in plan.variants(source.task, source.weight):
                    scheduler.fail(source, variant, error)
                continue
            found.add(dataset, goal, splitter, folds)
            for variant in sorted(
                plan.variants(goal.target.task, source.weight), key=lambda variant: variant.widths_from is not None
            ):
                scheduler.submit(run_fold, source, Cell(dataset, goal, splitter, variant), folds)
        scheduler.wait()
        progress.scored(cells := scheduler.results(plan.chosen), found.baselines)
        progress.status("Recording in MLflow")
    progress.status("Writing the summary")
    return publish(tracker, plan.experiment, experiment_id, cells, reused_folds=scheduler.reused_folds, **vars(found))


@dataclass
class _Findings:
    """What the data sets show before any method is fitted."""

    baselines: list[CellResult] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    missing_data: dict[str, str] = field(default_factory=dict)

    def add(self, dataset: Dataset, goal: Goal, splitter: Splitter, folds: list[Fold]) -> None:
        texts = [*dataset.warnings, *splitter.warnings(dataset), *filter(None, [goal.reason])]
        self.warnings += (named := [f"{dataset.name}: {text}" for text in dict.fromkeys(texts)])
        current_call().progress.warn(*named)
        self.baselines.append(baseline_cell(dataset, goal, splitter, folds))


def baseline_cell(dataset: Dataset, goal: Goal, splitter: Splitter, folds: list[Fold]) -> CellResult:
    results = []
    for fold in folds:
        weights = [] if dataset.weights is None else [dataset.weights[fold.train], dataset.weights[fold.test]]
        answers = goal.baseline(dataset.y[fold.train], dataset.y[fold.test], *weights)
        where = (fold.index, list(goal.target.classes), dataset.row_numbers[fold.test])
        results.append(FoldResult.of(*where, answers, metrics=goal.score(answers), started=0.0, finished=0.0))
    return CellResult(dataset.name, BASELINE, {}, "", results, goal=goal, splitter=splitter)
