"""Tables whose columns already have types: data frames, and the Arrow batches of a Parquet file."""

from __future__ import annotations

import base64
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nikcore.columns.cells import TEXT

from ...errors import InputError
from ..options import ReadOptions
from ..picture import is_picture_content
from ..schema import MONTH_HOURS, READING
from ..table import BLOCK_CELLS, Block, Table, column_names
from .source import check_width

NAME = "The data frame"


# Converting one registers pandas' types with Arrow, which else reads a stored period as a bare number.
pa.array(pd.period_range("2000", periods=1))


def as_pandas(data: Any) -> Any:
    """A Polars, Arrow or other frame as one of pandas. Anything else stays as it is."""
    if isinstance(data, pd.DataFrame | pd.Series) or not hasattr(data, "__arrow_c_stream__"):
        return data
    try:
        table = pa.table(data)
    except pa.ArrowException as error:
        raise InputError(f"{NAME} cannot be read as a table ({error}).") from error
    # Arrow's own types keep whole numbers with empty cells exact.
    return table.to_pandas(types_mapper=lambda kind: pd.ArrowDtype(kind) if pa.types.is_integer(kind) else None)


def read_frame(frame: pd.DataFrame, options: ReadOptions, *, has_header: bool = True, reading: int = READING) -> Table:
    check_width(NAME, frame.shape[1], options)
    if not frame.shape[1]:
        raise InputError(f"{NAME} has no columns.")
    notes: list[str] = []
    columns, unnamed = column_names(frame.columns, notes)
    declared = [isinstance(dtype, pd.CategoricalDtype) for dtype in frame.dtypes]
    categorical = frozenset(name for name, is_category in zip(columns, declared, strict=True) if is_category)
    blocks = _blocks(frame, reading)
    return Table(NAME, columns, blocks, notes, {"format": "data frame"}, has_header, unnamed, categorical)


def _blocks(frame: pd.DataFrame, reading: int) -> Iterator[Block]:
    columns = [plain_column(_to_arrow(column, reading), reading) for _, column in frame.items()]
    step = max(1000, 8 * BLOCK_CELLS // len(columns))
    for start in range(0, len(frame), step):
        stop = min(start + step, len(frame))
        yield Block([column[start:stop] for column in columns], np.arange(start, stop) + 1)


def _to_arrow(column: pd.Series, reading: int) -> pa.Array:
    if reading > 1 and isinstance(getattr(column.dtype, "categories", None), pd.IntervalIndex):
        column = column.cat.rename_categories(str)  # an empty cell would turn (0, 18] into (0.0, 18.0]
    try:
        converted = pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError, UnicodeError, TypeError):  # a mix of numbers, words and other objects
        texts = [None if gone else _valid(str(cell)) for cell, gone in zip(column, column.isna(), strict=True)]
        return pa.array(texts, pa.large_string())
    return converted.combine_chunks() if isinstance(converted, pa.ChunkedArray) else converted


def _valid(text: str) -> str:
    return text.encode(errors="replace").decode()


def plain_column(column: pa.Array, reading: int = READING) -> pa.Array:
    """One of five types: trimmed text, integer, float, boolean, or timestamp in seconds."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        return plain_column(column.dictionary_decode(), reading)
    if reading == 1 and isinstance(kind, pa.BaseExtensionType) and kind.extension_name.startswith("pandas."):
        return plain_column(column.storage)
    if pa.types.is_integer(kind) or pa.types.is_boolean(kind) or kind in (pa.float32(), pa.float64()):
        return column
    if isinstance(kind, pa.BaseExtensionType) and kind.extension_name in ("pandas.period", "pandas.interval"):
        cells = pd.Series(kind.to_pandas_dtype().__from_arrow__(column))
        return plain_column(pa.array(cells.dt.start_time if "period" in kind.extension_name else cells.astype(TEXT)))
    if pa.types.is_decimal(kind) and reading > 1:  # databases keep long codes so, and BigQuery with nine decimals
        with suppress(pa.ArrowInvalid):
            return column.cast(pa.int64())
        with suppress(pa.ArrowInvalid):
            return plain_column(column.cast(pa.decimal256(76, 0)).cast(pa.large_string()))
    if pa.types.is_floating(kind) or pa.types.is_decimal(kind):
        return column.cast(pa.float64(), safe=False)
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return column.cast(pa.timestamp("s", getattr(kind, "tz", None) if reading > 1 else None), safe=False)
    if pa.types.is_duration(kind):
        return pa.array(column.to_numpy(zero_copy_only=False) / np.timedelta64(1, "h"))
    if pa.types.is_interval(kind) and reading > 1:  # as DuckDB and PostgreSQL's drivers give a duration
        hours = [
            cell and MONTH_HOURS * cell.months + 24 * cell.days + cell.nanoseconds / 3.6e12 for cell in column.tolist()
        ]
        return pa.array(hours, pa.float64())
    if _holds_pictures(column):
        return pa.array([base64.b64encode(cell or b"") for cell in column.to_pylist()], pa.large_string())
    try:
        if pa.types.is_nested(kind):
            raise pa.ArrowNotImplementedError
        text = column.cast(pa.large_string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        text = pa.array([None if cell is None else str(cell) for cell in column.to_pylist()], pa.large_string())
    return pc.utf8_trim_whitespace(text).fill_null("")


def _holds_pictures(column: pa.Array) -> bool:
    is_bytes = pa.types.is_binary(column.type) or pa.types.is_large_binary(column.type)
    return is_bytes and any(is_picture_content(cell.as_py()) for cell in column.drop_null()[:20])
