"""One typed column in, a bounded number of float columns out.

The networks measure distances, so each encoder keeps its column's squared distance between two rows near 2 or
below, which is what a standardised number has on average.
"""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd

from nikcore.columns.kinds import words

from .summaries import ColumnSummary, as_days, as_numbers, calendar_phases

MARGIN = 3.0
"""Standard deviations beyond the training range at which new numbers are capped."""


@dataclass(frozen=True)
class NumberEncoder:
    """Standardises. An empty cell takes the mean, and is flagged if training had empty cells to learn from."""

    kind: ClassVar[str] = "number"
    column: str
    fill: float
    centre: float
    scale: float
    low: float
    high: float
    flag_missing: bool

    @classmethod
    def fit(cls, column: str, summary: ColumnSummary, most: int) -> NumberEncoder | None:
        (seen,) = summary.moments
        if not seen.count:
            return None
        if seen.low == seen.high:  # all zeros, but it keeps its place: skeletons address pixels by position
            return cls(column, seen.low, seen.low, 1.0, seen.low, seen.low, summary.missing > 0)
        flag = summary.missing > 1
        if seen.only_0_and_1:  # standardising would inflate a rare yes
            return cls(column, seen.mean, 0.0, 1.0, -MARGIN, 1 + MARGIN, flag)
        scale = math.sqrt(seen.squares / seen.count) or 1.0
        margin = MARGIN * scale
        return cls(column, seen.mean, seen.mean, scale, seen.low - margin, seen.high + margin, flag)

    @property
    def width(self) -> int:
        return 1 + self.flag_missing

    @property
    def is_constant(self) -> bool:
        return self.low == self.high and not self.flag_missing

    def encode(self, cells: pd.Series, out: np.ndarray) -> None:
        values = as_numbers(cells)
        missing = np.isnan(values)
        out[:, 0] = (np.where(missing, self.fill, values).clip(self.low, self.high) - self.centre) / self.scale
        if self.flag_missing:
            out[:, 1] = missing


@dataclass(frozen=True)
class DateEncoder:
    """Standardised time, and a point on a circle for each of year, week and day that training went round."""

    kind: ClassVar[str] = "date"
    column: str
    centre: float
    scale: float
    low: float
    high: float
    cycles: list[int]
    flag_missing: bool

    @classmethod
    def fit(cls, column: str, summary: ColumnSummary, most: int) -> DateEncoder | None:
        days, *phases = summary.moments
        if not days.count or (days.low == days.high and not summary.missing):
            return None
        cycles = [
            cycle
            for cycle, (period, phase) in enumerate(zip((360, 7, 0), phases, strict=True))
            if days.high - days.low >= period and phase.low < phase.high
        ]
        scale = math.sqrt(days.squares / days.count) if days.low < days.high else 1.0
        return cls(column, days.mean, scale, days.low, days.high, cycles, summary.missing > 1)

    @property
    def width(self) -> int:
        return 1 + 2 * len(self.cycles) + self.flag_missing

    def encode(self, cells: pd.Series, out: np.ndarray) -> None:
        days = as_days(cells)
        # New rows are nearly always later than the training rows, and must not drift away from all of them.
        out[:, 0] = np.nan_to_num((days.clip(self.low, self.high) - self.centre) / self.scale)
        phases = calendar_phases(days)
        for place, cycle in enumerate(self.cycles):
            out[:, 1 + 2 * place] = np.nan_to_num(np.cos(2 * np.pi * phases[cycle])) / 2
            out[:, 2 + 2 * place] = np.nan_to_num(np.sin(2 * np.pi * phases[cycle])) / 2
        if self.flag_missing:
            out[:, -1] = np.isnan(days)


@dataclass(frozen=True)
class CategoryEncoder:
    """One 0/1 column for each common level. Rare and unseen levels share one more, if training had any."""

    kind: ClassVar[str] = "category"
    column: str
    levels: list[str]
    pool_others: bool
    flag_missing: bool

    @classmethod
    def fit(cls, column: str, summary: ColumnSummary, most: int) -> CategoryEncoder | None:
        if len(summary.counts) + bool(summary.missing) < 2:
            return None
        # Among few levels even a single row is worth its own column; among many it only names that row.
        levels = _commonest(summary.counts, most, fewest_rows=1 if len(summary.counts) <= 10 else 2)
        return cls(column, levels, len(levels) < len(summary.counts), summary.missing > 0)

    @property
    def width(self) -> int:
        return len(self.levels) + self.pool_others + self.flag_missing

    def encode(self, cells: pd.Series, out: np.ndarray) -> None:
        typed = cells.astype("category").array
        places = pd.Index(self.levels, dtype="str").get_indexer(typed.categories.astype("str"))
        if self.pool_others:
            places[places < 0] = len(self.levels)
        place = np.append(places, self.width - 1 if self.flag_missing else -1)[typed.codes]
        rows = np.flatnonzero(place >= 0)
        out[rows, place[rows]] = 1


@dataclass(frozen=True)
class TextEncoder:
    """The commonest words that a text holds, weighted by their rarity and scaled to unit length."""

    kind: ClassVar[str] = "text"
    column: str
    words: list[str]
    weights: list[float]

    @classmethod
    def fit(cls, column: str, summary: ColumnSummary, most: int) -> TextEncoder | None:
        telling = Counter({word: count for word, count in summary.counts.items() if count < summary.rows})
        chosen = _commonest(telling, 3 * most, fewest_rows=2)
        return cls(column, chosen, [math.log(summary.rows / telling[word]) for word in chosen]) if chosen else None

    @property
    def width(self) -> int:
        return len(self.words)

    def encode(self, cells: pd.Series, out: np.ndarray) -> None:
        place = {word: index for index, word in enumerate(self.words)}
        weights = np.array(self.weights)
        for row, text in enumerate(cells):
            found = sorted(place[word] for word in words(text) if word in place) if isinstance(text, str) else []
            if found:
                out[row, found] = weights[found] / np.linalg.norm(weights[found])


def _commonest(counts: Counter[str], most: int, fewest_rows: int) -> list[str]:
    # Ties go by name, so the order in which partitions were added cannot matter.
    ranked = sorted((-count, name) for name, count in counts.items() if count >= fewest_rows)
    return sorted(name for _, name in ranked[:most])


Encoder = NumberEncoder | DateEncoder | CategoryEncoder | TextEncoder
ENCODERS: dict[str, type[Encoder]] = {
    "number": NumberEncoder,
    "date": DateEncoder,
    "category": CategoryEncoder,
    "text": TextEncoder,
}
