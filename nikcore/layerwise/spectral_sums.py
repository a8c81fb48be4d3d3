"""Q = Rᵀ(Γ̂ - diag(Γ̂1))R with Γ̂ = Γ ⊙ K (eq. 13), from sums over rows sorted by class."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..fourier import FourierFeatures
from ..hsic import Labels
from ..kernels import KernelColumns
from ..rows import BLOCK_ROWS, Rows, class_slices, class_totals
from .layers import Projection
from .span import Span


@dataclass(frozen=True)
class Iterate:
    """The sample's objective at one W."""

    hsic: float
    q: np.ndarray
    degrees: np.ndarray
    """d = Γ̂1."""
    pull: Callable[[np.ndarray], np.ndarray]
    """W ↦ Γ̂RW."""


def exact_iterate(r: np.ndarray, gamma: np.ndarray, sigma: float, w: np.ndarray) -> Iterate:
    z = r @ w.astype(r.dtype)
    weighted = KernelColumns(z, sigma)(z)
    weighted *= gamma
    degrees, pull = weighted @ np.ones(len(r), r.dtype), weighted @ r
    q = (r.T @ (pull - degrees[:, None] * r)).astype(np.float64)
    return Iterate(float(degrees.sum(dtype=np.float64)), q, degrees, pull.__matmul__)


def random_iterate(r: np.ndarray, y: np.ndarray, labels: Labels, features: FourierFeatures, w: np.ndarray) -> Iterate:
    phi = features(r @ w.astype(r.dtype))
    class_sums = class_totals(labels.n_classes, phi, y)[0].astype(np.float64)
    products, degree_scatter, degrees = spectral_sums(r, phi, y, labels.gamma @ class_sums.T)

    def pull(weights: np.ndarray) -> np.ndarray:
        mixed = np.tensordot(labels.gamma.astype(r.dtype), weights.T @ products, axes=1)
        return np.concatenate([phi[members] @ mixed[k].T for k, members in class_slices(y)])

    return Iterate(labels.hsic(class_sums.T @ class_sums), q_from_sums(products, degree_scatter, labels), degrees, pull)


def summed_q(rows: Rows, span: Span, features: FourierFeatures, w: np.ndarray, labels: Labels) -> np.ndarray:
    """Q over all rows in two passes: the degrees d need the class sums of the features."""
    project = Projection(span.activation, span.axes @ w, span.mean @ w, features.sigma)
    activations = rows.map(project, w.shape[1]).map(features, features.width)
    (class_sums,) = activations.sum(partial(class_totals, labels.n_classes))
    coordinates = rows.map(replace(project, weights=span.axes, bias=span.mean), len(w))
    # Each block returns c matrices, so many classes need larger blocks to pay for adding them up.
    block_rows = BLOCK_ROWS * (1 if labels.n_classes <= 4 else 4)
    block_sums = partial(_block_sums, w, features, labels.gamma @ class_sums.T)
    products, degree_scatter = coordinates.sum(block_sums, block_rows)
    return q_from_sums(products, degree_scatter, labels)


def _block_sums(
    w: np.ndarray, features: FourierFeatures, degree_weights: np.ndarray, r: np.ndarray, y: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    return spectral_sums(r, features(r @ w.astype(r.dtype)), y, degree_weights)[:2]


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
