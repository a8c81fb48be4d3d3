"""A short way from a frame of a few rows to a method's input. On one row, pandas and Arrow cost more than the method.

It takes only cells that have one reading, and numbers in their usual range. Anything else goes the long way.
"""

from __future__ import annotations

import re
import warnings
from collections.abc import Callable
from datetime import datetime
from functools import lru_cache, partial
from typing import Any

import numpy as np
import pandas as pd

from nikcore.columns.coding import FewRows
from nikcore.columns.standard import Scaled
from nikcore.methods import METHODS

from ..data.cells.columns import OddCells
from ..data.cells.levels import TRUTH, level_of
from ..data.cells.numbers import LARGEST_NUMBER
from ..data.cells.sentinels import is_fill
from ..data.schema import READING, ColumnType
from ..data.text import MISSING, key, tidy
from .drift import FEWEST_ROWS
from .novelty import UNSEEN_LEVELS, closed_levels, novelty_warning
from .predictor import Predictor, Ready

_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]{1,17})?")
_DAY = re.compile(r"(19|20)[0-9]{2}-[0-9]{2}-[0-9]{2}")
_PLAIN_NUMBERS = {float, int, bool, np.float64, np.int64, np.bool_}


class UnusualCellError(ValueError):
    """The frame must go the long way."""


class FewRowsReader:
    def __init__(self, model: Predictor) -> None:
        preprocessor, types = model.preprocessor, {column.name: column for column in model.needed_types}
        self._preprocessor, self._is_network = preprocessor, METHODS[model.method].closed_form
        self._names = list(preprocessor.source_columns if preprocessor.typed else preprocessor.columns)
        self._used = [
            (at, types[name], preprocessor.columns.get(name)) for at, name in enumerate(self._names) if name in types
        ]
        self._is_able = (
            model.schema.reading == READING
            and not preprocessor.encoders
            and bool(preprocessor.needed)
            and all(column.kind in _READERS and not column.item_of for _, column, _ in self._used)
        )
        if not self._is_able:
            return
        self._readers = [_remembering(partial(_READERS[column.kind], column)) for _, column, _ in self._used]
        is_number = [column.kind in ("number", "boolean") for _, column, _ in self._used]
        self._numbers, self._others = np.flatnonzero(is_number), np.flatnonzero(np.logical_not(is_number)).tolist()
        numeric = [self._used[at] for at in self._numbers]
        self._number_places = np.array([place for place, _, _ in numeric], int)
        self._needs_reading = np.array(
            [column.kind == "boolean" or bool(column.fills) for _, column, _ in numeric], bool
        )
        self._low, self._high = np.reshape([_usual_range(scaled) for _, _, scaled in numeric], (-1, 2)).T
        closed = closed_levels(preprocessor)
        self._levels = {at: closed[c.name] for at, (_, c, _) in enumerate(self._used) if c.name in closed}
        self._layout: tuple[pd.Index, np.ndarray | None] = (pd.Index([]), None)

    def read(self, frame: Any) -> Ready | None:
        """None unless it is a frame of too few rows for drift to show, with the model's names and usual cells."""
        if not (self._is_able and isinstance(frame, pd.DataFrame) and 0 < len(frame) < FEWEST_ROWS):
            return None
        if (places := self._places(frame.columns)) is None:
            return None
        cells = self._cells(frame)[:, places]
        numbers = np.full((len(cells), len(self._names)), np.nan)
        try:
            numbers[:, self._number_places] = self._read_numbers(cells[:, self._numbers])
            others = {self._used[at][0]: list(map(self._readers[at], cells[:, at])) for at in self._others}
        except (ValueError, TypeError, OverflowError):
            return None
        self._warn_of_levels(cells, others)
        rows = FewRows(numbers, others)
        if self._preprocessor.typed:
            return Ready(rows)
        matrix = self._preprocessor.standardiser(rows)
        return Ready(FewRows(matrix) if self._is_network else matrix)

    def _cells(self, frame: pd.DataFrame) -> np.ndarray:
        """One row is three times quicker as a series, unless that turns its codes into floats."""
        if len(frame) == 1 and ((row := frame.iloc[0]).dtype.kind == "O" or not self._others):
            return row.to_numpy(dtype=object)[None]
        return frame.to_numpy(dtype=object)

    def _warn_of_levels(self, cells: np.ndarray, others: dict[int, list[Any]]) -> None:
        novel = {}
        for at, known in self._levels.items():
            place, column, _ = self._used[at]
            if rows := [row for row, level in enumerate(others[place]) if level is not None and level not in known]:
                novel[column.name] = OddCells(len(rows), rows[0] + 1, str(cells[rows[0], at]).strip())
        if novel:
            warnings.warn(novelty_warning(UNSEEN_LEVELS, novel, "row {:,}".format), stacklevel=4)

    def _places(self, columns: pd.Index) -> np.ndarray | None:
        known, places = self._layout
        if columns is not known:
            position = {name: at for at, name in enumerate(columns.tolist())}
            found = [position.get(column.name, -1) for _, column, _ in self._used]
            places = np.array(found) if len(position) == len(columns) and -1 not in found else None
            self._layout = columns, places
        return places

    def _read_numbers(self, cells: np.ndarray) -> np.ndarray:
        are_plain = set(map(type, cells.flat)) <= _PLAIN_NUMBERS
        for at in np.flatnonzero(self._needs_reading | (not are_plain)):
            cells[:, at] = list(map(self._readers[self._numbers[at]], cells[:, at]))
        numbers = cells.astype(float)
        if ((numbers < self._low) | (numbers > self._high)).any():
            raise UnusualCellError
        return numbers


