"""Weighted kernel ridge regression on the targets, exact or on Nyström centres, with leave-one-out scores.

Both minimise Σ_i w_i ‖y_i − π − f(z_i)‖² + λ‖f‖², where π is the mean target. Each λ costs one Cholesky
factorisation, a tenth or less of an eigendecomposition, and only a few are tried.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
from scipy.linalg import cho_solve, lapack, solve_triangular

from ..blocks.rows import CHUNK_ROWS, Rows, Sums, Weights, add_up, slices
from ..blocks.threads import in_threads
from .activation import SMOOTHING, RadialActivation
from .gram import gram_panels, upper_triangle
from .inputs.pool import Witnesses

_KERNEL_ROUNDING = 1e-5
"""A bound on how far rounding to float32 moves the eigenvalues of a kernel matrix."""
_DEFLATED = 24


@dataclass(frozen=True)
class Solution:
    coefficients: np.ndarray
    """(centres × classes): scores are activation · coefficients + π."""
    held_out: np.ndarray
    """The leave-one-out scores of the witnesses' cases."""
    blind: Callable[[], np.ndarray]
    """Computes the coefficients that the rows other than the witnesses give."""
    halved: np.ndarray | None = None
    """What `held_out` would be with half the centres."""


@dataclass(frozen=True)
class ExactSystem:
    """(K + λW⁻¹)α = Y − π, with every row a centre.

    The witnesses come last, so the factor's leading block solves the problem without them, and its trailing block
    alone gives their leverages.
    """

    activation: RadialActivation
    kernel: np.ndarray
    masses: np.ndarray
    prior: np.ndarray
    witnesses: Witnesses

    @classmethod
    def build(
        cls,
        z: np.ndarray,
        masses: np.ndarray,
        prior: np.ndarray,
        witnesses: Witnesses,
        sigma: float,
        gaussian: bool,
        chosen: np.ndarray | None = None,
    ) -> Self:
        """On the `chosen` rows, which include the witnesses, or on all."""
        others = np.setdiff1d(np.arange(len(z)) if chosen is None else chosen, witnesses.rows, assume_unique=True)
        order = np.concatenate([others, witnesses.rows])
        activation = RadialActivation(z[order], sigma, gaussian, SMOOTHING)
        return cls(activation, activation(activation.centres), masses[order], prior, witnesses)

    def solve(self, ridge: float) -> Solution:
        weights = self.masses.sum(axis=1)
        targets = self.masses / weights[:, None]
        factor, jitter = _cholesky(self.kernel, ridge / weights, _KERNEL_ROUNDING)
        noise = ridge / weights + jitter
        forward = solve_triangular(factor, (targets - self.prior).astype(np.float32), lower=True, check_finite=False)
        split = len(weights) - len(self.witnesses.rows)
        # With the witnesses' rows zeroed, substituting back uses the leading block alone.
        both = np.hstack([forward, forward * (np.arange(len(weights)) < split)[:, None]])
        back = solve_triangular(factor, both, lower=True, trans="T", check_finite=False).astype(np.float64)
        coefficients, blind = np.hsplit(back, 2)
        precision = np.zeros(0)
        if split < len(weights):
            inverse = lapack.strtri(factor[split:, split:], lower=True)[0]
            precision = np.einsum("ij,ij->j", inverse, inverse).astype(np.float64)
        scores = targets[split:] - noise[split:, None] * coefficients[split:]
        leverages = (1 - noise[split:] * precision) / weights[split:]
        return Solution(coefficients.copy(), self.witnesses.left_out(scores, leverages), blind.copy)


@dataclass(frozen=True)
class SupportSystem:
    """The exact system of some of the rows. A witness that is not among them needs no leaving out."""

    exact: ExactSystem
    witnesses: Witnesses
    inside: np.ndarray
    witness_features: np.ndarray

    @property
    def activation(self) -> RadialActivation:
        return self.exact.activation

    def solve(self, ridge: float) -> Solution:
        solution = self.exact.solve(ridge)
        scores = self.witness_features @ solution.coefficients.astype(np.float32) + self.exact.prior
        held_out = scores[self.witnesses.case_rows]
        held_out[self.inside[self.witnesses.case_rows]] = solution.held_out
        return replace(solution, held_out=held_out)


