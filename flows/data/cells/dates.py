"""Dates as people type them. Each cell is read both ways, day first and month first, as seconds since 1970 (UTC)."""

import math
import re
from contextlib import suppress
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..table import as_text, distinct
from ..text import tidy
from .numbers import Readings, empty_amounts

_DAY = 86_400
_EPOCH = date(1970, 1, 1).toordinal()
_SPREADSHEET_EPOCH = date(1899, 12, 30).toordinal()
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:n]: month for month, name in enumerate(_MONTH_NAMES.split(), 1) for n in (3, 4, 9)}

_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ")
_TIME = re.compile(
    r"(?:t|,? )([0-9]{1,2}):([0-5][0-9])(?::([0-5][0-9])(?:[.,][0-9]+)?)?(?: ?([ap])\.?m\.?)?"
    r"(?: ?(?:z|utc|gmt|([+-])([0-9]{2}):?([0-9]{2})?))?$"
)
_YEAR = "[12][0-9]{3}|9999|0001"
"""Warehouses mark an open end with the last year or the first."""
_YEAR_FIRST = re.compile(rf"({_YEAR})(?:([-/.])([0-9]{{1,2}})\2([0-9]{{1,2}})|[-/]([0-9]{{2}}))")
_YEAR_FIRST_CJK = re.compile(r"([12][0-9]{3})[年년] ?([0-9]{1,2})[月월] ?([0-9]{1,2})[日일]")
_YEAR_LAST = re.compile(rf"([0-9]{{1,2}})([-/.]) ?([0-9]{{1,2}})\2 ?({_YEAR}|[0-9]{{2}})")
_DAY_THEN_NAME = re.compile(r"(?P<d>[0-9]{1,2})(?:st|nd|rd|th|\.)?[- /]?(?P<m>[a-z]{3,9})\.?,?[- /]?(?P<y>[0-9]{2,4})")
_NAME_THEN_DAY = re.compile(r"(?P<m>[a-z]{3,9})\.?[- ](?:(?P<d>[0-9]{1,2})(?:st|nd|rd|th)?,?[- ])?(?P<y>[12][0-9]{3})")
_QUARTER = re.compile(r"([12][0-9]{3})[- ]?q([1-4])|q([1-4])[- /]?([12][0-9]{3})", re.IGNORECASE)
_WEEK = re.compile(r"([0-9]{4}-[0-9]{2}-[0-9]{2})/[0-9]{4}-[0-9]{2}-[0-9]{2}")
_ISO_WEEK = re.compile(r"[12][0-9]{3}-W[0-9]{2}(?:-[1-7])?")
_ZONE = r"(?i):[0-9]{2}(?:[.,][0-9]+)? ?(?:[ap]\.?m\.? ?)?(?P<zone>z|utc|gmt|[+-][0-9]{2}:?(?:[0-9]{2})?)$"


def parse_date(cell: str) -> tuple[float, float]:
    """The moment if the day comes first, and if the month does. NaN where that is no date."""
    if not 6 <= len(cell) <= 50:
        return math.nan, math.nan
    text, seconds = _WEEKDAY.sub("", tidy(cell).lower()), 0.0
    if time := _TIME.search(text):
        hour = int(time[1]) % 12 + 12 * (time[4] == "p") if time[4] else int(time[1])
        offset = (int(time[6]) * 60 + int(time[7] or 0)) * (-1 if time[5] == "-" else 1) if time[5] else 0
        seconds = (hour * 60 + int(time[2]) - offset) * 60 + int(time[3] or 0) if hour <= 24 else math.nan
        text = text[: time.start()]
    moment = math.nan
    if match := _YEAR_LAST.fullmatch(text):
        first, second, year = int(match[1]), int(match[3]), match[4]
        if match[2] != "." or len(year) == 4 or len(text) == 8:  # 1.2.10 is a version
            return _midnight(year, second, first) + seconds, _midnight(year, first, second) + seconds
    elif match := _YEAR_FIRST.fullmatch(text):
        moment = _midnight(match[1], int(match[3] or match[5]), int(match[4] or 1))
    elif match := _YEAR_FIRST_CJK.fullmatch(text):
        moment = _midnight(match[1], int(match[2]), int(match[3]))
    elif match := _DAY_THEN_NAME.fullmatch(text) or _NAME_THEN_DAY.fullmatch(text):
        moment = _midnight(match["y"], _MONTHS.get(match["m"], 0), int(match["d"] or 1))
    return moment + seconds, moment + seconds


