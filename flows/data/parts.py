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

Total = TypeVar("Total")
Selection = Callable[["Part"], np.ndarray] | None
"""Which rows of a part to use, or None for all."""


@dataclass(frozen=True)
class Part:
    """Typed features, and each row's position in the sorted class names."""

    features: pd.DataFrame
    classes: np.ndarray
    groups: np.ndarray | None

    def where(self, selection: Selection) -> Part:
        return self if selection is None else self.take(np.flatnonzero(selection(self)))

    def take(self, rows: np.ndarray) -> Part:
        return Part(self.features.iloc[rows], self.classes[rows], None if self.groups is None else self.groups[rows])


@dataclass(frozen=True)
class Overview:
    name: str
    schema: Schema
    class_counts: dict[str, int]
    """In the sorted order of the names."""
    fingerprint: str
    warnings: list[str]
    sample: Part

    @property
    def rows(self) -> int:
        return sum(self.class_counts.values())


class TrainingRows(Protocol):
    overview: Overview

    def total(self, function: Callable[[Part], Total], add: Callable[[Total, Total], Total]) -> Total:
        """`function` of each part, added up."""

    def arrays(self, preprocessor: Preprocessor, selection: Selection) -> tuple[Any, Any]:
        """The encoded rows and their classes, as a network's `fit` takes them."""


class RowsInMemory:
    def __init__(self, dataset: Dataset) -> None:
        self._part = Part(dataset.features, np.unique(dataset.labels, return_inverse=True)[1], dataset.groups)
        sample = self._part.take(sample_positions(*dataset.features.shape))
        self.overview = Overview(
            dataset.name, dataset.schema, dataset.class_counts, dataset.fingerprint, dataset.warnings, sample
        )

    def total(self, function: Callable[[Part], Total], add: Callable[[Total, Total], Total]) -> Total:
        return function(self._part)

    def arrays(self, preprocessor: Preprocessor, selection: Selection) -> tuple[np.ndarray, np.ndarray]:
        part = self._part.where(selection)
        return preprocessor.transform(part.features), part.classes
