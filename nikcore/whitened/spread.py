"""How large a number's error tends to be at a row."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..stored import stored
from .problem import Problem
from .views import Kind

_RAMPS, _MOST_COORDINATES, _FOLDS = 8, 300, 6
_RIDGES = 4.0 ** np.arange(-1, 9)
_STRETCHES = np.linspace(1, 2, 11)
_GROWTHS = 2.0 ** np.arange(1, 7)
_UNSEEN_GROWTH = 2.0
"""Kernels and centres were chosen with the validation periods in view, so errors grow faster past the last row."""
_MOST_WHITENED = 64


@stored
@dataclass(frozen=True)
class Remoteness:
    """How far a row lies outside the training rows: beyond a column's range, or off the way that they vary together."""

    coordinates: np.ndarray
    origin: np.ndarray
    whitening: np.ndarray
    """Its last output is a Mahalanobis distance, and each has a limit of 1 that few training rows pass."""
    half_ranges: np.ndarray

    @classmethod
    def fit(cls, view: np.ndarray, coordinates: np.ndarray) -> Self:
        values = view[:, coordinates].astype(np.float64)
        low, high = np.quantile(values, [0.001, 0.999], axis=0)
        mixed = values[:, :_MOST_WHITENED] - (low + high)[:_MOST_WHITENED] / 2
        sizes, axes = np.linalg.eigh(mixed.T @ mixed / len(mixed))
        whitening = axes / np.sqrt(sizes.clip(0) + 0.01)
        limit = np.quantile(np.linalg.norm(mixed @ whitening, axis=1), 0.995) or 1
        return cls(coordinates, (low + high) / 2, whitening / limit, np.maximum((high - low) / 2, 0.5))

    def __call__(self, view: np.ndarray) -> np.ndarray:
        """0 among the training rows, and 1 at twice their reach."""
        offsets = view[:, self.coordinates] - self.origin
        joint = np.linalg.norm(offsets[:, : len(self.whitening)] @ self.whitening, axis=1)
        return np.maximum(np.maximum(joint, np.abs(offsets / self.half_ranges).max(axis=1, initial=0)) - 1, 0)


@stored
@dataclass(frozen=True)
class Spread:
    """A ridge on the logarithms of the validation errors, additive in the stepped view and in ramps of the prediction.

    It grows with the time past the last training row, as a random walk does, and far from the training rows.
    """

    knots: np.ndarray
    coordinates: np.ndarray
    weights: np.ndarray
    intercept: float
    reach: tuple[float, float]
    remoteness: Remoteness | None = None
    growth: float = 0.0
    """The variance that one span of the training rows' times adds, as a multiple of that at their end."""

    @classmethod
    def fit(
        cls, problem: Problem, predicted: np.ndarray, errors: np.ndarray, horizons: np.ndarray | None
    ) -> tuple[Self, np.ndarray]:
        """It, and the spread of each validation prediction, fitted without the rows that are left out with its own."""
        train, validation, view = problem.train, problem.validation, problem.views[True]
        growth, ahead = (0.0, np.zeros(len(errors))) if horizons is None else (_growth(errors, horizons), horizons)
        errors = errors / np.sqrt(1 + growth * ahead)
        knots = np.unique(np.quantile(predicted, np.linspace(0, 1, _RAMPS + 1)))
        # What a column that follows time says of the errors does not go on: `growth` is for that.
        timeless = ~np.isin(problem.coordinates.sources(True), problem.coordinates.bounded).any(axis=0)
        timeless |= horizons is None
        variances = view.variances * timeless
        coordinates = np.sort(np.argsort(-variances, kind="stable")[: min(_MOST_COORDINATES, (variances > 0).sum())])
        rows = np.vstack(view.tested) if validation.splits else view.rows[validation.rows]
        features = _features(knots, rows[:, coordinates], predicted)
        parts = validation.parts(train.x, train.groups, train.times)[validation.rows]
        # Without the floor, the few errors near zero would decide the fit.
        logs, origin = np.log(errors + 0.2 * errors.mean() + 1e-12), features.mean(axis=0)
        weights, held_out = _cross_validated_ridge(features - origin, logs - logs.mean(), parts % _FOLDS)
        # The floor and the ridge flatten the fit. It is stretched to where Laplace errors of that scale are likeliest.
        stretch = min(_STRETCHES, key=lambda by: np.mean(errors * np.exp(-by * (held_out - held_out.mean()))))
        weights, held_out = stretch * weights, stretch * held_out
        values = np.flatnonzero(timeless & (problem.coordinates.views.kinds(True) == Kind.VALUE))
        remoteness = Remoteness.fit(view.rows[:: 1 + len(train) // 5000], values)
        reach = (float(held_out.min()), float(held_out.max()) + 1)
        spread = cls(knots, coordinates, weights, float(-origin @ weights), reach, remoteness, growth)
        return replace(spread, growth=_UNSEEN_GROWTH * growth), spread._widened(held_out, rows, ahead)

    def __call__(self, view: np.ndarray, predicted: np.ndarray, horizons: np.ndarray) -> np.ndarray:
        logs = _features(self.knots, view[:, self.coordinates], predicted) @ self.weights + self.intercept
        return self._widened(logs.clip(*self.reach), view, horizons)

    def _widened(self, logs: np.ndarray, view: np.ndarray, horizons: np.ndarray) -> np.ndarray:
        """Small errors at the edge of the rows say nothing of what lies beyond, so there the usual ones take over."""
        far = self.remoteness(view) if self.remoteness else 0.0
        logs = logs - np.minimum(logs, 0) * np.minimum(2 * far, 1)
        return np.exp(logs) * (1 + 2 * far) * np.sqrt(1 + self.growth * horizons)


def _growth(errors: np.ndarray, horizons: np.ndarray) -> float:
    """The likeliest for Laplace errors."""

    def loss(growth: float) -> float:
        scales = np.sqrt(1 + growth * horizons)
        return float(np.log(np.mean(errors / scales) + 1e-12) + np.log(scales).mean())

    return float(min(_GROWTHS, key=loss))


def _cross_validated_ridge(x: np.ndarray, y: np.ndarray, folds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weights for the best of `_RIDGES`, and each row's prediction by the other folds."""

    def path(gram: np.ndarray, cross: np.ndarray) -> np.ndarray:
        sizes, axes = np.linalg.eigh(gram)
        return axes @ ((cross @ axes)[:, None] / (sizes.clip(0)[:, None] + _RIDGES))

    gram, cross, held_out = x.T @ x, y @ x, np.zeros((len(y), len(_RIDGES)))
    for rows in (folds == fold for fold in np.unique(folds)):
        held_out[rows] = (part := x[rows]) @ path(gram - part.T @ part, cross - y[rows] @ part)
    best = np.square(held_out - y[:, None]).sum(axis=0).argmin()
    return path(gram, cross)[:, best], held_out[:, best]


def _features(knots: np.ndarray, view: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    ramps = np.clip((predicted[:, None] - knots[:-1]) / np.diff(knots), 0, 1)
    # Errors grow with the prediction on so many tables that its ramps are shrunk less than the rest.
    return np.hstack([view, 2 * ramps, np.arcsinh(predicted)[:, None]], dtype=np.float64)
