"""The evidence layer's kernel, and the search for the parameters that maximise its marginal likelihood.

    k(x, x′) = s · exp(c − √(c² + (1 + 2c) ‖w ∘ (x − x′)‖²)) + Σ_j a_j x_j x′_j + 1

The first term runs from the Laplace kernel at c = 0 to the Gaussian. On ramps, the second is an additive model of
steps. Each log w_j² and log a_j is a sum of terms that groups of coordinates share, under Gaussian priors.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import lapack

from ..recipe import Recipe
from .likelihoods import Likelihood, Probit, Sites, first_sites

_FIRST_SMOOTHING, _FIRST_NOISE = 0.5, 0.3
_LEAST_SMOOTHING, _MOST_SMOOTHING = 0.03, 30.0
_LEAST_NOISE = 1e-4
_RATE = 0.35

Slopes = tuple[np.ndarray, np.ndarray, list[float]]
"""With respect to the logarithms of w², of a, and of s, c and the noise's deviation."""


@dataclass(frozen=True)
class EvidenceKernel:
    radial: np.ndarray
    """w², one for each coordinate."""
    additive: np.ndarray
    """a, likewise."""
    height: float
    smoothing: float
    noise: float

    @classmethod
    def pooled(cls, kernels: list[Self]) -> Self:
        """The geometric mean of each parameter."""
        means = (
            np.exp(np.mean(np.log(values), axis=0)) for values in zip(*(vars(k).values() for k in kernels), strict=True)
        )
        return cls(*(mean if mean.ndim else float(mean) for mean in means))  # type: ignore[arg-type]


@dataclass(frozen=True)
class Prior:
    """The parameters θ are the terms of log w², those of log a, and then the logarithms of s, c and the noise."""

    terms: np.ndarray
    """(levels × coordinates): the position in θ of each coordinate's term at each level of grouping."""
    deviations: np.ndarray
    variance: float
    """The view's total."""

    @classmethod
    def of(cls, view: np.ndarray, columns: np.ndarray, kinds: np.ndarray, recipe: Recipe) -> Self:
        """`columns` and `kinds` give each coordinate's input column, and whether it is a flag, a value or a ramp."""
        groups = [0 * kinds, kinds, columns, 3 * columns + kinds, np.arange(len(kinds))]
        groups = [np.unique(group, return_inverse=True)[1] for group in groups]
        sizes = np.array([group.max() + 1 for group in groups])
        deviations = np.repeat([3.0, 1.5, *recipe.deviations], sizes)
        terms = np.array(groups) + (np.cumsum(sizes) - sizes)[:, None]
        return cls(terms, np.concatenate([deviations, deviations, [2, 2, 3]]), float(view.var(axis=0).sum()) or 1.0)

    def kernel(self, theta: np.ndarray, noise: float = _FIRST_NOISE) -> EvidenceKernel:
        radial, additive = (np.exp(part[self.terms].sum(axis=0)) / self.variance for part in np.split(theta[:-3], 2))
        height, smoothing, noise = (np.exp(theta[-3:] * [1, 1, 2]) * [1, _FIRST_SMOOTHING, noise]).tolist()
        smoothing = min(smoothing + _LEAST_SMOOTHING, _MOST_SMOOTHING)
        return EvidenceKernel(0.5 * radial, 0.3 * additive, height, smoothing, noise + _LEAST_NOISE)

    def gradient(self, radial: np.ndarray, additive: np.ndarray, others: list[float]) -> np.ndarray:
        """With respect to θ, from the gradients with respect to the logarithms of the kernel's parameters."""
        size, levels = len(self.deviations) // 2 - 1, len(self.terms)
        summed = [np.bincount(self.terms.ravel(), np.tile(part, levels), size) for part in (radial, additive)]
        return np.concatenate([*summed, others])


