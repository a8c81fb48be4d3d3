"""Where rows recur, the labels of a new row's own copies say more than a smooth function can. It needs `keep_rows`."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..copies import row_keys
from ..stored import stored
from .problem import Problem

_FEWEST_REPEATED = 20
_STRENGTHS = 2.0 ** np.arange(-3, 8)


@stored
@dataclass(frozen=True)
class Repeats:
    """A row that training held gets (its summed targets + strength · the answer) / (its weight + strength)."""

    keys: np.ndarray
    """The rows' hashes, in order."""
    sums: np.ndarray
    weights: np.ndarray
    strength: float

    @classmethod
    def fit(cls, problem: Problem, answers: np.ndarray) -> tuple[Self | None, float]:
        """From validation `answers`: it, or None if it does not help, and the share of the error that it removes."""
        train, (at, y, own, _) = problem.train, problem.observed
        keys, place = np.unique(row_keys(train.x), return_inverse=True)
        sums = np.transpose([np.bincount(place, train.weights * each) for each in train.values.T])
        weights, rows, targets = np.bincount(place, train.weights), place[problem.validation.rows[at]], train.targets(y)
        others = weights[rows] - own
        if problem.validation.splits or len(np.unique(rows[others > 1e-9])) < _FEWEST_REPEATED:
            return None, 0.0

        def row_losses(strength: float) -> np.ndarray:
            mixed = (sums[rows] - own[:, None] * targets + strength * answers[at]) / (others + strength)[:, None]
            if train.targets.is_number:
                return np.bincount(rows, own * np.square(mixed - targets)[:, 0])
            return np.bincount(rows, -own * np.log((mixed * targets).sum(axis=1) + 1e-12))

        strengths = _STRENGTHS * own.mean()
        losses = np.array([row_losses(strength) for strength in strengths])
        excess = losses - losses[losses.sum(axis=1).argmin()]
        # The answer to a training row already leans to its labels: take the least pull within a standard error.
        chosen = np.flatnonzero(excess.sum(axis=1) <= np.linalg.norm(excess, axis=1))[-1]
        if chosen == len(strengths) - 1:
            return None, 0.0
        gain = 1 - (losses[chosen].sum() / losses[-1].sum()) ** (0.5 if train.targets.is_number else 1)
        if not train.targets.is_number:
            weights = (sums := sums * train.targets.class_weights).sum(axis=1)
        return cls(keys, sums, weights, float(strengths[chosen])), float(gain)

    def __call__(self, x: np.ndarray, answers: np.ndarray) -> np.ndarray:
        at = np.searchsorted(self.keys, keys := row_keys(x)).clip(max=len(self.keys) - 1)
        found = (self.keys[at] == keys)[:, None]
        return (self.sums[at] * found + self.strength * answers) / (self.weights[at, None] * found + self.strength)
