"""Columns of dates. Each cell is read both ways, day first and month first, as seconds since 1970 (UTC)."""

import math

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nikcore.dates import LAST_YEAR, ZONED, parse_date, zone_in

from ..table import as_text, distinct
from .numbers import Readings, empty_amounts

UNIX_UNITS = {"s": 1, "ms": 1000}
_DAY = 86_400
_SPREADSHEET_1970 = 25_569


def is_date(cell: str) -> bool:
    return not all(map(math.isnan, parse_date(cell)))


def read_dates(column: pa.Array, last_year: int | None = LAST_YEAR) -> Readings:
    """`first` is the reading with the day first, `second` with the month first."""
    try:
        seconds = stored_seconds(pc.if_else(pc.equal(column, ""), None, column).cast(pa.timestamp("us")))
        return Readings(seconds, seconds, np.isnan(seconds))
    except pa.ArrowInvalid:
        texts, which = distinct(column)
        both = np.array([parse_date(text, last_year) for text in texts], dtype=float).reshape(-1, 2)[which]
        return Readings(both[:, 0], both[:, 1], empty_amounts(texts)[which])


def zone_of(column: pa.Array) -> str | None:
    """The first zone or offset that these times state, "" if they state none, and None if all are empty."""
    if pa.types.is_timestamp(column.type):
        return None if column.null_count == len(column) else column.type.tz or ""
    texts = as_text(column)
    if not len(texts := texts.filter(pc.match_substring_regex(texts, "[0-9]"))):
        return None
    zoned = texts.filter(pc.match_substring_regex(texts, ZONED))
    return zone_in(zoned[0].as_py()) if len(zoned) else ""


def has_no_zone(column: pa.Array) -> np.ndarray:
    if pa.types.is_timestamp(column.type):
        return np.full(len(column), not column.type.tz)
    return ~np.asarray(pc.match_substring_regex(column, ZONED))


def stored_seconds(column: pa.Array) -> np.ndarray:
    moments = column.to_numpy(zero_copy_only=False).astype("datetime64[s]")
    return np.asarray((moments - np.datetime64(0, "s")) / np.timedelta64(1, "s"))


def on_the_clock(column: pa.Array) -> pa.Array:
    if pa.types.is_timestamp(column.type):
        return pc.local_timestamp(column)
    return pc.replace_substring_regex(column, f"{ZONED}.*?( [12][0-9]{{3}})?$", r"\1\5")


def number_as_date(number: float, unit: str = "") -> float:
    """A date that lost its format: a spreadsheet's day count (1927 to 2119), digits such as 20240131, or Unix time."""
    if unit or 9e8 < abs(number) < 4.2e12:
        return number / UNIX_UNITS[unit or ("s" if 0 < number < 4.2e9 else "ms")]
    if 10_000 <= number < 80_000:
        return float(round((number - _SPREADSHEET_1970) * _DAY))
    if 19_000_000 < number < 22_000_000 and number.is_integer():
        return parse_date(f"{number // 10_000:.0f}-{number // 100 % 100:.0f}-{number % 100:.0f}")[0]
    return math.nan


def as_datetimes(seconds: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(seconds), np.datetime64("NaT", "s"), np.nan_to_num(seconds).astype("datetime64[s]"))
