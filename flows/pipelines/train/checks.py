"""What can be refused before any server starts."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from nikcore.methods import METHODS
from nikcore.storage.state import why_not_storable

from ...data.catalog.named import is_named
from ...data.dataset import Dataset
from ...data.formats.parquet import ParquetLayout, file_layout, folder_layout
from ...data.formats.source import identify
from ...data.target import Target
from ...errors import InputError
from ...evaluation.goal import Goal, per_class
from ...evaluation.metrics import default_metric
from ...evaluation.splitters import Splitter, splitter_for
from ...settings.compare import DEFAULTS
from ...settings.methods import Variant
from ...settings.parameters import check_parameters, resolve_parameters
from ...settings.train import TrainSettings
from ...system.files import check_output


def check_settings(settings: TrainSettings, *, has_file: bool = True) -> None:
    if settings.out is not None:
        check_output(Path(settings.out).expanduser(), *[Path(settings.data).expanduser()] * has_file)
    for name in settings.methods:
        check_parameters(name, _params(settings.only(name)))
        if METHODS[name].stores_rows and not settings.keep_rows:
            raise InputError(
                f"A model of {name} is made of training rows, which anyone who has its file could read. Give "
                "--keep-rows if that is acceptable, or choose another method."
            )
    if settings.runner == "dask" and (settings.methods[1:] or not METHODS[settings.method].closed_form):
        able = ", ".join(name for name, method in METHODS.items() if method.closed_form)
        raise InputError(f"The runner dask trains one of {able}. Give one of them as --method, or leave --runner out.")


def goal_of(settings: TrainSettings, target: Target, class_counts: Mapping[str, float]) -> Goal:
    """Also checks the settings that depend on the table's label."""
    for name in settings.methods:
        if not METHODS[name].does(target.task):
            able = ", ".join(sorted((m for m in METHODS if METHODS[m].does(target.task)), key="whitened".__ne__))
            raise InputError(
                f"{name} is defined for classes, and the label is a number. Use --method {able}, or give "
                "--task classification if the numbers are codes."
            )
    goal = settings.goal_for(target, class_counts)
    for each in map(settings.only, settings.methods):
        params = _params(each)
        # The saved form of a method that gives no probabilities is calibrated to give them.
        judged = goal if METHODS[each.method].probabilities else replace(goal, metric=default_metric(target.task))
        Variant(each.method, params).check(judged, settings.weight is not None)
        if problem := why_not_storable(new_network(each, target)):
            raise InputError(f"This model could not be saved: {problem}. Give that parameter as a plain value.")
    return goal


def new_network(settings: TrainSettings, target: Target) -> Any:
    method, params = METHODS[settings.method], _params(settings)
    if isinstance(weights := params.get("class_weight"), Mapping):  # the network knows classes by position
        params["class_weight"] = dict(enumerate(per_class(target, weights, "class_weight")))
    if not settings.keep_rows:
        params |= {
            name: allowed[0]
            for name, allowed in method.without_rows.items()
            if not _is_among(params.get(name), allowed)
        }
    elif "keep_rows" in method.without_rows:
        params = {"keep_rows": True} | params
    return method.build(settings.seed, target.task, **params)


def overruled_parameters(settings: TrainSettings) -> list[str]:
    """A warning for each parameter that would put training rows into the model."""
    return [
        f"{name}={settings.params[name]} would put training rows into the model, so {allowed[0]} is used. To allow "
        "it, give --keep-rows."
        for name, allowed in METHODS[settings.method].without_rows.items()
        if not settings.keep_rows and not _is_among(settings.params.get(name, allowed[0]), allowed)
    ]


def _is_among(value: Any, allowed: Sequence[Any]) -> bool:
    return isinstance(value, int) and value in allowed  # a range is searched one by one for anything else


def _params(settings: TrainSettings) -> dict[str, Any]:
    """With a skeleton's name or file replaced by its content."""
    skeleton = {name: value for name, value in settings.params.items() if name == "skeleton"}
    return settings.params | resolve_parameters(skeleton, Path())


def splitter_of(dataset: Dataset, seed: int) -> Splitter:
    """With fewer folds than `nik compare` has, if the table is too small for those."""
    for folds in range(DEFAULTS["folds"], 1, -1):
        try:
            return splitter_for(dataset, folds, seed)
        except InputError:
            continue
    raise InputError(f"{dataset.name} has too few rows, groups or times to compare methods on. Give one --method.")


def parquet_layout(settings: TrainSettings) -> ParquetLayout:
    if find_spec("distributed") is None:
        raise InputError("The runner dask needs nik's extra of that name. Install nik[dask].")
    path = Path(settings.data).expanduser()
    if path.is_dir():
        layout = folder_layout(path, settings.options)
    else:
        source, kind = (None, "named") if is_named(settings.data) else identify(path)
        if source is None or kind != "parquet" or source.compression:
            raise InputError(
                f"The runner dask trains on a folder of Parquet files, and {settings.data} is not one. "
                "Convert it, or leave --runner out."
            )
        layout = file_layout(str(source), path, settings.options)
    if not layout.rows:
        raise InputError(f"{layout.name} has no rows of data. Check the export that made it.")
    return replace(layout, folder=(path if path.is_dir() else path.parent).absolute())
