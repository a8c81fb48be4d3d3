"""The leave-one-out copy of the rows under W*, which calibrates its probabilities and guards its depth."""

import numpy as np

from ...blocks.rows import map_blocks, weighted
from ...hsic import Labels
from ..chain import LayerInput
from ..layers import Projection
from .span import Span
from .sums import Iterate

# A memorised row's own part is all of it. Removing a little too much leaves no trace of its label to calibrate on.
_CAUTION = 1.1


def held_out_rows(
    state: LayerInput, span: Span, w: np.ndarray, z: np.ndarray, at: Iterate, labels: Labels
) -> np.ndarray:
    """Each sampled row's preactivation (n × q) if W had been found without it, to first order.

    A column of W with the eigenvalue λ solves (λ + Rᵀdiag(d)R) w = RᵀΓ̂z, a ridge regression, and so has that
    method's leave-one-out formula.
    """
    r, y, u = span.coordinates, state.sample.y, state.sample.relative
    copy = map_blocks(Projection(span.activation, span.axes, span.mean, 0.0), state.held_out)
    weights = w.astype(r.dtype)
    if w.shape[1] == span.dimension:
        return copy @ weights
    # A sampled row stands for several, and only one of them is left out.
    repeats = len(state.rows) / len(state.sample)
    # A row's pairing with itself cancels in Q, so it is no part of its degree.
    degrees = np.maximum(at.degrees - weighted(weighted(np.diag(labels.gamma)[y], u), u), 0).astype(r.dtype)[:, None]
    roots = r * np.sqrt(degrees)
    stiffness, axes = np.linalg.eigh((roots.T @ roots).astype(np.float64))
    # At λ = 0 the formula is 0/0, and its limit is reached from above.
    least = 0.01 * stiffness.mean() + 1e-6 * labels.norm / labels.masses.sum()
    eigenvalues = np.maximum(np.einsum("ij,ij->j", w, at.q @ w), least)
    inverse = (1 / (eigenvalues + np.maximum(stiffness, 0)[:, None])).astype(r.dtype)
    rotation = axes.astype(r.dtype)
    own, copied = (map_blocks(lambda block: block @ rotation, rows) for rows in (r, copy))
    leverages = np.minimum(degrees * (np.square(own) @ inverse) / repeats + 1 / len(state.rows), 0.999)
    # Where W is not quite stationary, what the residuals do not explain is shared among the rows that span it.
    unexplained = r @ ((eigenvalues * w - at.q @ w) / span.variances[:, None]).astype(r.dtype)
    residuals = at.pull(weights) - at.degrees[:, None] * z + labels.row_weights(y, u)[:, None] * unexplained
    own_part = ((copied * own) @ inverse) * residuals / (repeats * (1 - leverages))
    return (copy @ weights - _CAUTION * own_part).astype(r.dtype)
