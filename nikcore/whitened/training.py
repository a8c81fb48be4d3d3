"""The bounded sample of rows that a fit holds in memory: copies merged, weights bounded, and labels as targets."""

import warnings
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..blocks.rows import Rows, Sample
from ..copies import copy_ids, row_keys
from ..layerwise.base import class_weights

SAMPLE_ROWS = 40_000
_SAMPLE_CELLS = 2**23
_LEAST_WEIGHT = 1e-6
"""Of the mean weight. A lighter row changes nothing, and its noise would leave float32's range."""
_SORTED_COLUMNS = 8


@dataclass(frozen=True)
class Targets:
    """What layers are fitted to: a class as its indicator, and a number in standard deviations from its mean."""

    class_weights: np.ndarray
    """Empty for a number. Layers are fitted without them, and the classes' odds are then multiplied by them."""
    heaviest: float
    """The most that a row's sample weight counts."""
    centre: float = 0.0
    unit: float = 1.0
    fences: tuple[float, float] = (-np.inf, np.inf)
    """A number beyond them is wild, and counts as the nearer of `extremes`."""
    extremes: tuple[float, float] = (-np.inf, np.inf)

    @classmethod
    def of_numbers(cls, y: np.ndarray, weights: np.ndarray, heaviest: float) -> Self:
        if not np.ptp(y):
            raise ValueError(f"The target is {y[0]:g} on every row (or there is 1 sample): nothing to predict.")
        middle = float(np.sort(y)[len(y) // 2])
        reach, fence = _ordinary_reach(np.abs(y - middle))
        if (wild := np.abs(y - middle) > fence).any():
            warnings.warn(
                f"The target is wild in {wild.sum()} of {len(y):,} rows, such as {y[wild][0]:g}, where the others lie "
                f"around {middle:g}. The fit counts these as the most extreme ordinary value. Check them for slips.",
                stacklevel=2,
            )
        extremes = (max(middle - reach, y.min()), min(middle + reach, y.max()))
        # From the median, and in the largest deviation, so that neither a large offset nor a square loses digits.
        deviations = np.where(wild, y.clip(*extremes), y) - middle
        scaled = deviations / (largest := np.abs(deviations).max())
        mean = np.average(scaled, weights=weights)
        unit = largest * np.sqrt(np.average(np.square(scaled - mean), weights=weights))
        return cls(np.empty(0), heaviest, middle + largest * mean, unit, (middle - fence, middle + fence), extremes)

    @property
    def is_number(self) -> bool:
        return not len(self.class_weights)

    def __call__(self, y: np.ndarray) -> np.ndarray:
        """(rows × classes), or (rows × 1) for a number."""
        if not self.is_number:
            return (y[:, None] == np.arange(len(self.class_weights))).astype(np.float64)
        ordinary = np.where((y < self.fences[0]) | (y > self.fences[1]), y.clip(*self.extremes), y)
        return ((ordinary - self.centre) / self.unit)[:, None]


@dataclass(frozen=True)
class TrainingSet:
    """Rows that are no copies of each other. A row stands for its copies, so they are always left out together.

    Attributes
    ----------
    x : (rows, columns)
    values : (rows, outputs), the mean target of a row's copies.
    weights : (rows,) with a mean of 1.
    groups, times : (rows,) or None. Groups are codes from 0.
    observed : each of the sample's rows, as a position among these. `y` and `y_weights` are theirs.
    table_weight : what a row of the table weighs, on the scale of `weights`.
    """

    x: np.ndarray
    values: np.ndarray
    weights: np.ndarray
    groups: np.ndarray | None
    times: np.ndarray | None
    targets: Targets
    observed: np.ndarray
    y: np.ndarray
    y_weights: np.ndarray
    table_weight: float

    @classmethod
    def sample(cls, rows: Rows, classes: Any, class_weight: Any, rng: np.random.Generator) -> Self:
        """`classes` is None for a number."""
        columns = rows.n_columns + int(np.minimum(rows.levels, 40).sum())
        sample = rows.sample(rows.affordable(min(SAMPLE_ROWS, max(_SAMPLE_CELLS // columns, SAMPLE_ROWS // 8))), rng)
        y, heaviest = sample.y, weight_cap(sample.weights)
        # A sample holds rare classes more often than the table does.
        shares = (rows.class_counts / np.maximum(sample.class_counts, 1))[0 if classes is None else y]
        capped = np.minimum(sample.weights, heaviest) * shares
        if classes is None:
            targets = Targets.of_numbers(y, capped, heaviest)
        else:
            targets = Targets(class_weights(class_weight, classes, np.bincount(y, capped, len(classes))), heaviest)
        first, observed = _merged(sample)
        # Many copies of one row must not drown the others either.
        totals = np.bincount(observed, capped)
        y_weights = capped * (np.minimum(totals, weight_cap(totals)) / totals)[observed]
        table_weight = len(rows) / len(y) * len(first) / y_weights.sum()
        y_weights = np.maximum(y_weights * (len(first) / y_weights.sum()), _LEAST_WEIGHT)
        weights = np.bincount(observed, y_weights)
        values = np.transpose([np.bincount(observed, y_weights * each) for each in targets(y).T]) / weights[:, None]
        groups, times = (None if each is None else each[first] for each in (sample.groups, sample.times))
        return cls(sample.x[first], values, weights, groups, times, targets, observed, y, y_weights, table_weight)

    def __len__(self) -> int:
        return len(self.x)

    @property
    def classes(self) -> np.ndarray:
        """Each row's heaviest class. A number's is whether it lies above the mean."""
        return (self.values[:, 0] > 0).astype(int) if self.targets.is_number else self.values.argmax(axis=1)

    @property
    def mean(self) -> np.ndarray:
        return self.weights @ self.values / self.weights.sum()


def weight_cap(weights: np.ndarray) -> float:
    """√n times the mean of the capped weights, so that no row outweighs the evidence of all the others."""
    falling, rows = np.sort(weights)[::-1], len(weights)
    rest = np.cumsum(falling[::-1])[::-1]
    capped = np.arange(int(np.ceil(np.sqrt(rows))))
    caps = rest[capped] / (np.sqrt(rows) - capped)
    fitting = np.flatnonzero(caps >= falling[capped])
    return float(caps[fitting[0]] if len(fitting) else falling[0])


def _ordinary_reach(deviations: np.ndarray) -> tuple[float, float]:
    """The largest deviation but a few, and the fence beyond which one is wild. A long tail moves the fence out."""
    falling, few = np.sort(deviations[deviations > 0])[::-1], 2 + len(deviations) // 500
    if len(falling) <= 10 * few:
        return np.inf, np.inf
    return float(falling[few]), float(falling[few] * max(4, 2 * min(falling[few] / falling[10 * few], 1e6) ** 2))


def _merged(sample: Sample) -> tuple[np.ndarray, np.ndarray]:
    """One of each row's copies, and each row's position among those."""
    ids = copy_ids(sample.x, sample.y)
    for beside in (sample.groups, sample.times):
        if beside is not None:
            ids = np.unique(ids * len(ids) + np.unique(beside, return_inverse=True)[1], return_inverse=True)[1]
    first = np.unique(ids, return_index=True)[1]
    # An order that depends neither on that of the rows nor, but for ties, on the columns' units.
    order = np.lexsort((sample.y[first], row_keys(sample.x[first]), *sample.x[first, :_SORTED_COLUMNS].T))
    return first[order], np.argsort(order)[ids]