@dataclass(frozen=True)
class NystromSystem:
    """(ΦᵀWΦ + λK)α = ΦᵀW(Y − π), with Φ the rows' kernel with the centres and K the centres' own."""

    activation: RadialActivation
    gram: np.ndarray
    cross: np.ndarray
    rounding: float
    """How far rounding may have moved the eigenvalues of `gram`."""
    penalty: np.ndarray
    prior: np.ndarray
    witnesses: Witnesses
    witness_features: np.ndarray
    witness_masses: np.ndarray

    @classmethod
    def build(
        cls,
        activation: RadialActivation,
        total: Callable[[Callable[[np.ndarray, np.ndarray], Sums], int], Sums],
        prior: np.ndarray,
        witnesses: Witnesses,
        witness_z: np.ndarray,
        witness_masses: np.ndarray,
    ) -> Self:
        """`total` adds up a function of (preactivations, masses) over the training rows: see `over_pool`."""
        penalty = activation(activation.centres)
        width = len(penalty)
        basis = _leading_basis(penalty)
        size = width + basis.shape[1] + len(prior)
        # A thread holds its block of A, its result and one that waits to be added.
        upper = upper_triangle(total(partial(_products, activation, basis, prior), 4 * size * (CHUNK_ROWS + 2 * size)))
        rest, (mixed, leading), ends = upper[:width, :width], np.vsplit(upper[:, width:], [width]), basis.shape[1]
        rounding = float(np.trace(rest)) * 1e-7 / np.sqrt(width)
        wide = basis.astype(np.float64)
        corner = leading[:ends, :ends] + np.triu(leading[:ends, :ends], 1).T
        half = mixed[:, :ends] + wide @ corner / 2
        # Only the upper triangle of `gram` is complete, and `_cholesky` reads no other.
        gram = np.hstack([half, wide]) @ np.hstack([wide, half]).T
        gram += rest
        cross = mixed[:, ends:] + wide @ leading[:ends, ends:]
        penalty[np.diag_indices(width)] += _KERNEL_ROUNDING
        rounding += 1e-14 * float(np.trace(gram))
        return cls(activation, gram, cross, rounding, penalty, prior, witnesses, activation(witness_z), witness_masses)

    def solve(self, ridge: float) -> Solution:
        matrix = np.multiply(self.penalty, ridge, dtype=np.float64)
        matrix += self.gram
        factor = _cholesky(matrix, 0.0, self.rounding)[0]
        forward = solve_triangular(factor, self.cross, lower=True, check_finite=False)
        # Substitution is backward stable, so float32 adds no more error than the features' own rounding.
        whitened = solve_triangular(factor.astype(np.float32), self.witness_features.T, lower=True, check_finite=False)
        back = partial(solve_triangular, factor, lower=True, trans="T", check_finite=False)

        def left_out(width: int) -> np.ndarray:
            part = whitened[:width]
            scores = part.T @ forward[:width].astype(np.float32) + self.prior
            return self.witnesses.left_out(scores, np.einsum("ij,ij->j", part, part))

        def blind() -> np.ndarray:
            # With LLᵀ the whole system and A = L⁻¹Φᵀ for the witnesses, that without them is L(I − AWAᵀ)Lᵀ.
            weights = self.witness_masses.sum(axis=1)
            weighted = whitened * np.sqrt(weights).astype(np.float32)
            rest = _cholesky(-(weighted @ weighted.T), 1.0, 0.0)[0]
            pulls = whitened @ (self.witness_masses - np.outer(weights, self.prior)).astype(np.float32)
            return back(cho_solve((rest, True), (forward - pulls).astype(np.float32), check_finite=False))

        return Solution(back(forward), left_out(len(factor)), blind, left_out(len(factor) // 2))


def over_pool(
    z: np.ndarray, masses: np.ndarray, function: Callable[[np.ndarray, np.ndarray], Sums], bytes_each: int
) -> Sums:
    blocks = slices(len(z), CHUNK_ROWS // 2)
    return add_up(in_threads(lambda block: function(z[block], masses[block]), blocks, bytes_each))


def over_rows(
    z: Rows, masses_of: Callable[..., np.ndarray], function: Callable[[np.ndarray, np.ndarray], Sums], bytes_each: int
) -> Sums:
    return z.sum(partial(_with_masses, function, masses_of), CHUNK_ROWS, bytes_each)


def _with_masses(
    function: Callable[..., Sums], masses_of: Callable[..., np.ndarray], z: np.ndarray, y: np.ndarray, w: Weights = None
) -> Sums:
    return function(z, masses_of(y, w))


def _products(
    activation: RadialActivation, basis: np.ndarray, prior: np.ndarray, z: np.ndarray, masses: np.ndarray
) -> Sums:
    """The upper triangle of AᵀA as float32 panels, for A = √W [Φ − ΦUUᵀ, ΦU, Y − π].

    Nearly all of Φ lies along the few directions U. Taking them apart leaves float32 its digits for the rest.
    """
    width, ends = basis.shape[0], sum(basis.shape)
    weights = masses.sum(axis=1, keepdims=True)
    design = np.empty((len(z), ends + len(prior)), np.float32)
    design[:, ends:] = masses / weights - prior

    def fill(rows: slice) -> None:
        block = design[rows]
        features = activation(z[rows], out=block[:, :width])
        block[:, width:ends] = features @ basis
        features -= block[:, width:ends] @ basis.T
        block *= np.sqrt(weights[rows]).astype(np.float32)

    list(in_threads(fill, slices(len(z), 256)))
    return gram_panels(design)


def _leading_basis(kernel: np.ndarray) -> np.ndarray:
    """Orthonormal columns near the leading eigenvectors, by a step of subspace iteration."""
    basis = np.linalg.qr(kernel[:, :_DEFLATED])[0]
    return np.linalg.qr(kernel @ basis)[0]


def _cholesky(matrix: np.ndarray, diagonal: np.ndarray | float, jitter: float) -> tuple[np.ndarray, float]:
    """The lower factor of matrix + diag(diagonal + jitter), and the jitter, which is raised until one exists.

    Only the upper triangle of `matrix` is read.
    """
    factorise = lapack.get_lapack_funcs("potrf", (matrix,))
    for _ in range(12):
        shifted = matrix.copy()
        shifted[np.diag_indices(len(matrix))] += diagonal + jitter
        factor, failed = factorise(shifted.T, lower=True, overwrite_a=True)
        if not failed:
            return factor, jitter
        jitter = 10 * max(jitter, 1e-12 if matrix.dtype == np.float64 else 1e-7)
    raise FloatingPointError("The kernel matrix has no Cholesky factor.")
