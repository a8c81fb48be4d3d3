"""The commands as Python functions. `nikflows` offers these by name, and imports each only when it is used."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import pandas as pd

from .data.options import ReadOptions
from .errors import WorkError

if TYPE_CHECKING:
    from .models.model import Model

Data: TypeAlias = str | Path | pd.DataFrame
_FRAME_NAME = "table"


def read_table(data: Data, **options: Any) -> pd.DataFrame:
    """Read a labelled table as `nik inspect` does: typed feature columns, then the label as text.

    `options` are that command's flags, such as `label="species"` or `drop=["notes"]`. Its warnings become Python
    warnings. A `group` column is kept, as numbers, before the label.
    """
    from .data.dataset import load_dataset

    read = ReadOptions.of(options)
    dataset = load_dataset(data, read)
    _warn(dataset.warnings)
    table = dataset.as_typed()
    for name, role in dataset.left_out.items():
        if role == "the group":
            table[name] = pd.factorize(dataset.groups)[0]
    table[dataset.label] = pd.array(dataset.labels, dtype="str")
    return table.set_axis(data.index[dataset.row_numbers - 1]) if isinstance(data, pd.DataFrame) else table


def compare(
    data: Data,
    *,
    methods: str | Sequence[str] | Mapping[str, Mapping[str, Any]] | None = None,
    workspace: str | Path | None = None,
    fresh: bool = False,
    **settings: Any,
) -> pd.DataFrame:
    """Compare methods by cross-validation, as `nik compare` does, and return one row for each.

    `settings` are that command's flags, such as `folds=5` or `label="species"`. The columns are `method`, `params`,
    `run_id`, `error`, and the mean and `_std` of each score. A method that fails has its reason in `error`.
    """
    from .pipelines.compare.launch import run_compare
    from .results import ALWAYS_REPORTED
    from .settings.compare import CompareSettings
    from .settings.yaml_files import validated

    frame = data if isinstance(data, pd.DataFrame) else None
    values = {"data": _FRAME_NAME if frame is not None else data, **settings}
    checked = validated(CompareSettings, values | ({} if methods is None else {"methods": methods}))
    result = run_compare(checked, frame=frame, workspace=workspace, fresh=fresh)
    if len(result.failures) == len(result.cells):
        raise WorkError(f"Every method failed. {result.failures[0].name}: {result.failures[0].error}")
    _warn([*result.warnings, *(f"{cell.name} failed: {cell.error}" for cell in result.failures)])
    rows = [
        {"method": cell.method}
        | {name: value for m in ALWAYS_REPORTED for name, value in ((m, cell.mean(m)), (f"{m}_std", cell.std(m)))}
        | {"params": cell.params, "run_id": cell.run_id, "error": cell.error}
        for cell in result.cells
    ]
    return pd.DataFrame(rows)


def train(data: Data, out: str | Path | None = None, *, workspace: str | Path | None = None, **settings: Any) -> Model:
    """Fit a network on all rows as a tracked flow, as `nik train` does, and return the model.

    `settings` are that command's flags, such as `method="wstar"`, `params={"width": 600}` or `register="churn"`.
    """
    from .pipelines.train.launch import run_train
    from .settings.train import TrainSettings
    from .settings.yaml_files import validated

    frame = data if isinstance(data, pd.DataFrame) else None
    checked = validated(TrainSettings, {"data": _FRAME_NAME if frame is not None else data, "out": out, **settings})
    result = run_train(checked, frame=frame, workspace=workspace)
    _warn(result.warnings)
    return result.model


def _warn(texts: Sequence[str]) -> None:
    for text in texts:
        warnings.warn(text, stacklevel=3)
