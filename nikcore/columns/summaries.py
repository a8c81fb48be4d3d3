"""What fitting needs to know of each column, as sums that add up over any split of the rows."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any, Self

import numpy as np
import pandas as pd

from ..copies import copy_ids, row_keys
from .cells import FEWEST_ROWS, Column, distinct, name_of, naming
from .inference import infer_columns
from .kinds import DateColumn, EmbeddingColumn
from .text import LONGEST_TEXT

MANY_ROWS = 25
"""What so many rows share gives no one away, even if they are all alike."""
SAMPLE_TEXTS, _SAMPLE_CHARACTERS = 20_000, 2_000_000
_MANY_COLUMNS, _FEW_VALUES = 8, 20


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
    def of(cls, values: np.ndarray) -> Self:
        present = values[~np.isnan(values)]
        if not len(present):
            return cls()
        low, high = float(present.min()), float(present.max())
        binary = low >= 0 and high <= 1 and bool(((present == 0) | (present == 1)).all())
        with np.errstate(over="ignore"):
            mean = float(present.mean())
            return cls(len(present), mean, float(np.square(present - mean).sum()), low, high, binary)

    def __add__(self, other: "Moments") -> "Moments":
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
    name: Any
    column: Column
    """Not yet fitted."""
    rows: int
    missing: int
    moments: tuple[Moments, ...] = ()
    """Of a number, of a date's days and then its `calendar_phases`, or of each coordinate of an embedding."""
    counts: Counter[str] = field(default_factory=Counter)
    """Of a category's levels."""
    cells: dict[int, str] = field(default_factory=dict)
    """By the key of their row, which its copies share: the cells of the rare levels, or a sample of the texts."""

    def __add__(self, other: "ColumnSummary") -> "ColumnSummary":
        moments = tuple(a + b for a, b in zip(self.moments, other.moments, strict=True))
        counts, cells = self.counts + other.counts, self.cells | other.cells
        if counts:
            cells = {key: level for key, level in cells.items() if counts[level] < MANY_ROWS}
        rows, missing = self.rows + other.rows, self.missing + other.missing
        return ColumnSummary(
            self.name, self.column, rows, missing, moments, counts, cells if counts else _sample(cells)
        )

    @property
    def distinct_rows(self) -> Counter[str]:
        """For each level, or each text of the sample."""
        return Counter(self.cells.values()) + Counter({k: n for k, n in self.counts.items() if n >= MANY_ROWS})

    def levels(self, keep_rows: bool) -> list[str]:
        """Those that may be stored."""
        return list(self.counts) if keep_rows else [k for k, n in self.distinct_rows.items() if n >= FEWEST_ROWS]


Summary = list[ColumnSummary]


def summarize(frame: pd.DataFrame, columns: Sequence[Column] | None = None) -> Summary:
    """Without `columns`, the frame's types say what each column is."""
    columns = infer_columns(frame, typed=True) if columns is None else columns
    keys, summary = cache(partial(case_keys, frame, columns)), []
    for column, (name, cells) in zip(columns, frame.items(), strict=True):
        with naming(name):
            summary.append(_summarize(name, column, cells, keys))
    return summary


def merge_summaries(first: Summary, second: Summary) -> Summary:
    return [a + b for a, b in zip(first, second, strict=True)]


def _summarize(name: Any, column: Column, cells: pd.Series, keys: Callable[[], np.ndarray]) -> ColumnSummary:
    if column.kind not in ("category", "text"):
        values = _numbers(column, cells).T
        moments = tuple(map(Moments.of, (values[0], *calendar_phases(values[0])) if column.kind == "date" else values))
        return ColumnSummary(name, column, len(cells), len(cells) - moments[0].count, moments)
    found, codes = distinct(cells)
    names, present = np.array([name_of(value) for value in found], dtype=object), codes >= 0
    summary = ColumnSummary(name, column, len(cells), int((~present).sum()))
    if column.kind == "text":
        rows = np.flatnonzero(present)
        rows = rows[np.unique(keys()[rows], return_index=True)[1][:SAMPLE_TEXTS]]
        return replace(summary, cells=_sample(dict(zip(keys()[rows].tolist(), names[codes[rows]], strict=True))))
    counts = np.bincount(codes[present], minlength=len(names))
    for level, count in zip(names, counts.tolist(), strict=True):
        summary.counts[level] += count
    if len(rows := np.flatnonzero(np.append(counts < MANY_ROWS, False)[codes])):
        summary.cells.update(zip(keys()[rows].tolist(), names[codes[rows]], strict=True))
    return summary


def _numbers(column: Column, cells: pd.Series) -> np.ndarray:
    if isinstance(column, EmbeddingColumn):
        return column.read(cells)
    if isinstance(column, DateColumn):
        return column.days(cells)[:, None]
    column.encode(cells, values := np.empty((len(cells), 1)))
    return values


def case_keys(frame: pd.DataFrame, columns: Sequence[Column]) -> np.ndarray:
    """A hash for each row, which its copies share in any part of the table, and rows equal by chance do not."""
    matrix = np.empty((len(frame), len(columns)), order="F")
    for place, (column, (name, cells)) in enumerate(zip(columns, frame.items(), strict=True)):
        with naming(name):
            if column.kind in ("category", "text"):
                found, codes = distinct(cells)
                hashes = pd.util.hash_array(np.array([name_of(value) for value in found], dtype=object))
                matrix[:, place] = np.append(hashes >> np.uint64(11), np.nan)[codes]
            else:
                matrix[:, place] = _numbers(column, cells)[:, 0]
    keys = row_keys(matrix)
    if len(pd.unique(keys)) == len(keys):
        return keys
    # In a table of a few categories and doses, equal rows are different people, however even their counts.
    measured = (values for values, column in zip(matrix.T, columns, strict=True) if column.kind != "category")
    tells_apart = len(columns) >= _MANY_COLUMNS or any(len(pd.unique(values)) > _FEW_VALUES for values in measured)
    cases = pd.Series(copy_ids(matrix) if tells_apart else np.arange(len(keys)))
    return np.asarray(keys + cases.groupby(keys).rank(method="dense").to_numpy(np.uint64) - np.uint64(1))


def _sample(texts: dict[int, str]) -> dict[int, str]:
    """Those with the smallest keys, which are the same however the rows are split."""
    kept = [(key, texts[key][:LONGEST_TEXT]) for key in sorted(texts)[:SAMPLE_TEXTS]]
    return dict(kept[: 1 + np.searchsorted(np.cumsum([len(text) for _, text in kept]), _SAMPLE_CHARACTERS)])


def calendar_phases(days: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """How far through its year, week and day each moment is, from 0 to 1."""
    return days / 365.2425 % 1, np.floor(days) % 7 / 7, days % 1
