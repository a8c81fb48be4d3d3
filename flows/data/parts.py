"""Training rows that are only visited part by part, so that one procedure serves a table in memory or on a cluster."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

import numpy as np
import pandas as pd

from .dataset import Dataset
from .features.preprocess import Preprocessor
from .sampling import sample_positions
from .schema import Schema
from .target import Target

Total = TypeVar("Total")
Selection = Callable[["Part"], np.ndarray] | None
"""Which rows of a part to use, or None for all."""


@dataclass(frozen=True)
class Part:
    """Typed features, and each row's `y` as its `Target` encodes it."""

    features: pd.DataFrame
    y: np.ndarray
    groups: np.ndarray | None
    times: np.ndarray | None = None

    def where(self, selection: Selection) -> Part:
        return self if selection is None else self.take(np.flatnonzero(selection(self)))

    def take(self, rows: np.ndarray) -> Part:
        groups, times = (None if each is None else each[rows] for each in (self.groups, self.times))
        return Part(self.features.iloc[rows], self.y[rows], groups, times)


@dataclass(frozen=True)
class Overview:
    name: str
    schema: Schema
    target: Target
    rows: int
    class_counts: dict[str, int]
    """In the order of the target's classes, and empty for a number."""
    fingerprint: str
    warnings: list[str]
    sample: Part


class TrainingRows(Protocol):
    overview: Overview

    def total(self, function: Callable[[Part], Total], add: Callable[[Total, Total], Total]) -> Total:
        """`function` of each part, added up."""

    def arrays(self, preprocessor: Preprocessor, selection: Selection) -> tuple[Any, Any]:
        """The encoded rows and their `y`, as a network's `fit` takes them."""


class RowsInMemory:
    def __init__(self, dataset: Dataset) -> None:
        self._part = Part(dataset.features, dataset.y, dataset.groups, dataset.times)
        self.overview = Overview(
            name=dataset.name,
            schema=dataset.schema,
            target=dataset.target,
            rows=len(dataset.y),
            class_counts=dataset.class_counts,
            fingerprint=dataset.fingerprint,
            warnings=dataset.warnings,
            sample=self._part.take(sample_positions(*dataset.features.shape)),
        )

    def total(self, function: Callable[[Part], Total], add: Callable[[Total, Total], Total]) -> Total:
        return function(self._part)

    def arrays(self, preprocessor: Preprocessor, selection: Selection) -> tuple[Any, np.ndarray]:
        part = self._part.where(selection)
        return preprocessor.transform(part.features), part.y
