"""`nik sweep`."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from ..errors import InputError, WorkError
from .reading import ENCODER_HELP
from .running import GoalFlags, RunFlags, WorkspaceFlag

if TYPE_CHECKING:
    from ..pipelines.compare.plan import Plan


def sweep(
    file: Path,
    /,
    *,
    tune: bool = False,
    time: str | None = None,
    group: str | None = None,
    shuffle: bool = False,
    weight: str | None = None,
    task: Literal["classification", "regression"] | None = None,
    encoder: Annotated[str | None, Parameter(help=ENCODER_HELP)] = None,
    dry_run: bool = False,
    out: Path | None = None,
    json: bool = False,
    fresh: bool = False,
    workspace: WorkspaceFlag = None,
    goal: GoalFlags | None = None,
    running: RunFlags | None = None,
) -> int:
    """Cross-validate data sets, methods and parameter grids from a YAML file. Run it again to resume.

    Parameters
    ----------
    file
        The sweep file, or the name of one that ships with nik: width, peers or paper-sets.
    tune
        Make each method's grid one cell, in which inner folds choose.
    time
        A column by which to train on the past and test on what follows.
    group
        A column whose rows stay on one side of every split.
    shuffle
        Split at random, even if an id repeats or the rows have dates.
    weight
        A column that says how much each row counts.
    task
        What the labels are, if it is not to be detected.
    dry_run
        Check the file and list the work, without doing it.
    out
        A folder for a copy of the summary page and its CSV tables.
    json
        Print one JSON object instead of the tables.
    fresh
        Compute every fold again, as new MLflow runs.
    """
    from ..pipelines.compare.launch import run_sweep
    from ..pipelines.compare.plan import anchored, anchored_encoder, make_plan
    from ..results import REPORT_FILES
    from ..settings.compare import SweepSettings
    from ..settings.yaml_files import find_settings, read_yaml, validated
    from ..system.files import check_output
    from .progress import terminal_progress

    path = find_settings(file, "sweeps")
    values = {"experiment": path.stem} | read_yaml(path)
    validated(SweepSettings, values, path)
    flags = {"tune": tune, "time": time, "group": group, "shuffle": shuffle, "weight": weight, "task": task}
    flags["encoder"] = anchored_encoder(encoder, Path())
    values |= {key: value for key, value in flags.items() if value}
    values |= (goal or GoalFlags()).given()
    settings = validated(SweepSettings, (running or RunFlags()).over(values))
    try:
        settings = anchored(settings, path.parent)
        plan = make_plan(settings)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    for name in REPORT_FILES if out else ():
        check_output(Path(out or "", name), *(source.data for source in plan.sources))
    if dry_run:
        _list_work(plan, json)
        return 0
    with terminal_progress(show_verdict=not json) as progress:
        result = run_sweep(settings, workspace=workspace, fresh=fresh, progress=progress)
    if out:
        _copy_report(result.report_folder, out)
        result = replace(result, report_folder=out.absolute())

    from .results import show_result

    return show_result(result, workspace, json=json)


def _copy_report(folder: Path, out: Path) -> None:
    from ..results import REPORT_FILES
    from ..system.files import atomic_write

    try:
        for name in REPORT_FILES:
            with atomic_write(out / name) as temporary:
                temporary.write_bytes((folder / name).read_bytes())
    except OSError as error:
        raise WorkError(f"Cannot write to {out}: {error.strerror}. The summary is in {folder}.") from error


def _list_work(plan: Plan, json: bool) -> None:
    from ..results import cell_name
    from .terminal import print_json, printable

    cells = [(source, variant) for source in plan.sources for variant in plan.variants(source.task, source.weight)]
    if json:
        listed = [{"dataset": source.name, "method": cell.method, "params": cell.params} for source, cell in cells]
        print_json({"cells": listed, "folds": plan.folds})
        return
    width = max(len(str(source.name)) for source in plan.sources)
    for source, variant in cells:
        print(printable(f"{source.name:{width}}  {cell_name(variant.method, variant.params)}"))
    print(f"{plan.cells} cells × {plan.folds} folds = {plan.fits} fits")
