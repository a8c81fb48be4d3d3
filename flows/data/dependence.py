"""How a column depends on its rows' groups and times, which a test of drift must allow for."""

import re

import numpy as np
import pandas as pd
from scipy import sparse

_CALENDAR_NAME = re.compile(
    r"year|yr|quarter|qtr|season|month|mnth|week|day|weekday|dow|hour|hr|(day|week|month|hour)of(year|month|week|day)"
)
_CALENDAR_PARTS = ("year", "month", "day", "day_of_week", "day_of_year", "hour")
_MOST_VALUES = 366


def group_size(sizes: np.ndarray) -> float:
    """The size of the average row's group."""
    return float(np.square(sizes, dtype=float).sum() / sizes.sum())


def group_correlation(bins: np.ndarray, groups: np.ndarray, ordered: bool) -> float:
    """The intraclass correlation of being in a bin (-1 is empty) or, if `ordered`, below it. From 0 to 1.

    A share of rows in groups of size m varies 1 + (m - 1) times this as much as one of independent rows (Kish).
    """
    table = sparse.coo_array((np.ones(len(bins)), (pd.factorize(groups, use_na_sentinel=False)[0], bins + 1))).toarray()
    sizes = table.sum(axis=1)
    if len(sizes) < 2 or (size := group_size(sizes)) == 1:
        return 0.0
    effect = 1.0
    for counts in (table[:, :1], table[:, 1:].cumsum(axis=1) if ordered else table[:, 1:]):
        shares = counts.sum(axis=0) / len(bins)
        if independent := (len(bins) - size) * (shares * (1 - shares)).sum():
            effect = max(effect, np.square(counts - sizes[:, None] * shares).sum() / independent)
    return min(1.0, (effect - 1) / (size - 1))


class Calendar:
    """The rows' times, which are dates or numbers, and the parts of them that recur."""

    def __init__(self, times: pd.Series) -> None:
        self._instants = pd.factorize(times, sort=True)[0]
        if times.dtype.kind == "M":
            parts = [*(getattr(times.dt, part) for part in _CALENDAR_PARTS), times.dt.isocalendar().week]
        else:  # such as a year with a fraction
            parts = [(times % 1).round(2)]
        codes = [pd.factorize(part)[0] for part in parts]
        self._parts = [part for part in codes if 1.5 * (part.max() + 1) <= self._instants.max() + 1]

    def explains(self, cells: pd.Series) -> bool:
        """Whether later rows are bound to have other values: a month, a season, a year or a count of days."""
        if cells.dtype.kind not in "iuf" and cells.dtype != "category":
            return False
        codes, values = pd.factorize(cells, sort=True)
        rows = (codes >= 0) & (self._instants >= 0)
        codes, instants = codes[rows], self._instants[rows]
        if len(values) < 2 or len(codes) < 20:
            return False
        rises = cells.dtype != "category" and (np.diff(codes[np.lexsort((codes, instants))]) >= 0).all()
        parts = [instants] if rises else [part[rows] for part in self._parts] if _is_countable(cells) else []
        return any(_is_fixed_by(codes, part) for part in parts)


def named_for_the_calendar(cells: pd.Series) -> bool:
    return bool(_CALENDAR_NAME.fullmatch(re.sub(r"[\W_]", "", str(cells.name).lower()))) and _is_countable(cells)


def _is_countable(cells: pd.Series) -> bool:
    is_whole = cells.dtype.kind in "iuf" and not (cells.dropna() % 1).any()
    return (is_whole or cells.dtype == "category") and cells.nunique() <= _MOST_VALUES


def _is_fixed_by(codes: np.ndarray, part: np.ndarray) -> bool:
    """Nearly always, since seasons start on slightly different days."""
    hits = sparse.coo_array((np.ones(len(codes)), (part, codes))).tocsr().max(axis=1).sum()
    return bool(len(codes) - hits <= 0.02 * (len(codes) - np.bincount(codes).max()))
