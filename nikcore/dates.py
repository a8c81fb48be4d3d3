"""Dates as people and programs write them, as seconds since 1970 (UTC)."""

import math
import re
import unicodedata
from collections.abc import Sequence
from datetime import date, datetime, timedelta, timezone, tzinfo
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd

from .spelling import tidy

LAST_YEAR = 2068
"""The latest year that two digits stand for, unless a column shows otherwise. It is POSIX's."""

_DAY = 86_400
_EPOCH = date(1970, 1, 1).toordinal()
_NO_DATE = (math.nan, math.nan)

# No two of these give one name to different months, as Croatian and Czech do.
_LANGUAGES = "de de_AT fr fr_CA es pt it nl ca ro da nb sv fi pl cs sk sl hu et lv el tr ru uk bg sr id ms hi he ar"
_MONTH_NAMES = "january february march april may june july august september october november december"
_ENGLISH = {name[:n]: month for month, name in enumerate(_MONTH_NAMES.split(), 1) for n in (3, 4, 9)}
_FILLERS = frozenset({"st", "nd", "rd", "th", "of", "er", "o", "de", "del", "feira", "den", "г", "года", "р", "r"})

_ZONES: dict[str, dict[str, float]] = {
    "UTC": {"z": 0, "ut": 0, "utc": 0, "gmt": 0},
    "Europe/London": {"bst": 1},
    "Europe/Lisbon": {"wet": 0, "west": 1},
    "Europe/Berlin": {"cet": 1, "cest": 2, "mez": 1, "mesz": 2},
    "Europe/Athens": {"eet": 2, "eest": 3},
    "America/St_Johns": {"nst": -3.5, "ndt": -2.5},
    "America/Halifax": {"ast": -4, "adt": -3},
    "America/New_York": {"est": -5, "edt": -4, "et": math.nan},
    "America/Chicago": {"cst": -6, "cdt": -5, "ct": math.nan},
    "America/Denver": {"mst": -7, "mdt": -6, "mt": math.nan},
    "America/Los_Angeles": {"pst": -8, "pdt": -7, "pt": math.nan},
    "America/Anchorage": {"akst": -9, "akdt": -8},
    "Australia/Adelaide": {"acst": 9.5, "acdt": 10.5},
    "Australia/Sydney": {"aest": 10, "aedt": 11},
    "Pacific/Auckland": {"nzst": 12, "nzdt": 13},
    "": {"hst": -10, "cot": -5, "art": -3, "brt": -3, "wat": 1, "cat": 2, "sast": 2, "eat": 3, "msk": 3, "trt": 3}
    | {"gst": 4, "pkt": 5, "ist": 5.5, "ict": 7, "wib": 7, "wita": 8, "wit": 9, "awst": 8, "hkt": 8, "myt": 8}
    | {"pht": 8, "sgt": 8, "jst": 9, "kst": 9},
}
"""Abbreviations with their hours east of UTC, under the zone whose clocks change between them. NaN is either."""
_ABBREVIATIONS = {name: (zone, hours) for zone, names in _ZONES.items() for name, hours in names.items()}

