"""HSIC between a kernel and the labels, from sums over classes.

Γ_ij depends only on the classes of rows i and j, so Tr(ΓK) needs only the c×c sums YᵀKY. A class weight of 2 counts
as two copies of each of the class's rows.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass(frozen=True)
class Labels:
    """How many rows each class has, and the weight of each of its rows."""

    counts: np.ndarray
    weights: np.ndarray

    @property
    def n_classes(self) -> int:
        return len(self.counts)

    @cached_property
    def masses(self) -> np.ndarray:
        return self.counts * self.weights

    @cached_property
    def shares(self) -> np.ndarray:
        return self.masses / self.masses.sum()

    @cached_property
    def centred(self) -> np.ndarray:
        """Row k is the weighted row of Yc that every member of class k has."""
        return self.weights[:, None] * (np.eye(self.n_classes) - self.shares)

    @cached_property
    def gamma(self) -> np.ndarray:
        """Γ_ij = gamma[class of i, class of j]."""
        return self.centred @ self.centred.T

    @cached_property
    def norm(self) -> float:
        """‖YcᵀYc‖_F."""
        return float(np.linalg.norm(np.diag(self.masses) - np.outer(self.masses, self.shares)))

    def row_weights(self, y: np.ndarray, w: np.ndarray | None) -> np.ndarray:
        return self.weights[y] if w is None else self.weights[y] * w

    def for_sample(self, counts: np.ndarray) -> "Labels":
        """The labels of a sample, weighted so that its sums estimate the sums over all rows."""
        return Labels(counts, self.masses / np.where(counts > 0, counts, 1))

    def hsic(self, class_gram: np.ndarray) -> float:
        """Tr(ΓK), given YᵀKY."""
        return float((self.gamma * class_gram).sum())

    def alignment(self, class_gram: np.ndarray, kernel_norm: float) -> float:
        """H, given YᵀKY and the Frobenius norm of the centred kernel. A constant kernel or label has H = 0."""
        if not self.norm or kernel_norm <= 1e-6 * abs(self.weights @ class_gram @ self.weights) / self.masses.sum():
            return 0.0
        return float(np.clip(self.hsic(class_gram) / (kernel_norm * self.norm), 0, 1))


def centred_norm(kernel: np.ndarray, row_weights: np.ndarray) -> float:
    """The Frobenius norm of a dense kernel after centring on both sides."""
    weights = row_weights.astype(kernel.dtype)
    means = kernel @ (weights / weights.sum())
    means -= (means @ weights) / (2 * weights.sum())
    centred = kernel - means
    centred -= means[:, None]
    return float(np.sqrt((np.square(centred, out=centred) @ weights) @ row_weights))
