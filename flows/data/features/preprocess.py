"""Which of a table's typed columns a method gets, and in which form. Fitted on training rows alone."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from nikcore.columns.kinds import EmbeddingColumn, LevelColumn
from nikcore.columns.standard import Scaled, Standardiser
from nikcore.columns.summaries import Summary, summarize
from nikcore.storage.state import Arrays, decode, encode

from ..embeddings.frames import Pins, distance_name, embedded, embedding_name, with_embeddings

_ROWS_AT_ONCE = 4096


@dataclass(frozen=True)
class Preprocessor:
    """Gives the standardised matrix or, if `typed`, the columns as they are, which it then only describes."""

    standardiser: Standardiser
    first_column: str
    typed: bool = False
    encoders: Pins = field(default_factory=dict)
    """The pretrained encoder of each column that has one. Its embedding is one more column to the standardiser."""

    @classmethod
    def fit(
        cls, features: pd.DataFrame, typed: bool = False, keep_rows: bool = False, encoders: Pins | None = None
    ) -> Preprocessor:
        return cls.from_summary(summarize(with_embeddings(features, encoders or {})), typed, keep_rows, encoders)

    @classmethod
    def from_summary(
        cls, summary: Summary, typed: bool = False, keep_rows: bool = False, encoders: Pins | None = None
    ) -> Preprocessor:
        standardiser = Standardiser.from_summary(summary, keep_rows, describe=typed)
        return cls(standardiser, str(summary[0].name), typed, encoders or {})

    @cached_property
    def columns(self) -> dict[str, Scaled]:
        return {each.name: each for each in self.standardiser.columns}

    @cached_property
    def needed(self) -> list[str]:
        """A column that was empty or constant has no effect, and new tables need not have it."""
        return list(dict.fromkeys(self._sources.get(name, name) for name in self._varying))

    @cached_property
    def levels(self) -> dict[str, tuple[str, ...]]:
        return {name: each.column.levels for name, each in self.columns.items() if isinstance(each.column, LevelColumn)}

    @cached_property
    def source_columns(self) -> list[str]:
        """The user's column name for each output column."""
        names = self._varying if self.typed else [name for name, c in self.columns.items() for _ in range(c.width)]
        # Where nothing varies, one column lets a method still fit, and predict the commonest class.
        return [self._sources.get(name, name) for name in names or [self.first_column]]

    @cached_property
    def width(self) -> int:
        """The numbers in a row of what `transform` gives."""
        embedded = sum(each.width - 1 for name, each in self.columns.items() if self.typed and name in self._sources)
        return len(self.source_columns) + embedded

    def transform(self, features: pd.DataFrame) -> Any:
        """A float matrix or, if `typed`, a frame."""
        names = (self._varying or [self.first_column]) if self.typed else list(self.columns)
        if self.encoders:
            used = {name: pin for name, pin in self.encoders.items() if embedding_name(name) in names}
            features = with_embeddings(features, used)
        if features.columns.tolist() != names:
            features = features[names] if self.typed else features[self._varying].reindex(columns=names)
        return features if self.typed else self.standardiser(features) if names else np.zeros((len(features), 1))

    def with_distances(self, features: pd.DataFrame) -> pd.DataFrame:
        """With each picture's distance from the mean training picture, whose histogram can show drift."""
        for name, column in self._pictures.items():
            cells, distances = features[name], np.empty(len(features))
            for start in range(0, len(cells), _ROWS_AT_ONCE):
                rows = slice(start, start + _ROWS_AT_ONCE)
                vectors = column.read(embedded(cells.iloc[rows], self.encoders[name]))
                distances[rows] = np.linalg.norm(vectors - column.centre, axis=1) / column.scale
            features = features.assign(**{distance_name(name): distances})
        return features

    def to_json(self, arrays: Arrays) -> dict[str, Any]:
        """Its arrays are added to `arrays`."""
        return {"standardiser": encode(self.standardiser, arrays), "first": self.first_column, "typed": self.typed}

    @classmethod
    def from_json(cls, stored: dict[str, Any], arrays: Arrays, encoders: Pins | None = None) -> Preprocessor:
        """A model file keeps the encoders in its schema."""
        return cls(decode(stored["standardiser"], arrays), stored["first"], bool(stored["typed"]), encoders or {})

    @cached_property
    def _varying(self) -> list[str]:
        return [name for name, each in self.columns.items() if not each.is_constant]

    @cached_property
    def _pictures(self) -> dict[str, EmbeddingColumn]:
        embeddings = {self._sources[name]: each.column for name, each in self.columns.items() if name in self._sources}
        return {
            name: c
            for name, c in embeddings.items()
            if self.encoders[name].takes == "picture" and isinstance(c, EmbeddingColumn)
        }

    @cached_property
    def _sources(self) -> dict[str, str]:
        return {embedding_name(name): name for name in self.encoders}
