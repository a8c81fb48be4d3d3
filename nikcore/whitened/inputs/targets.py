"""What the layers are fitted to. Classes and numbers take one form, so that they share every solver.

A row's *masses* are its target, which sums to 1, times its weight. A class's target is its indicator. A number z, in
standard deviations from the mean, is the pair (1 − z, 1 + z) / 2: a soft label of "low" and "high".
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ...blocks.rows import Sample, Weights
from ...hsic import Labels
from ...storage.stored import stored

_SKEWED = 0.7
_HEAVY_TAILED = 6.0
"""A kurtosis, which is 3 for a Gaussian."""


@stored
@dataclass(frozen=True)
class NumberScale:
    centre: float
    unit: float

    @classmethod
    def fit(cls, y: np.ndarray, weights: np.ndarray) -> Self:
        values, which = np.unique(y, return_inverse=True)
        if len(values) < 2:
            raise ValueError(f"The target is {values[0]:g} on every row (or there is 1 sample): nothing to predict.")
        # From the median, and in the largest deviation, so that neither a large offset nor a square loses digits.
        middle, shares = values[len(values) // 2], np.bincount(which, weights) / weights.sum()
        reach = np.abs(values - middle).max()
        mean = shares @ (scaled := (values - middle) / reach)
        return cls(float(middle + reach * mean), float(reach * np.sqrt(shares @ np.square(scaled - mean))))

    def numbers(self, scores: np.ndarray) -> np.ndarray:
        return self.centre + self.unit * standard(scores)


def standard(scores: np.ndarray) -> np.ndarray:
    """From soft labels (n × 2) to standard deviations (n,)."""
    return scores[:, 1] - scores[:, 0]


def soft_labels(z: np.ndarray) -> np.ndarray:
    return np.column_stack([1 - z, 1 + z]) / 2


@dataclass(frozen=True)
class Targets:
    prior: np.ndarray
    """The mean target."""
    class_weights: np.ndarray
    scale: NumberScale | None = None

    @classmethod
    def of(cls, labels: Labels | None, sample: Sample) -> Self:
        if labels is None:
            return cls(np.full(2, 0.5), np.ones(1), NumberScale.fit(sample.y, sample.weights))
        return cls(labels.shares, labels.weights)

    def classes(self, y: np.ndarray) -> np.ndarray:
        return np.zeros(len(y), int) if self.scale else y

    def values(self, y: np.ndarray) -> np.ndarray:
        """(n × outputs)."""
        if self.scale:
            return soft_labels((y - self.scale.centre) / self.scale.unit)
        return (y[:, None] == np.arange(len(self.prior))).astype(np.float64)

    def masses(self, y: np.ndarray, w: Weights = None) -> np.ndarray:
        return self.values(y) * (self.class_weights[self.classes(y)] * (1 if w is None else w))[:, None]


@stored
@dataclass(frozen=True)
class Warp:
    """t = sign(u) ((1 + |u|)ᵖ − 1) / p with u = (z − origin) / unit, which pulls in a long tail. p = 0 is a log."""

    origin: float
    unit: float
    power: float
    reach: tuple[float, float]
    """The range of t that is turned back, since the inverse grows fast beyond the training rows."""

    @classmethod
    def fit(cls, z: np.ndarray) -> Self | None:
        """None if the numbers have no long tail."""
        skew, kurtosis = _shape(z)
        if abs(skew) > _SKEWED:
            origin = z.min() if skew > 0 else z.max()
            distances = np.abs(z - origin)
            unit = float(np.median(distances[distances > 0])) / 8
            root, log = (cls._over(z, origin, unit, power) for power in (0.5, 0.0))
            # One stray value at the short end would put the origin far from the rest.
            if abs(_shape(log(z))[0]) < abs(skew) or abs(_shape(root(z))[0]) < abs(skew) / 2:
                return root if abs(_shape(root(z))[0]) < 2 else log
        if kurtosis > _HEAVY_TAILED:
            distances = np.abs(z - np.median(z))
            return cls._over(z, np.median(z), 4 * float(np.median(distances[distances > 0])), 0.0)
        return None

    @classmethod
    def _over(cls, z: np.ndarray, origin: float, unit: float, power: float) -> Self:
        low, high = cls(float(origin), unit, power, (0, 0))(np.array([z.min(), z.max()])).tolist()
        return cls(
            float(origin), unit, power, (low - (high - low) / 10 * bool(low), high + (high - low) / 10 * bool(high))
        )

    def __call__(self, z: np.ndarray) -> np.ndarray:
        logs = np.log1p(np.abs(z - self.origin) / self.unit)
        return np.sign(z - self.origin) * (np.expm1(self.power * logs) / self.power if self.power else logs)

    def inverse(self, t: np.ndarray) -> np.ndarray:
        sizes = np.abs(t := t.clip(*self.reach))
        logs = np.log1p(self.power * sizes) / self.power if self.power else sizes
        return self.origin + self.unit * np.sign(t) * np.expm1(logs)


def _shape(values: np.ndarray) -> tuple[float, float]:
    z = (values - values.mean()) / (values.std() or 1)
    return float(np.mean(z**3)), float(np.mean(z**4))
