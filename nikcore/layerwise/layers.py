"""The fitted parts of Ws and W*. Each computes in the precision of the rows that it is given."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..blocks.rows import Sample, weighted
from ..conformal import ClassSets
from ..fourier import FourierFeatures
from ..kernels import KernelColumns
from ..layer_metrics import closeness
from ..stored import stored

Activation = FourierFeatures | KernelColumns


@stored
@dataclass(frozen=True)
class Centring:
    """Moves the input to the origin in float64, so that a large offset costs float32 nothing."""

    shift: np.ndarray
    unit: float
    """1, unless the input's spread is so extreme that its squares would leave the range of float32."""

    @classmethod
    def of(cls, x: np.ndarray) -> Self:
        shift = x.mean(axis=0, dtype=np.float64)
        spread = float(np.abs(x - shift).max())
        return cls(shift, 1.0 if spread == 0 or 1e-6 < spread < 1e9 else spread)

    def __call__(self, x: np.ndarray, dtype: type = np.float64) -> np.ndarray:
        centred = x - self.shift
        return (centred if self.unit == 1 else centred / self.unit).astype(dtype, copy=False)


@stored
@dataclass(frozen=True)
class Identity:
    """Stands in for the activation before the first layer, where the features are the input's own columns."""

    def __call__(self, z: np.ndarray) -> np.ndarray:
        return z

    def combine(self, z: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return z @ weights.astype(z.dtype, copy=False)

    def paired(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return np.einsum("ij,ij->i", a, b)

    def arrays(self) -> dict[str, np.ndarray]:
        return {}


@stored
@dataclass(frozen=True)
class Projection:
    """W*: z ↦ activation(z) @ weights - bias."""

    activation: Activation | Identity
    weights: np.ndarray
    bias: np.ndarray
    working_sigma: float
    """The σ that the spectral iteration ran at, before σ was searched again."""

    def __call__(self, z: np.ndarray) -> np.ndarray:
        projected = self.activation.combine(z, self.weights)
        projected -= self.bias.astype(z.dtype, copy=False)
        return projected

    def arrays(self) -> dict[str, np.ndarray]:
        return {"weights": self.weights, "bias": self.bias} | self.activation.arrays()


@stored
@dataclass(frozen=True)
class ClassSums:
    """Ws: the sum of each class's rows in the feature space of `activation`."""

    activation: Activation | Identity
    sums: np.ndarray
    gram: np.ndarray
    """The inner products of the sums."""

    @property
    def norms(self) -> np.ndarray:
        """ρ. A class that has no rows yet has a sum of zero, and any positive norm leaves it so."""
        return np.sqrt(np.maximum(np.diag(self.gram), 1e-12))

    def __call__(self, z: np.ndarray) -> np.ndarray:
        return self.kernel_sums(z) / self.norms.astype(z.dtype)

    def kernel_sums(self, z: np.ndarray) -> np.ndarray:
        """Σ over the rows i of each class of K(z, z_i)."""
        return self.activation.combine(z, self.sums)

    def without_self(self, kernel_sums: np.ndarray, copy: np.ndarray, own: Sample) -> np.ndarray:
        """The kernel sums of the leave-one-out copies of the training rows `own`, less each row's own term."""
        remaining = kernel_sums.copy()
        remaining[np.arange(len(own)), own.y] -= weighted(self.activation.paired(copy, own.x), own.w)
        return remaining

    def arrays(self) -> dict[str, np.ndarray]:
        return {"weights": self.sums / self.norms} | self.activation.arrays()


@stored
@dataclass(frozen=True)
class Readout:
    """The nearest class mean of a layer's activation, as log-odds: scale · closeness + offsets."""

    classes: ClassSums
    counts: np.ndarray
    scale: float
    offsets: np.ndarray
    sets: ClassSets | None = None

    @property
    def activation(self) -> Activation:
        assert not isinstance(self.classes.activation, Identity)
        return self.classes.activation

    def __call__(self, z: np.ndarray) -> np.ndarray:
        return self.logits(self.classes.kernel_sums(z))

    def logits(self, kernel_sums: np.ndarray) -> np.ndarray:
        return self.scale * closeness(kernel_sums, self.counts, self.classes.gram) + self.offsets

    def classify(self, kernel_sums: np.ndarray) -> np.ndarray:
        return self.logits(kernel_sums).argmax(axis=1)


@stored
@dataclass(frozen=True)
class Layer:
    """Maps the previous preactivation to this layer's. The readout holds the activation at this layer's best σ."""

    centring: Centring | None
    weights: Projection | ClassSums
    readout: Readout

    def __call__(self, z: np.ndarray) -> np.ndarray:
        return self.weights(z if self.centring is None else self.centring(z))
