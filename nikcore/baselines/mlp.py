"""Backpropagation baselines with the shape that W* found: scikit-learn's MLPs, from He's initialisation."""

import warnings
from collections.abc import Iterator, Sequence
from functools import partial
from numbers import Integral, Real
from time import perf_counter
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.utils._param_validation import Interval
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from ..blocks.rows import Rows, map_blocks, one_hot
from ..hsic import Labels
from ..layerwise.report import LayerReport
from ..metrics import feature_moments, layer_metrics

# At full size, a deep net fits a small table while its first projection is still the random one that it began with.
_FIRST_GAIN = 0.1


class _HeInitialised:
    """Hidden layers alternate between narrow and wide. A narrow layer stands for a linear projection of W*, and a few
    ReLUs would lose half of it, so each of its coordinates u is the pair relu(u), relu(-u)."""

    n_layers_: int
    coefs_: list[np.ndarray]
    intercepts_: list[np.ndarray]
    _random_state: np.random.RandomState

    def _init_coef(self, fan_in: int, fan_out: int, dtype: Any) -> tuple[np.ndarray, np.ndarray]:
        index = len(self.coefs_)
        is_output, is_wide = index == self.n_layers_ - 2, index % 2 == 1
        # He's variance is 2 / fan_in before a ReLU that clips, and 1 / fan_in before a linear unit.
        if is_wide:
            half = self._random_state.normal(0, np.sqrt(4 / fan_in), (fan_in // 2, fan_out))
            weights = np.vstack([half, -half])
        elif is_output:
            weights = self._random_state.normal(0, np.sqrt(1 / fan_in), (fan_in, fan_out))
        else:
            half = self._random_state.normal(0, np.sqrt(1 / fan_in), (fan_in, fan_out // 2))
            weights = np.hstack([half, -half]) * (_FIRST_GAIN if index == 0 else 1)
        return weights.astype(dtype), np.zeros(fan_out, dtype)


class _Classifier(_HeInitialised, MLPClassifier):
    pass


class _Regressor(_HeInitialised, MLPRegressor):
    pass


class _MatchedMLP(ClassifierMixin, BaseEstimator):
    """For each of W*'s layers, a layer of its width and then `width` ReLUs in place of its random features.

    Args:
        widths: the widths of W*'s layers.
        width: the width of each activation.
        max_epochs: training ends earlier by scikit-learn's own rule, when the loss stops falling.
        learning_rate: Adam's step.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "widths": ["array-like"],
        "width": [Interval(Integral, 1, None, closed="left")],
        "max_epochs": [Interval(Integral, 1, None, closed="left")],
        "learning_rate": [Interval(Real, 0, None, closed="neither")],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        widths: Sequence[int] = (16,),
        *,
        width: int = 300,
        max_epochs: int = 200,
        learning_rate: float = 1e-3,
        random_state: Any = None,
    ) -> None:
        self.widths = widths
        self.width = width
        self.max_epochs = max_epochs
        self.learning_rate = learning_rate
        self.random_state = random_state

    def _train(self, x: np.ndarray, y: np.ndarray, **settings: Any) -> Any:
        raise NotImplementedError

    def _probabilities(self, x: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def fit(self, X: Any, y: Any) -> Self:
        self._validate_params()
        x, y = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("Expected at least two classes, got one class.")
        started = perf_counter()
        with warnings.catch_warnings():
            # Reaching the cap is an ordinary end, and each layer's report gives the number of epochs.
            warnings.simplefilter("ignore", ConvergenceWarning)
            self.network_ = self._train(
                x.astype(np.float32),
                codes,
                hidden_layer_sizes=[size for narrow in self.widths for size in (2 * narrow, self.width)],
                max_iter=self.max_epochs,
                learning_rate_init=self.learning_rate,
                random_state=self.random_state,
            )
        self.layers_ = list(self._reports(x, codes, (perf_counter() - started) / len(self.widths)))
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        return map_blocks(self._probabilities, self._input(X))

    def predict(self, X: Any) -> np.ndarray:
        codes = self.predict_proba(X).argmax(axis=1)
        return self.classes_[codes]

    def layer_views(self, X: Any) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Each narrow layer's output, and the kernel of the activation after it."""
        activation = self._input(X)
        for index in range(len(self.widths)):
            z = self._hidden(2 * index, activation)
            activation = self._hidden(2 * index + 1, z)
            directions = _unit_rows(activation)
            yield _coordinates(z), directions @ directions.T

    def layer_weights(self) -> list[dict[str, np.ndarray]]:
        weights, biases = self.network_.coefs_, self.network_.intercepts_
        return [
            {"weights": weights[at], "bias": biases[at], "wide_weights": weights[at + 1], "wide_bias": biases[at + 1]}
            for at in range(0, len(weights) - 1, 2)
        ]

    def _input(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return validate_data(self, X, dtype=np.float64, reset=False)

    def _hidden(self, index: int, x: np.ndarray) -> np.ndarray:
        return np.maximum(x @ self.network_.coefs_[index] + self.network_.intercepts_[index], 0)

    def _reports(self, x: np.ndarray, y: np.ndarray, seconds: float) -> Iterator[LayerReport]:
        """The layers train together, so they share the time equally. They have no σ."""
        rows = Rows.from_arrays(x.astype(np.float32), y, len(self.classes_))
        labels = Labels(rows.class_counts, np.ones(len(self.classes_)))
        for index, narrow in enumerate(self.widths):
            z = rows.map(partial(self._hidden, 2 * index), 2 * narrow).cached()
            rows = z.map(partial(self._hidden, 2 * index + 1), self.width)
            directions = rows.map(_unit_rows, self.width)
            moments = feature_moments(directions, labels)
            metrics = layer_metrics(z.map(_coordinates, narrow), moments.kernel_sums(directions), moments, labels)
            yield LayerReport(
                **metrics,
                sigma=float("nan"),
                width=int(narrow),
                iterations=self.network_.n_iter_,
                layer=index + 1,
                seconds=seconds,
            )


def _coordinates(pairs: np.ndarray) -> np.ndarray:
    positive, negative = np.hsplit(pairs, 2)
    return positive - negative


def _unit_rows(activation: np.ndarray) -> np.ndarray:
    """The Gaussian activation has length one, so ReLU activations are compared with it by their directions."""
    return activation / np.maximum(np.linalg.norm(activation, axis=1, keepdims=True), 1e-12)


class CrossEntropyMLP(_MatchedMLP):
    """Trained on the cross-entropy of a softmax output."""

    def _train(self, x: np.ndarray, y: np.ndarray, **settings: Any) -> Any:
        return _Classifier(**settings).fit(x, y)

    def _probabilities(self, x: np.ndarray) -> np.ndarray:
        return self.network_.predict_proba(x)


class SquaredErrorMLP(_MatchedMLP):
    """Trained on the squared error of a linear output against one-hot labels."""

    def _train(self, x: np.ndarray, y: np.ndarray, **settings: Any) -> Any:
        # This loss is a mean over the classes too, so the stopping tolerance shrinks with their number.
        n_classes = len(self.classes_)
        return _Regressor(**settings, tol=1e-4 / n_classes).fit(x, one_hot(y, n_classes))

    def _probabilities(self, x: np.ndarray) -> np.ndarray:
        outputs = self.network_.predict(x)
        # The outputs estimate probabilities but can leave [0, 1]. A soft floor keeps their order.
        odds = np.logaddexp(0, np.maximum(outputs, -5) / 0.01)
        return odds / odds.sum(axis=1, keepdims=True)
