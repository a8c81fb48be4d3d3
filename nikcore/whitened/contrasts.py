"""What tells two nearly equal columns apart, as gross and net, or a length and a width.

A distance is blind to it, since both columns vary far more than they differ. So it becomes a column of its own.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import block_diag
from scipy.stats import rankdata

from ..stored import stored
from .activation import Activation, median_distance

_MOST_ROWS, _MOST_COLUMNS = 8000, 256
_FEWEST_VALUES = 13
_LEAST_CORRELATION, _PARTNERS = 0.7, 3
_CENTRES, _ROWS_PER_CENTRE, _RIDGE = 200, 8, 0.1
_BINS = 8
_LEAST_EVIDENCE = 3.0
"""Standard deviations of a χ² statistic above its mean."""
_MOST_CONTRASTS = 16
_RESOLUTION = 1e-6
"""Where one column is a multiple of the other, only rounding is left, which must not be ranked."""


@stored
@dataclass(frozen=True)
class Contrasts:
    """For each pair of columns a and b: a − slope · b, or the angle of the point (slope · b, a), for their ratio."""

    pairs: np.ndarray
    """(2 × contrasts)."""
    slopes: np.ndarray
    units: np.ndarray
    is_ratio: np.ndarray

    @classmethod
    def fit(cls, x: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> Self | None:
        """Those of correlated columns that explain what an additive model of all the columns does not, or None."""
        step = -(-len(x) // _MOST_ROWS)
        x, targets, weights = x[::step].astype(np.float64), targets[::step], weights[::step, None]
        varied = np.flatnonzero(np.count_nonzero(np.diff(np.sort(x, axis=0), axis=0), axis=0) >= _FEWEST_VALUES - 1)
        if not 2 <= len(varied) <= _MOST_COLUMNS:
            return None
        ranks = (rankdata(x[:, varied], axis=0) - 0.5) / len(x) - 0.5
        if not (pairs := varied[_correlated(ranks)]).size:
            return None
        found = cls._candidates(x, pairs)
        residuals = _unexplained(ranks, targets, weights)
        evidence = np.array([_evidence(values, residuals) for values in found(x).T])
        order = np.argsort(-evidence, kind="stable")
        order = order[np.sort(np.unique(found.pairs[:, order], axis=1, return_index=True)[1])]
        best = np.sort(order[evidence[order] > _LEAST_EVIDENCE][:_MOST_CONTRASTS])
        return cls(*(part[..., best] for part in vars(found).values())) if len(best) else None

    def __call__(self, x: np.ndarray) -> np.ndarray:
        a, b = x[:, self.pairs[0]] / self.units, x[:, self.pairs[1]] / self.units * self.slopes
        values = a - b
        values[:, self.is_ratio] = np.arctan2(a[:, self.is_ratio], b[:, self.is_ratio])
        return np.round(values / _RESOLUTION)

    @classmethod
    def _candidates(cls, x: np.ndarray, pairs: np.ndarray) -> Self:
        """Each pair's difference and, for amounts, its ratio. The slope is a median, which long tails leave alone."""
        a, b = (x[:, side] - np.roll(x[:, side], len(x) // 2, axis=0) for side in pairs)
        with np.errstate(all="ignore"):
            slopes = np.ma.median(np.ma.masked_invalid(a / b), axis=0).filled(0)
        units = np.ma.median(np.ma.masked_equal(np.abs(a), 0), axis=0).filled(1)
        amounts = np.flatnonzero((x.min(axis=0)[pairs] >= 0).all(axis=0) & (slopes > 0))
        both = np.concatenate([np.arange(len(slopes)), amounts])
        return cls(pairs[:, both], slopes[both], units[both], np.arange(len(both)) >= len(slopes))


def _correlated(ranks: np.ndarray) -> np.ndarray:
    """(2 × pairs): each column with its closest few, if they are close."""
    closeness = np.abs(np.corrcoef(ranks.T)).round(9) - np.eye(ranks.shape[1])
    columns, partners = np.arange(len(closeness))[:, None], np.argsort(-closeness, kind="stable")[:, :_PARTNERS]
    close = np.zeros(closeness.shape, bool)
    close[columns, partners] = closeness[columns, partners] > _LEAST_CORRELATION
    return np.array(np.nonzero(np.triu(close | close.T)))


def _unexplained(ranks: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The weighted residuals of a cubic in each rank plus a kernel of distances. Of two outputs one says all."""
    weighted = weights * targets[:, int(targets.shape[1] == 2) :]
    cubic = np.hstack([np.ones((len(ranks), 1)), ranks, 3 * ranks * ranks, 8 * ranks * ranks * ranks])
    centres = ranks[:: max(-(-len(ranks) // _CENTRES), _ROWS_PER_CENTRE)]
    kernel = Activation(centres, median_distance(ranks), 0.0)
    design = np.hstack([cubic, kernel(ranks)])
    of_kernel = _RIDGE * weights.mean() * (kernel(centres) + 1e-4 * np.eye(len(centres)))
    gram = design.T @ (design * weights) + block_diag(1e-4 * weights.sum() * np.eye(cubic.shape[1]), of_kernel)
    return weighted - weights * (design @ np.linalg.solve(gram, design.T @ weighted))


def _evidence(values: np.ndarray, residuals: np.ndarray) -> float:
    """How much the residuals' means differ between quantiles of `values`."""
    edges = np.sort(values)[np.arange(1, _BINS) * len(values) // _BINS]
    # A value that many rows share, such as zero where both columns are equal, gets a bin to itself.
    shared = edges[1:][edges[1:] == edges[:-1]]
    bins = np.searchsorted(np.union1d(edges, shared - 0.5), values)
    members = (bins == np.unique(bins)[:, None]).astype(np.float64)
    freedom = max(len(members) - 1, 1) * residuals.shape[1]
    statistic = np.sum(np.square(members @ residuals) / (members @ np.square(residuals) + 1e-12))
    return float((statistic - freedom) / np.sqrt(2 * freedom))
