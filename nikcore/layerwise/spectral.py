"""W*: the leading eigenvectors of Q(W), found by repeating W ← eigenvectors (the iterative spectral method)."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

import numpy as np

from ..fourier import FourierFeatures
from ..hsic import Labels
from ..kernels import gaussian, squared_distances
from ..rows import BLOCK_ROWS, Rows, class_slices, one_hot
from ..threads import single_threaded_blas
from .chain import ChainRule, Proposal, Signal
from .layers import Projection
from .span import Span, fixed_signs, leading_eigenvectors, principal_span
from .spectral_sums import class_feature_sums, exact_curvature, q_from_sums, spectral_sums

# A memorised row's own part is all of it. Removing a little too much leaves no trace of its label to calibrate on.
_CAUTION = 1.1


@dataclass(frozen=True)
class Iterate:
    """The sample's objective at one W."""

    hsic: float
    q: np.ndarray
    degrees: np.ndarray
    pull: Callable[[np.ndarray], np.ndarray]
    """W ↦ Γ̂RW."""


@dataclass(frozen=True)
class SpectralRule(ChainRule):
    keep: float
    max_iterations: int
    tolerance: float

    # The leave-one-out copy of W* is only right to first order, so it gets more room than that of Ws.
    allowed_errors: ClassVar[float] = 2

    def solve(self, state: Signal, step: int) -> Proposal:
        with single_threaded_blas():
            return self._solve(state, step)

    def _solve(self, signal: Signal, step: int) -> Proposal:
        span = principal_span(signal, self.labels, self.width)
        width = layer_width(span, self.keep, int(np.count_nonzero(self.labels.counts)))
        r, y = span.coordinates, signal.sample.y
        sampled = self.labels.for_sample(signal.sample.class_counts)
        sigma = self.sigma_for(signal, r)
        if self.is_exact:
            evaluate = partial(_exact_iterate, r, sampled.gamma.astype(r.dtype)[y][:, y], sigma)
        else:
            features = FourierFeatures.draw(width, self.width, sigma, self.rng(step, 2))
            evaluate = partial(_random_iterate, r, y, sampled, features)

        w = starting_weights(span, y, sampled, width)
        w, best, iterations = self._iterate(evaluate, w, span)
        if not signal.is_whole and width < span.dimension:
            w, iterations = self._refined(signal.rows, span, features, w, best, evaluate), iterations + 1
        projection = Projection(span.activation, span.axes @ w, span.mean @ w, sigma)
        z = r @ w.astype(r.dtype)
        return Proposal(projection, z, _held_out(signal, span, w, z, best, sampled), iterations)

    def _iterate(
        self, evaluate: Callable[[np.ndarray], Iterate], w: np.ndarray, span: Span
    ) -> tuple[np.ndarray, Iterate, int]:
        """Stop when the eigenvalues settle. The iteration can cycle, so it returns the iterate with the best HSIC."""
        current = evaluate(w)
        best, previous = (w, current), None
        for iteration in range(1, self.max_iterations + 1):  # noqa: B007
            values, w = dominant_weights(current.q, w.shape[1], span, self.labels)
            if w.shape[1] == span.dimension:
                # A rotation of the whole input leaves the kernel, and so Q, as it is.
                return w, current, 1
            settled = previous is not None and (
                np.linalg.norm(values - previous) <= self.tolerance * np.linalg.norm(values)
            )
            if settled and best[1] is current:
                return w, current, iteration
            if settled:
                break
            current, previous = evaluate(w), values
            if current.hsic >= best[1].hsic:
                best = (w, current)
        return *best, iteration

    def _refined(
        self,
        rows: Rows,
        span: Span,
        features: FourierFeatures,
        w: np.ndarray,
        best: Iterate,
        evaluate: Callable[[np.ndarray], Iterate],
    ) -> np.ndarray:
        """One more step, with Q summed over all rows. It is dropped if it is the downward half of a cycle."""
        q = summed_q(rows, span, features, w, self.labels)
        _, refined = dominant_weights(q, w.shape[1], span, self.labels)
        return refined if evaluate(refined).hsic >= 0.9 * best.hsic else w


def layer_width(span: Span, keep: float, n_classes: int) -> int:
    """The fewest singular values that reach the share `keep` of their sum, but at least two for each class."""
    sums = np.cumsum(np.sqrt(span.variances))
    needed = min(int(np.searchsorted(sums, keep * sums[-1])) + 1, len(sums))
    return min(max(needed, 2 * n_classes), span.dimension)


def starting_weights(span: Span, y: np.ndarray, labels: Labels, width: int) -> np.ndarray:
    """The eigenvectors of RᵀΓR. It has rank c - 1, so the principal axes that it leaves over fill the rest."""
    r = span.coordinates
    between = r.T @ one_hot(y, labels.n_classes, r.dtype) @ labels.centred
    directions, strengths, _ = np.linalg.svd(between, full_matrices=False)
    directions = fixed_signs(directions[:, : labels.n_classes - 1][:, strengths[: labels.n_classes - 1] > 0])
    basis = np.linalg.qr(np.hstack([directions, np.eye(r.shape[1], width)])[:, :width]).Q
    return np.pad(basis, ((0, 0), (0, width - basis.shape[1])))


