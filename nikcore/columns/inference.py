"""Which kind a column is: by its type or, for strings, by what they spell."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa

from ..dates import last_year_of, zone_in
from .cells import Column, distinct, is_blank, name_of, naming
from .kinds import (
    DateColumn,
    EmbeddingColumn,
    LevelColumn,
    NumberColumn,
    has_month_first,
    read_dates,
    zone_name,
    zone_of,
)
from .ngrams import NgramColumn
from .text import is_free_text

_NUMBERS = ("boolean", "integer", "floating", "mixed-integer-float", "decimal", "timedelta")
_FEW_VALUES, _MOST_CODES = 10, 100


def infer_columns(frame: pd.DataFrame, typed: bool = False) -> list[Column]:
    """Columns that can read the frame's cells, and are not yet fitted. In a `typed` frame all strings are text."""
    columns = []
    for name, cells in frame.items():
        with naming(name):
            columns.append(_by_type(cells) or (NgramColumn() if typed else _by_spelling(cells)))
    return columns


def _by_type(cells: pd.Series) -> Column | None:
    dtype = cells.dtype
    if dtype.kind in "biufm":
        return NumberColumn()
    if dtype.kind == "M":
        return DateColumn(zone=zone_of(cells))
    if isinstance(dtype, pd.CategoricalDtype):
        return LevelColumn(tuple(map(name_of, dtype.categories.tolist())) if dtype.ordered else ())
    if pa.types.is_fixed_size_list(arrow := getattr(dtype, "pyarrow_dtype", pa.null())):
        return EmbeddingColumn(np.zeros(arrow.list_size))
    if isinstance(dtype, pd.StringDtype):
        return None
    first, held = next(iter(cells.dropna()[:1]), None), pd.api.types.infer_dtype(cells)
    if isinstance(first, list | np.ndarray):
        return EmbeddingColumn(np.zeros(len(first)))
    if held in ("date", "datetime", "datetime64"):
        return DateColumn(zone=zone_name(getattr(first, "tzinfo", None)) or zone_in(str(first)))
    if held in ("period", "interval") or pa.types.is_dictionary(arrow):
        return LevelColumn()
    return NumberColumn() if held in _NUMBERS else None


def _by_spelling(cells: pd.Series) -> Column:
    names = [name_of(value) for value in distinct(cells)[0]]
    texts = [name for name in names if not is_blank(name)]
    if not texts:
        return LevelColumn()
    if _are_amounts(texts, has_blanks=len(texts) < len(names)):
        return NumberColumn()
    if all(not np.isnan(read_dates(some)).all(axis=1).any() for some in (texts[:10], texts[:: 1 + len(texts) // 300])):
        both = read_dates(texts)
        if not np.isnan(both).any(axis=0).all():  # one order reads them all
            zone = next(filter(None, map(zone_in, texts[:300])), "")
            return DateColumn(1, zone, has_month_first(texts, both), last_year_of(cells.name, texts))
    return NgramColumn() if is_free_text(names, len(cells)) else LevelColumn()


def _are_amounts(texts: list[str], has_blanks: bool) -> bool:
    """Whole numbers are strings on purpose, unless a "?" among many made them so."""
    try:
        numbers = np.array([float(text) for text in texts])
    except ValueError:
        return False
    if not np.isfinite(numbers).all() or any(re.match(r"0\d|.*_", text) for text in texts):
        return False
    if not (numbers % 1).any():
        return has_blanks and len(texts) > _FEW_VALUES
    # A program writes amounts with a fixed number of decimals or with no final zero: 2.10 beside 2.9 is a version.
    decimals = [text.strip().partition(".")[2] for text in texts]
    is_padded = any(len(part) > 1 and part.endswith("0") for part in decimals)
    return len(texts) > _MOST_CODES or not is_padded or len({len(part) for part in decimals if part}) == 1
