"""How each kind of column becomes coordinates. Text has a file of its own."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from ..dates import LAST_YEAR, local_to_utc, parse_date, zone_in
from ..stored import stored
from .cells import Column, distinct, is_blank, name_of
from .ngrams import NgramColumn

UNSEEN = -1
"""The code of a level that was rare in training, or not there."""
_DAY = 86_400
_TRUTH = {"true": "1", "false": "0"}


@stored
@dataclass(frozen=True)
class NumberColumn(Column):
    """Numbers as they are, booleans as 0 and 1, and durations in days."""

    kind: ClassVar[str] = "number"

    def encode(self, cells: pd.Series, out: np.ndarray) -> None:
        cells = cells.infer_objects() if cells.dtype == object else cells
        if cells.dtype.kind == "M" and cells.notna().any():
            raise ValueError("it holds dates, and held numbers in training")
        if cells.dtype.kind in "OU":
            values, codes = distinct(cells)
            out[:, 0] = np.array([*map(_number, values), np.nan])[codes]
        else:
            numbers = cells / pd.Timedelta(days=1) if cells.dtype.kind == "m" else cells
            out[:, 0] = numbers.to_numpy(dtype=float, na_value=np.nan)
        if np.isinf(out).any():
            raise ValueError(f"the row at position {np.isinf(out).argmax()} holds infinity; make it NaN or a number")


def _number(value: Any) -> float:
    if not isinstance(value, str):
        return float(value)
    return np.nan if is_blank(value) else float(_TRUTH.get(value.lower(), value))


@stored
@dataclass(frozen=True)
class LevelColumn(Column):
    """A category, as each cell's position among the levels. Untidy names have their n-grams after that."""

    kind: ClassVar[str] = "category"
    levels: tuple[str, ...] = ()
    loose: bool = False
    """No two values in training differed only by case, spaces or padding, so new cells may differ in those."""
    names: NgramColumn | None = None

    def with_levels(self, kept: list[str], seen: list[str]) -> Self:
        """Levels are sorted, as numbers if they all are. An ordered category keeps the order that it declares."""
        levels = sorted(kept)
        if set(kept) <= set(self.levels):
            levels = sorted(kept, key={name: place for place, name in enumerate(self.levels)}.__getitem__)
        elif all(isinstance(_value(name), float) for name in kept):
            levels.sort(key=_value)
        return replace(self, levels=tuple(levels), loose=len(set(map(_value, seen))) == len(seen))

    @property
    def width(self) -> int:
        return 1 + (self.names.width if self.names else 0)

    @property
    def vectors(self) -> int:
        return self.names.vectors if self.names else 0

    def encode(self, cells: pd.Series, out: np.ndarray) -> None:
        values, codes = distinct(cells)
        out[:, 0] = np.array([*map(self._place, values), np.nan])[codes]
        if self.names:
            self.names.encode(cells, out[:, 1:])

    def _place(self, value: Any) -> int:
        """A cell may have changed its type since training, as "01067" does when it is read as a number."""
        if isinstance(value, str) and value in self.places:
            return self.places[value]
        name = name_of(value)
        alike = self._by_value.get(_value(name), [])
        if isinstance(value, str):
            return alike[0] if alike and self.loose and not re.fullmatch(r".*\.\d*[1-9]\d*", name) else UNSEEN
        if len(alike) > 1:
            first, second = (self.levels[place] for place in alike[:2])
            raise ValueError(f"{value} could be the level {first!r} or {second!r}; give the column as strings")
        return alike[0] if alike else UNSEEN

    @cached_property
    def places(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.levels)}

    @cached_property
    def _by_value(self) -> dict[Any, list[int]]:
        places: dict[Any, list[int]] = {}
        for place, name in enumerate(self.levels):
            places.setdefault(_value(name), []).append(place)
        return places


def _value(name: str) -> Any:
    """What is left of a level when a reader guesses its type. A float would round a long code."""
    text = " ".join(name.casefold().split()).removesuffix(" 00:00:00")
    text = _TRUTH.get(text, text)
    return float(text) if re.fullmatch(r"[+-]?0*\d{1,15}(\.\d*)?", text) else text


