"""Training rows that are only visited part by part, so that one procedure serves a table in memory or on a cluster."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

import numpy as np
import pandas as pd

from .cells.dates import as_datetimes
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
    weights: np.ndarray | None = None
    copies: np.ndarray | None = None
    """Ids that the copies of a row share within this part, or None if it has none."""

    def where(self, selection: Selection) -> Part:
        return self if selection is None else self.take(np.flatnonzero(selection(self)))

    def take(self, rows: np.ndarray) -> Part:
        per_row = (self.groups, self.times, self.weights, self.copies)
        return Part(self.features.iloc[rows], self.y[rows], *(None if each is None else each[rows] for each in per_row))

    def extras(self, schema: Schema, merge_copies: bool = False) -> dict[str, np.ndarray]:
        """What an estimator's `fit` may take beside X and y, by its name there."""
        times: Any = self.times
        if times is not None and schema.time and schema.time.kind == "date":
            times = np.asarray(as_datetimes(times))
        given = {
            "sample_weight": self._merged_weights() if merge_copies else self.weights,
            "groups": self.groups,
            "times": times,
        }
        return {name: values for name, values in given.items() if values is not None}

    def _merged_weights(self) -> np.ndarray:
        weights = np.ones(len(self.y)) if self.weights is None else self.weights
        if self.copies is None:
            return weights
        cases = pd.Series(weights).groupby([self.copies, self.y])
        return np.where(cases.cumcount() == 0, cases.transform("sum"), 0.0)


def is_usable(name: str, values: Any) -> Any:
    """One group or one instant says nothing about new groups or later rows, so it is not passed on."""
    return name == "sample_weight" or values.min() != values.max()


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
    class_totals: Mapping[str, float]
    """As `class_counts`, but each row counts by its weight."""
    split_notes: list[str]


class TrainingRows(Protocol):
    overview: Overview

    def total(self, function: Callable[[Part], Total], add: Callable[[Total, Total], Total]) -> Total:
        """`function` of each part, added up."""

    def arrays(
        self, preprocessor: Preprocessor, selection: Selection, merge_copies: bool = False
    ) -> tuple[Any, Any, dict[str, Any]]:
        """The encoded rows, their `y` and their `Part.extras`, as a network's `fit` takes them."""


class RowsInMemory:
    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset
        self._part = Part(dataset.features, dataset.y, dataset.groups, dataset.times, dataset.weights, dataset.copies)
        self.overview = Overview(
            name=dataset.name,
            schema=dataset.schema,
            target=dataset.target,
            rows=len(dataset.y),
            class_counts=dataset.class_counts,
            fingerprint=dataset.fingerprint,
            warnings=dataset.warnings,
            sample=self._part.take(sample_positions(*dataset.features.shape)),
            class_totals=dataset.class_totals,
            split_notes=dataset.split_notes,
        )

    def total(self, function: Callable[[Part], Total], add: Callable[[Total, Total], Total]) -> Total:
        return function(self._part)

    def arrays(
        self, preprocessor: Preprocessor, selection: Selection, merge_copies: bool = False
    ) -> tuple[Any, np.ndarray, dict[str, Any]]:
        part = self._part.where(selection)
        given = part.extras(self.overview.schema, merge_copies and part.copies is not None)
        extras = {name: values for name, values in given.items() if is_usable(name, values)}
        return preprocessor.transform(part.features), part.y, extras