_OFFSET = r"(?:utc|gmt)? ?([+-])([0-9]{1,2}):?([0-9]{2})?"
_ZONE = rf"{_OFFSET}|[a-z]+/[a-z_/-]+|(?:{'|'.join(_ABBREVIATIONS)})\b"
ZONED = rf"(?i)(:[0-9]{{2}}(?:[.,][0-9]+)?(?: ?[ap]\.?m\b\.?| uhr)?) ?[(\[]?(?:{_ZONE})"
"""Finds a time that states its zone, in Python and in Arrow. Its first group is the end of the time itself."""
_TIME = re.compile(
    r"(?:t|:|,? (?:(?:at|um|om|à|a las|às|alle|kl\.|в|-) )?)(?P<hour>[0-9]{1,2}):(?P<minute>[0-5][0-9])"
    r"(?::(?P<second>[0-5][0-9])(?:[.,][0-9]+)?)?(?: ?(?P<half>[ap])\.?m\b\.?| uhr)?"
    rf"(?: ?[(\[]?(?P<zone>{_ZONE})[)\]]?(?: [a-z]{{3,5}}| \([a-z ]+\)|\[[a-z_/-]+\])?)?(?P<year> [12][0-9]{{3}})?$"
)
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ")
_YEAR = "[12][0-9]{3}|9999|0001"
"""Warehouses mark an open end with the last year or the first."""
_RECENT = "(?:19|20)[0-9]{2}"
_YEAR_LAST = re.compile(rf"([0-9]{{1,2}})([-/.]) ?([0-9]{{1,2}})\2 ?({_YEAR}|[0-9]{{2}})")
_ONE_WAY = [
    re.compile(pattern)
    for pattern in (
        rf"(?P<y>{_YEAR})([-/.]) ?(?P<m>[0-9]{{1,2}})\2 ?(?P<d>[0-9]{{1,2}})\.?",
        r"(?P<y>[0-9]{4})-(?P<m>[0-9]{2})-(?P<d>[0-9]{2})/[0-9]{4}-[0-9]{2}-[0-9]{2}",  # a week, as pandas writes it
        r"(?P<y>[12][0-9]{3}) ?[年년] ?(?P<m>[0-9]{1,2}) ?[月월](?: ?(?P<d>[0-9]{1,2}) ?[日일]"
        r" ?(?:\(\w\)|\w曜日|\w요일|(?:星期|周|週)\w)?)?",
        rf"(?P<y>{_YEAR})[-/](?P<m>[0-9]{{2}})",
        rf"(?P<y>{_RECENT})(?:[-/]|[- ]?m)(?P<m>[0-9]{{1,2}})",
        rf"(?P<m>[0-9]{{1,2}})(?:[-/]|(?<=[0-9]{{2}})\.)(?P<y>{_RECENT})",
        r"(?P<y>[12][0-9]{3})[- ]?q(?P<q>[1-4])",
        r"q(?P<q>[1-4])[- /]?(?P<y>[12][0-9]{3})",
    )
]
_ISO_WEEK = re.compile(r"[12][0-9]{3}-w[0-9]{2}(?:-[1-7])?")
_CODE = re.compile(r"[A-Z]{2,}-?[0-9]+")
"""PRO-2020 is a product, though pro is December in Czech."""
_TOKEN = re.compile(r"[0-9]+|[^0-9 .,/'’-]+")
_BIRTH = re.compile(r"birth|born|(?<![a-z])dob(?![a-z])|geb[uo]|naiss|nacim|nasc|urodz|född|føds|рожд|出生|生年", re.I)
_DEADLINE = re.compile(r"expir|matur|due|until|deadline|retire", re.I)


def parse_date(text: str, last_year: int | None = LAST_YEAR) -> tuple[float, float]:
    """The moment if the day comes first, and if the month does. NaN where that is no date.

    A week, month or quarter stands for its start. A year of two digits is the latest such year up to `last_year`,
    where None is the present one.
    """
    if not 6 <= len(text) <= 80 or (_CODE.fullmatch(text) and text.rstrip("-0123456789").lower() not in _ENGLISH):
        return _NO_DATE
    text = _WEEKDAY.sub("", tidy(text).lower())
    time = _TIME.search(text)
    fields = _fields(text[: time.start()] + (time["year"] or "") if time else text)
    if fields is None:
        return _NO_DATE
    written, readings = fields
    year = int(written)
    if len(written) == 2:
        last_year = last_year or date.today().year
        year = last_year - (last_year - year) % 100
    moments = [_moment(year, month, day, time) for month, day in readings]
    return moments[0], moments[-1]


