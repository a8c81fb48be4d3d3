"""The flows of a sweep and of a comparison."""

from collections.abc import Mapping
from pathlib import Path

from prefect import flow

from ...data.dataset import Dataset
from ...reports.page import failure_reasons, summary_files
from ...reports.summary import Summary
from ...reports.tables import markdown, markdown_text, summary_tables
from ...results import SweepResult
from ...runtime.checkpoints import digest_of
from ...runtime.progress import Progress
from ...runtime.recording import flow_tracker, show_in_prefect
from ...runtime.tasks import run_task
from ...settings.compare import CompareSettings, SweepSettings
from ...system.files import atomic_write
from ...tracking.provenance import versions
from ...tracking.tracker import Tracker, safe_key
from . import launch
from .engine import Engine
from .plan import make_plan


@flow(name="compare", persist_result=False)
def compare_flow(settings: CompareSettings, fresh: bool = False) -> SweepResult:
    """Compare methods on one data set by cross-validation."""
    return _run(settings.as_sweep(), fresh)


@flow(name="sweep", persist_result=False)
def sweep_flow(settings: SweepSettings, fresh: bool = False) -> SweepResult:
    """Cross-validate methods and parameter grids on several data sets."""
    return _run(settings, fresh)


def _run(settings: SweepSettings, fresh: bool) -> SweepResult:
    caller = launch.current_caller()
    with flow_tracker() as tracker:
        result = sweep_in_flow(settings, tracker, fresh=fresh, progress=caller.progress, loaded=caller.loaded)
    summary = Summary(result.cells)
    failures = [f"- Failed: {markdown_text(reason)}" for reason in failure_reasons(summary)]
    show_in_prefect("\n\n".join([*map(markdown, summary_tables(summary)), *failures]), result.mlflow_url)
    if result.failures:
        raise launch.CellsFailedError(result)
    return result


def sweep_in_flow(
    settings: SweepSettings,
    tracker: Tracker,
    *,
    fresh: bool = False,
    progress: Progress | None = None,
    loaded: Mapping[str, Dataset] | None = None,
) -> SweepResult:
    """Run a sweep as tasks of the calling flow. Cells that fail are in the result, and raise nothing."""
    progress = progress or Progress()
    plan = make_plan(settings, check_files=False)
    experiment = settings.experiment or (str(plan.sources[0].name) if len(plan.sources) == 1 else "sweep")
    experiment_id = tracker.experiment(experiment)
    engine = Engine(settings, plan, tracker, experiment_id, fresh, progress, loaded or {})
    cells = engine.run()

    progress.status("Writing the summary")
    summary = Summary(cells)
    facts = (
        f"Data sets: {len(plan.sources)}. Cells: {plan.cells}. Every method is tested on the same {settings.folds} "
        f"folds, with seed {settings.seed}. nik {versions()['nik']}."
    )
    files = run_task("summarize", experiment, summary_files, summary, experiment, facts, engine.warnings)
    folder = tracker.workspace.reports / safe_key(experiment)
    with tracker.workspace.writing():
        _write_all(files, folder)
    return SweepResult(
        cells=cells,
        warnings=engine.warnings,
        experiment=experiment,
        experiment_id=experiment_id,
        run_id=_log_summary(tracker, experiment_id, summary, files),
        mlflow_url=tracker.comparison_url(experiment_id),
        served=tracker.store.is_served,
        report_folder=folder,
        reused_folds=engine.reused_folds,
        missing_data=engine.missing_data,
    )


def _write_all(files: Mapping[str, str], folder: Path) -> None:
    for name, text in files.items():
        with atomic_write(folder / name) as temporary:
            temporary.write_text(text, encoding="utf-8")


def _log_summary(tracker: Tracker, experiment_id: str, summary: Summary, files: Mapping[str, str]) -> str:
    key = digest_of([cell.run_id for cell in summary.cells])
    with tracker.workspace.lock(f"cells/{key}"):
        if earlier := tracker.find_runs(experiment_id, "nik.key", key):
            run_id = tracker.resume_run(earlier[0])
        else:
            run_id = tracker.start_run(experiment_id, "summary", {"level": "summary", "nik.key": key})
        tracker.log_files(run_id, files)
        tracker.end_run(run_id)
    return run_id
