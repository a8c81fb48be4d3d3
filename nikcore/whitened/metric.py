"""A metric from an earlier layer's gradients.

The average gradient outer product G = mean(∇f ∇fᵀ) is large along the directions that a fitted function uses. The
next layer measures distance after multiplying by a power of G, as in recursive feature machines.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import eigh

from ..stored import stored

_COLUMN_POWER, _DIRECTION_POWER = 0.45, 0.35
"""On each side of a distance. A full matrix is noisier than its diagonal."""
_MOST_ROTATED = 256
"""Only this many coordinates, those with the largest gradients, are mixed. The rest are only weighed."""
_LEAST_SCALE = 0.02
"""Against the largest. No coordinate starts fainter, so that the evidence can still raise it."""


@stored
@dataclass(frozen=True)
class Metric:
    """A linear map of a view: `rotation` on the first of `coordinates`, and `scales` on the others."""

    coordinates: np.ndarray
    rotation: np.ndarray
    scales: np.ndarray

    @classmethod
    def diagonal(cls, scales: np.ndarray) -> Self:
        return cls(np.arange(len(scales)), np.empty((0, 0)), scales)

    @classmethod
    def of_columns(cls, gradients: np.ndarray) -> Self:
        """A power of the diagonal of G, from gradients (rows × coordinates)."""
        return cls.diagonal(_relative(np.square(gradients).sum(axis=0, dtype=np.float64), _COLUMN_POWER))

    @classmethod
    def of_directions(cls, gradients: np.ndarray) -> Self:
        """A power of G. Its directions come in falling order, and then the coordinates that are not mixed."""
        gradients = gradients.astype(np.float64)
        energy = np.square(gradients).sum(axis=0)
        mixed, rest = np.split(np.argsort(-energy, kind="stable"), [_MOST_ROTATED])
        values, vectors = eigh(gradients[:, mixed].T @ gradients[:, mixed], driver="evd", check_finite=False)
        stretches, scales = np.split(
            _relative(np.concatenate([values[::-1], energy[rest]]), _DIRECTION_POWER), [len(mixed)]
        )
        return cls(np.concatenate([mixed, rest]), vectors[:, ::-1] * stretches, scales)

    def __call__(self, view: np.ndarray) -> np.ndarray:
        mixed, rest = self.coordinates[: len(self.rotation)], self.coordinates[len(self.rotation) :]
        weighed = (view.T[rest] * self.scales.astype(np.float32)[:, None]).T
        return np.hstack([view.T[mixed].T @ self.rotation, weighed], dtype=np.float32) if len(mixed) else weighed

    def rescaled(self, factors: np.ndarray) -> "Metric":
        """This map with each output times its factor. Outputs with a factor of 0 are left out."""
        turned, weighed = np.split(factors, [self.rotation.shape[1]])
        mixed, rest = np.split(self.coordinates, [len(self.rotation)])
        coordinates = np.concatenate([mixed, rest[weighed > 0]])
        return Metric(coordinates, (self.rotation * turned)[:, turned > 0], (self.scales * weighed)[weighed > 0])

    def pull_back(self, gradients: np.ndarray, n_coordinates: int) -> np.ndarray:
        """Gradients with respect to this map's input, from those with respect to its output."""
        turned, weighed = np.split(gradients, [self.rotation.shape[1]], axis=1)
        result = np.zeros((len(gradients), n_coordinates))
        result[:, self.coordinates] = np.concatenate([turned @ self.rotation.T, weighed * self.scales], axis=1)
        return result


def _relative(energy: np.ndarray, power: float) -> np.ndarray:
    if not energy.max() > 0:
        return np.ones(len(energy))
    return np.maximum((energy.clip(0) / energy.max()) ** power, _LEAST_SCALE)
