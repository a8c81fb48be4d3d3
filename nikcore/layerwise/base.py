"""What every closed-form network shares as a scikit-learn estimator: validation, the loop, and prediction."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import partial
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from ..blocks.rows import Rows, map_blocks
from ..calibration import softmax
from ..hsic import Labels
from ..parameters import Checked
from .loop import Rule, Stages, grow_layers
from .report import LayerReport

FLOATS = (np.float64, np.float32)


class LayerwiseNetwork(Checked, ClassifierMixin, TransformerMixin, BaseEstimator, ABC):
    """Subclasses give a rule, and say what a stack of its layers computes.

    Attributes:
        layers_: a `LayerReport` for each kept layer.
        history_: the same for every layer that was tried.
        stop_reason_: why no further layer was added.
    """

    class_weight: Any
    random_state: Any
    stack_: tuple[Any, ...]

    @abstractmethod
    def _make_rule(self, labels: Labels, seed: int) -> Rule: ...

    @abstractmethod
    def _logits(self, stack: Sequence[Any], x: np.ndarray) -> np.ndarray:
        """Calibrated log-odds of each class for a block of rows, by the first layers of `stack_`."""

    @abstractmethod
    def _activation(self, x: np.ndarray) -> np.ndarray:
        """What `transform` returns for a block of rows."""

    @abstractmethod
    def layer_views(self, X: Any) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Each kept layer's preactivation and kernel matrix. The kernel is n×n, so pass a sample of rows."""

    @abstractmethod
    def layer_weights(self) -> list[dict[str, np.ndarray]]:
        """Each kept layer's arrays, by name."""

    def fit(self, X: Any, y: Any) -> Self:
        """Add layers until the rule stops. `X` may also be a memory-mapped array or a Dask array."""
        for _ in self.grow(X, y):
            pass
        return self

    def grow(self, X: Any, y: Any, stages: Stages | None = None) -> Iterator[LayerReport]:
        """Fit, yielding the report of each layer that is tried. The network is fitted when the last is yielded."""
        self.check_params()
        rows, classes = self._training_rows(X, y)
        return self._grow(rows, classes, stages or Stages())

    def predict(self, X: Any) -> np.ndarray:
        return self._predict(self._input(X), self.stack_)

    def predict_proba(self, X: Any) -> np.ndarray:
        x = self._input(X)
        return map_blocks(lambda block: softmax(self._logits(self.stack_, block)), x)

    def staged_predict(self, X: Any) -> Iterator[np.ndarray]:
        """The predictions of the network cut after each kept layer."""
        x = self._input(X)
        for depth in self._depths():
            yield self._predict(x, self.stack_[:depth])

    def transform(self, X: Any) -> np.ndarray:
        """The last layer's activation."""
        return map_blocks(self._activation, self._input(X))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self)
        width = self._activation(np.zeros((1, self.n_features_in_))).shape[1]
        return np.array([f"{type(self).__name__.lower()}{column}" for column in range(width)], dtype=object)

    def check_parts(self) -> None:
        """Raise ValueError unless the fitted attributes fit each other, as those of a restored network must."""
        logits = self._logits(self.stack_, np.zeros((1, self.n_features_in_)))
        if logits.shape != (1, len(self.classes_)) or np.isnan(logits).any() or self._depths()[-1] != len(self.stack_):
            raise ValueError("the layers do not match the classes")

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "stack_")

    def _grow(self, rows: Rows, classes: np.ndarray, stages: Stages, rule: Any = None) -> Iterator[LayerReport]:
        if self.__sklearn_is_fitted__():
            del self.stack_
        counts = rows.class_counts
        if np.count_nonzero(counts) < 2:
            raise ValueError("Expected at least two classes, got one class.")
        labels = Labels(counts, class_weights(self.class_weight, classes, counts))
        seed = _seed(self.random_state)
        stack, history = [], []
        for layer, report, stop in grow_layers((rule or self._make_rule)(labels, seed), rows, stages):
            stack.append(layer)
            history.append(report)
            if stop is not None:
                self.classes_, self.seed_, self.history_, self.stop_reason_ = classes, seed, history, stop
                self.layers_ = [tried for tried in history if tried.kept]
                self.stack_ = tuple(stack[: self._depths()[-1]])
            yield report

    def _depths(self) -> list[int]:
        """How many layers of the stack lead up to each kept layer, dips included."""
        return [depth for depth, report in enumerate(self.history_, start=1) if report.kept]

    def _training_rows(self, X: Any, y: Any) -> tuple[Rows, np.ndarray]:
        if type(X).__module__.startswith("dask.array"):
            from ..blocks.dask_rows import from_dask

            validate_data(self, X, skip_check_array=True)
            return from_dask(X, y)
        x, y = validate_data(self, X, y, dtype=FLOATS)
        check_classification_targets(y)
        classes, codes = np.unique(y, return_inverse=True)
        return Rows.from_arrays(x, codes.astype(np.int32), len(classes)), classes

    def _input(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return validate_data(self, X, dtype=FLOATS, reset=False)

    def _predict(self, x: np.ndarray, stack: Sequence[Any]) -> np.ndarray:
        logits = partial(self._logits, stack)
        return self.classes_[map_blocks(lambda block: logits(block).argmax(axis=1), x)]


def _seed(random_state: Any) -> int:
    if isinstance(random_state, Integral):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31 - 1))


def class_weights(class_weight: Any, classes: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The weight of a row of each class, scaled so that the rows' mean weight is one."""
    if class_weight is None:
        return np.ones(len(classes))
    if class_weight == "balanced":
        weights = 1 / np.maximum(counts, 1)
    else:
        names = classes.tolist()
        unknown = [name for name in class_weight if name not in names]
        # A fold may lack a rare class, so extra names are an error only when a class is left without a weight.
        if unknown and any(name not in class_weight for name in names):
            raise ValueError(f"class_weight names {unknown}, but the classes are {names}.")
        weights = np.array([class_weight.get(name, 1) for name in names], dtype=float)
        if not (np.isfinite(weights).all() and (weights > 0).all()):
            raise ValueError(f"Expected positive class weights, got {class_weight}.")
    return weights * (counts.sum() / (weights @ counts))
