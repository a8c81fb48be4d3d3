"""Run a training flow from start to end: check it, start what it needs, and call it."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...data.dataset import load_dataset
from ...errors import InputError
from ...runtime.launch import Call, launch
from ...runtime.progress import Progress
from ...settings.train import TrainSettings
from .checks import check_settings, goal_of, parquet_layout, splitter_of

if TYPE_CHECKING:
    from .record import TrainResult


def run_train(
    settings: TrainSettings, *, frame: Any = None, workspace: str | Path | None = None, progress: Progress | None = None
) -> TrainResult:
    """Train on `settings.data`, or on `frame` under that name. Bad input is refused before any server starts."""
    check_settings(settings, has_file=frame is None)
    loaded = {}
    if settings.runner == "dask":
        if frame is not None:
            raise InputError("The runner dask reads Parquet files. Save the data frame as Parquet, or leave it out.")
        parquet_layout(settings)
    else:
        loaded[settings.data] = dataset = load_dataset(settings.data if frame is None else frame, settings.options)
        goal_of(settings, dataset.target, dataset.class_totals)
        if settings.methods[1:]:
            splitter_of(dataset, settings.seed)
    with launch(workspace, Call(progress or Progress(), loaded)) as session:
        from .flow import train_flow

        return session.run(train_flow, settings)
