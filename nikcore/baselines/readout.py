"""The last layer that the kernel baselines and the random network share: ridge regression on one-hot labels."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from ..blocks.rows import slices
from ..calibration import fit_scale, softmax
from ..ridge import RidgeChoice, RidgePath

# As multiples of the variance of a row's features, so that they suit a kernel of any scale.
_RIDGES = np.logspace(-7, 3, 21)
_BLOCK_ROWS = 4096
_PROBE_ROWS = 2000


class RidgeReadout(ClassifierMixin, BaseEstimator, ABC):
    """Scores are design(X) · coefficients + intercept. Subclasses say what the design is."""

    ridge: float | None
    random_state: Any

    @abstractmethod
    def _fit_path(self, X: np.ndarray, targets: np.ndarray, rng: np.random.RandomState) -> RidgePath:
        """Fit the design, and return the ridge problem on it."""

    @abstractmethod
    def _design(self, X: np.ndarray) -> np.ndarray: ...

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        if self.ridge is not None and not (isinstance(self.ridge, Real) and 0 < self.ridge < np.inf):
            raise ValueError(f"ridge must be a positive number, or None to choose it, got {self.ridge!r}.")
        rows, labels = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("A classifier needs at least two classes, but y has one class.")
        path = self._fit_path(rows, np.eye(len(self.classes_))[codes], check_random_state(self.random_state))
        choice = self._choose_ridge(path)
        self.ridge_ = choice.ridge
        self._coefficients, self._intercept = path.solve(choice.ridge)
        self._scale = fit_scale(choice.scores, path.probe_targets.argmax(axis=1))
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        best = self._scores(X).argmax(axis=1)
        return self.classes_[best]

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """A softmax of the scores, at the temperature that suited the training rows' leave-one-out scores."""
        return softmax(self._scores(X) * self._scale)

    def _choose_ridge(self, path: RidgePath) -> RidgeChoice:
        if self.ridge is not None:
            return path.choose(np.array([self.ridge], dtype=np.float64))
        return path.choose(_RIDGES * max(path.eigenvalues.sum() / path.n_rows, 1e-6))

    def _scores(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        rows = validate_data(self, X, dtype=np.float64, reset=False)
        blocks = [self._design(rows[block]) @ self._coefficients for block in slices(len(rows), _BLOCK_ROWS)]
        return np.vstack(blocks) + self._intercept


def streamed_path(
    features_of: Callable[[np.ndarray], np.ndarray], X: np.ndarray, targets: np.ndarray, order: np.ndarray
) -> RidgePath:
    """The ridge problem on features that are made a block at a time. The last rows of `order` choose the ridge."""
    probe_rows, other_rows = order[-_PROBE_ROWS:], order[:-_PROBE_ROWS]
    probe = features_of(X[probe_rows])

    def blocks() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        yield probe, targets[probe_rows]
        for block in slices(len(other_rows), _BLOCK_ROWS):
            yield features_of(X[other_rows[block]]), targets[other_rows[block]]

    return RidgePath.from_blocks(blocks(), probe, targets[probe_rows])
