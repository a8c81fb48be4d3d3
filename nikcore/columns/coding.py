"""A whole frame as floats: one coordinate for each number or category, and a few for a date or a text."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from ..storage.stored import stored
from .kinds import Column, LevelColumn, kind_of

Kinds = Sequence[type[Column]]
Tallies = list[Counter[Any]]


@stored
@dataclass(frozen=True)
class FrameCoding:
    """Nothing in it depends on the labels."""

    columns: tuple[Column, ...]

    @classmethod
    def fit(cls, frame: pd.DataFrame, keep_rows: bool = False) -> Self:
        kinds = kinds_of(frame)
        return cls.from_tallies(kinds, tally(kinds, frame), frame.dtypes, len(frame))

    @classmethod
    def from_tallies(cls, kinds: Kinds, tallies: Tallies, dtypes: Sequence[Any], rows: int) -> Self:
        columns = zip(kinds, tallies, dtypes, strict=True)
        return cls(tuple(kind.fit(counts, dtype, rows) for kind, counts, dtype in columns))

    @cached_property
    def sources(self) -> np.ndarray:
        """The frame's column behind each coordinate."""
        return np.repeat(np.arange(len(self.columns)), [column.width for column in self.columns])

    @cached_property
    def levels(self) -> np.ndarray:
        """The number of levels of each coordinate that holds a category's codes, and 0 for the others."""
        counts = [len(column.levels) if isinstance(column, LevelColumn) else 0 for column in self.columns]
        return np.array(counts)[self.sources]

    @cached_property
    def vectors(self) -> np.ndarray:
        """Whether each coordinate is part of a text's compact form or of an embedding."""
        return np.zeros(len(self.sources), bool)

    def __call__(self, frame: pd.DataFrame) -> np.ndarray:
        """(rows × coordinates)."""
        matrix, start = np.empty((len(frame), len(self.sources)), order="F"), 0
        for column, (name, cells) in zip(self.columns, frame.items(), strict=True):
            with _naming(name):
                column.encode(cells, matrix[:, start : (start := start + column.width)])
        return matrix


def kinds_of(frame: pd.DataFrame) -> Kinds:
    kinds = []
    for name, cells in frame.items():
        with _naming(name):
            kinds.append(kind_of(cells))
    return kinds


def tally(kinds: Kinds, frame: pd.DataFrame) -> Tallies:
    return [kind.tally(cells) for kind, (_, cells) in zip(kinds, frame.items(), strict=True)]


@contextmanager
def _naming(column: Any) -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError) as error:
        raise ValueError(f"The column {column!r} cannot be used: {str(error).partition(chr(10))[0]}.") from None
