"""A layer's kernel, its matrix on a block of rows, and the gradient of the marginal likelihood.

    k(x, x′) = (s + s_g G) · exp(c − √(c² + (1 + 2c) ‖w ∘ (z − z′)‖²))  +  t G  +  Σ_j a_j x_j x′_j  +  1

x is a row's view, z is x after the layer's first metric, and G is 1 for two rows of one group. The radial term runs
from the Laplace kernel at c = 0 to the Gaussian. On ramps the additive term is a sum of steps, and on a text's
coordinates it is their cosine.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from .likelihoods import Cavity, Sites


@dataclass(frozen=True)
class Kernel:
    """The symbols are the module's. The same form holds a gradient with respect to the logarithm of each."""

    radial: np.ndarray
    """w², one for each coordinate of z."""
    additive: np.ndarray
    """a, one for each coordinate of x."""
    height: float
    """s."""
    smoothing: float
    """c."""
    noise: float
    """The variance of a Gaussian likelihood."""
    group_level: float = 0.0
    """t."""
    group_height: float = 0.0
    """s_g."""


class Covariance:
    """A kernel on one block of rows, in the precision of `z`. `x` (rows × coordinates) and `z` are centred."""

    def __init__(self, kernel: Kernel, z: np.ndarray, x: np.ndarray, groups: np.ndarray | None = None) -> None:
        self.kernel, c = kernel, kernel.smoothing
        self.z = z = z * np.sqrt((1 + 2 * c) * kernel.radial).astype(z.dtype)
        self.u = x * np.sqrt(kernel.additive).astype(z.dtype)
        norms = np.einsum("ij,ij->i", z, z)
        roots = z @ z.T
        roots *= -2
        roots += norms + c * c
        roots += norms[:, None]
        self.roots = np.sqrt(np.maximum(roots, c * c, out=roots), out=roots)
        self.radial = np.exp(np.maximum(c - roots, -30))
        self.same = None if groups is None else (groups[:, None] == groups).astype(z.dtype)

    @cached_property
    def matrix(self) -> np.ndarray:
        matrix = self.u @ self.u.T
        matrix += self.kernel.height * self.radial
        matrix += 1
        if self.same is not None:
            matrix += self.same * (self.kernel.group_height * self.radial + self.kernel.group_level)
        return matrix

    def gradient(self, sites: Sites) -> tuple[Kernel, Cavity]:
        """½ Tr((P − ααᵀ) ∂K), of minus the log likelihood, with P = (K + noise)⁻¹ and α = P · responses."""
        kernel, c, z, u = self.kernel, self.kernel.smoothing, self.z, self.u
        inverse = inverse_factor(self.matrix, sites.noise)
        alpha, cavity = _left_out(inverse, sites)
        inverse *= np.sqrt(sites.counted).astype(z.dtype)
        pull = inverse.T @ inverse
        pull -= alpha @ alpha.T

        by_additive = np.einsum("ij,ij->j", u, pull @ u)
        by_noise = float(np.diag(pull) @ sites.noise)
        by_level = 0.0 if self.same is None else kernel.group_level * float(np.vdot(pull, self.same))
        pull *= self.radial
        by_height = kernel.height * float(pull.sum())
        by_group_height = 0.0 if self.same is None else kernel.group_height * float(np.vdot(pull, self.same))
        pull *= kernel.height if self.same is None else kernel.height + kernel.group_height * self.same
        np.fill_diagonal(pull, 0)
        plain, times_root = float(pull.sum()), float(np.vdot(pull, self.roots))
        pull /= self.roots
        totals = pull.sum(axis=1)
        by_radial = np.einsum("ij,ij->j", z, pull @ z) - totals @ (z * z)
        by_smoothing = c * (plain - c * float(totals.sum()) - (times_root - c * c * float(totals.sum())) / (1 + 2 * c))
        scalars = (by_height, by_smoothing, by_noise, by_level, by_group_height)
        return Kernel(by_radial / 2, by_additive / 2, *(each / 2 for each in scalars)), cavity


def inverse_factor(matrix: np.ndarray, noise: np.ndarray | float) -> np.ndarray:
    """L⁻¹, for LLᵀ = matrix + diag(noise). Where rounding leaves no factor, the diagonal is raised until there is."""
    factorise, invert = lapack.get_lapack_funcs(("potrf", "trtri"), (matrix,))
    for jitter in (0, *10.0 ** np.arange(-7, 2)):
        shifted = matrix.copy()
        shifted.flat[:: len(matrix) + 1] += noise + jitter * np.diag(matrix)
        factor, failed = factorise(shifted.T, lower=True, overwrite_a=True)
        if not failed:
            return np.asarray(invert(factor, lower=True, overwrite_c=True)[0])
    raise FloatingPointError("The kernel matrix has no Cholesky factor.")


def cavity_of(matrix: np.ndarray, sites: Sites) -> Cavity:
    """The exact process with this kernel matrix, at each row without that row's site."""
    return _left_out(inverse_factor(matrix, sites.noise), sites)[1]


def _left_out(inverse: np.ndarray, sites: Sites) -> tuple[np.ndarray, Cavity]:
    precision = np.einsum("ij,ij->j", inverse, inverse).astype(np.float64)
    alpha = inverse.T @ (inverse @ sites.responses.astype(inverse.dtype))
    return alpha, Cavity(sites.responses - alpha / precision[:, None], np.maximum(1 / precision - sites.noise, 1e-6))
