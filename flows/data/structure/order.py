"""Finding the column that says when each row happened."""

import numpy as np
import pandas as pd

from .names import CALENDAR, EVENTS, INDIVIDUALS, MILESTONES, TRAITS, words

FEWEST_ROWS = 30
_FEWEST_INSTANTS = 5
_MOST_UNDATED = 0.1
"""Every row happened at some time. A column with more gaps dates something else, such as a cancellation."""
_YEAR = 365.25 * 86_400
_STAMPS = ((1900, 2100), (190_001, 210_012), (19_000_101, 21_001_231), (3e8, 4e9), (3e11, 4e12))
"""Years, 202401, 20240131, and Unix time in seconds and milliseconds."""


def find_order(columns: pd.DataFrame, groups: np.ndarray | None) -> list[str]:
    """The typed columns that could put the rows in order, with the likeliest first."""
    if len(columns) < FEWEST_ROWS:
        return []
    ranks = {str(name): _evidence(str(name), column, groups) for name, column in columns.items()}
    return sorted((name for name in ranks if ranks[name]), key=lambda name: -ranks[name])


def could_be_a_time(name: str) -> bool:
    return bool(set(words(name)) & (CALENDAR | EVENTS))


def as_numbers(column: pd.Series) -> np.ndarray:
    """Dates as seconds, and NaN for an empty cell."""
    values = column.to_numpy()
    return np.asarray((values - np.datetime64(0, "s")) / np.timedelta64(1, "s") if values.dtype.kind == "M" else values)


def _evidence(name: str, column: pd.Series, groups: np.ndarray | None) -> int:
    """0 for a column that orders nothing. The rows' own order counts most, then a date over a number, then the name."""
    is_date = column.dtype.kind == "M"
    if not is_date and (column.dtype.kind != "f" or not set(words(name)) & CALENDAR):
        return 0
    about, present = set(words(name)) - CALENDAR, column.notna().to_numpy()
    is_event = bool(about & EVENTS - {"created"})
    if about & TRAITS or (about & INDIVIDUALS and not is_event) or present.mean() < 1 - _MOST_UNDATED:
        return 0
    values = as_numbers(column)[present]
    if (instants := len(np.unique(values))) < _FEWEST_INSTANTS:
        return 0
    is_named, is_sorted = not about or bool(about & EVENTS), _is_sorted(values)
    if is_date:
        # A log that is in no order is seldom as long as a generation, or that of milestones as long as a career.
        years, groups = 3 if about & MILESTONES else 25, None if groups is None else groups[present]
        found = is_named or is_sorted or not _describes_a_subject(values, years, groups)
    else:
        found = about <= EVENTS and _number_is_a_time(name, values, instants, is_sorted, groups is not None)
    return found * (1 + 4 * is_sorted + 2 * is_date + is_named)


def _is_sorted(values: np.ndarray) -> bool:
    """Either way, and but for some rows that were entered late."""
    return bool(abs(np.corrcoef(pd.Series(values).rank(), np.arange(len(values)))[0, 1]) > 0.95)


def _describes_a_subject(seconds: np.ndarray, years: int, groups: np.ndarray | None) -> bool:
    """Dates that span more than so many `years`, as births do, or that never change within a group."""
    if np.subtract(*np.quantile(seconds, [0.95, 0.05])) > years * _YEAR:
        return True
    return groups is not None and bool(pd.Series(seconds).groupby(groups).nunique().max() == 1)


def _number_is_a_time(name: str, values: np.ndarray, instants: int, is_sorted: bool, has_groups: bool) -> bool:
    """A number that is called a time may be a duration, and a year a vintage, so the name alone is not enough."""
    stamp = next((at for at, (low, high) in enumerate(_STAMPS) if low <= values.min() and values.max() <= high), None)
    if stamp is None:
        return is_sorted and instants >= 2 * _FEWEST_INSTANTS and values[0] < values[-1]
    if stamp > 0 or words(name) in (["time"], ["date"]):
        return True
    # A few years are levels. Many, in order or as one series after another for each country, are a history.
    steps = np.diff(values)
    in_series = not has_groups and (steps > 0).sum() >= 8 * (steps < 0).sum()
    return instants >= 2 * _FEWEST_INSTANTS and bool(is_sorted or in_series)
