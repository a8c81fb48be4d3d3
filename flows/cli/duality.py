"""`nik duality`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from ..errors import InputError
from .reading import NO_READ_FLAGS, ReadFlags
from .running import RunFlags, WorkspaceFlag


def duality(
    data: str | None = None,
    /,
    *,
    skeletons: str | None = None,
    widths: str = "32,128,512,2048",
    depths: str = "1,2,4,8,16",
    draws: int = 48,
    out: Path | None = None,
    json: bool = False,
    fresh: bool = False,
    workspace: WorkspaceFlag = None,
    running: RunFlags | None = None,
    reading: ReadFlags = NO_READ_FLAGS,
) -> int:
    """Measure how random networks approach their kernel, in error and in accuracy. It uses 3 folds by default.

    Parameters
    ----------
    data
        A file or a named set. By default, digits.
    skeletons
        YAML files or shipped names, separated by commas. By default dense and smooth, and without DATA also conv8x8.
    widths
        Neurons for each node, separated by commas.
    depths
        Depths of the ReLU chains whose error is measured at the middle width.
    draws
        Random networks behind each measured error.
    out
        The folder for report.html, its CSV tables and its images. By default, one in the workspace.
    json
        Print one JSON object instead of the table.
    fresh
        Compute every fold again, as new MLflow runs.
    """
    from ..data.dataset import load_dataset
    from ..data.features.preprocess import Preprocessor
    from ..evaluation.splitters import splitter_for
    from ..pipelines.compare.plan import make_plan
    from ..settings.skeletons import load_skeleton
    from ..settings.yaml_files import validated
    from ..studies.settings import DualitySettings
    from .studies import comma_list, run_and_show

    names = comma_list(skeletons or ("dense,smooth" if data else "dense,smooth,conv8x8"))
    values = {
        "experiment": "duality",
        "folds": 3,
        "source": {"data": data or "digits", **reading.given()},
        "skeletons": _specs(names),
        "widths": comma_list(widths),
        "depths": comma_list(depths),
        "draws": draws,
    }
    settings = validated(DualitySettings, (running or RunFlags()).over(values))
    source, *others = make_plan(settings.sweep([settings.source], {"arccos": {}})).sources
    if others:
        raise InputError(f"{data} matches {1 + len(others)} files. Give one.")
    dataset = load_dataset(source.data, source.options)
    if dataset.target.is_number:
        raise InputError(f"The label of {dataset.name} is a number, and this study needs classes. See --label.")
    splitter_for(dataset, settings.folds, settings.seed)
    columns = len(Preprocessor.fit(dataset.features).source_columns)
    for name, spec in settings.skeletons.items():
        if columns % (inputs := len(load_skeleton(spec).inputs)):
            raise InputError(
                f"The skeleton {name} has {inputs} input nodes, but {dataset.name} has {columns} columns once encoded, "
                f"which is no multiple of {inputs}. Choose another skeleton, such as dense."
            )
    loaded = {source.data: dataset}
    return run_and_show("duality", settings, out=out, json=json, fresh=fresh, workspace=workspace, loaded=loaded)


def _specs(names: list[str]) -> dict[str, dict[str, Any]]:
    """By the file's stem, or by its path where two would share one."""
    from ..settings.skeletons import load_skeleton_spec

    stems = [Path(name).stem for name in names]
    return {
        stem if stems.count(stem) == 1 else name: load_skeleton_spec(name)
        for name, stem in zip(names, stems, strict=True)
    }
