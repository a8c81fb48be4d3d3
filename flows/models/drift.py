"""Which columns of new rows are clearly unlike the training rows.

Every check compares the share of rows in some bins of a column's profile, then and now. It counts only if the share
changed by LEAST_CHANGE, which a million rows cannot fake, and passes Fisher's exact test, which 30 rows cannot. Rows
in groups count in that test as the fewer independent rows that they are worth.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..data.dependence import group_size
from ..data.profile import TEXT_BINS, ColumnProfile, Profile, bin_edges
from ..data.text import quoted

FALSE_ALARMS = 0.01
"""The chance of any alarm on rows like the training rows. Columns and their checks share it (Bonferroni)."""
LEAST_CHANGE = 0.1
FEWEST_ROWS = 10
_CHECKS = 4
_CUTS = (0.025, 0.1, 0.25, 0.5, 0.75, 0.9, 0.975)

Spelling = Callable[[str, ColumnProfile], ColumnProfile]
"""Gives a column's profile with its levels as the user writes them."""


@dataclass(frozen=True)
class ColumnDrift:
    column: str
    distance: float
    """The share of rows that would have to change for the column to look as in training, from 0 to 1."""
    finding: str
    """The rest of a sentence that starts with the column. Empty if it has not drifted."""

    @property
    def drifted(self) -> bool:
        return bool(self.finding)

    @property
    def warning(self) -> str:
        return f"Drift: column {quoted(self.column)} {self.finding}."

    def to_json(self) -> dict[str, object]:
        return {"column": self.column, "distance": self.distance, "drifted": self.drifted}


class DriftCheck:
    """Counts the rows of a table, a block at a time, in the bins of the training profile."""

    def __init__(
        self, profile: Profile | None, columns: list[str], time: str | None = None, spelled: Spelling = lambda _, c: c
    ) -> None:
        """`time` names the column that puts the rows in order, which may be a number."""
        self._time, self._spelled = time, spelled
        self.profiles = {name: profile.columns[name] for name in columns} if profile else {}
        self.counts = {name: np.zeros(len(column.counts), int) for name, column in self.profiles.items()}
        self._size_then = profile.group_size if profile else 1.0
        self._groups: Counter[object] = Counter()
        self.rows = 0

    def add(self, typed: pd.DataFrame, groups: Iterable[object] = ()) -> None:
        """Without the rows' `groups`, they are taken to be as large as in training."""
        self.rows += len(typed)
        self._groups.update(groups)
        for name, column in self.profiles.items():
            self.counts[name] += column.count(typed[name])

    def results(self) -> list[ColumnDrift]:
        """One for each column: those that drifted first, and then the farthest first."""
        level = FALSE_ALARMS / (_CHECKS * max(1, len(self.profiles))) if self.rows >= FEWEST_ROWS else 0.0
        sizes = np.array(list(self._groups.values()))
        size_now = group_size(sizes) if len(sizes) else min(self._size_then, self.rows)
        found = []
        for name, column in self.profiles.items() if self.rows else ():
            test = _Test(level, *(1 + (size - 1) * column.correlation for size in (self._size_then, size_now)))
            drift = self._compare(name, column, test)
            # Spelling takes a pass over the cells, so only a finding gets it.
            found.append(self._compare(name, self._spelled(name, column), test) if drift.drifted else drift)
        return sorted(found, key=lambda drift: (not drift.drifted, -drift.distance))

    def _compare(self, name: str, column: ColumnProfile, test: _Test) -> ColumnDrift:
        then, now = np.array(column.counts), self.counts[name]
        checks = [_emptiness(column, self.rows - int(now.sum()), self.rows, test)]
        if column.words and then.any() and now.any():
            checks.append(_wording(then, now, test))
        elif column.values and then.any() and now.any():
            if column.kind == "date" or (name == self._time and column.kind == "number"):
                # New rows are nearly always later than the training rows, and a day's export has one date.
                checks.append(_ranges(column, then, now, test, only_earlier=True))
            elif not column.calendar:
                checks.append(_constancy(column, then, now, test))
                checks.append((_ranges if column.kind == "number" else _levels)(column, then, now, test))
                if column.kind == "number" and then.max() > then.sum() / 2:
                    checks.append(_beside_commonest(column, then, now, test))
        distance = max(distance for distance, _ in checks)
        return ColumnDrift(name, float(distance), next((finding for _, finding in checks if finding), ""))


@dataclass(frozen=True)
class _Test:
    """A level of significance, and how many rows are worth one independent row in training and now."""

    level: float
    effect_then: float = 1.0
    effect_now: float = 1.0


@dataclass(frozen=True)
class _Shares:
    """Some sets of bins: how many rows each held in training and holds now, and out of how many."""

    then: np.ndarray
    rows_then: int
    now: np.ndarray
    rows_now: int

    @property
    def change(self) -> np.ndarray:
        return self.now / self.rows_now - self.then / self.rows_then

    def significant(self, test: _Test, among: np.ndarray) -> np.ndarray:
        """Fisher's exact test of each set in `among`, in both directions, at a level that all the sets share."""
        rows_then, rows_now = math.ceil(self.rows_then / test.effect_then), math.ceil(self.rows_now / test.effect_now)
        then, now = np.round(self.then / self.rows_then * rows_then), np.round(self.now / self.rows_now * rows_now)
        rows, inside = rows_then + rows_now, then + now
        variance = inside / rows * (1 - inside / rows) * (1 / rows_then + 1 / rows_now)
        # Nothing within two standard errors can pass, which spares most tables the exact test.
        passed = among & (np.square(self.change) > 4 * variance)
        if passed.any():
            from scipy.stats import hypergeom

            rose = self.change[passed] > 0
            drawn = np.where(rose, now[passed], then[passed])
            tail = hypergeom.sf(drawn - 1, rows, inside[passed], np.where(rose, rows_now, rows_then))
            passed[passed] = 2 * len(inside) * tail < test.level
        return passed

    def against_training(self, at: int, what: str) -> str:
        now, then = percent(self.now[at] / self.rows_now), percent(self.then[at] / self.rows_then)
        return f"{now} {what}, against {then} in training"


