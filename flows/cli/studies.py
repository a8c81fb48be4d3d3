"""What `nik reproduce` and `nik duality` share: run a study, and show it."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from ..studies.study import run_study
from ..system.files import check_output
from .progress import terminal_progress
from .terminal import note, print_json, printable

if TYPE_CHECKING:
    from ..data.dataset import Dataset
    from ..studies.settings import StudySettings


def run_and_show(
    name: str,
    settings: StudySettings,
    *,
    out: Path | None,
    json: bool,
    fresh: bool,
    workspace: Path | None,
    loaded: Mapping[str, Dataset] | None = None,
) -> int:
    """Returns the exit code."""
    if out:
        for file in ("report.html", "tables/any.csv", "figures/any.png"):
            check_output(out / file)
    with terminal_progress() as progress:
        result = run_study(name, settings, out=out, workspace=workspace, fresh=fresh, progress=progress, loaded=loaded)

    from .results import print_link, print_table

    findings, answer = result.findings, result.findings.document.answer
    if reused := sum(sweep.reused_folds for sweep in findings.sweeps):
        note(f"{reused} finished folds were taken from the workspace. --fresh computes them again.")
    if json:
        print_json({"report": str(result.page), "run_id": result.run_id, "verdict": answer} | findings.data)
    else:
        for table in findings.headline:
            print_table(table)
        print(f"Verdict: {answer}\n")
        print(f"Report:    {printable(str(result.page))}")
        print_link(result.mlflow_url, workspace)
    for failure in findings.failures:
        note(f"Failed: {failure}")
    return 1 if findings.failures else 0


def comma_list(text: str) -> list[str]:
    return [part.strip() for part in text.split(",") if part.strip()]
