"""Kernel ridge classifiers: the Gaussian process, and the arc-cosine and tangent kernels of a skeleton."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from sklearn.metrics.pairwise import euclidean_distances

from ..compositional.kernels import compositional_kernel, tangent_kernel
from ..compositional.skeleton import Skeleton, as_skeleton
from ..compositional.sphere import Lift
from ..parameters import one_of, positive, whole
from ..ridge import RidgePath
from .readout import RidgeReadout, streamed_path

_JITTERS = (1e-9, 1e-7, 1e-5, 1e-3)
_LENGTH_SCALES = 2.0 ** np.arange(-4, 3)
_LENGTH_SCALE_ROWS = 700
DEPTH = whole(1, 10_000) | one_of(None)


class _KernelClassifier(RidgeReadout):
    """Exact up to `max_centres` rows. Past that, the solution is sought in the span of that many random rows."""

    allowed: ClassVar = RidgeReadout.allowed | {"max_centres": whole(1)}
    max_centres: int

    @abstractmethod
    def _fit_kernel(self, X: np.ndarray, targets: np.ndarray, order: np.ndarray) -> None: ...

    @abstractmethod
    def _kernel(self, X: np.ndarray, Y: np.ndarray) -> np.ndarray: ...

    def _design(self, X: np.ndarray) -> np.ndarray:
        return self._kernel(X, self.centres_)

    def _fit_path(self, X: np.ndarray, targets: np.ndarray, rng: np.random.RandomState) -> RidgePath:
        order = rng.permutation(len(X))
        self.centres_ = X[np.sort(order[: self.max_centres])]
        self._fit_kernel(X, targets, order)
        among_centres = self._design(self.centres_)
        if len(self.centres_) == len(X):
            return RidgePath.from_kernel(among_centres, targets)

        root = _cholesky_with_jitter(among_centres)

        def nystrom_features(rows: np.ndarray) -> np.ndarray:
            return solve_triangular(root, self._design(rows).T, lower=True, overwrite_b=True, check_finite=False).T

        path = streamed_path(nystrom_features, X, targets, order)
        # Restated on kernel values, so that prediction needs no triangular solve.
        eigenvectors = solve_triangular(root, path.eigenvectors, lower=True, trans="T", check_finite=False)
        return replace(path, eigenvectors=eigenvectors, input_mean=root @ path.input_mean)


class GaussianProcessBaseline(_KernelClassifier):
    """The posterior mean of Gaussian process regression on one-hot labels, with the kernel exp(−‖x − y‖² / 2ℓ²).

    Parameters
    ----------
    length_scale : ℓ. By default, the multiple of the median distance with the least leave-one-out error.
    ridge : the noise variance. By default, the one with the least leave-one-out error.
    max_centres : the most rows that are solved exactly, and the number of Nyström centres past that.
    random_state : seeds the choice of centres, and of the rows that choose ℓ and the ridge.
    """

    allowed: ClassVar = _KernelClassifier.allowed | {"length_scale": positive() | one_of(None)}

    def __init__(
        self,
        length_scale: float | None = None,
        ridge: float | None = None,
        max_centres: int = 2000,
        random_state: Any = None,
    ) -> None:
        self.length_scale = length_scale
        self.ridge = ridge
        self.max_centres = max_centres
        self.random_state = random_state

    def _fit_kernel(self, X: np.ndarray, targets: np.ndarray, order: np.ndarray) -> None:
        self._mean = X.mean(axis=0)
        if self.length_scale is None:
            sample = order[:_LENGTH_SCALE_ROWS]
            self.length_scale_ = self._choose_length_scale(X[sample], targets[sample])
        else:
            self.length_scale_ = float(self.length_scale)

    def _choose_length_scale(self, X: np.ndarray, targets: np.ndarray) -> float:
        squares = self._square_distances(X, X)
        apart = squares[squares > 1e-12 * squares.max()]
        scales = _LENGTH_SCALES * (np.sqrt(np.median(apart)) if apart.size else 1.0)
        paths = (RidgePath.from_kernel(np.exp(squares / (-2 * scale**2)), targets) for scale in scales)
        return float(scales[np.argmin([self._choose_ridge(path).error for path in paths])])

    def _kernel(self, X: np.ndarray, Y: np.ndarray) -> np.ndarray:
        exponents = self._square_distances(X, Y)
        exponents /= -2 * self.length_scale_**2
        return np.exp(exponents, out=exponents)

    def _square_distances(self, X: np.ndarray, Y: np.ndarray) -> np.ndarray:
        return euclidean_distances(X - self._mean, Y - self._mean, squared=True)


class _SkeletonClassifier(_KernelClassifier):
    allowed: ClassVar = _KernelClassifier.allowed | {"depth": DEPTH}

    def __init__(
        self,
        depth: int = 3,
        skeleton: Skeleton | Mapping[str, Any] | None = None,
        ridge: float | None = None,
        max_centres: int = 2000,
        random_state: Any = None,
    ) -> None:
        self.depth = depth
        self.skeleton = skeleton
        self.ridge = ridge
        self.max_centres = max_centres
        self.random_state = random_state

    def _fit_kernel(self, X: np.ndarray, targets: np.ndarray, order: np.ndarray) -> None:
        self.skeleton_ = chosen_skeleton(self.skeleton, self.depth)
        self._lift = Lift.fit(X, len(self.skeleton_.inputs))


class ArcCosineClassifier(_SkeletonClassifier):
    """Kernel ridge on a skeleton's compositional kernel. For a ReLU chain, that is the arc-cosine kernel.

    Rows are centred, and a constant is appended to each input node's part before it is scaled to the sphere.

    Parameters
    ----------
    depth : the number of fully connected ReLU layers, if there is no `skeleton`.
    skeleton : a Skeleton or its mapping.
    ridge : the penalty. By default, the one with the least leave-one-out error.
    max_centres : the most rows that are solved exactly, and the number of Nyström centres past that.
    random_state : seeds the choice of centres.
    """

    def _kernel(self, X: np.ndarray, Y: np.ndarray) -> np.ndarray:
        return compositional_kernel(self.skeleton_, self._lift(X), self._lift(Y))


class TangentKernelClassifier(_SkeletonClassifier):
    """Kernel ridge on a skeleton's neural tangent kernel. The parameters are those of `ArcCosineClassifier`."""

    def _kernel(self, X: np.ndarray, Y: np.ndarray) -> np.ndarray:
        return tangent_kernel(self.skeleton_, self._lift(X), self._lift(Y))


def chosen_skeleton(skeleton: Skeleton | Mapping[str, Any] | None, depth: int) -> Skeleton:
    return Skeleton.fully_connected(depth) if skeleton is None else as_skeleton(skeleton)


def _cholesky_with_jitter(kernel: np.ndarray) -> np.ndarray:
    """Duplicate centres make the kernel singular. The least jitter that works is added to its diagonal."""
    diagonal = kernel.diagonal().copy()
    for jitter in _JITTERS:
        np.fill_diagonal(kernel, diagonal + jitter * diagonal.mean())
        try:
            return cholesky(kernel, lower=True, check_finite=False)
        except np.linalg.LinAlgError:
            continue
    raise ValueError("The kernel among the centres is not positive semi-definite. Check the activations.")
