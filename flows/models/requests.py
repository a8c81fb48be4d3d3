"""What a served model is asked, and what it answers. A logged model uses these names and no others."""

import base64
from typing import IO, Any

import numpy as np
import pandas as pd

from ..data.picture import blank_png
from ..data.schema import ColumnType
from ..errors import InputError
from ..system.environment import is_request
from .model import Model, load_model

__all__ = ["InputError", "answer", "csv_cells", "example_request", "load_model", "long_codes_as_text"]

_MADE_UP: dict[str, list[Any]] = {
    "number": [1.5, 2.5, 3.5],
    "boolean": [True, False, True],
    "date": ["2001-01-31", "2001-02-28", "2001-03-31"],
    "category": ["first level", "second level", "third level"],
    "text": ["Some free text", "More free text", "Other free text"],
    "picture": [base64.b64encode(blank_png()).decode()] * 3,
}


def answer(model: Model, request: pd.DataFrame, coverage: float | None = None, quantiles: Any = ()) -> pd.DataFrame:
    """What `nik predict` writes, from the prediction on."""
    if len(request) == 1 and all(map(_is_a_column_of_text, cells := request.to_numpy()[0])):
        request = pd.DataFrame(dict(zip(request.columns, cells, strict=True)))  # MLflow took the columns for one row
    levels = quantiles if len(quantiles) else None  # MLflow's default for a list cannot be None
    token = is_request.set(True)
    try:
        return model.answer(request, coverage, levels)
    finally:
        is_request.reset(token)


def csv_cells(body: IO[str]) -> pd.DataFrame:
    """Every cell as the text that was sent, for the model to read as it reads a file."""
    try:
        cells = pd.read_csv(body, header=None, dtype=str, na_filter=False)
    except ValueError as error:
        raise InputError(f"The request cannot be read as CSV with a header: {error}") from error
    return cells[1:].set_axis(cells.iloc[0].str.strip().tolist(), axis="columns").reset_index(drop=True)


def long_codes_as_text(value: Any) -> Any:
    """Parsed JSON, in which whole numbers that a float would round are text."""
    if isinstance(value, dict):
        return {name: long_codes_as_text(item) for name, item in value.items()}
    if isinstance(value, list):
        return [long_codes_as_text(item) for item in value]
    return str(value) if isinstance(value, int) and abs(value) > 2**53 else value


def example_request(model: Model) -> pd.DataFrame:
    """Three rows that are made up from the columns' types, since more people can read a registry than the data."""
    return pd.DataFrame({column.source: _made_up(column) for column in model.needed_types})


def _made_up(column: ColumnType) -> list[Any]:
    if column.item_of:
        return [str([number] * column.item_of[2]) for number in _MADE_UP["number"]]
    return _MADE_UP[column.kind]


def _is_a_column_of_text(cell: Any) -> bool:
    return isinstance(cell, list | np.ndarray) and len(cell) > 0 and all(isinstance(item, str) for item in cell)
