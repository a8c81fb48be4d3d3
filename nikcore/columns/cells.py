"""What every kind of column shares: its interface, and its cells whatever their type."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import pyarrow as pa

from ..spelling import MISSING_AMOUNT

FEWEST_ROWS = 5
"""Unless rows may be kept, nothing is stored that fewer distinct rows have."""
TEXT = pd.StringDtype(na_value=np.nan)
"""The `str` of pandas 3. In pandas 2 that name turns an empty cell into the word nan."""
_EMPTY, _FIRST = np.array([-1]), np.array([0])


class Column:
    kind: ClassVar[str]

    @property
    def width(self) -> int:
        return 1

    @property
    def vectors(self) -> int:
        """How many of its coordinates, counted from the last, form one vector."""
        return 0

    def encode(self, cells: pd.Series, out: np.ndarray) -> None:
        """Fill `out` (rows × width). An empty cell is NaN, and the origin of a vector."""
        raise NotImplementedError


def as_frame(X: Any) -> pd.DataFrame | None:
    """`X` as a pandas frame, if it is a frame of any library. pandas cannot work on Arrow's views of strings."""
    if not isinstance(X, pd.DataFrame):
        if not (hasattr(X, "__arrow_c_stream__") and hasattr(X, "columns")):
            return None
        table = pa.table(X)
        return table.cast(pa.schema([field.with_type(_plain(field.type)) for field in table.schema])).to_pandas()
    for place, dtype in enumerate(X.dtypes.to_numpy()):
        if isinstance(dtype, pd.ArrowDtype) and (plain := _plain(dtype.pyarrow_dtype)) != dtype.pyarrow_dtype:
            X = X.copy(deep=False)
            X.isetitem(place, pd.arrays.ArrowExtensionArray(pa.array(X.iloc[:, place].array).cast(plain)))
    return X


def _plain(type_: pa.DataType) -> pa.DataType:
    if pa.types.is_dictionary(type_) and pa.types.is_string_view(type_.value_type):
        return pa.dictionary(pa.int32(), pa.large_string(), type_.ordered)
    return pa.large_string() if pa.types.is_string_view(type_) else type_


def distinct(cells: pd.Series) -> tuple[list[Any], np.ndarray]:
    """The values that occur, and each cell's place among them: -1 for an empty one."""
    values = cells.array
    if len(values) == 1:  # many times quicker than hashing
        return ([], _EMPTY) if pd.isna(value := values[0]) is True else ([value], _FIRST)
    if isinstance(values, pd.Categorical):
        codes = values.codes.astype(np.intp)
        used = np.bincount(codes + 1, minlength=len(values.categories) + 1)[1:] > 0
        if used.all():
            return values.categories.tolist(), codes
        return values.categories[used].tolist(), np.append(used.cumsum() - 1, -1)[codes]
    codes, found = values.factorize()
    return found.tolist(), codes


def name_of(value: Any) -> str:
    """A level as text. One empty cell makes pandas turn whole numbers into floats, so 3.0 is the level 3."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def is_blank(text: str) -> bool:
    """Whether it stands for an empty cell among numbers or dates."""
    return text.strip().lower() in MISSING_AMOUNT


@contextmanager
def naming(column: Any) -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError, pa.ArrowException) as error:
        raise ValueError(f"The column {column!r} cannot be used: {str(error).partition(chr(10))[0]}.") from None
