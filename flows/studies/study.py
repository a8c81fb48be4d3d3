"""Run a study as one tracked flow: its sweeps and measurements, then its report."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import WorkError
from ..runtime.launch import Call, launch
from ..runtime.progress import Progress
from ..system.files import atomic_write
from .settings import StudySettings

if TYPE_CHECKING:
    from ..data.dataset import Dataset
    from ..reports.tables import TextTable
    from ..results import SweepResult
    from ..tracking.tracker import Tracker
    from .document import Document


@dataclass(frozen=True)
class Bench:
    """What a study works with."""

    tracker: Tracker
    run_id: str
    fresh: bool
    progress: Progress
    loaded: Mapping[str, Dataset]


@dataclass(frozen=True)
class Findings:
    document: Document
    headline: list[TextTable]
    """For the terminal and the Prefect run's page."""
    data: dict[str, Any]
    """For --json."""
    sweeps: list[SweepResult]

    @property
    def failures(self) -> list[str]:
        return [f"{cell.dataset} {cell.name}: {cell.error}" for sweep in self.sweeps for cell in sweep.failures]


@dataclass(frozen=True)
class StudyResult:
    findings: Findings
    page: Path
    run_id: str
    mlflow_url: str


class _CellsFailedError(WorkError):
    """Ends the flow as failed in Prefect, after the report has been written."""


def run_study(
    name: str,
    settings: StudySettings,
    *,
    out: Path | None = None,
    workspace: Path | None = None,
    fresh: bool = False,
    progress: Progress | None = None,
    loaded: Mapping[str, Dataset] | None = None,
) -> StudyResult:
    """Run `conduct` of the module with this name. It is imported late, while the Prefect server starts."""
    progress = progress or Progress()
    # Only the parameters pass through Prefect, which would store the rest or walk through it.
    results: list[StudyResult] = []
    with launch(workspace, Call(progress, loaded or {})) as session:
        from ..reports.tables import markdown, markdown_text
        from ..runtime.endings import nik_flow
        from ..runtime.recording import flow_tracker, show_in_prefect

        conduct: Callable[[Any, Bench], Findings] = import_module(f".{name}", __package__).conduct

        @nik_flow(name, settings.experiment or name)
        def study_flow(parameters: dict[str, Any]) -> None:
            with flow_tracker() as tracker:
                experiment_id = tracker.experiment(settings.experiment or name)
                run_id = tracker.start_run(experiment_id, name, {"level": "study"}, parameters)
                findings = conduct(settings, Bench(tracker, run_id, fresh, progress, loaded or {}))
                tracker.describe(run_id, f"{findings.document.answer} The report is in Artifacts, as report.html.")
                page = _publish(findings.document, tracker, run_id, out or tracker.workspace.reports / name / "study")
                url = tracker.run_url(experiment_id, run_id)
                results.append(StudyResult(findings, page, run_id, url))
                show_in_prefect(
                    "\n\n".join([markdown_text(findings.document.answer), *map(markdown, findings.headline)]), url
                )
                if findings.failures:
                    raise _CellsFailedError(f"{findings.failures[0]} ({len(findings.failures)} cells failed)")

        with suppress(_CellsFailedError):
            session.run(study_flow, settings.model_dump(mode="json", exclude_none=True))
    return results[0]


def _publish(document: Document, tracker: Tracker, run_id: str, folder: Path) -> Path:
    from .document import PAGE_FILE

    files = dict(document.files())
    tracker.log_files(run_id, files)
    try:
        for name, content in files.items():
            with atomic_write(folder / name) as temporary:
                temporary.write_bytes(content)
    except OSError as error:
        raise WorkError(
            f"Cannot write to {folder}: {error.strerror}. The report is in MLflow, run {run_id}."
        ) from error
    return folder.absolute() / PAGE_FILE
