"""Conformal prediction: how wrong a model may be on a new row, from how wrong it was on rows that it had not seen."""

from dataclasses import dataclass
from math import ceil, floor, inf
from numbers import Real
from typing import Any, Self

import numpy as np

from .stored import stored

_ROUNDING = 1e-9
_TAIL = 0.9
"""The coverage at which the likeness of one group's scores is measured."""


@stored
@dataclass(frozen=True)
class Conformal:
    scores: np.ndarray
    """(n,) in rising order: how badly each held-out row was predicted."""
    coverages: np.ndarray
    """(n,): the least chance that a new row scores no more than each. Without weights, k / (n + 1) for the k-th."""

    @classmethod
    def fit(cls, scores: np.ndarray, weights: np.ndarray | None = None, groups: np.ndarray | None = None) -> Self:
        """Rows that share one of `groups` (codes from 0) tend to be missed together, and so count as fewer."""
        order, rows = np.argsort(scores, kind="stable"), len(scores)
        totals = np.cumsum(np.ones(rows) if weights is None else weights[order], dtype=np.float64)
        effective = rows if groups is None or not rows else _effective_rows(scores, groups)
        # The new row counts as one more row of the mean weight, which may score worse than all of these.
        coverages = totals / totals[-1:] * (effective / (effective + 1))
        coverages[-1:] = rows / (rows + 1)
        return cls(scores[order], coverages)

    def quantile(self, coverage: float) -> float:
        """The score that a new row like the old ones stays within, with at least the chance `coverage`.

        It is infinite if there are too few rows to tell.
        """
        at = np.searchsorted(self.coverages, coverage - _ROUNDING)
        return float(self.scores[at]) if at < len(self.scores) else inf


@stored
@dataclass(frozen=True)
class ClassSets:
    """Sets of classes that hold the truth as often as asked, for the rows of each class."""

    classes: tuple[Conformal, ...]
    """For each class, of 1 − its probability on its own held-out rows."""

    @classmethod
    def fit(
        cls,
        probabilities: np.ndarray,
        y: np.ndarray,
        weights: np.ndarray | None = None,
        groups: np.ndarray | None = None,
    ) -> Self:
        """From held-out `probabilities` (rows × classes), and each row's class as a position among their columns."""

        def of_class(k: int) -> Conformal:
            beside = (None if each is None else each[y == k] for each in (weights, groups))
            return Conformal.fit(1 - probabilities[y == k, k], *beside)

        return cls(tuple(map(of_class, range(probabilities.shape[1]))))

    def __call__(self, probabilities: np.ndarray, coverage: float) -> np.ndarray:
        """(rows × classes) booleans. The likeliest class is always in, as is one with too few rows to rule it out."""
        check_coverage(coverage)
        limits = np.array([each.quantile(coverage) for each in self.classes])
        return (1 - probabilities <= limits) | (probabilities == probabilities.max(axis=1, keepdims=True))


@stored
@dataclass(frozen=True)
class ErrorQuantiles:
    """The distribution of label − prediction on held-out rows. Each tail is calibrated apart, so it may be skewed."""

    below: Conformal
    """Of the negated errors."""
    above: Conformal

    @classmethod
    def fit(cls, errors: np.ndarray, weights: np.ndarray | None = None, groups: np.ndarray | None = None) -> Self:
        return cls(Conformal.fit(-errors, weights, groups), Conformal.fit(errors, weights, groups))

    def quantiles(self, levels: Any) -> np.ndarray:
        """What to add to a prediction for each level. A higher level never gets less."""
        levels = check_quantiles(levels)
        if not np.isfinite(offsets := self._offsets(levels)).all():
            level = levels[np.isinf(offsets)][0]
            raise self._too_few(f"The quantile {level:g}", min(level, 1 - level))
        return offsets

    def interval(self, coverage: float) -> np.ndarray:
        """What to add to a prediction for the lower and the upper end."""
        check_coverage(coverage)
        if not np.isfinite(offsets := self._offsets(np.array([1 - coverage, 1 + coverage]) / 2)).all():
            most = floor(1e4 * (2 * self.above.coverages.max(initial=0.5) - 1)) / 1e4
            raise self._too_few(f"A coverage of {coverage}", (1 - coverage) / 2, f"at most {most}")
        return offsets

    def _offsets(self, levels: np.ndarray) -> np.ndarray:
        return np.array([self.above.quantile(q) if q >= 0.5 else -self.below.quantile(1 - q) for q in levels])

    def _too_few(self, asked: str, tail: float, instead: str = "one nearer to 0.5") -> ValueError:
        return ValueError(
            f"{asked} needs at least {ceil(round(1 / tail - 1, 3)):,} rows to calibrate on, and this model has too "
            f"few: {len(self.above.scores):,}. Ask for {instead}, or train on more rows."
        )


def label_range(low: float, high: float) -> tuple[float, float]:
    """The bounds that labels from `low` to `high` are taken to keep: their sign, and 0 to 1 for a share."""
    if low >= 0:
        return 0.0, 1.0 if high <= 1 else inf
    return -inf, 0.0 if high <= 0 else inf


def check_quantiles(quantiles: Any) -> np.ndarray:
    levels = np.atleast_1d(quantiles)
    if levels.ndim > 1 or levels.dtype.kind != "f" or not (len(levels) and ((levels > 0) & (levels < 1)).all()):
        raise ValueError(f"Each quantile must be a number between 0 and 1, such as 0.1 or 0.9, got {quantiles!r}.")
    return levels.astype(np.float64)


def check_coverage(coverage: Any) -> None:
    if not (isinstance(coverage, Real) and 0 < float(coverage) < 1):
        raise ValueError(f"coverage must be a number between 0 and 1, such as 0.9, got {coverage!r}.")


def _effective_rows(scores: np.ndarray, groups: np.ndarray) -> float:
    """How many independent rows would tell a high quantile of the scores as well as these do."""
    missed = scores > np.quantile(scores, _TAIL)
    residuals = missed - missed.mean()
    design_effect = np.square(np.bincount(groups, residuals)).sum() / (residuals @ residuals or inf)
    return len(scores) / max(float(design_effect), 1.0)