@stored
@dataclass(frozen=True)
class DateColumn(Column):
    """Days since 1970 (UTC), the time of day and, if training went round them, the day of the week and of the year."""

    kind: ClassVar[str] = "date"
    cycles: int = 1
    zone: str | None = None
    """That of the training times, or "" if they had none. New times with none are in it."""
    month_first: bool | None = None
    last_year: int | None = LAST_YEAR
    """The latest that a year of two digits stands for."""
    low: float = -np.inf
    high: float = np.inf
    """The days are held between these."""

    @property
    def width(self) -> int:
        return 1 + self.cycles

    def encode(self, cells: pd.Series, out: np.ndarray) -> None:
        days = self.days(cells)
        parts = days.clip(self.low, self.high), np.round(days % 1, 6), (days // 1 + 3) % 7, days // 1 % 365.2425 // 1
        out[:] = np.transpose(parts[: self.width])

    def days(self, cells: pd.Series) -> np.ndarray:
        if cells.dtype.kind in "iuf" and cells.notna().any():
            raise ValueError("it holds numbers, and held dates in training")
        if cells.dtype.kind == "M":
            seconds, zones, codes = as_seconds(cells), [zone_of(cells)], np.zeros(len(cells), int)
        else:
            values, codes = distinct(cells)
            texts = [str(value) for value in values]
            seconds, zones = np.append(self._read(texts), np.nan)[codes], [*map(zone_in, texts), ""]
        if self.zone == "" and (stated := set(zones) - {"", "UTC"}):
            raise ValueError(
                f"its times have the zone {min(stated)}, and had none in training; "
                "convert them to the training times' clock, and remove the zone with .dt.tz_localize(None)"
            )
        if self.zone and self.zone != "UTC" and "" in zones:
            seconds = np.where((np.array(zones) == "")[codes], local_to_utc(seconds, self.zone), seconds)
        return seconds / _DAY

    def _read(self, texts: list[str]) -> np.ndarray:
        both = read_dates(texts, self.last_year)
        month_first = has_month_first(texts, both) if self.month_first is None else self.month_first
        seconds = both[:, int(bool(month_first))]
        for text in (texts[at] for at in np.flatnonzero(np.isnan(seconds))):
            if not is_blank(text):
                order = "" if month_first is None else f" with the {'month' if month_first else 'day'} first"
                raise ValueError(f"{text[:60]!r} is no date{order}; mend it or make it empty")
        return seconds


def read_dates(texts: list[str], last_year: int | None = LAST_YEAR) -> np.ndarray:
    """Seconds (texts × 2), with the day first and with the month first."""
    return np.reshape([parse_date(text, last_year) for text in texts], (-1, 2))


def has_month_first(texts: list[str], both: np.ndarray) -> bool | None:
    """None if it makes no difference."""
    days, months = (~np.isnan(both)).sum(axis=0)
    if days != months:
        return bool(months > days)
    if not len(doubtful := np.flatnonzero(np.abs(both[:, 0] - both[:, 1]) > 0)):
        return None
    if (text := texts[doubtful[0]]).count(".") < 2:  # those who write points put the day first
        raise ValueError(f"{text!r} could have the day or the month first; convert the column with pd.to_datetime")
    return False


def as_seconds(cells: pd.Series) -> np.ndarray:
    """Of a column of datetimes. A time with a zone counts in UTC."""
    moments = cells.to_numpy(dtype="datetime64[s]", na_value=np.datetime64("NaT"))
    return np.asarray((moments - np.datetime64(0, "s")) / np.timedelta64(1, "s"))


def zone_of(cells: pd.Series) -> str:
    """Of a column of datetimes: a name, an offset, or "" for none."""
    zone = getattr(getattr(cells.dtype, "pyarrow_dtype", cells.dtype), "tz", None)
    if zone is None or isinstance(zone, str):
        return zone or ""
    return zone_name(zone) or zone_in(str(pd.Timestamp("2000-01-01", tz=zone)))


def zone_name(zone: Any) -> str | None:
    """In zoneinfo's form, or in that of pytz, which pandas 2 uses."""
    return getattr(zone, "key", None) or getattr(zone, "zone", None)


@stored
@dataclass(frozen=True)
class EmbeddingColumn(Column):
    """Cells that each hold a vector. They are centred, and scaled as one block to a mean squared length of 1."""

    kind: ClassVar[str] = "embedding"
    centre: np.ndarray
    scale: float = 1.0

    @property
    def width(self) -> int:
        return len(self.centre)

    @property
    def vectors(self) -> int:
        return self.width

    def encode(self, cells: pd.Series, out: np.ndarray) -> None:
        out[:] = np.nan_to_num((self.read(cells) - self.centre) / self.scale)

    def read(self, cells: pd.Series) -> np.ndarray:
        """(rows × width), with NaN for an empty cell."""
        present = cells.notna().to_numpy()
        matrix = np.full((len(cells), self.width), np.nan)
        if present.any():
            rows = pa.table({"": cells[present]})[0].cast(pa.list_(pa.float64(), self.width)).combine_chunks()
            matrix[present] = rows.flatten().to_numpy(zero_copy_only=False).reshape(-1, self.width)
        if np.isinf(matrix).any():
            raise ValueError("it holds infinity; make it NaN or a number")
        return matrix