def is_date(cell: str) -> bool:
    return not all(map(math.isnan, parse_date(cell)))


def _midnight(year: str, month: int, day: int) -> float:
    full_year = int(year) if len(year) > 2 else int(year) + (2000 if int(year) < 69 else 1900)
    try:
        return float((date(full_year, month, day).toordinal() - _EPOCH) * _DAY)
    except ValueError:
        return math.nan


def read_dates(column: pa.Array) -> Readings:
    """`first` is the reading with the day first, `second` with the month first."""
    try:
        seconds = stored_seconds(pc.if_else(pc.equal(column, ""), None, column).cast(pa.timestamp("us")))
        return Readings(seconds, seconds, np.isnan(seconds))
    except pa.ArrowInvalid:
        texts, which = distinct(column)
        both = np.array([parse_date(_first_day(text)) for text in texts], dtype=float).reshape(-1, 2)[which]
        return Readings(both[:, 0], both[:, 1], empty_amounts(texts)[which])


def _first_day(text: str) -> str:
    """A quarter or a week, as pandas or ISO 8601 writes it, stands for its start."""
    if quarter := _QUARTER.fullmatch(text):
        return f"{quarter[1] or quarter[4]}-{3 * int(quarter[2] or quarter[3]) - 2:02}"
    if _ISO_WEEK.fullmatch(text):
        with suppress(ValueError):
            return str(date.fromisoformat(text))
    return week[1] if (week := _WEEK.fullmatch(text)) else text


def zone_of(column: pa.Array) -> str | None:
    """The zone or the first offset that these times state, "" if they state none, and None if all are empty."""
    if pa.types.is_timestamp(column.type):
        return None if column.null_count == len(column) else column.type.tz or ""
    texts = as_text(column)
    if not len(texts := texts.filter(pc.match_substring_regex(texts, "[0-9]"))):
        return None
    zones = pc.extract_regex(texts, _ZONE).drop_null()
    zone = zones[0]["zone"].as_py().upper() if len(zones) else ""
    return "UTC" if zone in ("Z", "GMT") or (zone and not zone.strip("+-:0")) else zone


def has_no_zone(column: pa.Array) -> np.ndarray:
    if pa.types.is_timestamp(column.type):
        return np.full(len(column), not column.type.tz)
    return ~np.asarray(pc.match_substring_regex(column, _ZONE))


def local_to_utc(seconds: np.ndarray, zone: str) -> np.ndarray:
    """`zone` is a name or an offset. An hour that the clocks repeat or skip is taken as winter time."""
    if offset := re.fullmatch(r"([+-][0-9]{2}):?([0-9]{2})?", zone):
        zone = f"{offset[1]}:{offset[2] or '00'}"
    clock = np.nan_to_num(seconds).clip(-2e9, 7e9)  # zones have no rules for an open end such as the year 9999
    local = pd.DatetimeIndex(as_datetimes(clock)).tz_localize(zone, ambiguous=False, nonexistent=pd.Timedelta(hours=1))
    return np.asarray(seconds - clock + local.as_unit("s").asi8)


def stored_seconds(column: pa.Array) -> np.ndarray:
    moments = column.to_numpy(zero_copy_only=False).astype("datetime64[s]")
    return np.asarray((moments - np.datetime64(0, "s")) / np.timedelta64(1, "s"))


def number_as_date(number: float) -> float:
    """A date that lost its format: a spreadsheet's day count (1927 to 2119), or digits such as 20240131."""
    if 10_000 <= number < 80_000:
        return float(round((number + _SPREADSHEET_EPOCH - _EPOCH) * _DAY))
    if 19_000_000 < number < 22_000_000 and number.is_integer():
        return _midnight(str(int(number) // 10_000), int(number) // 100 % 100, int(number) % 100)
    return math.nan


def as_datetimes(seconds: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(seconds), np.datetime64("NaT", "s"), np.nan_to_num(seconds).astype("datetime64[s]"))
