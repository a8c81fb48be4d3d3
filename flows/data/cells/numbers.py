"""Numbers as people type them. Each cell is read both ways, with a decimal point and with a decimal comma."""

from __future__ import annotations

import math
import re
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..schema import MONTH_HOURS
from ..table import distinct
from ..text import MISSING_AMOUNT, tidy

LARGEST_NUMBER = 1e150
"""Squares of larger numbers overflow."""

HOURS = "h:mm"
"""The unit of times of day and of durations."""

_CURRENCY = r"[$€£¥₹₽₩¢]|[A-Z]{1,2}\$|(?:USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|kr\.?|Rs\.?) "
_AMOUNT = re.compile(
    rf"(?P<sign>[+-]?) ?(?P<currency>{_CURRENCY})? ?(?P<inner_sign>[+-]?)"
    r"(?P<digits>[0-9](?:[0-9.,' ]*[0-9])?\.?|[.,][0-9]+)(?P<exponent>[eE][+-]?[0-9]{1,3})?(?P<late_sign>-?)"
    r" ?(?P<unit>%|‰|[$€£¥₹₽₩¢]|°[CF]?|[^\W\d_]{1,12}\.?(?:(?:/[^\W\d_]{1,6})?(?<=m)[23]|/[^\W\d_]{1,6})?)?"
)
_CLOCK = re.compile(r"-?([0-9]{1,5}):([0-5][0-9])(?::([0-5][0-9](?:\.[0-9]+)?))?(?: ?([ap])m)?", re.IGNORECASE)
_DURATION = re.compile(
    r"-?[0-9]+ days?,? \+?[0-9]{1,2}:[0-9]{2}:[0-9]{2}(?:\.[0-9]+)?"  # as pandas, Python and PostgreSQL write it
    r"|-?P(?:[0-9]+D)?T(?=[0-9])(?:[0-9]+H)?(?:[0-9]+M)?(?:[0-9.]+S)?"  # ISO 8601
)
_DAYS_AND_CLOCK = re.compile(r"(-?)([0-9]{1,5})\.([0-9]{2}):([0-5][0-9]):([0-5][0-9](?:\.[0-9]+)?)")  # .NET
_SPAN = r"([0-9]+(?:\.[0-9]+)?) ?([a-z]+)"
_SPANS = re.compile(rf"-?{_SPAN}(?:,? ?(?:and )?{_SPAN}){{1,5}}")
_ISO_DAYS = re.compile(r"P([0-9]+)([DW])")
_IN_HOURS: dict[str, float] = {"w": 168, "week": 168, "d": 24, "day": 24, "h": 1, "hr": 1, "hour": 1, HOURS: 1}
_IN_HOURS["ms"] = 1 / 3.6e6
_IN_HOURS |= dict.fromkeys(("m", "min", "minute"), 1 / 60) | dict.fromkeys(("s", "sec", "second"), 1 / 3600)
_IN_HOURS |= dict.fromkeys(("month", "mon"), MONTH_HOURS) | dict.fromkeys(("year", "yr"), 12 * MONTH_HOURS)
_WITH_POINT = re.compile(
    r"(?:[0-9]*|[1-9][0-9]{0,2}([,' ])[0-9]{3}(?:\1[0-9]{3})*|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3})(?:\.[0-9]*)?"
)
_WITH_COMMA = re.compile(r"(?:[0-9]*|[1-9][0-9]{0,2}([.' ])[0-9]{3}(?:\1[0-9]{3})*)(?:,[0-9]+)?")
_PUNCTUATION = str.maketrans({"−": "-", "–": "-", "’": "'"})
_NO_POINT_GROUPS = str.maketrans("", "", ",' ")
_NO_COMMA_GROUPS = str.maketrans(",", ".", ".' ")
_INFINITE = frozenset(sign + word for sign in ("", "+", "-") for word in ("inf", "infinity", "∞"))
_MISSING_CELLS = pa.array(["", "?", "NA", "N/A", "NaN", "nan", "NULL", "null", "-", "."], pa.large_string())
_IS_MISSING, _NO_CELL = pc.SetLookupOptions(_MISSING_CELLS), pa.scalar(None, pa.large_string())
_NOTHING = (math.nan, math.nan, "")


@dataclass(frozen=True)
class Readings:
    """A text column's value in each row under two conventions, NaN where the cell cannot be read that way."""

    first: np.ndarray
    second: np.ndarray
    empty: np.ndarray
    units: np.ndarray | None = None

    @property
    def readable(self) -> np.ndarray:
        return ~(np.isnan(self.first) & np.isnan(self.second))

    @property
    def ambiguous(self) -> np.ndarray:
        return (self.first != self.second) & ~np.isnan(self.first) & ~np.isnan(self.second)

    @property
    def evidence(self) -> tuple[np.ndarray, np.ndarray]:
        """The cells that can be read only the first way, and only the second way."""
        no_first, no_second = np.isnan(self.first), np.isnan(self.second)
        return no_second & ~no_first, no_first & ~no_second

    def values(self, *, prefer_second: bool) -> np.ndarray:
        preferred, other = (self.second, self.first) if prefer_second else (self.first, self.second)
        return np.where(np.isnan(preferred), other, preferred)


