"""Where rows repeat, the labels of a new row's own copies say more than a smooth function can."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ...storage.stored import stored
from ..inputs.pool import Pool, row_keys

_FEWEST_REPEATED = 20
_STRENGTHS = 2.0 ** np.arange(-3, 8)


@stored
@dataclass(frozen=True)
class Recall:
    """A row that training held gets (its masses + strength · the network's answer) / (its weight + strength)."""

    keys: np.ndarray
    masses: np.ndarray
    strength: float

    @classmethod
    def fit(cls, pool: Pool, cases: np.ndarray, answers: np.ndarray) -> tuple[Self | None, np.ndarray]:
        """It, or None if it does not help, and the held-out `answers` to the `cases` as it changes them."""
        rows, weights = pool.case_rows[cases], pool.case_weights[cases]
        targets, one = pool.targets.values(pool.case_y[cases]), weights / pool.case_copies[cases]
        others = pool.masses[rows] - targets * one[:, None]
        if len(np.unique(rows[others.sum(axis=1) > 1e-9])) < _FEWEST_REPEATED:
            return None, answers

        def row_losses(strength: float) -> np.ndarray:
            mixed = _mixed(others, answers, strength)
            if pool.targets.scale:
                return np.bincount(rows, weights * np.square(mixed - targets).sum(axis=1))
            return np.bincount(rows, -weights * np.log((mixed * targets).sum(axis=1) + 1e-12))

        strengths = _STRENGTHS * one.mean()
        losses = np.array([row_losses(strength) for strength in strengths])
        excess = losses - losses[losses.sum(axis=1).argmin()]
        # The answer to a training row already leans to its labels: take the least pull within a standard error.
        as_good = excess.sum(axis=1) <= np.linalg.norm(excess, axis=1)
        if (strength := float(strengths[as_good][-1])) == strengths[-1]:
            return None, answers
        order = np.argsort(keys := row_keys(pool.x))
        return cls(keys[order], pool.masses[order].astype(np.float32), strength), _mixed(others, answers, strength)

    def __call__(self, x: np.ndarray, answers: np.ndarray) -> np.ndarray:
        at = np.searchsorted(self.keys, keys := row_keys(x)).clip(max=len(self.keys) - 1)
        return _mixed(self.masses[at] * (self.keys[at] == keys)[:, None], answers, self.strength)


def _mixed(masses: np.ndarray, answers: np.ndarray, strength: float) -> np.ndarray:
    return (masses + strength * answers) / (masses.sum(axis=1, keepdims=True, dtype=np.float64) + strength)
