"""What preprocessing needs to know of each column, as sums that add up over any split of the rows."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from nikcore.columns.kinds import words


@dataclass(frozen=True)
class Moments:
    """Count, mean, summed squared deviation and range of the values that are present."""

    count: int = 0
    mean: float = 0.0
    squares: float = 0.0
    low: float = np.inf
    high: float = -np.inf
    only_0_and_1: bool = True

    @classmethod
    def of(cls, values: np.ndarray) -> Moments:
        present = values[~np.isnan(values)]
        if not len(present):
            return cls()
        mean, low, high = float(present.mean()), float(present.min()), float(present.max())
        binary = low >= 0 and high <= 1 and bool(((present == 0) | (present == 1)).all())
        return cls(len(present), mean, float(np.square(present - mean).sum()), low, high, binary)

    def __add__(self, other: Moments) -> Moments:
        if not (self.count and other.count):
            return self if self.count else other
        # Merging deviations, not raw squares, keeps the digits of a column with a large offset.
        count, shift = self.count + other.count, other.mean - self.mean
        return Moments(
            count,
            self.mean + shift * other.count / count,
            self.squares + other.squares + shift * shift * (self.count * other.count / count),
            min(self.low, other.low),
            max(self.high, other.high),
            self.only_0_and_1 and other.only_0_and_1,
        )


@dataclass(frozen=True)
class ColumnSummary:
    """Numbers and dates have `moments`; categories and the words of free text have `counts`."""

    kind: str
    rows: int
    missing: int
    moments: tuple[Moments, ...] = ()
    counts: Counter[str] = field(default_factory=Counter)

    def __add__(self, other: ColumnSummary) -> ColumnSummary:
        moments = tuple(a + b for a, b in zip(self.moments, other.moments, strict=True))
        rows, missing = self.rows + other.rows, self.missing + other.missing
        return ColumnSummary(self.kind, rows, missing, moments, self.counts + other.counts)


Summary = dict[str, ColumnSummary]


def summarize(features: pd.DataFrame) -> Summary:
    return {str(name): _summarize_column(column) for name, column in features.items()}


def merge_summaries(first: Summary, second: Summary) -> Summary:
    return {name: summary + second[name] for name, summary in first.items()}


def _summarize_column(column: pd.Series) -> ColumnSummary:
    rows = len(column)
    if column.dtype.kind in "biuf":
        moments = Moments.of(as_numbers(column))
        return ColumnSummary("number", rows, rows - moments.count, (moments,))
    missing = int(column.isna().sum())
    if column.dtype.kind == "M":
        days = as_days(column)
        return ColumnSummary("date", rows, missing, tuple(map(Moments.of, (days, *calendar_phases(days)))))
    if isinstance(column.dtype, pd.CategoricalDtype):
        counts = {str(level): int(count) for level, count in column.value_counts().items() if count}
        return ColumnSummary("category", rows, missing, counts=Counter(counts))
    return ColumnSummary("text", rows, missing, counts=Counter(w for text in column.dropna() for w in words(text)))


def as_numbers(column: pd.Series) -> np.ndarray:
    return column.to_numpy(dtype=float, na_value=np.nan)


def as_days(column: pd.Series) -> np.ndarray:
    return (column.to_numpy(dtype="datetime64[s]") - np.datetime64(0, "s")) / np.timedelta64(1, "D")


def calendar_phases(days: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """How far through its year, week and day each moment is, from 0 to 1."""
    return days / 365.2425 % 1, np.floor(days) % 7 / 7, days % 1