class Descent:
    """Adam's steps on θ from zero, under its Gaussian prior. The rate falls, and the last steps are averaged."""

    def __init__(self, deviations: np.ndarray, steps: int, rate: float) -> None:
        self.deviations, self.steps, self.done = deviations, steps, 0
        self.theta, self.momentum, self.squares, self.result = np.zeros((4, len(deviations)))
        # Terms that all coordinates share move slowly.
        self.rates = rate * np.minimum(deviations, 1.5) / np.where(deviations == 3, 3, 1.5)
        self.rates[-1] = rate

    def step(self, gradient: np.ndarray) -> None:
        """`gradient` is that of minus the log likelihood."""
        self.done += 1
        gradient = gradient + self.theta / self.deviations**2
        self.momentum, self.squares = 0.7 * self.momentum + 0.3 * gradient, 0.95 * self.squares + 0.05 * gradient**2
        direction = self.momentum / (1 - 0.7**self.done) / (np.sqrt(self.squares / (1 - 0.95**self.done)) + 0.3)
        self.theta = self.theta - self.rates * min(1, 2.2 * (1 - self.done / self.steps) + 0.1) * direction
        if self.done > self.steps - (averaged := max(self.steps * 3 // 10, 1)):
            self.result = self.result + self.theta / averaged


def learn_kernel(
    x: np.ndarray, masses: np.ndarray, likelihood: Likelihood, prior: Prior, recipe: Recipe, rng: np.random.Generator
) -> EvidenceKernel:
    """The kernel of greatest posterior density for the centred rows `x` (n × coordinates), by stochastic steps.

    The likelihood is a sum over blocks of rows, so a step's cost does not depend on n. Late in the search some blocks
    are neighbourhoods, which alone show what the function does over short distances.
    """
    n_blocks, steps = max(round(len(x) / recipe.block_rows), 1), recipe.evidence_steps
    descent, sites = Descent(prior.deviations, steps, _RATE), first_sites(likelihood, masses, _FIRST_NOISE)
    waiting: list[np.ndarray] = []
    for step in range(1, steps + 1):
        kernel = prior.kernel(descent.theta)
        if n_blocks > 3 and step > steps / 3 and rng.random() < recipe.local_share:
            offsets = x - x[rng.integers(len(x))]
            distances = np.square(offsets, out=offsets) @ kernel.radial.astype(np.float32)
            block = np.argpartition(distances, recipe.block_rows)[: recipe.block_rows]
        else:
            waiting = waiting or np.array_split(rng.permutation(len(x)), n_blocks)
            block = waiting.pop()
        own = (
            sites.take(block)
            if isinstance(likelihood, Probit)
            else first_sites(likelihood, masses[block], kernel.noise)
        )
        slopes, mean, variance = BlockKernel(x[block], kernel).gradient(own, likelihood.mean)
        if isinstance(likelihood, Probit):
            slopes[2][2] = 0.0
            for whole, part in zip(sites, likelihood.sites(masses[block], mean, variance, 0), strict=True):
                whole[block] = part
        descent.step(prior.gradient(*slopes) * (len(x) / len(block)))
    return prior.kernel(descent.result)


class BlockKernel:
    """A kernel's matrix on a block of rows `x`."""

    def __init__(self, x: np.ndarray, kernel: EvidenceKernel) -> None:
        self.c = c = kernel.smoothing
        self.z = z = x * np.sqrt((1 + 2 * c) * kernel.radial).astype(x.dtype)
        self.u = u = x * np.sqrt(kernel.additive).astype(x.dtype) if kernel.additive.any() else x[:, :0]
        norms = np.einsum("ij,ij->i", z, z)
        roots = z @ z.T
        roots *= -2
        roots += norms + c * c
        roots += norms[:, None]
        self.roots = np.sqrt(np.maximum(roots, c * c, out=roots), out=roots)
        self.radial = np.exp(np.maximum(c - roots, -30) + float(np.log(kernel.height)))
        self.whole = u @ u.T
        self.whole += self.radial
        self.whole += 1

    def left_out(self, sites: Sites, mean: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return left_out(inverse_factor(self.whole, sites.noise), sites, mean)[1:]

    def gradient(self, sites: Sites, mean: np.ndarray) -> tuple[Slopes, np.ndarray, np.ndarray]:
        """½ Tr((P − ααᵀ) ∂K), of minus the log likelihood, with P = (K + noise)⁻¹ and α = P (responses − mean).

        Each row's leave-one-out mean and variance come with it.
        """
        c, z, u, inverse = self.c, self.z, self.u, inverse_factor(self.whole, sites.noise)
        alpha, left_mean, left_variance = left_out(inverse, sites, mean)
        inverse *= np.sqrt(sites.counted).astype(z.dtype)
        pull = inverse.T @ inverse
        pull -= alpha @ alpha.T

        by_additive = np.einsum("ij,ij->j", u, pull @ u) if u.size else np.zeros(z.shape[1])
        by_noise = 2 * float(np.diag(pull) @ sites.noise)
        pull *= self.radial
        by_height = float(pull.sum())
        np.fill_diagonal(pull, 0)
        plain, times_root = float(pull.sum()), float(np.vdot(pull, self.roots))
        pull /= self.roots
        totals = pull.sum(axis=1)
        by_radial = np.einsum("ij,ij->j", z, pull @ z) - totals @ (z * z)
        by_smoothing = c * (plain - c * float(totals.sum()) - (times_root - c * c * float(totals.sum())) / (1 + 2 * c))
        slopes = by_radial / 2, by_additive / 2, [by_height / 2, by_smoothing / 2, by_noise / 2]
        return slopes, left_mean, left_variance


def inverse_factor(matrix: np.ndarray, noise: np.ndarray | float) -> np.ndarray:
    """L⁻¹, for LLᵀ = matrix + diag(noise). Where rounding leaves no factor, the diagonal is raised until there is.

    Only the upper triangle of `matrix` is read.
    """
    factorise, invert = lapack.get_lapack_funcs(("potrf", "trtri"), (matrix,))
    for jitter in (0, *10.0 ** np.arange(-6, 2)):
        shifted = matrix.copy()
        shifted.flat[:: len(matrix) + 1] += noise + jitter * np.diag(matrix)
        factor, failed = factorise(shifted.T, lower=True, overwrite_a=True)
        if not failed:
            return np.asarray(invert(factor, lower=True, overwrite_c=True)[0])
    raise FloatingPointError("The kernel matrix has no Cholesky factor.")


def left_out(inverse: np.ndarray, sites: Sites, mean: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """α, and each row's latents as the other rows predict them: their mean (n × latents) and variance (n,)."""
    precision = np.einsum("ij,ij->j", inverse, inverse).astype(np.float64)
    alpha = inverse.T @ (inverse @ (sites.responses - mean).astype(inverse.dtype))
    return alpha, sites.responses - alpha / precision[:, None], np.maximum(1 / precision - sites.noise, 1e-6)
