"""The coded matrix for methods that take plain numbers: standardised, one-hot and with no empty cell.

The networks measure distances, so each column's squared distance between two rows stays near 2 or below, which is
what a standardised number has on average.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from ..stored import stored
from .cells import FEWEST_ROWS, Column
from .coding import FewRows, FrameCoding, fit_column
from .kinds import LevelColumn
from .summaries import ColumnSummary, Summary, calendar_phases

MARGIN = 3.0
"""Standard deviations beyond the training range at which new numbers are capped."""
MOST_COORDINATES = 256
"""Of a text's compact form."""
MOST_LEVELS, FEWEST_LEVELS = 100, 8
LEVEL_BUDGET = 2000
"""Levels shared out among the categorical columns, when there are too many for each to have MOST_LEVELS."""


@stored
@dataclass(frozen=True)
class Scaled:
    """One column, and how its coordinates are shown. They are followed by any flag for its empty cells."""

    name: str
    column: Column
    flag_missing: bool = False
    fill: float = 0.0
    centre: float = 0.0
    scale: float = 1.0
    low: float = -np.inf
    high: float = np.inf
    cycles: tuple[int, ...] = ()
    """Which of a date's `calendar_phases` become a point on a circle."""
    pool_others: bool = False
    """Rare and unseen levels share one more 0/1 column, if training had any."""

    def __post_init__(self) -> None:
        if not (self.scale > 0 and self.low <= self.high and not math.isnan(self.fill + self.centre)):
            raise ValueError(f"the column {self.name!r} has no valid scale")

    @property
    def width(self) -> int:
        if isinstance(self.column, LevelColumn):
            return len(self.column.levels) + self.pool_others + self.column.vectors + self.flag_missing
        return (1 + 2 * len(self.cycles) if self.is_ordered else self.column.width) + self.flag_missing

    @property
    def is_ordered(self) -> bool:
        return self.column.kind in ("number", "date")

    @property
    def is_constant(self) -> bool:
        return self.column.kind == "number" and self.low == self.high and not self.flag_missing


@stored
@dataclass(frozen=True)
class Standardiser:
    """Columns that were empty or had one level are left out."""

    columns: tuple[Scaled, ...]

    @classmethod
    def from_summary(cls, summary: Summary, keep_rows: bool = False, describe: bool = False) -> Self:
        """To `describe` columns that a method encodes itself, it keeps any number of levels, and no n-grams."""
        sizes = np.array([len(each.counts) for each in summary])
        caps = range(MOST_LEVELS, FEWEST_LEVELS, -1)
        most = next((cap for cap in caps if np.minimum(sizes, cap).sum() <= LEVEL_BUDGET), FEWEST_LEVELS)
        fitted = (_fit(each, keep_rows, None if describe else most) for each in summary)
        return cls(tuple(filter(None, fitted)))

    def __call__(self, frame: pd.DataFrame | FewRows) -> np.ndarray:
        """`frame` holds `columns`, in their order."""
        coded, firsts, starts = self._coding(frame), self._coding.starts, self._starts
        matrix = np.zeros((len(coded), starts[-1]))
        ordered, (fill, low, high, centre, scale) = self._ordered
        values = coded[:, firsts[ordered]]
        matrix[:, starts[ordered]] = (np.where(np.isnan(values), fill, values).clip(low, high) - centre) / scale
        categories, (levels, pooled) = self._categories
        codes = coded[:, firsts[categories]]
        rows, which = np.nonzero(codes >= -pooled)  # the code -1 takes the place after the levels
        matrix[rows, starts[categories[which]] + codes[rows, which].astype(int) % (levels[which] + 1)] = 1
        matrix[:, starts[self._flagged + 1] - 1] = np.isnan(coded[:, firsts[self._flagged]])
        for at, each in enumerate(self.columns):
            for place, cycle in enumerate(each.cycles):
                angle, start = 2 * np.pi * calendar_phases(coded[:, firsts[at]])[cycle], starts[at] + 1 + 2 * place
                matrix[:, start : start + 2] = np.nan_to_num(np.transpose([np.cos(angle), np.sin(angle)])) / 2
            if not each.is_ordered and (width := each.column.width - (each.column.kind == "category")):
                end = starts[at + 1] - each.flag_missing
                matrix[:, end - width : end] = coded[:, firsts[at + 1] - width : firsts[at + 1]]
        return matrix

    @cached_property
    def _coding(self) -> FrameCoding:
        return FrameCoding(tuple(each.column for each in self.columns))

    @cached_property
    def _starts(self) -> np.ndarray:
        return np.cumsum([0, *(each.width for each in self.columns)])

    @cached_property
    def _ordered(self) -> tuple[np.ndarray, np.ndarray]:
        places = np.flatnonzero([each.is_ordered for each in self.columns])
        numbers = [(c.fill, c.low, c.high, c.centre, c.scale) for c in self.columns if c.is_ordered]
        return places, np.reshape(numbers, (-1, 5)).T

    @cached_property
    def _categories(self) -> tuple[np.ndarray, np.ndarray]:
        places = np.flatnonzero([each.column.kind == "category" for each in self.columns])
        sizes = [(len(c.column.levels), c.pool_others) for c in self.columns if isinstance(c.column, LevelColumn)]
        return places, np.array(sizes, int).reshape(-1, 2).T

    @cached_property
    def _flagged(self) -> np.ndarray:
        return np.flatnonzero([each.flag_missing for each in self.columns])


