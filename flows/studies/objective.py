"""One layer's objective, f(W) = Σ Γ_ij exp(−‖Wᵀ(r_i − r_j)‖² / 2σ²), and what the paper claims about it.

These are dense formulas that share no code with the solvers, so they can contradict them. A layer's input R may live in
a kernel's endless feature space, so everything is stated through Z = RW, RRᵀ and WᵀW.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from nikcore.kernels import KernelColumns
from nikcore.layerwise.layers import Projection

_DIRECTIONS = 8
_STEP = 1e-5


def gaussian_kernel(z: np.ndarray, sigma: float) -> np.ndarray:
    return np.exp(cdist(z, z, "sqeuclidean") / (-2 * sigma**2))


def label_kernel(y: np.ndarray) -> np.ndarray:
    """Γ."""
    one_hot = (y[:, None] == np.unique(y)).astype(float)
    centred = one_hot - one_hot.mean(axis=0)
    return centred @ centred.T


@dataclass(frozen=True)
class LayerObjective:
    gamma: np.ndarray
    sigma: float
    z: np.ndarray
    """RW."""
    input_gram: np.ndarray
    """RRᵀ."""
    weight_gram: np.ndarray
    """WᵀW."""

    def value(self, z: np.ndarray) -> float:
        """Eq. 4."""
        return float(self._weighted_kernel(z).sum())

    def surrogate(self, z: np.ndarray, frozen: bool = False, power: int = 2) -> float:
        """Eq. 15, with the norm to that power. `frozen` holds the kernel, and so D, at this layer's own weights."""
        weighted = self._weighted_kernel(self.z if frozen else z) / self.sigma**2
        return float((weighted * (z @ z.T)).sum() - weighted.sum(axis=1) @ np.linalg.norm(z, axis=1) ** power)

    def gradient_off_span(self) -> float:
        """The share of the gradient's length that lies outside the span of W, which is 0 at a stationary point."""
        weighted = self._weighted_kernel(self.z)
        pull = weighted @ self.z - weighted.sum(axis=1)[:, None] * self.z
        whole = np.vdot(pull, self.input_gram @ pull)
        along = self.z.T @ pull
        inside = np.vdot(along, np.linalg.pinv(self.weight_gram, rtol=1e-10, hermitian=True) @ along)
        return float(np.sqrt(np.clip(1 - inside / whole, 0, 1))) if whole > 0 else 0.0

    def is_rotation(self) -> bool:
        """Whether W spans its whole input. Then every W has the same objective, and stationarity says nothing."""
        centred = self.input_gram - self.input_gram.mean(axis=0)
        spread = np.trace(centred - centred.mean(axis=1, keepdims=True))
        orthonormal = np.allclose(self.weight_gram @ self.weight_gram, self.weight_gram, atol=1e-4)
        return bool(orthonormal and np.square(self.z - self.z.mean(axis=0)).sum() > (1 - 1e-6) * spread)

    def value_gap(self) -> float:
        return abs(self.surrogate(self.z) / self.value(self.z) - 1)

    def slopes(self, frozen: bool, power: int) -> np.ndarray:
        """Central differences of eq. 4 and of eq. 15 (2 × directions), along random changes of W."""
        rng = np.random.default_rng(0)
        slopes = []
        for _ in range(_DIRECTIONS):
            step = self.input_gram @ rng.standard_normal(self.z.shape)
            step *= _STEP * self.sigma / np.abs(step).max()
            ahead, behind = self.z + step, self.z - step
            slopes.append(
                (
                    self.value(ahead) - self.value(behind),
                    self.surrogate(ahead, frozen, power) - self.surrogate(behind, frozen, power),
                )
            )
        return np.transpose(slopes)

    def _weighted_kernel(self, z: np.ndarray) -> np.ndarray:
        return self.gamma * gaussian_kernel(z, self.sigma)


def gradient_gap(layers: list[LayerObjective], frozen: bool, power: int) -> float:
    """How far eq. 15's gradient is from eq. 4's. Layers are pooled, since a converged one has no gradient to match."""
    true, claimed = np.hstack([layer.slopes(frozen, power) for layer in layers])
    return float(np.linalg.norm(claimed - true) / np.linalg.norm(true))


def layer_objectives(network: Any, X: np.ndarray, y: np.ndarray) -> list[LayerObjective]:
    """The objective of each layer of a Ws or W* network that was fitted on these rows."""
    gamma, objectives = label_kernel(y), []
    before = network.stack_[0].centring(X)
    for layer in network.stack_:
        weights = layer.weights
        if isinstance(weights, Projection):
            matrix, sigma = weights.weights, weights.working_sigma
        else:
            matrix, sigma = weights.sums / weights.norms, layer.readout.classes.activation.sigma
        matrix, activation = matrix.astype(float), weights.activation
        if isinstance(activation, KernelColumns):
            input_gram = gaussian_kernel(before, activation.sigma)
            weight_gram = matrix.T @ gaussian_kernel(activation.centres, activation.sigma) @ matrix
        else:
            features = activation(before)
            input_gram, weight_gram = features @ features.T, matrix.T @ matrix
        before = weights(before)
        objectives.append(LayerObjective(gamma, sigma, before, input_gram, weight_gram))
    return objectives
