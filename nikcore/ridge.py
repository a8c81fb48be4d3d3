"""Ridge regression for every penalty at once, with leave-one-out scores, from one eigendecomposition.

The objective is ‖Y − ΦW − 1bᵀ‖² + λ‖W‖², with the intercept b unpenalised. Leaving row i out changes its
residual r_i to r_i / (1 − h_i), where h_i is the row's leverage, so no model is ever refitted.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh

_SMALLEST_SLACK = 1e-12


@dataclass(frozen=True)
class RidgePath:
    """A ridge problem in the eigenbasis of its centred design. Build it with `from_kernel` or `from_blocks`."""

    n_rows: int
    eigenvalues: np.ndarray
    """(k,) of the centred kernel, or of the centred features' Gram matrix."""
    eigenvectors: np.ndarray
    """(inputs, k)."""
    loadings: np.ndarray
    """(k, c): the coefficients are eigenvectors · loadings / (eigenvalues + λ)."""
    moments: np.ndarray
    """(k, c): the product of the centred features, in the eigenbasis, with the targets."""
    input_mean: np.ndarray
    target_mean: np.ndarray
    scored: np.ndarray
    """(p, k): centred features, in the eigenbasis, of the training rows that get leave-one-out scores."""
    scored_targets: np.ndarray

    @classmethod
    def from_kernel(cls, kernel: np.ndarray, targets: np.ndarray) -> "RidgePath":
        """From an n×n kernel and n×c targets. Scores are K(x, rows) · coefficients + intercept."""
        kernel_mean = kernel.mean(axis=0)
        centred = kernel - kernel_mean
        centred -= (kernel_mean - kernel_mean.mean())[:, None]
        eigenvalues, eigenvectors = _spectrum(centred)
        target_mean = targets.mean(axis=0)
        loadings = eigenvectors.T @ (targets - target_mean)
        roots = np.sqrt(eigenvalues)
        # Centring gives the constant vector eigenvalue zero; rounding must not leak it into the coefficients.
        eigenvectors -= eigenvectors.mean(axis=0)
        return cls(
            n_rows=len(kernel),
            eigenvalues=eigenvalues,
            eigenvectors=eigenvectors,
            loadings=loadings,
            moments=roots[:, None] * loadings,
            input_mean=kernel_mean,
            target_mean=target_mean,
            scored=eigenvectors * roots,
            scored_targets=targets,
        )

    @classmethod
    def from_blocks(
        cls, blocks: Iterable[tuple[np.ndarray, np.ndarray]], scored: np.ndarray, scored_targets: np.ndarray
    ) -> "RidgePath":
        """From blocks of (features, targets) that are read once, so memory does not grow with the rows.

        `scored` holds the features of some of those rows, or all; only they get leave-one-out scores.
        Scores are features · coefficients + intercept.
        """
        # Sums are taken about the scored rows' mean, which is near the true one, to avoid cancellation.
        origin = scored.mean(axis=0, dtype=np.float64)
        n_rows, width, n_targets = 0, scored.shape[1], scored_targets.shape[1]
        gram, cross = np.zeros((width, width)), np.zeros((width, n_targets))
        feature_sum, target_sum = np.zeros(width), np.zeros(n_targets)
        for features, targets in blocks:
            shifted = features - origin
            n_rows += len(shifted)
            gram += shifted.T @ shifted
            cross += shifted.T @ targets
            feature_sum += shifted.sum(axis=0)
            target_sum += targets.sum(axis=0)
        drift = feature_sum / n_rows
        gram -= np.outer(drift, feature_sum)
        cross -= np.outer(drift, target_sum)
        eigenvalues, eigenvectors = _spectrum(gram)
        moments = eigenvectors.T @ cross
        return cls(
            n_rows=n_rows,
            eigenvalues=eigenvalues,
            eigenvectors=eigenvectors,
            loadings=moments,
            moments=moments,
            input_mean=origin + drift,
            target_mean=target_sum / n_rows,
            scored=(scored - (origin + drift)) @ eigenvectors,
            scored_targets=scored_targets,
        )

    def solve(self, ridge: float) -> tuple[np.ndarray, np.ndarray]:
        """The coefficients (inputs × c) and the intercept (c) for one penalty."""
        coefficients = self.eigenvectors @ (self.loadings / (self.eigenvalues + ridge)[:, None])
        return coefficients, self.target_mean - self.input_mean @ coefficients

    def leave_one_out(self, ridges: np.ndarray) -> np.ndarray:
        """Scores (ridges × p × c) that each scored row gets from the model fitted without it."""
        shrink = 1 / (self.eigenvalues[:, None] + np.asarray(ridges))
        slack = 1 - 1 / self.n_rows - np.square(self.scored) @ shrink
        stacked = shrink[:, :, None] * self.moments[:, None, :]
        fitted = np.tensordot(self.scored, stacked, axes=1) + self.target_mean
        targets = self.scored_targets[:, None, :]
        scores = targets - (targets - fitted) / np.maximum(slack, _SMALLEST_SLACK)[:, :, None]
        return scores.transpose(1, 0, 2)

    def choose(self, ridges: np.ndarray) -> "RidgeChoice":
        """The penalty with the least leave-one-out squared error."""
        scores = self.leave_one_out(ridges)
        errors = np.square(scores - self.scored_targets).sum(axis=2).mean(axis=1)
        best = int(np.argmin(errors))
        return RidgeChoice(float(ridges[best]), float(errors[best]), scores[best].copy())


@dataclass(frozen=True)
class RidgeChoice:
    ridge: float
    error: float
    """Mean over the scored rows of the squared leave-one-out residual."""
    scores: np.ndarray
    """(p, c) leave-one-out scores."""


def _spectrum(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    eigenvalues, eigenvectors = eigh(matrix.T, driver="evd", overwrite_a=True, check_finite=False)
    return np.maximum(eigenvalues, 0), eigenvectors