def dominant_weights(q: np.ndarray, width: int, span: Span, labels: Labels) -> tuple[np.ndarray, np.ndarray]:
    """The leading eigenvalues and eigenvectors of Q in the whole feature space.

    Q is zero on the input's null space, so those directions come before any with a negative eigenvalue. The rows
    have no part in them, and they are left as columns of zeros.
    """
    values, vectors = leading_eigenvectors(q, min(width, len(q)))
    positive = max(int(np.count_nonzero(values > 0)), min(labels.n_classes - 1, len(values)))
    active = min(max(positive, width - (span.dimension - len(q))), len(values))
    eigenvalues, w = np.zeros(width), np.zeros((len(q), width))
    eigenvalues[:active], w[:, :active] = values[:active], fixed_signs(vectors[:, :active])
    return eigenvalues, w


def summed_q(rows: Rows, span: Span, features: FourierFeatures, w: np.ndarray, labels: Labels) -> np.ndarray:
    """Q over all rows in two passes: the degrees d need the class sums of the features."""
    project = Projection(span.activation, span.axes @ w, span.mean @ w, features.sigma)
    activations = rows.map(project, w.shape[1]).map(features, features.width)
    (class_sums,) = activations.sum(partial(_class_sums, labels.n_classes))
    coordinates = rows.map(replace(project, weights=span.axes, bias=span.mean), len(w))
    # Each block returns c matrices, so many classes need larger blocks to pay for adding them up.
    block_rows = BLOCK_ROWS * (1 if labels.n_classes <= 4 else 4)
    block_sums = partial(_block_sums, w, features, labels.gamma @ class_sums.T)
    products, degree_scatter = coordinates.sum(block_sums, block_rows)
    return q_from_sums(products, degree_scatter, labels)


def _class_sums(n_classes: int, features: np.ndarray, y: np.ndarray) -> tuple[np.ndarray]:
    return (class_feature_sums(features, y, n_classes),)


def _block_sums(
    w: np.ndarray, features: FourierFeatures, degree_weights: np.ndarray, r: np.ndarray, y: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    return spectral_sums(r, features(r @ w.astype(r.dtype)), y, degree_weights)[:2]


def _exact_iterate(r: np.ndarray, gamma: np.ndarray, sigma: float, w: np.ndarray) -> Iterate:
    z = r @ w.astype(r.dtype)
    weighted = gaussian(squared_distances(z, z, r.dtype), sigma)
    weighted *= gamma
    found = exact_curvature(r, weighted)
    return Iterate(found.hsic, found.q, found.degrees, found.pull.__matmul__)


def _random_iterate(r: np.ndarray, y: np.ndarray, labels: Labels, features: FourierFeatures, w: np.ndarray) -> Iterate:
    phi = features(r @ w.astype(r.dtype))
    class_sums = class_feature_sums(phi, y, labels.n_classes).astype(np.float64)
    products, degree_scatter, degrees = spectral_sums(r, phi, y, labels.gamma @ class_sums.T)

    def pull(weights: np.ndarray) -> np.ndarray:
        mixed = np.tensordot(labels.gamma.astype(r.dtype), weights.T @ products, axes=1)
        return np.concatenate([phi[members] @ mixed[k].T for k, members in class_slices(y)])

    return Iterate(labels.hsic(class_sums.T @ class_sums), q_from_sums(products, degree_scatter, labels), degrees, pull)


def _held_out(signal: Signal, span: Span, w: np.ndarray, z: np.ndarray, at: Iterate, labels: Labels) -> np.ndarray:
    """Each sampled row's preactivation if W had been found without it, to first order.

    A column of W with the eigenvalue λ solves (λ + Rᵀdiag(d)R) w = RᵀΓ̂z, a ridge regression, and so has that
    method's leave-one-out formula.
    """
    r, y = span.coordinates, signal.sample.y
    copy = Projection(span.activation, span.axes, span.mean, 0.0)(signal.held_out)
    weights = w.astype(r.dtype)
    if w.shape[1] == span.dimension:
        return copy @ weights
    # A sampled row stands for several, and only one of them is left out.
    repeats = len(signal.rows) / len(signal.sample)
    # A row's pairing with itself cancels in Q, so it is no part of its degree.
    degrees = np.maximum(at.degrees - np.diag(labels.gamma)[y], 0).astype(r.dtype)[:, None]
    roots = r * np.sqrt(degrees)
    stiffness, axes = np.linalg.eigh((roots.T @ roots).astype(np.float64))
    # At λ = 0 the formula is 0/0, and its limit is reached from above.
    least = 0.01 * stiffness.mean() + 1e-6 * labels.norm / labels.masses.sum()
    eigenvalues = np.maximum(np.einsum("ij,ij->j", w, at.q @ w), least)
    inverse = (1 / (eigenvalues + np.maximum(stiffness, 0)[:, None])).astype(r.dtype)
    own, copied = r @ axes.astype(r.dtype), copy @ axes.astype(r.dtype)
    leverages = np.minimum(degrees * (np.square(own) @ inverse) / repeats + 1 / len(signal.rows), 0.999)
    # Where W is not quite stationary, what the residuals do not explain is shared among the rows that span it.
    unexplained = r @ ((eigenvalues * w - at.q @ w) / span.variances[:, None]).astype(r.dtype)
    residuals = at.pull(weights) - at.degrees[:, None] * z + labels.weights[y, None] * unexplained
    own_part = ((copied * own) @ inverse) * residuals / (repeats * (1 - leverages))
    return (copy @ weights - _CAUTION * own_part).astype(r.dtype)
