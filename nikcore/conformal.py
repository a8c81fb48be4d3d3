"""Conformal prediction: how wrong a model may be on a new row, from how wrong it was on rows that it had not seen."""

from dataclasses import dataclass
from math import ceil, floor
from numbers import Real
from typing import Any, Self

import numpy as np

from .storage.stored import stored

_ROUNDING = 1e-9


@stored
@dataclass(frozen=True)
class Conformal:
    scores: np.ndarray
    """(n,) in rising order: how badly each held-out row was predicted."""
    coverages: np.ndarray
    """(n,): the least chance that a new row scores no more than each. Without weights, k / (n + 1) for the k-th."""

    @classmethod
    def fit(cls, scores: np.ndarray, weights: np.ndarray | None = None) -> Self:
        order = np.argsort(scores, kind="stable")
        totals = np.cumsum(np.ones(len(order)) if weights is None else weights[order], dtype=np.float64)
        # The new row counts as one more row of the mean weight, which may score worse than all of these.
        return cls(scores[order], totals / totals[-1:] * (len(order) / (len(order) + 1)))

    def quantile(self, coverage: float) -> float:
        """The score that a new row like the old ones stays within, with at least the chance `coverage`."""
        check_coverage(coverage)
        at, rows = np.searchsorted(self.coverages, coverage - _ROUNDING), len(self.scores)
        if at == rows:
            raise ValueError(
                f"A coverage of {coverage} needs at least {ceil(round(coverage / (1 - coverage), 3)):,} rows to "
                f"calibrate on, and this model has too few: {rows:,}. Ask for at most "
                f"{floor(1e4 * rows / (rows + 1)) / 1e4}, or train on more rows."
            )
        return float(self.scores[at])


def check_coverage(coverage: Any) -> None:
    if not (isinstance(coverage, Real) and 0 < float(coverage) < 1):
        raise ValueError(f"coverage must be a number between 0 and 1, such as 0.9, got {coverage!r}.")
