"""A layer's activation: a row's kernel with each centre.

It is the Gaussian exp(−d²/2σ²), or exp(c − √(c² + d²/σ²)): the Laplace kernel, with its cusp rounded off by c.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from ..blocks.rows import slices
from ..stored import stored
from ..sweeps import fill_kernel

GAUSSIAN_SMOOTHING = 30.0
"""The c from which the kernel is taken as the Gaussian, which needs no root."""
_FEW_CENTRES = 64
_TILE = 2**17
"""Kernel values computed at once: the product, the root and the exponential then share the cache."""
_SAME_POINT = 1e-4
"""The Laplace kernel has a cusp at its centre. Within this many σ of it, its slope is taken as zero."""


@stored
@dataclass(frozen=True)
class Activation:
    centres: np.ndarray
    sigma: float
    smoothing: float
    """c. Infinity stands for the Gaussian."""
    precise: bool = True
    """Whether distances are in float64. Near neighbours cancel in float32, which a cusp magnifies."""

    @classmethod
    def of(cls, centres: np.ndarray, smoothing: float) -> Self:
        """For a kernel's c, on rows that its metric has mapped. With few centres float64 costs little."""
        precise = len(centres) <= _FEW_CENTRES
        if smoothing >= GAUSSIAN_SMOOTHING:
            return cls(centres, (2 + 1 / smoothing) ** -0.5, np.inf, precise)
        return cls(centres, (1 + 2 * smoothing) ** -0.5, smoothing, precise)

    @property
    def precision(self) -> type:
        return np.float64 if self.precise else np.float32

    @property
    def gaussian(self) -> bool:
        return self.smoothing == np.inf

    def __call__(self, z: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        """(rows × centres) in float32."""
        if out is None:
            out = np.empty((len(z), len(self.centres)), np.float32)
        for rows, tile in self._tiles(z):
            out[rows] = tile
        return out

    def combine(self, z: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
        """activation · coefficients, in the precision of the distances."""
        result, coefficients = np.empty((len(z), coefficients.shape[1])), coefficients.astype(self._right.dtype)
        for rows, tile in self._tiles(z):
            result[rows] = tile @ coefficients
        return result

    def among(self, z: np.ndarray) -> np.ndarray:
        """The kernel between the rows of each of a stack (sets × rows × coordinates)."""
        products = (z := z.astype(np.float64)) @ z.mT / self.sigma**2
        norms = np.diagonal(products, axis1=1, axis2=2)
        squares = np.maximum(norms[:, :, None] + norms[:, None] - 2 * products, 0)
        return np.exp(-squares / 2 if self.gaussian else self.smoothing - np.sqrt(self.smoothing**2 + squares))

    def _tiles(self, z: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        left = np.ones((len(z), z.shape[1] + 2), self._right.dtype)
        np.subtract(z, self._origin, out=left[:, 2:], dtype=left.dtype)
        left[:, 0] = np.einsum("ij,ij->i", left[:, 2:], left[:, 2:])
        # A product repacks the centres each time, which only many rows repay when there are many coordinates.
        for rows in slices(len(z), max(_TILE // len(self.centres), min(z.shape[1], 256), 16)):
            tile = (left[rows] @ self._right).astype(np.float32, copy=False)
            fill_kernel(tile, self.gaussian, 0 if self.gaussian else self.smoothing)
            yield rows, tile

    def gradients(self, z: np.ndarray, kernel: np.ndarray, functions: list[np.ndarray]) -> np.ndarray:
        """For each array a, the gradient at row i of Σ_j a[i, j] · k(z, centre j), stacked. `kernel` is self(z)."""
        slopes = kernel
        if not self.gaussian:
            distances = self.smoothing - np.log(kernel)
            distances[distances < _SAME_POINT] = np.inf
            slopes = np.divide(kernel, distances, out=distances)
        pulls = (slopes * coefficients for coefficients in functions)
        parts = [pull @ self.centres - pull.sum(axis=1, keepdims=True) * z for pull in pulls]
        return np.vstack(parts, dtype=np.float64) / self.sigma**2

    @cached_property
    def _origin(self) -> np.ndarray:
        return self.centres.mean(axis=0, dtype=np.float64)

    @cached_property
    def _right(self) -> np.ndarray:
        """[‖z‖², 1, z] times this is c² + d²/σ², or d²/2σ², for z taken from the centres' mean."""
        centres = (self.centres - self._origin).T
        stacked = np.vstack([np.ones(len(self.centres)), np.square(centres).sum(axis=0), -2 * centres])
        stacked /= (1 + self.gaussian) * self.sigma**2
        stacked[1] += 0 if self.gaussian else self.smoothing**2
        return stacked.astype(self.precision)


def median_distance(z: np.ndarray) -> float:
    """The median of the distances that are not zero, between a few hundred rows spread over `z`."""
    points = z[:: 1 + len(z) // 160].astype(np.float64)
    norms = np.square(points).sum(axis=1)
    squares = norms[:, None] + norms - 2 * points @ points.T
    apart = squares[squares > 1e-12 * norms.max()]
    return float(np.sqrt(np.median(apart))) if len(apart) else 1.0
