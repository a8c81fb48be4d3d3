"""A sweep's summary, written to the workspace, to MLflow and to Prefect."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from ...reports.summary import Summary
from ...reports.tables import summary_markdown
from ...results import REPORT_FILES, CellResult, SweepResult
from ...runtime.checkpoints import digest_of
from ...runtime.recording import show_in_prefect
from ...runtime.tasks import run_task
from ...system.files import atomic_write
from ...tracking.cells import log_baseline
from ...tracking.provenance import versions
from ...tracking.tracker import COLOUR, Tracker, safe_key
from ...tracking.views import has_view, save_view, show_headline, view_url

CONTENT_FILE = ".content"
"""Beside the report: a digest of what it shows."""
_SUMMARY_RUN = "The verdict, tables and pictures are in Artifacts, as summary.html."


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
    """If all is as an earlier command left it, nothing is drawn or written."""
    folder = _folder(tracker, experiment)
    several = len({cell.dataset for cell in cells}) > 1

    def with_run(baseline: CellResult) -> CellResult:
        key = digest_of(_digest([baseline]), several)
        return replace(baseline, run_id=log_baseline(tracker, experiment_id, baseline, key, name_the_data=several))

    def summarize() -> SweepResult:
        with tracker.workspace.lock(f"cells/summary-{digest_of(experiment)}"):
            logged = [with_run(baseline) for baseline in baselines]
            summary = Summary(cells, logged)
            run_id = _log_summary(tracker, experiment, experiment_id, summary, warnings)
            show_headline(tracker, experiment_id, run_id, summary)
        url = view_url(tracker.store.ui_url, experiment_id, run_id)
        places = (experiment, experiment_id, run_id, url, folder)
        return SweepResult(cells, warnings, *places, reused_folds, missing_data, logged)

    return run_task("summarize", experiment, summarize)


def show_result_in_prefect(result: SweepResult) -> None:
    show_in_prefect(summary_markdown(Summary(result.cells, result.baselines)), result.mlflow_url)


def _digest(cells: Iterable[CellResult]) -> str:
    return digest_of([[c.dataset, c.run_id, c.error, c.terms, c.splitter, [f.metrics for f in c.folds]] for c in cells])


def _log_summary(tracker: Tracker, experiment: str, experiment_id: str, summary: Summary, warnings: list[str]) -> str:
    """The same runs share one summary run, which is written again when a failed cell has since finished."""
    cells = [*summary.cells, *summary.baselines.values()]
    key, content = digest_of([cell.run_id for cell in cells]), digest_of(_digest(cells), warnings, versions()["nik"])
    earlier = next(iter(tracker.find_runs(experiment_id, "nik.key", key)), None)
    is_logged = earlier and earlier.info.status == "FINISHED" and earlier.data.tags.get("nik.content") == content
    if earlier and is_logged:
        run_id = str(earlier.info.run_id)
        if not _holds(_folder(tracker, experiment), content):
            _write_report(tracker, experiment, summary, warnings, content)
        if not has_view(tracker, experiment_id, run_id):
            save_view(tracker, experiment_id, run_id, summary)
        return run_id
    files = _write_report(tracker, experiment, summary, warnings, content)
    if earlier:
        run_id = tracker.resume_run(earlier)
    else:
        tags = {"level": "summary", "nik.key": key, COLOUR: "#DDDDDD"}
        run_id = tracker.start_run(experiment_id, "summary", tags, description=_SUMMARY_RUN)
    tracker.log_files(run_id, files)
    save_view(tracker, experiment_id, run_id, summary)
    tracker.log(run_id, tags={"nik.content": content})
    tracker.end_run(run_id)
    return run_id


def _folder(tracker: Tracker, experiment: str) -> Path:
    return tracker.workspace.reports / safe_key(experiment)


def _write_report(tracker: Tracker, title: str, summary: Summary, warnings: list[str], content: str) -> dict[str, str]:
    from ...reports.page import summary_files  # late, since a report that is reused needs nothing drawn

    footer = f"Data sets: {len(summary.datasets)}. Cells: {len(summary.cells)}. nik {versions()['nik']}."
    files, folder = summary_files(summary, title, footer, warnings), _folder(tracker, title)
    with tracker.workspace.writing():
        (folder / CONTENT_FILE).unlink(missing_ok=True)
        for name, text in (files | {CONTENT_FILE: content}).items():
            with atomic_write(folder / name) as temporary:
                temporary.write_text(text, encoding="utf-8")
    return files


def _holds(folder: Path, content: str) -> bool:
    is_whole = all((folder / name).is_file() for name in (*REPORT_FILES, CONTENT_FILE))
    return is_whole and (folder / CONTENT_FILE).read_bytes() == content.encode()
