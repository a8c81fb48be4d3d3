"""Which of a table's typed columns a method gets, and in which form. Fitted on training rows alone."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from nikcore.columns.kinds import LevelColumn
from nikcore.columns.standard import Scaled, Standardiser
from nikcore.columns.summaries import Summary, summarize
from nikcore.storage.state import Arrays, decode, encode


@dataclass(frozen=True)
class Preprocessor:
    """Gives the standardised matrix or, if `typed`, the columns as they are, which it then only describes."""

    standardiser: Standardiser
    first_column: str
    typed: bool = False

    @classmethod
    def fit(cls, features: pd.DataFrame, typed: bool = False, keep_rows: bool = False) -> Preprocessor:
        return cls.from_summary(summarize(features), typed, keep_rows)

    @classmethod
    def from_summary(cls, summary: Summary, typed: bool = False, keep_rows: bool = False) -> Preprocessor:
        return cls(Standardiser.from_summary(summary, keep_rows, describe=typed), str(summary[0].name), typed)

    @cached_property
    def columns(self) -> dict[str, Scaled]:
        return {each.name: each for each in self.standardiser.columns}

    @cached_property
    def needed(self) -> list[str]:
        """A column that was empty or constant has no effect, and new tables need not have it."""
        return [name for name, each in self.columns.items() if not each.is_constant]

    @cached_property
    def levels(self) -> dict[str, tuple[str, ...]]:
        return {name: each.column.levels for name, each in self.columns.items() if isinstance(each.column, LevelColumn)}

    @cached_property
    def source_columns(self) -> list[str]:
        """The user's column name for each output column."""
        names = self.needed if self.typed else [name for name, each in self.columns.items() for _ in range(each.width)]
        # Where nothing varies, one column lets a method still fit, and predict the commonest class.
        return names or [self.first_column]

    def transform(self, features: pd.DataFrame) -> Any:
        """A float matrix or, if `typed`, a frame."""
        names = self.source_columns if self.typed else list(self.columns)
        if features.columns.tolist() != names:
            features = features[names] if self.typed else features[self.needed].reindex(columns=names)
        return features if self.typed else self.standardiser(features) if names else np.zeros((len(features), 1))

    def to_json(self, arrays: Arrays) -> dict[str, Any]:
        """Its arrays are added to `arrays`."""
        return {"standardiser": encode(self.standardiser, arrays), "first": self.first_column, "typed": self.typed}

    @classmethod
    def from_json(cls, stored: dict[str, Any], arrays: Arrays) -> Preprocessor:
        return cls(decode(stored["standardiser"], arrays), stored["first"], bool(stored["typed"]))
