"""How each kind of column becomes floats. An empty cell becomes NaN.

Each kind is fitted from a tally of its cells, and tallies add up over any split of the rows.
"""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from ..storage.stored import stored

UNSEEN = -1
"""The code of a level that training did not have."""

_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\W_]{2,30}")
_MOST_WORDS, _FEWEST_WORDS = 300, 30
_WORD_CELLS = 2**25
"""A long table keeps fewer words, so that their columns stay within about this many cells."""


@stored
@dataclass(frozen=True)
class NumberColumn:
    """Numbers as they are, booleans as 0 and 1, and durations in days."""

    width: ClassVar[int] = 1

    @staticmethod
    def tally(cells: pd.Series) -> Counter[Any]:
        return Counter()

    @classmethod
    def fit(cls, tally: Counter[Any], dtype: Any, rows: int) -> Self:
        return cls()

    def encode(self, cells: pd.Series, out: np.ndarray) -> None:
        cells = cells.infer_objects() if cells.dtype == object else cells
        if cells.dtype.kind == "M" and cells.notna().any():
            raise ValueError("it holds dates, and held numbers in training")
        numbers = cells / pd.Timedelta(days=1) if cells.dtype.kind == "m" else cells
        out[:, 0] = numbers.to_numpy(dtype=float, na_value=np.nan)
        if np.isinf(out).any():
            raise ValueError(f"the row at position {np.isinf(out).argmax()} holds infinity; make it NaN or a number")


@stored
@dataclass(frozen=True)
class LevelColumn:
    """A category, as each cell's position among all the levels of training."""

    levels: tuple[str, ...]
    width: ClassVar[int] = 1

    @staticmethod
    def tally(cells: pd.Series) -> Counter[Any]:
        return Counter(_names(pd.factorize(cells)[1]))

    @classmethod
    def fit(cls, tally: Counter[Any], dtype: Any, rows: int) -> Self:
        """Levels are sorted, as numbers if they all are. An ordered category keeps its own order."""
        if getattr(dtype, "ordered", False) and tally.keys() <= set(ordered := _names(dtype.categories)):
            return cls(tuple(name for name in dict.fromkeys(ordered) if name in tally))
        names = sorted(tally)
        try:
            return cls(tuple(sorted(names, key=float)))
        except ValueError:
            return cls(tuple(names))

    def encode(self, cells: pd.Series, out: np.ndarray) -> None:
        values = cells.array
        codes, found = (values.codes, values.categories) if isinstance(values, pd.Categorical) else values.factorize()
        places = [self._places.get(name, UNSEEN) for name in _names(found)]
        out[:, 0] = np.array([*places, np.nan])[codes]

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.levels)}


@stored
@dataclass(frozen=True)
class DateColumn:
    """Days since 1970, the time of day and, if training went round them, the day of the week and of the year."""

    first: float
    last: float

    @staticmethod
    def tally(cells: pd.Series) -> Counter[Any]:
        days = _days(cells.dropna())
        return Counter([float(days.min()), float(days.max())] if len(days) else [])

    @classmethod
    def fit(cls, tally: Counter[Any], dtype: Any, rows: int) -> Self:
        return cls(min(tally, default=0.0), max(tally, default=0.0))

    @property
    def width(self) -> int:
        return 2 + (self.last - self.first >= 7) + (self.last - self.first >= 360)

    def encode(self, cells: pd.Series, out: np.ndarray) -> None:
        days = _days(cells)
        # New rows are nearly always later than the training rows, and must not drift away from all of them.
        parts = days.clip(self.first, self.last), np.round(days % 1, 6), (days // 1 + 3) % 7, days // 1 % 365.2425 // 1
        out[:] = np.transpose(parts[: self.width])


@stored
@dataclass(frozen=True)
class TextColumn:
    """Free text, as 0 or 1 for each of its commonest words."""

    words: tuple[str, ...]

    @staticmethod
    def tally(cells: pd.Series) -> Counter[Any]:
        return Counter(word for text in cells.dropna() for word in words(str(text)))

    @classmethod
    def fit(cls, tally: Counter[Any], dtype: Any, rows: int) -> Self:
        ranked = sorted((-count, word) for word, count in tally.items() if 1 < count < rows)
        most = min(_MOST_WORDS, max(_FEWEST_WORDS, _WORD_CELLS // rows))
        return cls(tuple(sorted(word for _, word in ranked[:most])))

    @property
    def width(self) -> int:
        return max(len(self.words), 1)

    def encode(self, cells: pd.Series, out: np.ndarray) -> None:
        place = {word: index for index, word in enumerate(self.words)}
        out[:] = 0
        for row, text in zip(np.flatnonzero(cells.notna()), cells.dropna(), strict=True):
            out[row, [place[word] for word in words(str(text)) & place.keys()]] = 1


Column = NumberColumn | LevelColumn | DateColumn | TextColumn


def kind_of(cells: pd.Series) -> type[Column]:
    """By the column's type. Strings are levels, unless they are sentences that seldom repeat or written fractions."""
    if cells.dtype.kind in "biufm":
        return NumberColumn
    held = pd.api.types.infer_dtype(cells)
    if cells.dtype.kind == "M" or held in ("date", "datetime", "datetime64"):
        return DateColumn
    if held in ("boolean", "integer", "floating", "mixed-integer-float", "decimal", "timedelta"):
        return NumberColumn
    if held in ("categorical", "empty", "period", "interval"):
        return LevelColumn
    texts = _names(cells.dropna().unique())
    if texts and is_free_text(texts, len(cells)):
        return TextColumn
    try:
        numbers = [float(text) for text in texts]
    except ValueError:
        return LevelColumn
    return NumberColumn if any(number % 1 > 0 for number in numbers) else LevelColumn


def is_free_text(texts: list[str], rows: int) -> bool:
    """Whether the distinct `texts` of a column with so many rows are sentences, and not the names of levels."""
    sample = texts[:: 1 + len(texts) // 1000]
    length = np.mean([len(text.split()) + len(re.findall(r"[\u3040-\u9fff]", text)) / 2 for text in sample])
    return bool(length >= 3 and len(texts) >= 5 and (len(texts) > rows / 2 or (len(texts) > 300 and length >= 5)))


def words(text: str) -> set[str]:
    """The distinct words of a text. Scripts written without spaces count by character."""
    return set(_WORD.findall(text.casefold()))


def _names(values: Any) -> list[str]:
    """Levels as text. One empty cell makes pandas turn whole numbers into floats, so 3.0 is the level 3."""
    return [str(int(value) if isinstance(value, float) and value.is_integer() else value) for value in values.tolist()]


def _days(cells: pd.Series) -> np.ndarray:
    """A time with a zone counts in UTC."""
    if cells.dtype.kind in "iuf" and cells.notna().any():
        raise ValueError("it holds numbers, and held dates in training")
    times = cells if cells.dtype.kind == "M" else pd.to_datetime(cells.astype(object), utc=True, format="ISO8601")
    moments = times.to_numpy(dtype="datetime64[s]", na_value=np.datetime64("NaT"))
    return (moments - np.datetime64(0, "s")) / np.timedelta64(1, "D")
