"""Q = Rᵀ(Γ̂ - diag(Γ̂1))R with Γ̂ = Γ ⊙ K (eq. 13), from sums over rows sorted by class."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..fourier import FourierFeatures
from ..hsic import Labels
from ..kernels import KernelColumns
from ..rows import BLOCK_ROWS, Rows, add_up, class_slices, class_totals, slices
from ..threads import in_threads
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


def random_hsic(r: np.ndarray, y: np.ndarray, labels: Labels, features: FourierFeatures, w: np.ndarray) -> float:
    """The objective alone, which costs far less than Q."""
    weights = w.astype(r.dtype)
    (class_sums,) = add_up(
        in_threads(lambda block: features.class_totals(labels.n_classes, r[block] @ weights, y[block]), slices(len(y)))
    )
    return labels.hsic(class_sums.T @ class_sums)


def random_iterate(r: np.ndarray, y: np.ndarray, labels: Labels, features: FourierFeatures, w: np.ndarray) -> Iterate:
    weights = w.astype(r.dtype)

    def activate(rows: slice) -> _Block:
        phi = features(r[rows] @ weights)
        return _Block(r[rows], phi, y[rows], *class_totals(labels.n_classes, phi, y[rows]))

    blocks = list(in_threads(activate, slices(len(y))))
    (class_sums,) = add_up((block.totals,) for block in blocks)
    products = np.zeros((labels.n_classes, r.shape[1], features.width), r.dtype)
    degree_scatter, degrees = np.zeros((r.shape[1], r.shape[1])), []
    sums = in_threads(partial(_Block.sums, degree_weights=labels.gamma @ class_sums.T), blocks)
    for block, (own_products, own_scatter, own_degrees) in zip(blocks, sums, strict=True):
        products[block.classes] += own_products
        degree_scatter += own_scatter
        degrees.append(own_degrees)

    def pull(weights: np.ndarray) -> np.ndarray:
        mixed = np.tensordot(labels.gamma.astype(r.dtype), weights.T @ products, axes=1)
        return np.concatenate([block.phi[rows] @ mixed[k].T for block in blocks for k, rows in class_slices(block.y)])

    q = q_from_sums(products, degree_scatter, labels)
    return Iterate(labels.hsic(class_sums.T @ class_sums), q, np.concatenate(degrees), pull)


@dataclass(frozen=True)
class _Block:
    """Some rows of the sample. It is sorted, so they hold only a short run of the classes."""

    r: np.ndarray
    phi: np.ndarray
    y: np.ndarray
    totals: np.ndarray

    @property
    def classes(self) -> slice:
        return slice(self.y[0], self.y[-1] + 1)

    def sums(self, degree_weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return spectral_sums(self.r, self.phi, self.y - self.y[0], degree_weights[self.classes])


def summed_q(rows: Rows, span: Span, features: FourierFeatures, w: np.ndarray, labels: Labels) -> np.ndarray:
    """Q over all rows in two passes: the degrees d need the class sums of the features."""
    project = Projection(span.activation, span.axes @ w, span.mean @ w, features.sigma)
    (class_sums,) = rows.map(project, w.shape[1]).sum(partial(features.class_totals, labels.n_classes))
    coordinates = rows.map(replace(project, weights=span.axes, bias=span.mean), len(w))
    # Each block returns c matrices, so many classes need larger blocks to pay for adding them up.
    block_rows = BLOCK_ROWS * (1 if labels.n_classes <= 4 else 4)
    block_sums = partial(_block_sums, w, features, labels.gamma @ class_sums.T)
    products, degree_scatter = coordinates.sum(block_sums, block_rows, 12 * labels.n_classes * len(w) * features.width)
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
    side_by_side = (labels.centred.T.astype(products.dtype) @ products.swapaxes(0, 1)).reshape(len(degree_scatter), -1)
    return (side_by_side @ side_by_side.T).astype(np.float64) - degree_scatter
