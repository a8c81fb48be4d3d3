"""What can be refused before any server starts."""

from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from nikcore.methods import METHODS
from nikcore.storage.state import why_not_storable

from ...data.catalog.named import is_named
from ...data.formats.parquet import ParquetLayout, file_layout, folder_layout
from ...data.formats.source import identify
from ...data.target import Target
from ...errors import InputError
from ...evaluation.goal import Goal, per_class
from ...settings.methods import Variant
from ...settings.parameters import check_parameters
from ...settings.train import TRAINABLE, TrainSettings
from ...system.files import check_output


def check_settings(settings: TrainSettings, *, has_file: bool = True) -> None:
    if settings.out is not None:
        check_output(Path(settings.out).expanduser(), *[Path(settings.data).expanduser()] * has_file)
    check_parameters(settings.method, settings.params)


def goal_of(settings: TrainSettings, target: Target, class_counts: Mapping[str, float]) -> Goal:
    """Also checks the settings that depend on the table's label."""
    if not METHODS[settings.method].does(target.task):
        able = ", ".join(name for name in TRAINABLE if METHODS[name].does(target.task))
        raise InputError(
            f"{settings.method} is defined for classes, and the label is a number. Use --method {able}, or give "
            "--task classification if the numbers are codes."
        )
    check_parameters(settings.method, settings.params, target.task)
    if problem := why_not_storable(new_network(settings, target)):
        raise InputError(f"This model could not be saved: {problem}. Give that parameter as a plain value.")
    goal = settings.goal_for(target, class_counts)
    Variant(settings.method, settings.params).check(goal, settings.weight is not None)
    return goal


def new_network(settings: TrainSettings, target: Target) -> Any:
    params = dict(settings.params)
    if isinstance(weights := params.get("class_weight"), Mapping):  # the network knows classes by position
        params["class_weight"] = dict(enumerate(per_class(target, weights, "class_weight")))
    return METHODS[settings.method].build(settings.seed, target.task, **params)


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
    return layout