def last_year_of(name: object, texts: Sequence[str]) -> int | None:
    """The `last_year` for a column with that name and those distinct texts: 50 years after the middle of its dates.

    Nobody is born in the future. Other years of two digits get the century that keeps them closest together, and then
    nearest to the present, where a year ahead counts as ten years back, except for deadlines.
    """
    if _BIRTH.search(str(name)):
        return None
    sample = texts[:: 1 + len(texts) // 300]
    early, late = (np.fmax(*np.reshape([parse_date(t, last) for t in sample], (-1, 2)).T) for last in (1999, 2099))
    early, late = (1970 + (moments[~np.isnan(late)] / _DAY + 0.5) // 365.2425 for moments in (early, late))
    now, ahead = date.today().year, 1 if _DEADLINE.search(str(name)) else 10
    usual = (late > 1900) & (late < 2200)  # not an open end
    if not usual.any():
        return LAST_YEAR
    windows = [np.where(late[usual] <= last, late[usual], np.fmin(early, late)[usual]) for last in range(now, now + 51)]
    years = min(windows, key=lambda years: (np.ptp(years), np.maximum(now - years, ahead * (years - now)).min()))
    return max(int(years.min() + years.max()) // 2 + 50, min(int(years.max()), now + 50), now)


def zone_in(text: str) -> str:
    """The zone that a time states, as a name or an offset such as +02:00, or "" if it states none."""
    time = _TIME.search(tidy(text).lower())
    if not time or not time["zone"]:
        return ""
    zone, hours = _zone(time["zone"])
    minutes = abs(round(60 * hours)) if math.isfinite(hours) else 0
    return zone or (f"{'-' if hours < 0 else '+'}{minutes // 60:02}:{minutes % 60:02}" if minutes else "UTC")


def local_to_utc(seconds: np.ndarray, zone: str) -> np.ndarray:
    """`zone` is a name or an offset. An hour that the clocks repeat or skip is taken as winter time."""
    rules: str | tzinfo = timezone(timedelta(hours=_zone(zone)[1])) if re.fullmatch(_OFFSET, zone) else zone
    clock = np.nan_to_num(seconds).clip(-2e9, 7e9)  # zones have no rules for an open end such as the year 9999
    times = pd.DatetimeIndex(clock.astype("datetime64[s]"))
    local = times.tz_localize(rules, ambiguous=False, nonexistent=pd.Timedelta(hours=1))
    return np.asarray(seconds - clock + local.as_unit("s").asi8)


def _fields(text: str) -> tuple[str, list[tuple[int, int]]] | None:
    """The year as it is written, and the month and day under each order that the text allows."""
    if match := _YEAR_LAST.fullmatch(text):
        first, second = int(match[1]), int(match[3])
        is_a_version = match[2] == "." and len(match[4]) == 2 and len(text) != 8  # 1.2.10
        return None if is_a_version else (match[4], [(second, first), (first, second)])
    for pattern in _ONE_WAY:
        if match := pattern.fullmatch(text):
            found = match.groupdict()
            month = 3 * int(found["q"]) - 2 if "q" in found else int(found["m"])
            return found["y"], [(month, int(found.get("d") or 1))]
    if _ISO_WEEK.fullmatch(text):
        try:
            day = date.fromisoformat(text.upper())
        except ValueError:
            return None
        return str(day.year), [(day.month, day.day)]
    return _with_a_month_name(text)


def _with_a_month_name(text: str) -> tuple[str, list[tuple[int, int]]] | None:
    tokens = [token for token in _TOKEN.findall(text) if token not in _FILLERS]
    shape = "".join({1: "n", 2: "n", 4: "y"}.get(len(t), "?") if t.isascii() and t.isdigit() else "w" for t in tokens)
    if shape in ("wnwy", "wnwn", "wwny") and _unaccented(tokens[0]) in _names("days"):
        tokens, shape = tokens[1:], shape[1:]
    elif shape in ("nwyw", "ywnw") and _unaccented(tokens[-1]) in _names("days"):
        tokens, shape = tokens[:-1], shape[:-1]
    # Spreadsheets show a month as Jun-23, while Jun 23 is a day.
    shapes = {"nwy": "dmy", "nwn": "dmy", "wny": "mdy", "ywn": "ymd", "wy": "my", "yw": "ym"}
    order = shapes.get(shape) or {"wn": "my", "wnn": "mdy"}.get(shape if re.search("[-'’,]", text) else "")
    found = dict(zip(order or "", tokens, strict=False))
    years = rf"[0-9]{{2}}|{_YEAR if 'd' in found else _RECENT}"
    if not found or not re.fullmatch(years, found["y"]):
        return None
    month = _ENGLISH.get(found["m"]) or _names("months").get(_unaccented(found["m"]))
    return (found["y"], [(month, int(found.get("d", 1)))]) if month else None


@cache
def _names(unit: str) -> dict[str, int]:
    """The names of the "months" or "days", in full and in short. Those that could mean two have the number 0."""
    from babel import Locale

    names = {"mrz": 3, "maerz": 3} if unit == "months" else {}  # as German spreadsheets and keyboards have it
    for language in _LANGUAGES.split():
        forms = getattr(Locale.parse(language), unit)
        for form in (forms[context][width] for context in forms for width in ("wide", "abbreviated")):
            for number, name in form.items():
                word = _unaccented(next(t for t in _TOKEN.findall(f"{name.lower()} ?") if t not in {"de", "d"}))
                names[word] = number if names.get(word, number) == number else 0
    return names


def _unaccented(word: str) -> str:
    return "".join(letter for letter in unicodedata.normalize("NFKD", word) if not unicodedata.combining(letter))


@cache
def _named_zones() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones()}


def _zone(text: str) -> tuple[str, float]:
    """A zone's name if it has one, and its hours east of UTC if they are fixed."""
    if offset := re.fullmatch(_OFFSET, text):
        return "", (int(offset[2]) + int(offset[3] or 0) / 60) * (-1 if offset[1] == "-" else 1)
    return _ABBREVIATIONS.get(text) or (_named_zones().get(text, ""), math.nan)


def _moment(year: int, month: int, day: int, time: re.Match[str] | None) -> float:
    try:
        midnight = float((date(year, month, day).toordinal() - _EPOCH) * _DAY)
    except ValueError:
        return math.nan
    if time is None:
        return midnight
    hour = int(time["hour"]) % 12 + 12 * (time["half"] == "p") if time["half"] else int(time["hour"])
    clock = midnight + (hour * 60 + int(time["minute"])) * 60 + int(time["second"] or 0)
    zone, hours = _zone(time["zone"] or "utc")
    if zone and math.isnan(hours):
        local = datetime(year, month, day, hour % 24, int(time["minute"]))
        hours = (ZoneInfo(zone).utcoffset(local) or timedelta()) / timedelta(hours=1)
    return clock - round(3600 * hours) if hour <= 24 and abs(hours) < 24 else math.nan