def parse_number(cell: str) -> tuple[float, float, str]:
    """The value if the decimal mark is a point, the value if it is a comma, and the unit beside it."""
    if len(cell) > 400:
        return _NOTHING
    text = (cell if cell.isascii() and cell.isprintable() else tidy(cell).translate(_PUNCTUATION)).strip()
    if text.lower() in _INFINITE:
        return math.inf, math.inf, ""
    if clock := _CLOCK.fullmatch(text):
        hours = int(clock[1]) % 12 + 12 * (clock[4].lower() == "p") if clock[4] else int(clock[1])
        time = (hours + int(clock[2]) / 60 + float(clock[3] or 0) / 3600) * (-1 if text[0] == "-" else 1)
        return time, time, HOURS
    if (duration := _duration(text)) is not None:
        return duration, duration, HOURS
    if days := _ISO_DAYS.fullmatch(text):
        return float(days[1]), float(days[1]), days[2].lower()
    bracketed = text.startswith("(") and text.endswith(")")
    match = _AMOUNT.fullmatch(text[1:-1].strip() if bracketed else text)
    if not match or (match["currency"] and match["unit"]):
        return _NOTHING
    signs = match["sign"] + match["inner_sign"] + match["late_sign"] + "-" * bracketed
    if len(signs) > 1:
        return _NOTHING
    digits, exponent, unit = (
        match["digits"],
        match["exponent"] or "",
        (match["currency"] or match["unit"] or "").strip(),
    )
    point = float(signs + digits.translate(_NO_POINT_GROUPS) + exponent) if _WITH_POINT.fullmatch(digits) else math.nan
    comma = float(signs + digits.translate(_NO_COMMA_GROUPS) + exponent) if _WITH_COMMA.fullmatch(digits) else math.nan
    if exponent and not math.isnan(point + comma):  # nobody groups thousands in exponent notation
        point, comma = (point, math.nan) if "." in digits else (math.nan, comma) if "," in digits else (point, comma)
    divisor = 100 if unit == "%" else 1  # as a spreadsheet stores it
    return point / divisor, comma / divisor, unit


def _duration(text: str) -> float | None:
    """In hours. Units must fall, as in 2h 45m, since 3d5d is a code."""
    if _DURATION.fullmatch(text):
        with suppress(ValueError, OverflowError):
            return float(pd.Timedelta(text) / pd.Timedelta(hours=1))
    if clock := _DAYS_AND_CLOCK.fullmatch(text):
        text = clock.expand(r"\1\2d \3h \4m \5s")
    if not _SPANS.fullmatch(text):
        return None
    spans = [(float(count), _IN_HOURS.get(unit_key(unit), math.nan)) for count, unit in re.findall(_SPAN, text)]
    if not all(larger > smaller for (_, larger), (_, smaller) in pairwise(spans)):
        return None
    return sum(count * hours for count, hours in spans) * (-1 if text[0] == "-" else 1)


def is_number(cell: str) -> bool:
    point, comma, _ = parse_number(cell)
    return not (math.isnan(point) and math.isnan(comma))


def read_numbers(column: pa.Array) -> Readings:
    """`first` is the reading with a decimal point, `second` with a decimal comma."""
    return read_plain_numbers(column) or read_numbers_one_by_one(column)


def stored_numbers(column: pa.Array) -> np.ndarray:
    return np.asarray(column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))


def plain_values(column: pa.Array) -> tuple[np.ndarray, str] | None:
    """The usual case in compiled code: the values and their decimal mark, if there are no units and no grouping."""
    present = pc.if_else(pc.is_in(column, options=_IS_MISSING), _NO_CELL, column)
    with suppress(pa.ArrowInvalid):
        return present.cast(pa.float64()).to_numpy(zero_copy_only=False), "."
    if not pc.any(pc.match_substring(present, ".")).as_py():
        with suppress(pa.ArrowInvalid):
            return pc.replace_substring(present, ",", ".").cast(pa.float64()).to_numpy(zero_copy_only=False), ","
    return None


def read_plain_numbers(column: pa.Array) -> Readings | None:
    if (plain := plain_values(column)) is None:
        return None
    values, mark = plain
    place = pc.find_substring(column, mark).to_numpy()
    other = np.where(place >= 0, np.nan, values)
    rows = np.flatnonzero((place >= 0) & (place == pc.binary_length(column).to_numpy() - 4) & (np.abs(values) >= 1))
    if len(rows):  # only these could be thousands, as in 1.234
        pattern = rf"^[+-]?[1-9][0-9]{{0,2}}[{mark}][0-9]{{3}}$"
        rows = rows[pc.match_substring_regex(column.take(rows), pattern).to_numpy(zero_copy_only=False)]
        other[rows] = np.round(values[rows] * 1000)
    first, second = (values, other) if mark == "." else (other, values)
    return Readings(first, second, np.isnan(values))


def read_numbers_one_by_one(column: pa.Array) -> Readings:
    texts, which = distinct(column)
    parsed = [parse_number(text) for text in texts]
    point, comma = (np.array([reading[i] for reading in parsed], dtype=float)[which] for i in (0, 1))
    units = np.array([unit for _, _, unit in parsed], dtype=object)
    return Readings(point, comma, empty_amounts(texts)[which], units[which] if any(units) else None)


def in_hours(readings: Readings) -> Readings:
    """Among durations, `3 days` and `27m` are durations too."""
    if readings.units is None:
        return readings
    hours = {unit: _IN_HOURS.get(unit_key(unit)) for unit in set(readings.units)}
    factors = np.array([hours[unit] or 1 for unit in readings.units])
    units = np.array([HOURS if hours[unit] else unit for unit in readings.units], dtype=object)
    return Readings(factors * readings.first, factors * readings.second, readings.empty, units)


def unit_key(unit: str) -> str:
    """1 year and 2 years have one unit; 1 m and 1 ms do not."""
    word = unit.casefold().rstrip(".")
    return word.removesuffix("s") if len(word) > 2 else word


def empty_amounts(texts: list[str]) -> np.ndarray:
    return np.array([len(text) < 12 and tidy(text).lower() in MISSING_AMOUNT for text in texts], dtype=bool)
