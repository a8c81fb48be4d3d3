"""What every layer of one fit works from: the training rows, their views, and the plan of validation."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from ..blocks.rows import Rows, slices
from ..copies import row_keys
from .coordinates import Coordinates, clipped, inner_range
from .expansion import CrossFitted
from .solver import Grouping
from .timeline import Clock, follows_time
from .training import SAMPLE_ROWS, TrainingSet
from .validation import Split, Validation
from .views import Kind, Views

_PROBE_ROWS, _REPORT_ROWS = 800, 256
_GAP_WEIGHT = 10.0
"""Of the rows in gaps over the later rows, whose squared errors are several times larger and far noisier."""
_BEYOND = 0.5
"""The share of its range by which a column that follows time may pass it: as far as the first origin looks ahead."""


@dataclass(frozen=True)
class View:
    rows: np.ndarray
    """(training rows × coordinates)."""
    tested: list[np.ndarray]
    """The tested rows of each split, as a model that was fitted without them would see them."""

    @cached_property
    def origin(self) -> np.ndarray:
        return self.rows.mean(axis=0, dtype=np.float64).astype(np.float32)

    @cached_property
    def variances(self) -> np.ndarray:
        return self.rows[:: 1 + len(self.rows) // 10_000].var(axis=0, dtype=np.float64)


@dataclass(frozen=True)
class Problem:
    """`views` holds the smooth view and the stepped one, so a layer's `stepped` indexes it."""

    table: Rows
    train: TrainingSet
    validation: Validation
    coordinates: Coordinates
    cross_fitted: CrossFitted
    views: tuple[View, View]
    probe: np.ndarray
    """The rows at which gradients are taken."""
    reported: np.ndarray
    """The rows on which the layer metrics are measured."""
    width: int
    """The most centres of one solve."""
    keep_rows: bool

    @classmethod
    def gather(
        cls, table: Rows, classes: Any, class_weight: Any, width: int, keep_rows: bool, rng: np.random.Generator
    ) -> Self:
        train, clock = TrainingSet.sample(table, classes, class_weight, rng), None
        levels, is_vector, is_bounded = table.levels, table.vectors, table.dates
        if (times := train.times) is not None:
            clock = Clock.find(train.x, times)
            train = replace(train, x=clock.completed(train.x, times))
            added = (0, train.x.shape[1] - len(levels))
            levels, is_vector, is_bounded = (np.pad(each, added) for each in (levels, is_vector, is_bounded))
            is_bounded = is_bounded | (follows_time(train.x, times) & (levels == 0) & ~is_vector)
            is_bounded[clock.column] = True
        validation = Validation.of(train, 0 if table.group_sizes is None else len(table.group_sizes), rng)
        parts, bounded = validation.parts(train.x, train.groups, train.times), np.flatnonzero(is_bounded)
        cross_fitted = CrossFitted.fit(train, levels, is_vector, parts, validation.parts.visible)
        expanded = cross_fitted(train.x, parts)
        views = Views.fit(expanded, is_vector[cross_fitted.expansion.sources[0]])
        if clock:
            one, other = cross_fitted.expansion.sources[:, views.numbers]
            views = replace(views, straight=(one == clock.column) & (other == clock.column))
        blocks = [views(expanded[block]) for block in slices(len(train))]

        def tested(split: Split, rows: np.ndarray, stepped: bool) -> np.ndarray:
            """A value goes on past the rows that a fit saw, and its rank does not."""
            if not clock:
                return rows[split.tested]
            x = clipped(train.x[split.tested], bounded, inner_range(train.x[~split.left_out][:, bounded]))
            within = views(cross_fitted(x, parts[split.tested]))(stepped)
            return np.where(views.kinds(stepped) == Kind.RANK, within, rows[split.tested])

        def view(stepped: bool) -> View:
            rows = np.vstack([block(stepped) for block in blocks])
            return View(rows, [tested(split, rows, stepped) for split in validation.splits])

        low, high = inner_range(train.x[:, bounded])
        margin = _BEYOND * (high - low) * bool(clock)
        coordinates = Coordinates(
            cross_fitted.expansion, views, bounded, np.array([low - margin, high + margin]), clock
        )
        probe, reported = (_stratified(train, size, rng) for size in (_PROBE_ROWS, _REPORT_ROWS))
        return cls(
            table,
            train,
            validation,
            coordinates,
            cross_fitted,
            (view(False), view(True)),
            probe,
            reported,
            width if keep_rows else _affordable(width, len(train), len(table)),
            keep_rows,
        )

    @property
    def calibrating(self) -> Self:
        """With only the validation predictions that stand for new rows. They are the first ones."""
        validation = self.validation.calibrating
        smooth, stepped = (replace(view, tested=view.tested[: len(validation.splits)]) for view in self.views)
        return self if validation is self.validation else replace(self, validation=validation, views=(smooth, stepped))

    @property
    def is_sampled(self) -> bool:
        return len(self.train.y) < len(self.table)

    @cached_property
    def distinct(self) -> np.ndarray:
        """One of each set of rows that are equal in all but their time."""
        return np.sort(np.unique(row_keys(self.train.x[:, : self.table.n_columns]), return_index=True)[1])

    def grouping(self, pooled: bool) -> Grouping | None:
        groups = self.train.groups
        return None if groups is None else Grouping.of(groups, np.bincount(groups), self.train.times, pooled)

    @cached_property
    def held_out(self) -> tuple[np.ndarray, np.ndarray]:
        """The targets of the validation predictions, and their weights, which sum to 1."""
        weights, later = self.train.weights[self.validation.rows], len(self.validation.calibrating.rows)
        if later < len(weights):
            weights[later:] *= _GAP_WEIGHT * weights[:later].sum() / weights[later:].sum()
        return self.train.values[self.validation.rows], weights / weights.sum()

    @cached_property
    def observed(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Each label that a validation prediction was made for, copies included.

        Returns the prediction's position, the label, its weight, and a code shared by labels that are missed together.
        """
        train, rows = self.train, self.validation.rows
        order, counts = np.argsort(train.observed, kind="stable"), np.bincount(train.observed)
        at = np.repeat(np.arange(len(rows)), counts[rows])
        labels = order[(np.cumsum(counts) - counts)[rows][at] + np.arange(len(at)) - np.searchsorted(at, at)]
        if train.times is not None:
            together = self.validation.parts(train.x, train.groups, train.times)
        else:
            together = np.arange(len(train)) if train.groups is None else train.groups
        return at, train.y[labels], train.y_weights[labels], together[rows[at]]

    def residuals(self, scores: np.ndarray) -> np.ndarray:
        """Of validation predictions, flat and weighted so that their squares sum to the mean squared error."""
        values, weights = self.held_out
        return ((scores - values) * np.sqrt(weights)[:, None]).ravel()

    def error(self, scores: np.ndarray) -> float:
        return float(np.square(self.residuals(scores)).sum())


def _affordable(width: int, rows: int, table_rows: int) -> int:
    """Centres grow with the sixth root of the rows as far as the sample's size. Beyond it, time is linear in them."""
    return min(width, rows + 20, round(max(width, 3000) / 12 * min(table_rows, SAMPLE_ROWS) ** (1 / 6)))


def _stratified(train: TrainingSet, size: int, rng: np.random.Generator) -> np.ndarray:
    """At most `size` rows, sorted by class. The first and the last class are among them, however rare."""
    order = np.lexsort((rng.random(len(train)), train.classes))
    return order if len(train) <= size else order[np.arange(size) * (len(train) - 1) // (size - 1)]
