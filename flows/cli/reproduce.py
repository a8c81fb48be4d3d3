"""`nik reproduce`."""

from pathlib import Path
from typing import Any

from .running import RunFlags, WorkspaceFlag


def reproduce(
    *,
    out: Path | None = None,
    quick: bool = False,
    datasets: str | None = None,
    json: bool = False,
    fresh: bool = False,
    workspace: WorkspaceFlag = None,
    running: RunFlags | None = None,
) -> int:
    """Reproduce the paper's tables, figures and claims as one HTML report. Run it again to resume.

    Parameters
    ----------
    out
        The folder for report.html, its CSV tables and its images. By default, one in the workspace.
    quick
        Only the four built-in data sets, with 3 folds. It needs no network.
    datasets
        Some of the paper's data sets, separated by commas.
    json
        Print one JSON object instead of the tables.
    fresh
        Compute every fold again, as new MLflow runs.
    """
    from ..pipelines.compare.plan import make_plan
    from ..settings.yaml_files import validated
    from ..studies.settings import BUILT_IN_SETS, QUICK_FOLDS, ReproduceSettings
    from .studies import comma_list, run_and_show

    values: dict[str, Any] = {"experiment": "reproduce"}
    if quick:
        values |= {"datasets": BUILT_IN_SETS, "folds": QUICK_FOLDS}
    if datasets is not None:
        values["datasets"] = comma_list(datasets)
    settings = validated(ReproduceSettings, (running or RunFlags()).over(values))
    make_plan(settings.sweep(settings.datasets, {"ws": {}}))
    return run_and_show("reproduce", settings, out=out, json=json, fresh=fresh, workspace=workspace)
