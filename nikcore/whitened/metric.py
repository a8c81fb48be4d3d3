"""A layer's weights: the metric that the previous layer's gradients give it.

The average gradient outer product G = mean(∇f ∇fᵀ) is large along the directions that a fitted function uses. The
next layer measures distance after multiplying by a power of G, as in recursive feature machines.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import eigh

from ..storage.stored import stored

_MOST_ROTATED = 256
"""Only this many coordinates, those with the largest gradients, are mixed. The rest are only weighed."""
_LEAST_SCALE, _NOISY_LEAST_SCALE = 0.02, 0.1
"""A coordinate weighed less than this, against the largest, is left out. The second holds at a doubt of 1."""


@stored
@dataclass(frozen=True)
class LayerMetric:
    """A linear map: `rotation` on the first of `coordinates`, and `scales` on the others."""

    coordinates: np.ndarray
    rotation: np.ndarray
    scales: np.ndarray

    @classmethod
    def weighing(cls, scales: np.ndarray, doubt: float = 0.0) -> Self:
        scales = scales / scales.max() if scales.max() > 0 else np.ones(len(scales))
        used = np.flatnonzero(scales >= np.interp(doubt, [0, 1], [_LEAST_SCALE, _NOISY_LEAST_SCALE]))
        return cls(used, np.empty((0, 0)), scales[used])

    @classmethod
    def turning(cls, gradients: np.ndarray, power: float) -> Self:
        """G to the given power, from gradients (rows × coordinates)."""
        gradients = gradients.astype(np.float64)
        energy = np.square(gradients).sum(axis=0)
        if not energy.max() > 0:
            return cls.weighing(energy)
        mixed, rest = np.split(np.argsort(-energy, kind="stable"), [_MOST_ROTATED])
        values, vectors = eigh(gradients[:, mixed].T @ gradients[:, mixed], driver="evd", check_finite=False)
        stretches, scales = (np.maximum(values, 0) / values[-1]) ** power, (energy[rest] / values[-1]) ** power
        rotation = (vectors * stretches)[:, stretches >= _LEAST_SCALE][:, ::-1]
        used = scales >= _LEAST_SCALE
        return cls(np.concatenate([mixed, rest[used]]), rotation.copy(), scales[used])

    def __call__(self, encoded: np.ndarray) -> np.ndarray:
        mixed, rest = self.coordinates[: len(self.rotation)], self.coordinates[len(self.rotation) :]
        weighed = (encoded.T[rest] * self.scales.astype(np.float32)[:, None]).T
        return np.hstack([encoded.T[mixed].T @ self.rotation, weighed], dtype=np.float32) if len(mixed) else weighed

    def pull_back(self, gradients: np.ndarray, n_coordinates: int) -> np.ndarray:
        """Gradients with respect to this map's input, from those with respect to its output."""
        turned, weighed = np.split(gradients, [self.rotation.shape[1]], axis=1)
        result = np.zeros((len(gradients), n_coordinates))
        result[:, self.coordinates] = np.concatenate([turned @ self.rotation.T, weighed * self.scales], axis=1)
        return result


def column_means(values: np.ndarray, variances: np.ndarray, sources: np.ndarray, n_columns: int) -> np.ndarray:
    """For each input column, the mean of `values` over its coordinates, each counted by its variance."""
    totals = np.bincount(sources, variances, n_columns)
    return np.bincount(sources, values * variances, n_columns) / np.where(totals > 0, totals, 1)
