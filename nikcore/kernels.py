"""The exact Gaussian kernel, exp(-‖a - b‖² / 2σ²)."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from .blocks.rows import slices
from .stored import stored

# Smaller kernel values change no sum, and their products are subnormal in float32, which is slow.
_LOWEST_EXPONENT = -40.0
_CACHED_VALUES = 2**15


def squared_distances(a: np.ndarray, b: np.ndarray, dtype: Any = np.float64) -> np.ndarray:
    """(len(a), len(b))."""
    distances = np.empty((len(a), len(b)), dtype)
    for rows, block in _distance_blocks(a, b, 1.0):
        np.abs(block, out=distances[rows], casting="same_kind")
    return distances


def _distance_blocks(a: np.ndarray, b: np.ndarray, factor: float) -> Iterator[tuple[slice, np.ndarray]]:
    """`factor` times the squared distances, by a float64 product, since near neighbours cancel in float32."""
    left, right = np.ones((len(a), a.shape[1] + 2)), np.ones((len(b), b.shape[1] + 2))
    left[:, 2:], right[:, 2:] = a, b
    left[:, 0] = np.einsum("ij,ij->i", left[:, 2:], left[:, 2:])
    right[:, 1] = np.einsum("ij,ij->i", right[:, 2:], right[:, 2:])
    right[:, 2:] *= -2
    left *= factor
    # Blocks stay in the cache, unless the rows are so long that the product's own speed matters more.
    step = max(_CACHED_VALUES // max(len(b), 1), 32, a.shape[1])
    for rows in slices(len(a), step):
        yield rows, left[rows] @ right.T


def gaussian(distances: np.ndarray, sigma: float) -> np.ndarray:
    """The kernel of squared distances, in their precision."""
    exponent = distances * float(-0.5 / sigma**2)
    return _bounded_exp(exponent)


def _bounded_exp(exponents: np.ndarray) -> np.ndarray:
    return np.exp(exponents.clip(_LOWEST_EXPONENT, 0, out=exponents), out=exponents)


@stored
@dataclass(frozen=True)
class KernelColumns:
    """The exact activation: a row's kernel with each centre. Weights on it combine the centres' feature vectors."""

    centres: np.ndarray
    sigma: float

    def __call__(self, z: np.ndarray) -> np.ndarray:
        kernel = np.empty((len(z), len(self.centres)), z.dtype)
        for rows, exponents in _distance_blocks(z, self.centres, -0.5 / self.sigma**2):
            kernel[rows] = exponents
            _bounded_exp(kernel[rows])
        return kernel

    def combine(self, z: np.ndarray, weights: np.ndarray, skip_diagonal: bool = False) -> np.ndarray:
        """kernel @ weights, without holding the kernel. With `skip_diagonal`, row i does not see centre i."""
        weights, sums = weights.astype(z.dtype, copy=False), np.empty((len(z), weights.shape[1]), z.dtype)
        for rows, exponents in _distance_blocks(z, self.centres, -0.5 / self.sigma**2):
            block = _bounded_exp(exponents.astype(z.dtype, copy=False))
            if skip_diagonal:
                np.fill_diagonal(block[:, rows], 0)
            np.matmul(block, weights, out=sums[rows])
        return sums

    def paired(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """The kernel of each row of `a` with the same row of `b`."""
        return gaussian(np.square(a - b).sum(axis=1), self.sigma)

    def arrays(self) -> dict[str, np.ndarray]:
        return {"centres": self.centres}
