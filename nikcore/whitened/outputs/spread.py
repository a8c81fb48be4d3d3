"""How large a number's error tends to be at a row: a second ridge, on the logarithms of the held-out errors."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ...storage.stored import stored

_RAMPS = 8
_MOST_COORDINATES = 1000
_RIDGES = 4.0 ** np.arange(-1, 9)
_STRETCHES = np.linspace(1, 2, 11)


@stored
@dataclass(frozen=True)
class Spread:
    """Additive in the stepped view and in ramps of the prediction. It has no metric, so its leave-one-out is honest."""

    knots: np.ndarray
    coordinates: np.ndarray
    weights: np.ndarray
    intercept: float
    reach: tuple[float, float]

    @classmethod
    def fit(cls, view: np.ndarray, predicted: np.ndarray, errors: np.ndarray) -> tuple[Self, np.ndarray]:
        """It, and the spread at each of these rows without that row's own error."""
        knots = np.unique(np.quantile(predicted, np.linspace(0, 1, _RAMPS + 1)))
        coordinates = np.sort(np.argsort(-view.var(axis=0), kind="stable")[:_MOST_COORDINATES])
        features = _features(knots, view[:, coordinates], predicted)
        # Without the floor, the few errors near zero would decide the fit.
        logs, origin = np.log(errors + 0.2 * errors.mean() + 1e-12), features.mean(axis=0)
        values, vectors = np.linalg.eigh((features - origin).T @ (features - origin))
        turned = (features - origin) @ vectors
        cross, squares = turned.T @ (logs - logs.mean()), np.square(turned)

        def left_out(ridge: float) -> np.ndarray:
            leverages = np.minimum(squares @ (1 / (values + ridge)) + 1 / len(logs), 0.99)
            return (turned @ (cross / (values + ridge)) + logs.mean() - leverages * logs) / (1 - leverages)

        ridge = min(_RIDGES, key=lambda ridge: np.square(left_out(ridge) - logs).sum())
        weights, held_out = vectors @ (cross / (values + ridge)), left_out(ridge)
        # The floor and the ridge flatten the fit. It is stretched to where Laplace errors of that scale are likeliest.
        held_out -= logs.mean()
        stretch = min(_STRETCHES, key=lambda by: np.mean(errors * np.exp(-by * (held_out - held_out.mean()))))
        weights, held_out = stretch * weights, stretch * held_out
        reach = (float(held_out.min()), float(held_out.max()) + 1)
        return cls(knots, coordinates, weights, float(-origin @ weights), reach), np.exp(held_out)

    def __call__(self, view: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        logs = _features(self.knots, view[:, self.coordinates], predicted) @ self.weights + self.intercept
        return np.asarray(np.exp(logs.clip(*self.reach)))


def _features(knots: np.ndarray, view: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    ramps = np.clip((predicted[:, None] - knots[:-1]) / np.diff(knots), 0, 1)
    # Errors grow with the prediction on so many tables that its ramps are shrunk less than the rest.
    return np.hstack([view, 2 * ramps, np.arcsinh(predicted)[:, None]], dtype=np.float64)
