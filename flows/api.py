"""The commands as Python functions. `nikflows` offers these by name, and imports each only when it is used."""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, ParamSpec, TypeAlias, TypeVar

import numpy as np
import pandas as pd

from .data.options import ReadOptions
from .data.target import Task
from .errors import InputError, WorkError

if TYPE_CHECKING:
    from .models.model import Model
    from .results import SweepResult

Data: TypeAlias = str | Path | pd.DataFrame | tuple[Any, Any]
Methods: TypeAlias = str | Sequence[Any] | Mapping[str, Any] | None
Column: TypeAlias = str | int | tuple[Any, ...] | None
Columns: TypeAlias = str | int | Sequence[Any] | None
_TABLE = "table"

_Options = ParamSpec("_Options")
_Result = TypeVar("_Result")


def _suggesting(function: Callable[_Options, _Result]) -> Callable[_Options, _Result]:
    """A misspelt option is bad input, and gets the nearest name, as in a settings file."""
    known = inspect.signature(function).parameters

    @wraps(function)
    def checked(*args: _Options.args, **options: _Options.kwargs) -> _Result:
        for name in options.keys() - known.keys():
            from .settings.yaml_files import suggestion

            raise InputError(f"unknown key {name!r}. {suggestion(name, known)}")
        return function(*args, **options)

    return checked


def _given(arguments: dict[str, Any], *but: str) -> dict[str, Any]:
    """Those of a function's `locals()` that are settings. None leaves one to its default, or to detection."""
    return {name: value for name, value in arguments.items() if value is not None and name not in but}


@_suggesting
def read_table(
    data: Data,
    *,
    label: Column = None,
    drop: Columns = None,
    keep: Columns = None,
    categorical: Columns = None,
    group: Column = None,
    time: Column = None,
    shuffle: bool = False,
    weight: Column = None,
    task: Task | None = None,
    encoder: str | Path | None = None,
    header: bool | None = None,
    skip_rows: int | None = None,
    separator: str | None = None,
    decimal: Literal[".", ","] | None = None,
    date_order: Literal["dmy", "mdy"] | None = None,
    encoding: str | None = None,
    sheet: str | int | None = None,
    max_file_mb: int | None = None,
    max_columns: int | None = None,
    max_classes: int | None = None,
) -> pd.DataFrame:
    """Read a labelled table as `nik inspect` does: typed feature columns, then the label.

    Labels keep their type. The options are that command's flags, such as `label="species"` or `drop=["notes"]`. Its
    warnings become Python warnings. The group, given or detected, and a weight are kept as numbers before the label.
    """
    read = ReadOptions.of(_given(locals(), "data"))

    from .data.cells.labels import class_values
    from .data.dataset import load_dataset

    dataset = load_dataset(data, read, to_fit=False)
    _warn(dataset.warnings)
    table = dataset.as_typed()
    for name, role in dataset.left_out.items():
        if role in ("the group", "the weight"):
            table[name] = pd.factorize(dataset.groups)[0] if role == "the group" else dataset.weights
    classes = class_values(dataset.target.classes, dataset.schema.text_label)
    table[dataset.label] = dataset.labels if dataset.target.is_number else classes[dataset.y]
    given = data[0] if isinstance(data, tuple) else data
    return table.set_axis(given.index[dataset.row_numbers - 1]) if isinstance(given, pd.DataFrame) else table