def _emptiness(column: ColumnProfile, missing: int, rows: int, test: _Test) -> tuple[float, str]:
    shares = _Shares(np.array([column.missing]), column.missing + sum(column.counts), np.array([missing]), rows)
    change = np.abs(shares.change)
    if not shares.significant(test, (change >= LEAST_CHANGE) | (missing == rows))[0]:
        return change[0], ""
    return change[0], "is empty in " + shares.against_training(0, "of the rows")


def _constancy(column: ColumnProfile, then: np.ndarray, now: np.ndarray, test: _Test) -> tuple[float, str]:
    """One value throughout is a real change, even where training had little else."""
    at, values = int(now.argmax()), range(column.is_ordered, len(now) - 1)
    shares = _Shares(then, int(then.sum()), now, int(now.sum()))
    if at not in values or not shares.significant(test, now == now.sum())[at]:
        return 0.0, ""
    value = "about " * (column.kind == "number") + _shown(column, column.values[at - column.is_ordered])
    return shares.change[at], "is constant: " + shares.against_training(at, f"of its values are {value}")


def _levels(column: ColumnProfile, then: np.ndarray, now: np.ndarray, test: _Test) -> tuple[float, str]:
    shares = _Shares(then, int(then.sum()), now, int(now.sum()))
    distance = np.abs(shares.change).sum() / 2
    real = shares.change * shares.significant(test, np.full(len(now), distance >= LEAST_CHANGE))
    if max(real[real > 0].sum(), -real[real < 0].sum()) < LEAST_CHANGE:
        return distance, ""
    at = int(real.argmax() if real.max() > 0 else real.argmin())
    if at == len(now) - 1:
        return distance, "has other levels: " + shares.against_training(at, "of its values are rare or unseen")
    value = _shown(column, column.values[at - column.is_ordered])
    return distance, "has moved: " + shares.against_training(at, f"of its values are {value}")


def _ranges(
    column: ColumnProfile,
    then: np.ndarray,
    now: np.ndarray,
    test: _Test,
    values: str = "its values",
    only_earlier: bool = False,
) -> tuple[float, str]:
    """Every range between a few quantiles: a tail shows a shift, and the middle shows a change of scale."""
    below_then, below_now = (np.concatenate([[0], counts.cumsum()]) for counts in (then, now))
    nearest = np.abs(below_then / then.sum() - np.array(_CUTS)[:, None]).argmin(axis=1)
    cuts = np.union1d(nearest, [0, 1, len(then) - 1, len(then)])
    low, high = (cuts[ends] for ends in np.triu_indices(len(cuts), 1))
    shares = _Shares(
        below_then[high] - below_then[low], int(then.sum()), below_now[high] - below_now[low], int(now.sum())
    )
    change = shares.change.clip(0) * (low == 0) if only_earlier else np.abs(shares.change)
    real = shares.significant(test, change >= LEAST_CHANGE)
    if not real.any():
        return change.max(), ""
    is_tail = (low == 0) | (high == len(then))
    # Of the ranges that say nearly the same, a tail that grew is the easiest to read.
    at = int((real * change * (1 + 0.2 * is_tail + 0.01 * (shares.change > 0))).argmax())
    edges = np.concatenate([[np.nan], bin_edges(column.values), [np.nan]])
    if low[at] == 0:
        where = f"{'before' if column.kind == 'date' else 'below'} {_shown(column, edges[high[at]])}"
    elif high[at] == len(then):
        where = f"above {_shown(column, edges[low[at]])}"
    else:
        where = f"between {_shown(column, edges[low[at]])} and {_shown(column, edges[high[at]])}"
    return change.max(), "has moved: " + shares.against_training(at, f"of {values} are {where}")


def _wording(then: np.ndarray, now: np.ndarray, test: _Test) -> tuple[float, str]:
    """Another language, topic or source changes how much of a text consists of training's commonest words."""
    below = _Shares(then.cumsum()[:-1], int(then.sum()), now.cumsum()[:-1], int(now.sum()))
    change = np.abs(below.change)
    if not (real := below.significant(test, change >= LEAST_CHANGE)).any():
        return change.max(), ""
    at = int((real * change).argmax())
    what = f"of its texts have under {percent((at + 1) / TEXT_BINS)} of their words among training's commonest"
    return change.max(), "is worded differently: " + below.against_training(at, what)


def _beside_commonest(column: ColumnProfile, then: np.ndarray, now: np.ndarray, test: _Test) -> tuple[float, str]:
    """In a column that is mostly 0, the amounts that are not 0 can change their unit and move few rows."""
    others = np.arange(len(then)) != then.argmax()
    if not (then[others].any() and now[others].any()):
        return 0.0, ""
    values = f"its values other than {_shown(column, column.values[then.argmax() - 1])}"
    distance, finding = _ranges(column, then * others, now * others, test, values)
    return distance * bool(finding), finding


def _shown(column: ColumnProfile, value: object) -> str:
    return quoted(value) if column.kind == "category" else column.text(value)


def percent(share: float) -> str:
    """Never 0% or 100% for a share that is not."""
    if share in (0, 1) or 0.01 <= share <= 0.99:
        return f"{share:.0%}"
    return "<0.1%" if share < 0.001 else ">99.9%" if share > 0.999 else f"{share:.1%}"
