"""Tables whose columns already have types: data frames, and the Arrow batches of a Parquet file."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...errors import InputError
from ..options import ReadOptions
from ..table import BLOCK_CELLS, Block, Table, column_names
from .source import check_width

NAME = "The data frame"


def read_frame(frame: pd.DataFrame, options: ReadOptions, *, has_header: bool = True) -> Table:
    check_width(NAME, frame.shape[1], options)
    if not frame.shape[1]:
        raise InputError(f"{NAME} has no columns.")
    notes: list[str] = []
    columns, unnamed = column_names(frame.columns, notes)
    declared = [isinstance(dtype, pd.CategoricalDtype) for dtype in frame.dtypes]
    categorical = frozenset(name for name, is_category in zip(columns, declared, strict=True) if is_category)
    return Table(NAME, columns, _blocks(frame), notes, {"format": "data frame"}, has_header, unnamed, categorical)


def _blocks(frame: pd.DataFrame) -> Iterator[Block]:
    columns = [plain_column(_to_arrow(column)) for _, column in frame.items()]
    step = max(1000, 8 * BLOCK_CELLS // len(columns))
    for start in range(0, len(frame), step):
        stop = min(start + step, len(frame))
        yield Block([column[start:stop] for column in columns], np.arange(start, stop) + 1)


def _to_arrow(column: pd.Series) -> pa.Array:
    try:
        converted = pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError, UnicodeError, TypeError):  # a mix of numbers, words and other objects
        texts = [None if gone else _valid(str(cell)) for cell, gone in zip(column, column.isna(), strict=True)]
        return pa.array(texts, pa.large_string())
    return converted.combine_chunks() if isinstance(converted, pa.ChunkedArray) else converted


def _valid(text: str) -> str:
    return text.encode(errors="replace").decode()


def plain_column(column: pa.Array) -> pa.Array:
    """One of five types: trimmed text, integer, float, boolean, or timestamp in UTC."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        return plain_column(column.dictionary_decode())
    if pa.types.is_integer(kind) or pa.types.is_boolean(kind) or kind in (pa.float32(), pa.float64()):
        return column
    if pa.types.is_floating(kind) or pa.types.is_decimal(kind):
        return column.cast(pa.float64(), safe=False)
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return column.cast(pa.timestamp("s"), safe=False)
    if pa.types.is_duration(kind):
        return pa.array(column.to_numpy(zero_copy_only=False) / np.timedelta64(1, "h"))
    try:
        if pa.types.is_nested(kind):
            raise pa.ArrowNotImplementedError
        text = column.cast(pa.large_string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        text = pa.array([None if cell is None else str(cell) for cell in column.to_pylist()], pa.large_string())
    return pc.utf8_trim_whitespace(text).fill_null("")
