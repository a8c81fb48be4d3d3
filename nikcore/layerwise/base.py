"""What every closed-form network shares as a scikit-learn estimator: validation, the loop, and prediction."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import partial
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, TransformerMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from ..blocks.rows import Rows, map_blocks
from ..calibration import softmax
from ..columns.coding import FrameCoding
from ..conformal import ClassSets, check_coverage
from ..hsic import Labels
from ..parameters import Checked
from .inputs import new_rows, training_rows
from .loop import Rule, Stages, grow_layers
from .report import LayerReport


class LayerwiseEstimator(Checked, TransformerMixin, BaseEstimator, ABC):
    """Subclasses give a rule, and say what a stack of its layers computes.

    Attributes:
        layers_: a `LayerReport` for each kept layer.
        history_: the same for every layer that was tried.
        stop_reason_: why no further layer was added.
    """

    _takes_frames = False
    """Whether the rule can use NaN and the codes of categories, and so frames as they are."""
    coding_: FrameCoding | None = None
    random_state: Any
    stack_: tuple[Any, ...]

    @abstractmethod
    def _make_rule(self, labels: Any, seed: int) -> Rule:
        """`labels` is a classifier's `Labels`, and None for a regressor."""

    @abstractmethod
    def _outputs(self, stack: Sequence[Any], x: np.ndarray) -> np.ndarray:
        """What the first layers of `stack_` compute for a block of rows: a row of numbers for each."""

    @abstractmethod
    def _activation(self, x: np.ndarray) -> np.ndarray:
        """What `transform` returns for a block of rows."""

    @abstractmethod
    def layer_views(self, X: Any) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Each kept layer's preactivation and kernel matrix. The kernel is n×n, so pass a sample of rows."""

    @abstractmethod
    def layer_weights(self) -> list[dict[str, np.ndarray]]:
        """Each kept layer's arrays, by name."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add layers until the rule stops. `X` may also be sparse, memory-mapped, or a Dask array or frame."""
        for _ in self.grow(X, y, sample_weight=sample_weight):
            pass
        return self

    def grow(self, X: Any, y: Any, stages: Stages | None = None, sample_weight: Any = None) -> Iterator[LayerReport]:
        """Fit, yielding the report of each layer that is tried. The network is fitted when the last is yielded."""
        self.check_params()
        return self._grow(*training_rows(self, X, y, sample_weight), stages or Stages())

    def transform(self, X: Any) -> np.ndarray:
        """The last layer's activation."""
        return map_blocks(self._activation, self._input(X))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self)
        width = self._activation(self._blank_row()).shape[1]
        return np.array([f"{type(self).__name__.lower()}{column}" for column in range(width)], dtype=object)

    def check_parts(self) -> None:
        """Raise ValueError unless the fitted attributes fit each other, as those of a restored network must."""
        if self.coding_ is not None and len(self.coding_.columns) != self.n_features_in_:
            raise ValueError("the coding does not match the columns")
        if np.isnan(self._outputs(self.stack_, self._blank_row())).any() or self._depths()[-1] != len(self.stack_):
            raise ValueError("the layers do not match each other")

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "stack_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse, tags.input_tags.allow_nan = True, self._takes_frames
        return tags

    def _grow(self, rows: Rows, classes: Any, stages: Stages, make_rule: Any = None) -> Iterator[LayerReport]:
        if self.__sklearn_is_fitted__():
            del self.stack_
        rows, labels = self._labelled(rows, classes)
        seed = _seed(self.random_state)
        stack, history = [], []
        for layer, report, stop in grow_layers((make_rule or self._make_rule)(labels, seed), rows, stages):
            stack.append(layer)
            history.append(report)
            if stop is not None:
                self.coding_, self.seed_, self.history_, self.stop_reason_ = rows.coding, seed, history, stop
                self.layers_ = [tried for tried in history if tried.kept]
                self.stack_ = self._stacked(stack)
            yield report

    def _labelled(self, rows: Rows, classes: Any) -> tuple[Rows, Any]:
        """The rows and the labels, as the rule takes them."""
        return rows, None

    def _stacked(self, layers: Sequence[Any]) -> Any:
        """`stack_`, from what each step gave."""
        return tuple(layers[: self._depths()[-1]])

    def _depths(self) -> list[int]:
        """How many layers of the stack lead up to each kept layer, dips included."""
        return [depth for depth, report in enumerate(self.history_, start=1) if report.kept]

    def _input(self, X: Any) -> Any:
        check_is_fitted(self)
        return new_rows(self, X, self.coding_)

    def _blank_row(self) -> np.ndarray:
        return np.zeros((1, self.n_features_in_ if self.coding_ is None else len(self.coding_.sources)))

    def _by_input_column(self, shares: np.ndarray) -> np.ndarray:
        """From a share for each coordinate that the rule saw, to one for each of the user's columns."""
        return shares if self.coding_ is None else np.bincount(self.coding_.sources, shares)


class LayerwiseRegressor(RegressorMixin, LayerwiseEstimator):
    """Its rule gets rows whose targets are finite floats."""


class LayerwiseNetwork(ClassifierMixin, LayerwiseEstimator):
    """A classifier. A row's weight is its class's in `Labels`, times its own."""

    class_weight: Any

    @abstractmethod
    def _logits(self, stack: Sequence[Any], x: np.ndarray) -> np.ndarray:
        """Calibrated log-odds of each class for a block of rows, by the first layers of `stack_`."""

    def _class_sets(self) -> ClassSets | None:
        return None

    def predict(self, X: Any) -> np.ndarray:
        return self._predict(self._input(X), self.stack_)

    def predict_proba(self, X: Any) -> np.ndarray:
        x = self._input(X)
        return map_blocks(lambda block: softmax(self._logits(self.stack_, block)), x)

    def predict_set(self, X: Any, coverage: float = 0.9) -> np.ndarray:
        """Whether each class (columns, as in `classes_`) is plausible for each row. The likeliest always is.

        Among the new rows of each class, about the share `coverage` of the sets, or more, hold that class.
        """
        check_is_fitted(self)
        check_coverage(coverage)
        if (sets := self._class_sets()) is None:
            raise ValueError("This model is from an older nik, and has no calibration for a coverage. Train it again.")
        return sets(self.predict_proba(X), coverage)

    def staged_predict(self, X: Any) -> Iterator[np.ndarray]:
        """The predictions of the network cut after each kept layer."""
        x = self._input(X)
        for depth in self._depths():
            yield self._predict(x, self.stack_[:depth])

    def check_parts(self) -> None:
        super().check_parts()
        if self._logits(self.stack_, self._blank_row()).shape != (1, len(self.classes_)):
            raise ValueError("the layers do not match the classes")

    def _outputs(self, stack: Sequence[Any], x: np.ndarray) -> np.ndarray:
        return self._logits(stack, x)

    def _labelled(self, rows: Rows, classes: Any) -> tuple[Rows, Labels]:
        if np.count_nonzero(rows.class_counts) < 2:
            raise ValueError("Expected at least two classes, got one class.")
        self.classes_ = classes
        return rows, Labels(rows.class_masses, class_weights(self.class_weight, classes, rows.class_masses))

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
        weights = 1 / np.where(counts > 0, counts, 1)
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
