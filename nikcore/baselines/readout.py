"""The last layer that the kernel baselines and the random network share: ridge regression on one-hot labels."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from ..blocks.rows import slices
from ..calibration import fit_scale, softmax
from ..parameters import SEED, Checked, one_of, positive
from ..ridge import RidgeChoice, RidgePath

# As multiples of the variance of a row's features, so that they suit a kernel of any scale.
_RIDGES = np.logspace(-7, 3, 21)
_BLOCK_ROWS = 4096
_SCORED_ROWS = 2000


class RidgeReadout(Checked, ClassifierMixin, BaseEstimator, ABC):
    """Scores are design(X) · coefficients + intercept. Subclasses say what the design is."""

    allowed: ClassVar = {"ridge": positive() | one_of(None), "random_state": SEED}
    ridge: float | None
    random_state: Any

    @abstractmethod
    def _fit_path(self, X: np.ndarray, targets: np.ndarray, rng: np.random.RandomState) -> RidgePath:
        """Fit the design, and return the ridge problem on it."""

    @abstractmethod
    def _design(self, X: np.ndarray) -> np.ndarray: ...

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        self.check_params()
        rows, labels = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("A classifier needs at least two classes, but y has one class.")
        path = self._fit_path(rows, np.eye(len(self.classes_))[codes], check_random_state(self.random_state))
        choice = self._choose_ridge(path)
        self.ridge_ = choice.ridge
        self._coefficients, self._intercept = path.solve(choice.ridge)
        self._scale = fit_scale(choice.scores, path.scored_targets.argmax(axis=1))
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
    scored_rows, other_rows = order[-_SCORED_ROWS:], order[:-_SCORED_ROWS]
    scored = features_of(X[scored_rows])

    def blocks() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        yield scored, targets[scored_rows]
        for block in slices(len(other_rows), _BLOCK_ROWS):
            yield features_of(X[other_rows[block]]), targets[other_rows[block]]

    return RidgePath.from_blocks(blocks(), scored, targets[scored_rows])
