"""W*: the leading eigenvectors of Q(W), found by repeating W ← eigenvectors (the iterative spectral method)."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np

from ...blocks.rows import Weights, class_totals, weighted
from ...blocks.threads import single_threaded_blas
from ...fourier import FourierFeatures
from ...hsic import Labels
from ..bandwidth import coarse_sigma
from ..chain import ChainRule, LayerInput, Proposal
from ..layers import Projection
from ..loop import Step
from .held_out import held_out_rows
from .span import Span, fixed_signs, leading_eigenvectors, principal_span
from .sums import Iterate, exact_iterate, random_hsic, random_iterate, summed_q

# This many iterations in a row without a gain in HSIC are taken for a cycle.
_CYCLE = 2
# A layer that closes a smaller share of the gap between H and 1 shows that wide kernels have done what they can.
_STALL = 0.12


@dataclass(frozen=True)
class SpectralRule(ChainRule):
    keep: float
    max_iterations: int
    tolerance: float

    # The leave-one-out copy of W* is only right to first order, so it gets more room than that of Ws.
    allowed_errors: ClassVar[float] = 2

    def solve(self, state: LayerInput, step: int) -> Proposal:
        """The W (m × q) that maximises Tr(ΓK) subject to WᵀW = I (eq. 2), where K is the Gaussian kernel of RW and
        R (n × m) the previous activation. At the optimum, W holds the leading eigenvectors of Q(W) (m × m, eq. 13)."""
        with single_threaded_blas():
            return self._solve(state, step)

    def search(self, state: LayerInput, weights: Proposal, step: int) -> Step:
        found = super().search(state, weights, step)
        is_noise = self.guard and not found.state.accuracy_floor
        stalls = state.H > 0 and 0 < found.report.H - state.H < _STALL * (1 - state.H)
        if not (is_noise and stalls and self.is_exact(state) and self.stopping.lookahead):
            return found
        # Labels that cannot be predicted can only be memorised. At the narrowest σ each row has a direction of its
        # own: H dips, and the next layer can send every row to its class.
        with single_threaded_blas():
            return self.finish(state, weights, state.pairs.histogram(weights.z).narrowest, step)

    def _solve(self, state: LayerInput, step: int) -> Proposal:
        span = principal_span(state, self.labels, self.width)
        width = layer_width(span, self.keep, int(np.count_nonzero(self.labels.counts)))
        r, y, u = span.coordinates, state.sample.y, state.sample.relative
        sampled = self.labels.for_sample(state.sample.class_counts)
        sigma = coarse_sigma(state.pairs.histogram(r))
        if self.is_exact(state):
            gamma = weighted(weighted(sampled.gamma.astype(r.dtype)[y][:, y].T, u).T, u)
            evaluate = partial(exact_iterate, r, gamma, sigma)
        else:
            features = FourierFeatures.draw(width, self.width, sigma, self.rng(step, 2))
            evaluate = partial(random_iterate, r, y, sampled, features, u=u)

        w = starting_weights(span, y, sampled, width, u)
        w, best, iterations = self._iterate(evaluate, w, span)
        if not state.is_whole and width < span.dimension:
            # One more step, with Q summed over all rows. It is dropped if it is the downward half of a cycle.
            _, refined = dominant_weights(
                summed_q(state.rows, span, features, w, self.labels), width, span, self.labels
            )
            if random_hsic(r, y, sampled, features, refined, u) >= 0.9 * best.hsic:
                w = refined
            iterations += 1
        projection = Projection(span.activation, span.axes @ w, span.mean @ w, sigma)
        z = r @ w.astype(r.dtype)
        return Proposal(projection, z, held_out_rows(state, span, w, z, best, sampled), iterations)

    def _iterate(
        self, evaluate: Callable[[np.ndarray], Iterate], w: np.ndarray, span: Span
    ) -> tuple[np.ndarray, Iterate, int]:
        """Stop when the eigenvalues settle. The iteration can cycle, so it returns the iterate with the best HSIC."""
        current = evaluate(w)
        best, previous, gained_at = (w, current), None, 0
        for iteration in range(1, self.max_iterations + 1):
            values, w = dominant_weights(current.q, w.shape[1], span, self.labels)
            if w.shape[1] == span.dimension:
                # A rotation of the whole input leaves the kernel, and so Q, as it is.
                return w, current, 1
            if previous is not None and np.linalg.norm(values - previous) <= self.tolerance * np.linalg.norm(values):
                return (w, current, iteration) if best[1] is current else (*best, iteration)
            current, previous = evaluate(w), values
            if current.hsic > best[1].hsic * (1 + self.tolerance / 2):
                gained_at = iteration
            if current.hsic >= best[1].hsic:
                best = (w, current)
            if iteration - gained_at == _CYCLE:
                break
        return *best, iteration


def layer_width(span: Span, keep: float, n_classes: int) -> int:
    """The fewest singular values that reach the share `keep` of their sum, but at least two for each class."""
    sums = np.cumsum(np.sqrt(span.variances))
    needed = min(int(np.searchsorted(sums, keep * sums[-1])) + 1, len(sums))
    return min(max(needed, 2 * n_classes), span.dimension)


def starting_weights(span: Span, y: np.ndarray, labels: Labels, width: int, u: Weights = None) -> np.ndarray:
    """The eigenvectors of RᵀΓR, m × `width`. Its rank is c - 1, so principal axes fill the rest."""
    r = span.coordinates
    between = class_totals(labels.n_classes, r, y, u)[0] @ labels.centred
    directions, strengths, _ = np.linalg.svd(between, full_matrices=False)
    directions = fixed_signs(directions[:, : labels.n_classes - 1][:, strengths[: labels.n_classes - 1] > 0])
    basis = np.linalg.qr(np.hstack([directions, np.eye(r.shape[1], width)])[:, :width]).Q
    return np.pad(basis, ((0, 0), (0, width - basis.shape[1])))


def dominant_weights(q: np.ndarray, width: int, span: Span, labels: Labels) -> tuple[np.ndarray, np.ndarray]:
    """The leading eigenvalues (`width`) and eigenvectors (m × `width`) of Q (m × m) in the whole feature space.

    Q is zero on the input's null space, so those directions come before any with a negative eigenvalue. The rows
    have no part in them, and they are left as columns of zeros.
    """
    values, vectors = leading_eigenvectors(q, min(width, len(q)))
    positive = max(int(np.count_nonzero(values > 0)), min(labels.n_classes - 1, len(values)))
    active = min(max(positive, width - (span.dimension - len(q))), len(values))
    eigenvalues, w = np.zeros(width), np.zeros((len(q), width))
    eigenvalues[:active], w[:, :active] = values[:active], fixed_signs(vectors[:, :active])
    return eigenvalues, w
