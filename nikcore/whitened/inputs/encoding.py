"""The two views of a row in which layers measure distance.

smooth   each number's value and rank. Metrics may rotate it, which suits boundaries that cut across columns.
stepped  each number's value, and its rank cut into ramps. Weighing the ramps stretches a column where the label
         changes and shrinks it elsewhere, as the splits of a tree do.

A column with two values is one 0/1 coordinate in both: standardising it would inflate a rare category.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from ...storage.stored import stored
from ..recipe import Recipe

_KNOTS = 128
_ROWS_PER_RAMP = 64
_SOFT_LIMIT = 3.0
"""Standard deviations beyond which a value grows only as its logarithm."""


@stored
@dataclass(frozen=True)
class RowEncoding:
    """Fitted on a sample of rows. Constant columns are left out."""

    flags: np.ndarray
    """The columns with two values."""
    numbers: np.ndarray
    """The columns with more."""
    origins: np.ndarray
    units: np.ndarray
    """Origins and units of the flags, then of the numbers."""
    gain: float
    """The standard deviation of each number's value, and of its rank."""
    knots: np.ndarray
    knot_ranks: np.ndarray
    knot_ends: np.ndarray
    """Number j's rank interpolates the knots from knot_ends[j - 1] to knot_ends[j]. Empty without ranks."""
    ramp_numbers: np.ndarray
    ramps: np.ndarray
    """Rows: the rank at which each ramp starts, its length and its height."""

    @classmethod
    def fit(cls, x: np.ndarray, recipe: Recipe) -> Self:
        tallies = [np.unique(column.astype(np.float64), return_counts=True) for column in x.T]
        sizes = np.array([len(values) for values, _ in tallies])
        flags, numbers = np.flatnonzero(sizes == 2), np.flatnonzero(sizes > 2)
        if not len(flags) + len(numbers):
            flags = np.array([0])
        scaling = [(tallies[j][0][0], np.ptp(tallies[j][0]) or np.inf) for j in flags]
        steps = min(recipe.steps, max(len(x) // _ROWS_PER_RAMP, 8), max(recipe.ramp_budget // max(len(numbers), 1), 1))
        gain = (1 + recipe.ranks) ** -0.5
        knots, knot_ranks, ramps = [np.empty(0)], [np.empty(0)], [np.empty((3, 0))]
        for values, counts in (tallies[j] for j in numbers):
            shares = counts / len(x)
            scaling.append(_mean_and_deviation(values, shares))
            if recipe.ranks:
                ends = np.cumsum(shares)
                ranks = ends - shares / 2
                ranks = (ranks - 0.5) / np.sqrt(shares @ np.square(ranks - 0.5))
                at = np.union1d(_by_rows(ends, _KNOTS), _by_values(len(values), _KNOTS))
                knots.append((values[at] - scaling[-1][0]) / scaling[-1][1])
                knot_ranks.append(ranks[at])
                ramps.append(_ramps(ranks, shares, steps, gain))
        origins, units = np.array(scaling).T.copy()
        return cls(
            flags=flags,
            numbers=numbers,
            origins=origins,
            units=units,
            gain=gain,
            knots=np.concatenate(knots),
            knot_ranks=np.concatenate(knot_ranks),
            knot_ends=np.cumsum([len(part) for part in knots[1:]], dtype=int),
            ramp_numbers=np.repeat(np.arange(len(ramps) - 1), [part.shape[1] for part in ramps[1:]]),
            ramps=np.concatenate(ramps, axis=1),
        )

    def __call__(self, x: np.ndarray, stepped: bool) -> np.ndarray:
        """One view of a block of rows."""
        return self.views(x)(stepped)

    def views(self, x: np.ndarray) -> Callable[[bool], np.ndarray]:
        """Either view, with the work that they share done once.

        Offsets are removed in float64, so that float32 keeps the digits that differ.
        """
        scaled = (x.T[self._columns] - self.origins[:, None]) / self.units[:, None]
        flags, values = scaled[: len(self.flags)], scaled[len(self.flags) :]
        ranks = np.empty((len(self.knot_ends), len(x)), np.float32)
        for j, (start, end) in enumerate(self._knot_ranges):
            ranks[j] = np.interp(values[j], self.knots[start:end], self.knot_ranks[start:end])
        softened = np.arcsinh(values.clip(-1e30, 1e30).astype(np.float32) / _SOFT_LIMIT) * (_SOFT_LIMIT * self.gain)

        def view(stepped: bool) -> np.ndarray:
            if stepped:
                starts, lengths, heights = self.ramps[:, :, None].astype(np.float32)
                rest = ranks[self.ramp_numbers] - starts
                np.minimum(np.maximum(rest, 0, out=rest), lengths, out=rest)
                rest *= heights / lengths
            else:
                rest = ranks * self.gain
            return np.concatenate([flags.clip(-1, 2), softened, rest], dtype=np.float32).T

        return view

    @property
    def stepped_kinds(self) -> np.ndarray:
        """For each coordinate of the stepped view: 0 for a flag, 1 for a value, and 2 for a ramp."""
        return np.repeat([0, 1, 2], [len(self.flags), len(self.numbers), len(self.ramp_numbers)])

    def sources(self, stepped: bool) -> np.ndarray:
        """The input column behind each coordinate of a view."""
        ranked = self.ramp_numbers if stepped else np.arange(len(self.knot_ends))
        return np.concatenate([self._columns, self.numbers[ranked]])

    @cached_property
    def _columns(self) -> np.ndarray:
        return np.concatenate([self.flags, self.numbers])

    @cached_property
    def _knot_ranges(self) -> list[tuple[int, int]]:
        ends = self.knot_ends.tolist()
        return list(zip([0, *ends], ends, strict=False))


def _mean_and_deviation(values: np.ndarray, shares: np.ndarray) -> tuple[float, float]:
    mean = shares @ values
    reach = np.abs(values - mean).max()  # squares of very large or very small numbers leave float64's range
    return mean, reach * np.sqrt(shares @ np.square((values - mean) / reach))


def _by_rows(ends: np.ndarray, parts: int) -> np.ndarray:
    """Positions among the distinct values that cut the rows into equal parts."""
    inner = np.searchsorted(ends, np.arange(1, parts) / parts - 1e-9)
    return np.union1d(inner, [0, len(ends) - 1])


def _by_values(n_values: int, parts: int) -> np.ndarray:
    """Positions that cut the distinct values into equal parts, and so resolve a tail that holds few rows."""
    return np.arange(parts + 1) * (n_values - 1) // parts


def _ramps(ranks: np.ndarray, shares: np.ndarray, steps: int, gain: float) -> np.ndarray:
    """Ramps of equal height between quantiles, whose variances add up to gain²."""
    at = _by_rows(np.cumsum(shares), steps)
    if len(at) <= steps:
        at = np.union1d(at, _by_values(len(ranks), steps + 2 - len(at)))
    starts, lengths = ranks[at[:-1]], np.diff(ranks[at])
    climbed = np.clip((ranks - starts[:, None]) / lengths[:, None], 0, 1)
    variance = (np.square(climbed) @ shares - np.square(climbed @ shares)).sum()
    return np.array([starts, lengths, np.full(len(starts), gain / np.sqrt(variance))])