@_suggesting
def compare(
    data: Data,
    *,
    methods: Methods = None,
    test: Data | None = None,
    label: Column = None,
    drop: Columns = None,
    keep: Columns = None,
    categorical: Columns = None,
    group: Column = None,
    time: Column = None,
    shuffle: bool = False,
    weight: Column = None,
    task: Task | None = None,
    encoder: str | Path | None = None,
    metric: str | None = None,
    positive: str | int | None = None,
    cost: Mapping[Any, float] | str | None = None,
    folds: int | None = None,
    time_limit: float | None = None,
    fold_artifacts: bool = True,
    plugins: str | None = None,
    version: int | None = None,
    seed: int | None = None,
    experiment: str | None = None,
    workers: int | None = None,
    runner: Literal["threads", "dask"] | None = None,
    dask_address: str | None = None,
    workspace: str | Path | None = None,
    fresh: bool = False,
    header: bool | None = None,
    skip_rows: int | None = None,
    separator: str | None = None,
    decimal: Literal[".", ","] | None = None,
    date_order: Literal["dmy", "mdy"] | None = None,
    encoding: str | None = None,
    sheet: str | int | None = None,
    max_file_mb: int | None = None,
    max_columns: int | None = None,
    max_classes: int | None = None,
) -> pd.DataFrame:
    """Compare methods by cross-validation, as `nik compare` does, and return one row for each.

    `methods` holds names or estimators, or maps each name to its parameters or to an estimator. The options are the
    command's flags, such as `folds=5` or `metric="roc_auc"`. The columns are `method`, `params`, `run_id`, `error`,
    the mean and `_std` of each score, the deciding `metric`, and its `baseline`. A method that fails has its reason in
    `error`.
    """
    settings = _given(locals(), "data", "methods", "test", "workspace", "fresh")

    from .settings.compare import CompareSettings

    tables: dict[str, Any] = {}
    values = {"data": _named(data, _TABLE, tables), "test": _named(test, "test table", tables)}
    result = _run(CompareSettings, values | settings, methods, tables, workspace, fresh)
    _warn([*result.warnings, *(f"{cell.name} failed: {cell.error}" for cell in result.failures)])
    return _as_frame(result).drop(columns=["dataset", "chosen"])


@_suggesting
def sweep(
    datasets: Data | Sequence[Data | Mapping[str, Any]],
    *,
    methods: Methods = None,
    tune: bool = False,
    group: Column = None,
    time: Column = None,
    shuffle: bool = False,
    weight: Column = None,
    task: Task | None = None,
    encoder: str | Path | None = None,
    metric: str | None = None,
    positive: str | int | None = None,
    cost: Mapping[Any, float] | str | None = None,
    folds: int | None = None,
    time_limit: float | None = None,
    fold_artifacts: bool = True,
    plugins: str | None = None,
    version: int | None = None,
    seed: int | None = None,
    experiment: str | None = None,
    workers: int | None = None,
    runner: Literal["threads", "dask"] | None = None,
    dask_address: str | None = None,
    workspace: str | Path | None = None,
    fresh: bool = False,
) -> pd.DataFrame:
    """Cross-validate methods and grids on several data sets, as `nik sweep` does, and return one row for each cell.

    A data set may be a mapping, as in a sweep file: `{"data": frame, "name": "visits", "label": "outcome"}`. A method
    may be a pair of an estimator and its grid. The columns are those of `compare`, with `dataset` and `chosen`.
    """
    settings = _given(locals(), "datasets", "methods", "workspace", "fresh")

    from .settings.compare import SweepSettings

    # A tuple is (X, y) unless it starts with something that is a whole data set.
    is_many = isinstance(datasets, list) or (isinstance(datasets, tuple) and _is_a_list_of_sets(datasets))
    tables: dict[str, Any] = {}
    entries = []
    sets: Any = datasets if is_many else [datasets]
    for number, each in enumerate(sets, start=1):
        entry = dict(each) if isinstance(each, Mapping) else {"data": each}
        name = f"{_TABLE} {number}" if len(sets) > 1 else _TABLE
        names = {"data": name, "test": f"test {name}"}
        entries.append(entry | {key: _named(entry[key], names[key], tables) for key in names if key in entry})
    result = _run(SweepSettings, {"datasets": entries} | settings, methods, tables, workspace, fresh)
    _warn([*result.warnings, *(f"{cell.dataset} {cell.name} failed: {cell.error}" for cell in result.failures)])
    return _as_frame(result)


