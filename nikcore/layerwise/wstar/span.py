"""The principal axes of a layer's input. W* is found in these coordinates, which are far fewer than the features."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.linalg import eigh, solve_triangular
from scipy.linalg.lapack import dpstrf

from ...blocks.rows import Weights, map_blocks
from ...hsic import Labels
from ...kernels import KernelColumns
from ..chain import Activated, LayerInput
from ..layers import Activation, Identity, Projection

# An activation's axes with less than this share of the largest variance are treated as its null space.
_ACTIVATION_TOLERANCE = 1e-4
# The input's columns may be on very different scales, so only its rounding errors are treated that way.
_INPUT_TOLERANCE = 1e-11
# Features have length one. If they vary less than this along every axis, they vary only by rounding.
_LEAST_VARIANCE = 1e-5
_WIDEST_SCATTER = 1024


@dataclass(frozen=True)
class Span:
    """Centred principal coordinates: activation(z) @ axes - mean. The axes are orthonormal in feature space."""

    activation: Activation | Identity
    axes: np.ndarray
    mean: np.ndarray
    variances: np.ndarray
    """Weighted sums of squares along the axes, largest first."""
    dimension: int
    """The dimension of the feature space, of which the axes leave out the null space."""
    coordinates: np.ndarray
    """The sampled rows."""


def principal_span(state: LayerInput, labels: Labels, width: int) -> Span:
    if state.activated is None:
        return _input_span(state, labels, width)
    if isinstance(state.activated.activation, KernelColumns):
        return _kernel_span(
            state.activated, state.activated.activation, labels.row_weights(state.sample.y, state.sample.w)
        )
    activation, moments = state.activated.activation, state.activated.moments
    variances, axes = _axes_of_scatter(moments.second, _ACTIVATION_TOLERANCE)
    if variances[0] < _LEAST_VARIANCE * labels.masses.sum():
        axes = np.zeros_like(axes)
    mean = moments.class_sums @ labels.weights / labels.masses.sum() @ axes
    coordinates = map_blocks(Projection(activation, axes, mean, 0.0), state.sample.x)
    return Span(activation, axes, mean, variances, len(axes), coordinates)


def leading_eigenvectors(matrix: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The largest eigenvalues, largest first, and their vectors."""
    size = len(matrix)
    if 6 * count < size:
        values, vectors = eigh(matrix, subset_by_index=(size - count, size - 1), driver="evx", check_finite=False)
        # Bisection can come back short when many eigenvalues coincide.
        if len(values) == count:
            return values[::-1], vectors[:, ::-1]
    values, vectors = np.linalg.eigh(matrix)
    return values[: -count - 1 : -1], vectors[:, : -count - 1 : -1]


def fixed_signs(vectors: np.ndarray) -> np.ndarray:
    """Eigenvectors have no sign of their own, and rounding must not choose one."""
    return np.where(np.cos(np.arange(len(vectors))) @ vectors < 0, -vectors, vectors)


def _input_span(state: LayerInput, labels: Labels, width: int) -> Span:
    x, n_columns = state.sample.x, state.rows.n_columns
    limit = max(width, 2 * labels.n_classes)
    if n_columns <= min(len(state.rows), _WIDEST_SCATTER):
        total, scatter = state.rows.sum(partial(_input_sums, labels))
        centre = total / labels.masses.sum()
        variances, axes = _axes_of_scatter(scatter - np.outer(total, centre), _INPUT_TOLERANCE)
    else:
        # With more columns than rows, the rows' inner products are the smaller matrix.
        weights = labels.for_sample(state.sample.class_counts).row_weights(state.sample.y, state.sample.relative)
        centre = weights @ x / weights.sum()
        variances, axes = _axes_of_factor(((x - centre) * np.sqrt(weights[:, None])).T, _INPUT_TOLERANCE, limit)
    variances, axes = variances[:limit], axes[:, :limit]
    return Span(Identity(), axes, centre @ axes, variances, n_columns, (x @ axes - centre @ axes).astype(x.dtype))


def _input_sums(labels: Labels, x: np.ndarray, y: np.ndarray, w: Weights = None) -> tuple[np.ndarray, np.ndarray]:
    roots = np.sqrt(labels.row_weights(y, w))
    scaled = x * roots[:, None]
    return roots @ scaled, scaled.T @ scaled


def _kernel_span(activated: Activated, activation: KernelColumns, row_weights: np.ndarray) -> Span:
    """The exact activation, through the few rows whose feature vectors span those of all the others."""
    kernel = activated.moments.second
    factor, pivots = _pivoted_cholesky(kernel, _ACTIVATION_TOLERANCE)
    centre = row_weights @ factor / row_weights.sum()
    scaled = (factor - centre) * np.sqrt(row_weights[:, None])
    variances, rotation = _leading(scaled.T @ scaled, _ACTIVATION_TOLERANCE)
    axes = solve_triangular(factor[pivots], rotation, lower=True, trans="T", check_finite=False)
    coordinates = ((factor - centre) @ rotation).astype(kernel.dtype)
    spanning = KernelColumns(activation.centres[pivots], activation.sigma)
    # The Gaussian kernel's feature space has no end, so there are always null directions to spare.
    return Span(spanning, axes, centre @ rotation, variances, 2**31, coordinates)


def _pivoted_cholesky(matrix: np.ndarray, tolerance: float) -> tuple[np.ndarray, np.ndarray]:
    """F with FFᵀ = matrix, up to `tolerance` on the diagonal, and the rows of F that are lower triangular."""
    packed, order, rank, _ = dpstrf(matrix.T, tol=tolerance, lower=True)
    rank = max(rank, 1)
    factor = np.empty((len(matrix), rank))
    factor[order - 1] = np.tril(packed[:, :rank])
    return factor, order[:rank] - 1


def _axes_of_scatter(scatter: np.ndarray, tolerance: float) -> tuple[np.ndarray, np.ndarray]:
    largest = scatter.diagonal().max()
    if len(scatter) <= 32 or largest <= 0:
        return _leading(scatter, tolerance)
    factor, _ = _pivoted_cholesky(scatter, tolerance * largest)
    return _axes_of_factor(factor, tolerance)


def _axes_of_factor(factor: np.ndarray, tolerance: float, most: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    """The leading eigenvalues and eigenvectors of FFᵀ, through the smaller FᵀF."""
    variances, rotation = _leading(factor.T @ factor, tolerance, most)
    return variances, fixed_signs(factor @ (rotation / np.sqrt(variances)))


def _leading(scatter: np.ndarray, tolerance: float, most: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    values, vectors = leading_eigenvectors(scatter, min(most or len(scatter), len(scatter)))
    rank = max(np.count_nonzero(values > tolerance * values[0]), 1)
    return np.maximum(values[:rank], 1e-30), fixed_signs(vectors[:, :rank])
