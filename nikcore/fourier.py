"""Random Fourier features: paired cosines and sines whose inner products approach the Gaussian kernel."""

from dataclasses import dataclass
from math import ceil
from typing import Self

import numpy as np
from scipy.special import gammaincinv

from .blocks.rows import Weights, one_hot
from .stored import stored
from .sweeps import fill_waves


def orthogonal_frequencies(n_columns: int, width: int, rng: np.random.Generator) -> np.ndarray:
    """(ceil(width / 2), n_columns) Gaussian rows, with less variance in the kernel than independent ones have.

    Their directions are orthogonal in groups, and their lengths are one from each stratum of the χ distribution.
    """
    count = ceil(width / 2)
    group = min(n_columns, count)
    frames = np.linalg.qr(rng.standard_normal((ceil(count / group), n_columns, group))).Q
    directions = frames.transpose(0, 2, 1).reshape(-1, n_columns)[:count]
    quantiles = (rng.permutation(count) + rng.random(count)) / count
    return directions * np.sqrt(2 * gammaincinv(n_columns / 2, quantiles))[:, None]


@stored
@dataclass(frozen=True)
class FourierFeatures:
    """The approximate activation. Each row of features has length one."""

    frequencies: np.ndarray
    sigma: float

    @classmethod
    def draw(cls, n_columns: int, width: int, sigma: float, rng: np.random.Generator) -> Self:
        return cls(orthogonal_frequencies(n_columns, width, rng), sigma)

    @property
    def width(self) -> int:
        return 2 * len(self.frequencies)

    @property
    def amplitude(self) -> float:
        return float(len(self.frequencies) ** -0.5)

    def __call__(self, z: np.ndarray) -> np.ndarray:
        """(len(z), width), in the precision of `z`."""
        features = self.waves(z)
        features *= self.amplitude
        return features.T

    def combine(self, z: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """features @ weights."""
        return self.waves(z).T @ (self.amplitude * weights).astype(z.dtype, copy=False)

    def class_totals(self, n_classes: int, z: np.ndarray, y: np.ndarray, w: Weights = None) -> tuple[np.ndarray]:
        """The block function for featuresᵀY."""
        return (self.amplitude * (self.waves(z) @ one_hot(y, n_classes, z.dtype, w)),)

    def waves(self, z: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        """The features without their amplitude, as (width, len(z)): cosines and sines each fill a contiguous half."""
        count = len(self.frequencies)
        waves = np.empty((2 * count, len(z)), z.dtype) if out is None else out
        self._phases(z, out=waves[count:])
        fill_waves(waves)
        return waves

    def paired(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """The inner product of the features of each row of `a` with those of the same row of `b`."""
        return np.cos(self._phases(a - b)).mean(axis=0)

    def arrays(self) -> dict[str, np.ndarray]:
        return {"frequencies": self.frequencies / self.sigma}

    def _phases(self, z: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        # Only np.dot still uses BLAS when z has one column, but it first fills `out` with zeros.
        product = np.dot if z.shape[1] == 1 else np.matmul
        return product((self.frequencies / self.sigma).astype(z.dtype, copy=False), z.T, out=out)
