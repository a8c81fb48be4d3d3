"""A sweep's summary, written to the workspace, to MLflow and to Prefect."""

from collections.abc import Mapping

from ...reports.page import failure_reasons, summary_files
from ...reports.summary import Summary
from ...reports.tables import markdown, markdown_text, summary_tables
from ...results import CellResult, SweepResult
from ...runtime.checkpoints import digest_of
from ...runtime.recording import show_in_prefect
from ...runtime.tasks import run_task
from ...system.files import atomic_write
from ...tracking.provenance import versions
from ...tracking.tracker import Tracker, safe_key


def publish(
    tracker: Tracker,
    experiment: str,
    experiment_id: str,
    cells: list[CellResult],
    *,
    baselines: list[CellResult],
    warnings: list[str],
    reused_folds: int,
    missing_data: dict[str, str],
) -> SweepResult:
    summary = Summary(cells)
    splits = dict.fromkeys(f"{c.splitter.description}, with seed {c.splitter.seed}" for c in cells if c.splitter)
    facts = f"Data sets: {len(summary.datasets)}. Cells: {len(cells)}. "
    facts += f"Every method is tested on the same rows: {'; '.join(splits)}. nik {versions()['nik']}."
    files = run_task("summarize", experiment, summary_files, summary, experiment, facts, warnings)
    folder = tracker.workspace.reports / safe_key(experiment)
    for name, text in files.items():
        with tracker.workspace.writing(), atomic_write(folder / name) as temporary:
            temporary.write_text(text, encoding="utf-8")
    run_id, url = _log_summary(tracker, experiment_id, summary, files), tracker.comparison_url(experiment_id)
    places = (experiment, experiment_id, run_id, url, tracker.store.is_served, folder)
    return SweepResult(cells, warnings, *places, reused_folds, missing_data, baselines)


def show_result_in_prefect(result: SweepResult) -> None:
    summary = Summary(result.cells)
    failures = [f"- Failed: {markdown_text(reason)}" for reason in failure_reasons(summary)]
    show_in_prefect("\n\n".join([*map(markdown, summary_tables(summary)), *failures]), result.mlflow_url)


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