@_suggesting
def train(
    data: Data,
    out: str | Path | None = None,
    *,
    method: str | Sequence[str] = "whitened",
    params: Mapping[str, Any] | None = None,
    keep_rows: bool = False,
    register: str | None = None,
    label: Column = None,
    drop: Columns = None,
    keep: Columns = None,
    categorical: Columns = None,
    group: Column = None,
    time: Column = None,
    shuffle: bool = False,
    weight: Column = None,
    task: Task | None = None,
    encoder: str | Path | None = None,
    metric: str | None = None,
    positive: str | int | None = None,
    cost: Mapping[Any, float] | str | None = None,
    seed: int | None = None,
    experiment: str | None = None,
    workers: int | None = None,
    runner: Literal["threads", "dask"] | None = None,
    dask_address: str | None = None,
    workspace: str | Path | None = None,
    header: bool | None = None,
    skip_rows: int | None = None,
    separator: str | None = None,
    decimal: Literal[".", ","] | None = None,
    date_order: Literal["dmy", "mdy"] | None = None,
    encoding: str | None = None,
    sheet: str | int | None = None,
    max_file_mb: int | None = None,
    max_columns: int | None = None,
    max_classes: int | None = None,
) -> Model:
    """Fit a method on all rows as a tracked flow, as `nik train` does, and return the model.

    The options are that command's flags, such as `method="wstar"`, `params={"width": 600}` or `register="churn"`.
    """
    settings = _given(locals(), "data", "out", "workspace")

    from .pipelines.train.launch import run_train
    from .settings.train import TrainSettings
    from .settings.yaml_files import validated

    tables: dict[str, Any] = {}
    checked = validated(TrainSettings, {"data": _named(data, _TABLE, tables), "out": out, **settings})
    result = run_train(checked, frame=tables.get(_TABLE), workspace=workspace)
    _warn(result.warnings)
    return result.model


def _named(data: Any, name: str, tables: dict[str, Any]) -> Any:
    """Settings are plain data, so a table in memory goes into `tables`, and the settings get its name."""
    if data is None or isinstance(data, str | Path):
        return data
    tables[name] = data
    return name


def _is_a_list_of_sets(items: tuple[Any, ...]) -> bool:
    return len(items) != 2 or any(isinstance(item, str | Path | Mapping | tuple) for item in items)


def _run(kind: Any, values: dict[str, Any], methods: Any, tables: Any, workspace: Any, fresh: bool) -> SweepResult:
    from .pipelines.compare.launch import run_sweep
    from .settings.yaml_files import validated

    plain, estimators = _split_methods(methods)
    settings = validated(kind, values | {"methods": plain})
    result = run_sweep(settings, tables=tables, estimators=estimators, workspace=workspace, fresh=fresh)
    if len(result.failures) == len(result.cells):
        raise WorkError(f"Every method failed. {result.failures[0].name}: {result.failures[0].error}")
    return result


def _split_methods(methods: Any) -> tuple[Any, dict[str, Any]]:
    """The methods as settings can hold them, and the estimator objects among them."""
    if methods is None or isinstance(methods, str):
        return methods, {}
    if not isinstance(methods, Mapping):
        listed, methods = [methods] if hasattr(methods, "fit") else methods, {}
        for each in listed:
            name = each if isinstance(each, str) else getattr(each, "__name__", type(each).__name__)
            again = name in methods and not isinstance(each, str)
            methods[f"{name} {len(methods) + 1}" if again else name] = None if isinstance(each, str) else each
    plain, estimators = {}, {}
    for name, value in methods.items():
        if isinstance(value, tuple) and len(value) == 2 and hasattr(value[0], "fit"):
            estimators[str(name)], value = value
        elif not isinstance(value, Mapping | list | tuple | str | int | float | None):
            estimators[str(name)], value = value, {}
        plain[str(name)] = _plain(value)
    return plain, estimators


def _plain(value: Any) -> Any:
    """Grids are often written with NumPy or `range`."""
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return [_plain(item) for item in value] if isinstance(value, list | range) else value


def _as_frame(result: SweepResult) -> pd.DataFrame:
    from .results import reported_by

    keys = reported_by(result.cells)
    baselines = {cell.dataset: cell.mean() for cell in result.baselines}
    return pd.DataFrame(
        {"dataset": cell.dataset, "method": cell.method, **cell.spreads(keys)}
        | {"params": cell.params, "run_id": cell.run_id, "error": cell.error}
        | {"metric": cell.terms["metric"], "baseline": baselines.get(cell.dataset, np.nan), "chosen": cell.chosen}
        for cell in result.cells
    )


def _warn(texts: Sequence[str]) -> None:
    for text in texts:
        warnings.warn(text, stacklevel=4)