def _usual_range(scaled: Scaled | None) -> tuple[float, float]:
    low, high = (scaled.low, scaled.high) if scaled and scaled.low < scaled.high else (-np.inf, np.inf)
    return max(low, -LARGEST_NUMBER), min(high, LARGEST_NUMBER)


def _remembering(read: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Levels recur from one request to the next, and tidying one takes a few regular expressions."""
    of_text = lru_cache(256)(read)
    return lambda cell: of_text(cell) if type(cell) is str and len(cell) < 100 else read(cell)


def _is_empty(cell: Any) -> bool:
    return cell is None or cell is pd.NA or cell is pd.NaT or (isinstance(cell, float) and cell != cell)


def _number(column: ColumnType, cell: Any) -> float:
    if _is_empty(cell) or (type(cell) is str and not cell):
        return np.nan
    is_plain_text = type(cell) is str and _NUMBER.fullmatch(cell) and not column.unit and column.convention != ","
    if not (
        is_plain_text or (isinstance(cell, float | int | np.number | np.bool_) and not isinstance(cell, np.timedelta64))
    ):
        raise UnusualCellError
    return np.nan if column.fills and is_fill(np.array([float(cell)]), column.fills)[0] else float(cell)


def _boolean(column: ColumnType, cell: Any) -> float:
    if _is_empty(cell):
        return np.nan
    if isinstance(cell, str) and (truth := TRUTH.get(cell.lower())) is not None:
        return truth
    if isinstance(cell, int | float | np.integer | np.bool_) and cell in (0, 1):
        return float(cell)
    raise UnusualCellError


def _level(column: ColumnType, cell: Any) -> str | None:
    if _is_empty(cell):
        return None
    if not isinstance(cell, str | int | np.int64):
        raise UnusualCellError
    return level_of(str(cell), column)


def _text(column: ColumnType, cell: Any) -> str | None:
    if not (_is_empty(cell) or isinstance(cell, str)):
        raise UnusualCellError
    return None if _is_empty(cell) or key(cell) in MISSING else tidy(cell)


def _date(column: ColumnType, cell: Any) -> np.datetime64:
    if _is_empty(cell):
        return np.datetime64("NaT", "s")
    is_plain = _DAY.fullmatch(cell) if isinstance(cell, str) else isinstance(cell, datetime) and cell.tzinfo is None
    if not is_plain or column.zone or column.fills:
        raise UnusualCellError
    return np.datetime64(cell, "s")


_READERS: dict[str, Callable[[ColumnType, Any], Any]] = {
    "number": _number,
    "boolean": _boolean,
    "category": _level,
    "text": _text,
    "date": _date,
}
