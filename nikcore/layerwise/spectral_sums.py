"""Q = Rᵀ(Γ̂ - diag(Γ̂1))R with Γ̂ = Γ ⊙ K (eq. 13), from sums over rows sorted by class."""

from dataclasses import dataclass

import numpy as np

from ..hsic import Labels
from ..rows import class_slices, one_hot


@dataclass(frozen=True)
class Curvature:
    """Q at one W, with HSIC there and what the leave-one-out copy needs of each row."""

    hsic: float
    q: np.ndarray
    degrees: np.ndarray
    """d = Γ̂1."""
    pull: np.ndarray
    """Γ̂R."""


def exact_curvature(r: np.ndarray, weighted_kernel: np.ndarray) -> Curvature:
    """From the dense Γ̂."""
    degrees = weighted_kernel @ np.ones(len(r), r.dtype)
    pull = weighted_kernel @ r
    q = (r.T @ (pull - degrees[:, None] * r)).astype(np.float64)
    return Curvature(float(degrees.sum(dtype=np.float64)), q, degrees, pull)


def class_feature_sums(features: np.ndarray, y: np.ndarray, n_classes: int) -> np.ndarray:
    """ΦᵀY."""
    return features.T @ one_hot(y, n_classes, features.dtype)


def spectral_sums(
    r: np.ndarray, features: np.ndarray, y: np.ndarray, degree_weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A_k = R_kᵀΦ_k for each class, Rᵀdiag(d)R, and d itself. `degree_weights` (c×D) is gamma @ (ΦᵀY)ᵀ."""
    products = np.zeros((len(degree_weights), r.shape[1], features.shape[1]), r.dtype)
    degrees = np.empty(len(y), r.dtype)
    for k, members in class_slices(y):
        np.matmul(r[members].T, features[members], out=products[k])
        degrees[members] = features[members] @ degree_weights[k].astype(r.dtype)
    return products, r.T @ (r * degrees[:, None]), degrees


def q_from_sums(products: np.ndarray, degree_scatter: np.ndarray, labels: Labels) -> np.ndarray:
    """Σ_k B_k B_kᵀ - Rᵀdiag(d)R, where B_k is the weighted A_k less its share of their total."""
    centred = np.tensordot(labels.centred.T.astype(products.dtype), products, axes=1)
    q = -degree_scatter.astype(np.float64)
    for block in centred:
        q += block @ block.T
    return q
