"""Q = Rᵀ(Γ̂ - diag(Γ̂1))R with Γ̂ = Γ ⊙ K (eq. 13), from sums over rows sorted by class.

Here `w` is W, so the rows' own weights are `u`. Scaling a row's features by its weight scales its row of Γ̂.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ...blocks.rows import CHUNK_ROWS, Rows, Weights, add_up, class_slices, class_totals, slices, weighted
from ...blocks.threads import in_threads
from ...fourier import FourierFeatures
from ...hsic import Labels
from ...kernels import KernelColumns
from ..layers import Projection
from .span import Span

_FEW_CLASSES = 64
"""Up to here one c × c product centres the classes' sums sooner than a loop that is linear in c."""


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
    """Tr(ΓK) and Q (m × m) at `w` (m × q), from the rows `r` (n × m) and Γ (n × n)."""
    z = r @ w.astype(r.dtype)
    weighted = KernelColumns(z, sigma)(z)
    weighted *= gamma
    degrees, pull = weighted @ np.ones(len(r), r.dtype), weighted @ r
    q = (r.T @ (pull - degrees[:, None] * r)).astype(np.float64)
    return Iterate(float(degrees.sum(dtype=np.float64)), q, degrees, pull.__matmul__)


def random_hsic(
    r: np.ndarray, y: np.ndarray, labels: Labels, features: FourierFeatures, w: np.ndarray, u: Weights = None
) -> float:
    """The objective alone, which costs far less than Q. As `Rows`, the sample would be one chunk on one thread."""
    weights = w.astype(r.dtype)

    def totals(rows: slice) -> tuple[np.ndarray]:
        return features.class_totals(labels.n_classes, r[rows] @ weights, y[rows], None if u is None else u[rows])

    (class_sums,) = add_up(in_threads(totals, slices(len(y))))
    return labels.hsic(class_sums.T @ class_sums)


def random_iterate(
    r: np.ndarray, y: np.ndarray, labels: Labels, features: FourierFeatures, w: np.ndarray, u: Weights = None
) -> Iterate:
    """As `exact_iterate`, with K = ΦΦᵀ for random features Φ (n × D), at a cost of n·m·D."""
    weights = w.astype(r.dtype)

    def activate(rows: slice) -> _Block:
        phi = weighted(features(r[rows] @ weights), None if u is None else u[rows])
        return _Block(r[rows], phi, y[rows], *class_totals(labels.n_classes, phi, y[rows]))

    blocks = list(in_threads(activate, slices(len(y))))
    (class_sums,) = add_up((block.totals,) for block in blocks)
    products = np.zeros((labels.n_classes, features.width, r.shape[1]), r.dtype)
    degree_scatter, degrees = np.zeros((r.shape[1], r.shape[1])), []
    sums = in_threads(partial(_Block.sums, degree_weights=labels.gamma @ class_sums.T), blocks)
    for block, (own_products, own_scatter, own_degrees) in zip(blocks, sums, strict=True):
        products[block.classes] += own_products
        degree_scatter += own_scatter
        degrees.append(own_degrees)

    def pull(weights: np.ndarray) -> np.ndarray:
        mixed = np.tensordot(labels.gamma.astype(r.dtype), products @ weights, axes=1)
        return np.concatenate([block.phi[rows] @ mixed[k] for block in blocks for k, rows in class_slices(block.y)])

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
    block_sums = partial(_block_sums, w, features, features.amplitude * labels.gamma @ class_sums.T)
    # Each block returns c matrices, and only a large one pays for adding them up.
    products, degree_scatter = coordinates.sum(block_sums, CHUNK_ROWS, 12 * labels.n_classes * len(w) * features.width)
    return q_from_sums(features.amplitude * products, degree_scatter, labels)


def _block_sums(
    w: np.ndarray,
    features: FourierFeatures,
    degree_weights: np.ndarray,
    r: np.ndarray,
    y: np.ndarray,
    u: Weights = None,
) -> tuple[np.ndarray, np.ndarray]:
    return spectral_sums(r, weighted(features.waves(r @ w.astype(r.dtype)).T, u), y, degree_weights)[:2]


def spectral_sums(
    r: np.ndarray, features: np.ndarray, y: np.ndarray, degree_weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A_k = Φ_kᵀR_k (c × D × m), Rᵀdiag(d)R (m × m) and d (n). `degree_weights` (c × D) is gamma @ (ΦᵀY)ᵀ."""
    # BLAS is quicker with the features, which are stored by column, on the left.
    products = np.zeros((len(degree_weights), features.shape[1], r.shape[1]), r.dtype)
    degrees = np.empty(len(y), r.dtype)
    for k, members in class_slices(y):
        np.matmul(features[members].T, r[members], out=products[k])
        degrees[members] = features[members] @ degree_weights[k].astype(r.dtype)
    return products, _signed_scatter(r, degrees), degrees


def _signed_scatter(r: np.ndarray, degrees: np.ndarray) -> np.ndarray:
    """Rᵀdiag(d)R as two symmetric products, which cost half of a general one."""
    negative = degrees < 0
    order = np.argsort(negative, kind="stable")
    roots = r.take(order, axis=0)
    roots *= np.sqrt(np.abs(degrees[order, None]))
    plus, minus = np.split(roots, [len(r) - np.count_nonzero(negative)])
    return plus.T @ plus - minus.T @ minus


def q_from_sums(products: np.ndarray, degree_scatter: np.ndarray, labels: Labels) -> np.ndarray:
    """Σ_k B_kᵀB_k - Rᵀdiag(d)R, where B_k is the weighted A_k less its share of their total."""
    if labels.n_classes <= _FEW_CLASSES:
        centred = np.tensordot(labels.centred.T.astype(products.dtype), products, axes=1)
    else:
        centred = products * labels.weights.astype(products.dtype)[:, None, None]
        total = centred.sum(axis=0)
        for own, share in zip(centred, labels.shares.tolist(), strict=True):
            own -= share * total
    stacked = centred.reshape(-1, len(degree_scatter))
    return (stacked.T @ stacked).astype(np.float64) - degree_scatter
