"""A layer's activation: the Laplace kernel exp(−d/σ) or the Gaussian exp(−d²/2σ²) of a row with each centre."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..blocks.rows import slices
from ..storage.stored import stored

_TILE = 2**17
"""Kernel values computed at once: the product, the root and the exponential then share the cache."""
_LOWEST_EXPONENT = -30.0
"""Smaller kernel values change no sum, and their products are subnormal in float32, which is slow."""
_SAME_POINT = 1e-4
"""The Laplace kernel has a cusp at its centre. Within this many σ of it, its slope is taken as zero."""


@stored
@dataclass(frozen=True)
class RadialActivation:
    centres: np.ndarray
    sigma: float
    gaussian: bool

    def __call__(self, z: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        """(rows × centres) in float32. Distances are taken in float64, since near neighbours cancel in float32."""
        if out is None:
            out = np.empty((len(z), len(self.centres)), np.float32)
        left = np.ones((len(z), z.shape[1] + 2))
        left[:, 2:] = z
        left[:, 0] = np.einsum("ij,ij->i", left[:, 2:], left[:, 2:])
        # A product repacks the centres each time, which only many rows repay when there are many coordinates.
        for rows in slices(len(z), max(_TILE // len(self.centres), z.shape[1], 16)):
            tile = (left[rows] @ self._right).astype(np.float32)
            np.abs(tile, out=tile)
            if not self.gaussian:
                np.sqrt(tile, out=tile)
            np.negative(tile, out=tile)
            if tile.min() < _LOWEST_EXPONENT:
                np.maximum(tile, _LOWEST_EXPONENT, out=tile)
            np.exp(tile, out=out[rows])
        return out

    def combine(self, z: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
        """activation · coefficients, summed in float64, so a row's result does not depend on its block."""
        blocks = slices(len(z), max(2 * _TILE // len(self.centres), z.shape[1], 16))
        return np.concatenate([self(z[rows]) @ coefficients for rows in blocks])

    def gradients(self, z: np.ndarray, kernel: np.ndarray, functions: list[np.ndarray]) -> np.ndarray:
        """For each array a, the gradient at row i of Σ_j a[i, j] · k(z, centre j), stacked. `kernel` is self(z)."""
        slopes = kernel
        if not self.gaussian:
            distances = -np.log(kernel)
            distances[distances < _SAME_POINT] = np.inf
            slopes = np.divide(kernel, distances, out=distances)
        pulls = (slopes * coefficients for coefficients in functions)
        parts = [pull @ self.centres - pull.sum(axis=1, keepdims=True) * z for pull in pulls]
        return np.vstack(parts, dtype=np.float64) / self.sigma**2

    @cached_property
    def _right(self) -> np.ndarray:
        """[‖z‖², 1, z] times this is the squared distance to each centre, over σ² or 2σ²."""
        centres = self.centres.astype(np.float64).T
        stacked = np.vstack([np.ones(len(self.centres)), np.square(centres).sum(axis=0), -2 * centres])
        return stacked / ((1 + self.gaussian) * self.sigma**2)


def median_distance(z: np.ndarray) -> float:
    """The median of the distances that are not zero, between a few hundred rows spread over `z`."""
    points = z[:: 1 + len(z) // 160].astype(np.float64)
    norms = np.square(points).sum(axis=1)
    squares = norms[:, None] + norms - 2 * points @ points.T
    apart = squares[squares > 1e-12 * norms.max()]
    return float(np.sqrt(np.median(apart))) if len(apart) else 1.0
