"""A whole frame as floats that still tell categories, empty cells and vectors apart."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from ..stored import stored
from .cells import FEWEST_ROWS, Column, naming
from .inference import infer_columns
from .kinds import UNSEEN, DateColumn, EmbeddingColumn, LevelColumn
from .ngrams import NgramColumn
from .summaries import SAMPLE_TEXTS, ColumnSummary, Summary, summarize
from .text import are_words

COORDINATES = 96
"""Of a text's compact form, beside which the whitened network has scores of all its n-grams."""
_FEWEST_NAMES = 40
_BLOCK_CELLS = 2**20


@dataclass(frozen=True)
class FewRows:
    """Rows whose cells are already checked, for a caller to whom building a frame would cost more than the answer."""

    numbers: np.ndarray
    """(rows × columns), finite or NaN."""
    others: dict[int, list[Any]] = field(default_factory=dict)
    """The cells of each column that holds no numbers, by its position: strings, None or datetime64."""

    def __len__(self) -> int:
        return len(self.numbers)


@stored
@dataclass(frozen=True)
class FrameCoding:
    """One coordinate for each number or category, a few for a date, and a vector for a text or an embedding.

    Nothing that `fit` finds depends on the labels.
    """

    columns: tuple[Column, ...]

    @classmethod
    def fit(cls, frame: pd.DataFrame, keep_rows: bool = False) -> Self:
        """With `keep_rows`, a level that fewer than five distinct rows have gets a code of its own."""
        return cls.from_summary(summarize(frame, infer_columns(frame)), keep_rows)

    @classmethod
    def from_summary(cls, summary: Summary, keep_rows: bool = False) -> Self:
        """A column of numbers that was wholly empty may later hold anything, so it is a category with no levels."""
        return cls(tuple(LevelColumn() if _has_no_numbers(each) else fit_column(each, keep_rows) for each in summary))

    @cached_property
    def starts(self) -> np.ndarray:
        """Each column's first coordinate, and then the number of coordinates."""
        return np.cumsum([0, *(column.width for column in self.columns)])

    @cached_property
    def sources(self) -> np.ndarray:
        """The frame's column behind each coordinate."""
        return np.repeat(np.arange(len(self.columns)), np.diff(self.starts))

    @cached_property
    def levels(self) -> np.ndarray:
        """The number of levels of each coordinate that holds a category's codes, and 0 for the others."""
        counts = [len(column.levels) if isinstance(column, LevelColumn) else 0 for column in self.columns]
        return np.bincount(self.starts[:-1], counts, len(self.sources)).astype(int)

    @cached_property
    def vectors(self) -> np.ndarray:
        """Whether each coordinate is part of a text's compact form or of an embedding."""
        firsts = self.starts[1:] - [column.vectors for column in self.columns]
        return np.asarray(np.arange(len(self.sources)) >= firsts[self.sources])

    @cached_property
    def dates(self) -> np.ndarray:
        """Whether each coordinate holds a date's days since 1970."""
        return np.isin(np.arange(len(self.sources)), self.starts[:-1][self._are("date")])

    @cached_property
    def ngrams(self) -> list[NgramColumn | None]:
        """For each column, its n-grams if it has any."""
        found = (column.names if isinstance(column, LevelColumn) else column for column in self.columns)
        return [each if isinstance(each, NgramColumn) and len(each.rarity) else None for each in found]

    def __call__(self, frame: pd.DataFrame | FewRows) -> np.ndarray:
        """(rows × coordinates)."""
        if isinstance(frame, FewRows):
            return self._of_few(frame)
        if frame.shape[1] != len(self.columns):
            raise ValueError(f"Expected {len(self.columns)} columns, got {frame.shape[1]}.")
        matrix = np.empty((len(frame), len(self.sources)), order="F")
        rest = np.flatnonzero(~self._fill_numbers(frame, matrix))
        others = frame if len(rest) == len(self.columns) else frame.take(rest, axis=1)
        for place, (name, cells) in zip(rest.tolist(), others.items(), strict=True):
            with naming(name):
                self.columns[place].encode(cells, matrix[:, self.starts[place] : self.starts[place + 1]])
        return matrix

    def _of_few(self, rows: FewRows) -> np.ndarray:
        matrix = rows.numbers[:, self.sources]
        for place in np.flatnonzero(~self._numbers).tolist():
            column, cells = self.columns[place], rows.others.get(place) or rows.numbers[:, place]
            out = matrix[:, self.starts[place] : self.starts[place + 1]]
            if isinstance(column, LevelColumn) and not column.names and place in rows.others:
                out[:, 0] = [np.nan if cell is None else column.places.get(cell, UNSEEN) for cell in cells]
            else:
                column.encode(pd.Series(cells), out)
        return matrix

    def _fill_numbers(self, frame: pd.DataFrame, matrix: np.ndarray) -> np.ndarray:
        """Convert the plain numbers of a short frame at once, where pandas' time for each column would dominate."""
        done = self._numbers & [isinstance(each, np.dtype) and each.kind in "biuf" for each in frame.dtypes.to_numpy()]
        if done.any() and frame.size <= _BLOCK_CELLS:
            block = (frame if done.all() else frame.take(np.flatnonzero(done), axis=1)).to_numpy(float)
            if not np.isinf(block).any():
                matrix[:, self.starts[:-1][done]] = block
                return np.asarray(done)
        return np.zeros(len(done), bool)

    @cached_property
    def _numbers(self) -> np.ndarray:
        return self._are("number")

    def _are(self, kind: str) -> np.ndarray:
        return np.array([column.kind == kind for column in self.columns], bool)


def fit_column(summary: ColumnSummary, keep_rows: bool, coordinates: int = COORDINATES) -> Column:
    """`coordinates` is the most for a text. With none, its n-grams are not looked for."""
    column = summary.column
    if isinstance(column, DateColumn):
        span = summary.moments[0].high - summary.moments[0].low
        return replace(column, cycles=1 + (span >= 7) + (span >= 360))
    if isinstance(column, EmbeddingColumn) and (count := summary.moments[0].count) >= (1 if keep_rows else FEWEST_ROWS):
        scale = np.sqrt(sum(each.squares for each in summary.moments) / count)
        return EmbeddingColumn(np.array([each.mean for each in summary.moments]), float(scale) or 1.0)
    if isinstance(column, LevelColumn):
        column = column.with_levels(summary.levels(keep_rows), list(summary.counts))
        return replace(column, names=_ngrams(summary, coordinates)) if are_untidy_names(summary) else column
    return _ngrams(summary, coordinates) if isinstance(column, NgramColumn) else column


def _has_no_numbers(summary: ColumnSummary) -> bool:
    return summary.column.kind == "number" and not summary.moments[0].count


def are_untidy_names(summary: ColumnSummary) -> bool:
    """Whether many rows have a level that is too rare to learn by itself, and is spelt in words."""
    rare = sum(summary.counts[level] for level, rows in summary.distinct_rows.items() if rows < 2 * FEWEST_ROWS)
    return len(summary.counts) > _FEWEST_NAMES and rare >= summary.rows / 20 and are_words(sorted(summary.counts))


def _ngrams(summary: ColumnSummary, coordinates: int) -> NgramColumn:
    if not coordinates or not (rows := summary.distinct_rows):
        return NgramColumn()
    return NgramColumn.fit(pd.Series(rows).sort_index()[:: math.ceil(len(rows) / SAMPLE_TEXTS)], coordinates)
