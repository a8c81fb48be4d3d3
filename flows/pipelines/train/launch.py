"""Run a training flow from start to end: check it, start what it needs, and call it. Quick to import."""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from ...errors import InputError
from ...runtime.session import open_session
from ...settings.parameters import check_parameters
from ...settings.train import TrainSettings
from ...system.files import check_output

if TYPE_CHECKING:
    import pandas as pd

    from ...data.dataset import Dataset
    from ...data.formats.parquet import ParquetLayout
    from .flow import TrainResult


@dataclass(frozen=True)
class Caller:
    """What the flow gets beside its settings, which Prefect stores and so must be plain data."""

    dataset: Dataset | None = None
    status: Callable[[str], None] = field(default=lambda text: None)
    warn: Callable[[str], None] = field(default=lambda text: None)


caller: ContextVar[Caller | None] = ContextVar("nik_train_caller", default=None)


def run_train(
    settings: TrainSettings,
    *,
    frame: pd.DataFrame | None = None,
    workspace: str | Path | None = None,
    status: Callable[[str], None] = lambda text: None,
    warn: Callable[[str], None] = lambda text: None,
) -> TrainResult:
    """Train on `settings.data`, or on `frame` under that name. Bad input is refused before any server starts."""
    check_settings(settings, has_file=frame is None)
    dataset = None
    if settings.runner == "dask":
        if frame is not None:
            raise InputError("The runner dask reads Parquet files. Save the data frame as Parquet, or leave it out.")
        parquet_layout(settings)
    else:
        from ...data.dataset import load_dataset

        dataset = load_dataset(settings.data if frame is None else frame, settings.options)
        check_class_weights(settings, list(dataset.class_counts))
    with open_session(workspace) as session:
        status("Starting Prefect and MLflow")
        from .flow import train_flow

        token = caller.set(Caller(dataset, status, warn))
        try:
            return session.run(train_flow, settings)
        finally:
            caller.reset(token)


def check_settings(settings: TrainSettings, *, has_file: bool = True) -> None:
    if settings.out is not None:
        check_output(Path(settings.out).expanduser(), *[Path(settings.data).expanduser()] * has_file)
    check_parameters(settings.method, settings.params)


def check_class_weights(settings: TrainSettings, classes: list[str]) -> None:
    from ...data.text import names

    weights = settings.params.get("class_weight")
    if isinstance(weights, dict) and (unknown := [name for name in weights if str(name) not in classes]):
        raise InputError(f"class_weight names {names(unknown)}, but the classes are {names(classes)}.")


def parquet_layout(settings: TrainSettings) -> ParquetLayout:
    from ...data.catalog.named import is_named
    from ...data.formats.parquet import file_layout, folder_layout
    from ...data.formats.source import identify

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