def _fit(summary: ColumnSummary, keep_rows: bool, most: int | None) -> Scaled | None:
    if summary.rows - summary.missing < (1 if keep_rows else min(FEWEST_ROWS, summary.rows)):
        return None
    column = fit_column(summary, keep_rows, min(MOST_COORDINATES, 3 * (most or 0)))
    scaled = Scaled(str(summary.name), column)
    if isinstance(column, LevelColumn):
        # Among few levels even a single row is worth its own column; among many it only names that row.
        fewest = 1 if len(summary.counts) <= 10 or most is None else 2
        # Ties go by name, so the order in which partitions were added cannot matter.
        ranked = sorted((-summary.counts[level], level) for level in column.levels if summary.counts[level] >= fewest)
        column = replace(column, levels=tuple(sorted(level for _, level in ranked[:most])))
        pooled, flagged = len(column.levels) < len(summary.counts), summary.missing > 0
        return Scaled(scaled.name, column, flagged, pool_others=pooled) if len(summary.counts) + flagged > 1 else None
    return _fit_ordered(scaled, summary, keep_rows) if scaled.is_ordered else scaled


def _fit_ordered(scaled: Scaled, summary: ColumnSummary, keep_rows: bool) -> Scaled | None:
    seen, *phases = summary.moments
    if seen.low == seen.high and not phases:  # all zeros, but it keeps its place: skeletons address pixels by position
        return Scaled(scaled.name, scaled.column, summary.missing > 0, seen.low, seen.low, 1.0, seen.low, seen.low)
    if seen.low == seen.high and not summary.missing:
        return None
    scaled = replace(scaled, flag_missing=summary.missing > 1, fill=seen.mean)
    if seen.only_0_and_1 and not phases:  # standardising would inflate a rare yes
        return replace(scaled, low=-MARGIN, high=1 + MARGIN)
    scale, low, high = math.sqrt(seen.squares / seen.count) or 1.0, seen.low, seen.high
    if not keep_rows:  # the least and the greatest value are each one row's
        step = scale / 4 if phases else scale
        low = seen.mean + step * (math.ceil(round((low - seen.mean) / step, 6)) - 1)
        high = seen.mean + step * (math.floor(round((high - seen.mean) / step, 6)) + 1)
    # New rows are nearly always later than the training rows, and must not drift away from all of them.
    margin = 0 if phases else MARGIN * scale
    spans = zip((360, 7, 0), phases, strict=False)
    cycles = tuple(
        at for at, (days, phase) in enumerate(spans) if seen.high - seen.low >= days and phase.low < phase.high
    )
    return replace(scaled, centre=seen.mean, scale=scale, low=low - margin, high=high + margin, cycles=cycles)
