"""From typed columns to the float matrix that a method fits on. Fitted on training rows alone."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd
from pydantic import TypeAdapter

from .encoders import ENCODERS, Encoder, NumberEncoder
from .summaries import Summary, summarize

MOST_LEVELS = 100
FEWEST_LEVELS = 8
LEVEL_BUDGET = 2000
"""Levels shared out among the categorical columns, when there are too many for each to have MOST_LEVELS."""


@dataclass(frozen=True)
class Preprocessor:
    """Numbers standardised, categories one-hot and left 0/1, empty cells imputed. See `encoders`.

    For a method that takes frames, the typed columns are handed on as they are, and the encoders only describe them.
    """

    encoders: tuple[Encoder, ...]
    first_column: str
    typed_columns: tuple[str, ...] = ()

    @classmethod
    def fit(cls, features: pd.DataFrame, typed: bool = False) -> Preprocessor:
        return cls.from_summary(summarize(features), typed)

    @classmethod
    def from_summary(cls, summary: Summary, typed: bool = False) -> Preprocessor:
        sizes = np.array([len(column.counts) for column in summary.values()])
        caps = range(MOST_LEVELS, FEWEST_LEVELS, -1)
        most = next((cap for cap in caps if np.minimum(sizes, cap).sum() <= LEVEL_BUDGET), FEWEST_LEVELS)
        fitted = (ENCODERS[column.kind].fit(name, column, most) for name, column in summary.items())
        encoders, first = tuple(encoder for encoder in fitted if encoder), next(iter(summary))
        # A column that is empty or constant has no effect, and new tables need not have it.
        varying = tuple(encoder.column for encoder in encoders if not _is_constant(encoder))
        return cls(encoders, first, (varying or (first,)) if typed else ())

    @property
    def typed(self) -> bool:
        return bool(self.typed_columns)

    @property
    def source_columns(self) -> list[str]:
        """The user's column name for each output column."""
        if self.typed:
            return list(self.typed_columns)
        # Where nothing varies, one column of zeros lets a method still fit, and predict the commonest class.
        return [encoder.column for encoder in self.encoders for _ in range(encoder.width)] or [self.first_column]

    def transform(self, features: pd.DataFrame) -> Any:
        """A float matrix or, if `typed`, a frame."""
        if self.typed:
            return features[self.source_columns]
        matrix = np.zeros((len(features), len(self.source_columns)))
        start = 0
        for encoder in self.encoders:
            if not _is_constant(encoder):
                encoder.encode(features[encoder.column], matrix[:, start : start + encoder.width])
            start += encoder.width
        return matrix

    def to_json(self) -> dict[str, Any]:
        encoders = [{"kind": encoder.kind, **asdict(encoder)} for encoder in self.encoders]
        return {"encoders": encoders, "first_column": self.first_column, "typed_columns": list(self.typed_columns)}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Preprocessor:
        adapters = {kind: TypeAdapter(encoder) for kind, encoder in ENCODERS.items()}
        encoders = tuple(adapters[entry["kind"]].validate_python(entry) for entry in stored["encoders"])
        typed_columns = TypeAdapter(tuple[str, ...]).validate_python(stored.get("typed_columns", ()))
        return cls(encoders, stored["first_column"], typed_columns)


def _is_constant(encoder: Encoder) -> bool:
    return isinstance(encoder, NumberEncoder) and encoder.is_constant
