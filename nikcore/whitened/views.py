"""The two views of a row in which layers measure distance.

smooth   each number's value and rank. Metrics may rotate it, which suits boundaries that cut across columns.
stepped  each number's value, and its rank cut into ramps. Weighing the ramps stretches a column where the label
         changes and shrinks it elsewhere, as the splits of a tree do.

A column with two values is one 0/1 coordinate in both: standardising it would inflate a rare category.
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from functools import cache, cached_property
from typing import Self

import numpy as np

from ..stored import stored

_KNOTS = 128
_ROWS_PER_KNOT = 5
_ROWS_PER_RAMP, _FEWEST_RAMPS, _MOST_RAMPS = 64, 8, 16
_RAMP_BUDGET = 768
"""Ramps shared out among the columns, so that a wide table does not grow wider still."""
_GAIN = 0.5**0.5
"""The standard deviation of a number's value, and of its rank."""
_SOFT_LIMIT = 3.0
"""Standard deviations beyond which a value grows only as its logarithm."""


class Kind(IntEnum):
    FLAG, VALUE, RANK, VECTOR = range(4)


@stored
@dataclass(frozen=True)
class Views:
    """Fitted on a sample of rows. Constant columns are left out."""

    flags: np.ndarray
    """The columns with two values."""
    numbers: np.ndarray
    """The columns with more."""
    vectors: np.ndarray
    """The coordinates of texts and embeddings, which stay as they are."""
    origins: np.ndarray
    units: np.ndarray
    """Origins and units of the flags, then of the numbers."""
    knots: np.ndarray
    knot_ranks: np.ndarray
    knot_ends: np.ndarray
    """Number j's rank interpolates the knots from knot_ends[j - 1] to knot_ends[j]."""
    ramp_numbers: np.ndarray
    ramps: np.ndarray
    """Rows: the rank at which each ramp starts, its length and its height."""
    straight: np.ndarray | None = None
    """A mask of the numbers whose tails are not softened, since that would bend a trend in time."""

    @classmethod
    def fit(cls, x: np.ndarray, is_vector: np.ndarray) -> Self:
        """`is_vector` marks the columns of `x` that are coordinates of a text or an embedding."""
        tallies = {
            j: np.unique(x[:, j].astype(np.float64), return_counts=True) for j in np.flatnonzero(~is_vector).tolist()
        }
        sizes = np.array([len(tallies[j][0]) if j in tallies else 0 for j in range(x.shape[1])])
        flags, numbers, vectors = map(np.flatnonzero, (sizes == 2, sizes > 2, is_vector))
        if not len(flags) + len(numbers) + len(vectors):
            flags = np.array([0])
        scaling = [(tallies[j][0][0], np.ptp(tallies[j][0]) or np.inf) for j in flags.tolist()]
        steps = np.clip(len(x) // _ROWS_PER_RAMP, _FEWEST_RAMPS, _MOST_RAMPS)
        steps = min(steps, max(_RAMP_BUDGET // max(len(numbers), 1), 1))
        knots, knot_ranks, ramps = [np.empty(0)], [np.empty(0)], [np.empty((3, 0))]
        for values, counts in (tallies[j] for j in numbers.tolist()):
            scaling.append(_mean_and_deviation(values, counts / len(x)))
            values, shares = _pooled((values - scaling[-1][0]) / scaling[-1][1], counts)
            ends = np.cumsum(shares)
            ranks = ends - shares / 2
            ranks = (ranks - 0.5) / np.sqrt(shares @ np.square(ranks - 0.5))
            at = np.union1d(_by_rows(ends, _KNOTS), _by_values(len(values), _KNOTS))
            knots.append(values[at])
            knot_ranks.append(ranks[at])
            ramps.append(_ramps(ranks, shares, steps))
        origins, units = np.array(scaling).reshape(-1, 2).T.copy()
        return cls(
            flags=flags,
            numbers=numbers,
            vectors=vectors,
            origins=origins,
            units=units,
            knots=np.concatenate(knots),
            knot_ranks=np.concatenate(knot_ranks),
            knot_ends=np.cumsum([len(part) for part in knots[1:]], dtype=int),
            ramp_numbers=np.repeat(np.arange(len(ramps) - 1), [part.shape[1] for part in ramps[1:]]),
            ramps=np.concatenate(ramps, axis=1),
        )

    def __call__(self, x: np.ndarray) -> Callable[[bool], np.ndarray]:
        """Gives the stepped view of a block of rows, or the smooth one. The work that they share is done once.

        Offsets are removed in float64, so that float32 keeps the digits that differ.
        """
        scaled = (x.T[self._scaled] - self.origins[:, None]) / self.units[:, None]
        flags, values = scaled[: len(self.flags)], scaled[len(self.flags) :]
        ranks = np.empty((len(self.knot_ends), len(x)), np.float32)
        for j, (start, end) in enumerate(self._knot_ranges):
            ranks[j] = np.interp(values[j], self.knots[start:end], self.knot_ranks[start:end])
        softened = np.arcsinh(values.clip(-1e30, 1e30).astype(np.float32) / _SOFT_LIMIT) * (_SOFT_LIMIT * _GAIN)
        if self.straight is not None:
            softened[self.straight] = values[self.straight] * _GAIN

        @cache
        def view(stepped: bool) -> np.ndarray:
            if stepped:
                starts, lengths, heights = self.ramps[:, :, None].astype(np.float32)
                rest = ranks[self.ramp_numbers] - starts
                np.minimum(np.maximum(rest, 0, out=rest), lengths, out=rest)
                rest *= heights / lengths
            else:
                rest = ranks * _GAIN
            return np.concatenate([flags.clip(-1, 2), softened, rest, x.T[self.vectors]], dtype=np.float32).T

        return view

    def kinds(self, stepped: bool) -> np.ndarray:
        """The `Kind` of each coordinate of a view."""
        ranks = self.ramp_numbers if stepped else self.numbers
        return np.repeat(list(Kind), [len(self.flags), len(self.numbers), len(ranks), len(self.vectors)])

    def sources(self, stepped: bool) -> np.ndarray:
        """The input column behind each coordinate of a view."""
        return np.concatenate(
            [self._scaled, self.numbers[self.ramp_numbers] if stepped else self.numbers, self.vectors]
        )

    @cached_property
    def _scaled(self) -> np.ndarray:
        return np.concatenate([self.flags, self.numbers])

    @cached_property
    def _knot_ranges(self) -> list[tuple[int, int]]:
        ends = self.knot_ends.tolist()
        return list(zip([0, *ends], ends, strict=False))


def _pooled(values: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rising values and their shares of the rows. Rare neighbours give their mean, so that no knot is one row's."""
    fewest, ends = min(_ROWS_PER_KNOT, counts.sum() // 2), np.cumsum(counts)
    runs = np.where(counts >= fewest, 2 * ends, 2 * ((ends - 1) // fewest * fewest) + 1)
    runs = np.cumsum(np.diff(runs, prepend=0) != 0) - 1
    totals = np.bincount(runs, counts)
    # A short run beside a common value is left to the interpolation, unless too few knots would remain.
    kept = totals >= (fewest if (totals >= fewest).sum() > 1 else 0)
    if len(totals) < 2:
        return values[[0, -1]], np.array([0.5, 0.5])
    return (np.bincount(runs, counts * values) / totals)[kept], totals[kept] / totals[kept].sum()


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


def _ramps(ranks: np.ndarray, shares: np.ndarray, steps: int) -> np.ndarray:
    """Ramps of equal height between quantiles, whose variances add up to that of a rank."""
    at = _by_rows(np.cumsum(shares), steps)
    if len(at) <= steps:
        at = np.union1d(at, _by_values(len(ranks), steps + 2 - len(at)))
    starts, lengths = ranks[at[:-1]], np.diff(ranks[at])
    climbed = np.clip((ranks - starts[:, None]) / lengths[:, None], 0, 1)
    variance = (np.square(climbed) @ shares - np.square(climbed @ shares)).sum()
    return np.array([starts, lengths, np.full(len(starts), _GAIN / np.sqrt(variance))])
