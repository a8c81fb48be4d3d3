"""Backpropagation baselines with the shape that W* found: scikit-learn's MLPs, from He's initialisation."""

import warnings
from collections.abc import Iterator, Sequence
from functools import partial
from time import perf_counter
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from ..blocks.rows import Rows, map_blocks, one_hot
from ..hsic import Labels
from ..layer_metrics import feature_moments, layer_metrics
from ..layerwise.report import LayerReport
from ..parameters import MOST_WIDTH, SEED, Allowed, Checked, positive, whole

# At full size, a deep net fits a small table while its first projection is still the random one that it began with.
_FIRST_GAIN = 0.1
_UNITS = whole(1, MOST_WIDTH)


def _he_weights(shapes: list[tuple[int, int]], rng: np.random.RandomState) -> Iterator[np.ndarray]:
    """Hidden layers alternate between narrow and wide. A narrow layer stands for a linear projection of W*, and a few
    ReLUs would lose half of it, so each of its coordinates u is the pair relu(u), relu(-u)."""
    # He's variance is 2 / fan_in before a ReLU that clips, and 1 / fan_in before a linear unit.
    for index, (fan_in, fan_out) in enumerate(shapes):
        if index % 2:
            half = rng.normal(0, np.sqrt(4 / fan_in), (fan_in // 2, fan_out))
            yield np.vstack([half, -half])
        elif index == len(shapes) - 1:
            yield rng.normal(0, np.sqrt(1 / fan_in), (fan_in, fan_out))
        else:
            half = rng.normal(0, np.sqrt(1 / fan_in), (fan_in, fan_out // 2))
            yield np.hstack([half, -half]) * (_FIRST_GAIN if index == 0 else 1)


class _MatchedMLP(Checked, ClassifierMixin, BaseEstimator):
    """For each of W*'s layers, a layer of its width and then `width` ReLUs in place of its random features.

    Args:
        widths: the widths of W*'s layers.
        width: the width of each activation.
        max_epochs: training ends earlier by scikit-learn's own rule, when the loss stops falling.
        learning_rate: Adam's step.
    """

    allowed: ClassVar = {
        "widths": Allowed("a list of layer widths", lambda v: np.ndim(v) == 1 and all(map(_UNITS.accepts, v))),
        "width": _UNITS,
        "max_epochs": whole(1),
        "learning_rate": positive(),
        "random_state": SEED,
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

    def _untrained(self, y: np.ndarray) -> tuple[Any, np.ndarray]:
        """scikit-learn's network, and its targets."""
        raise NotImplementedError

    def _probabilities(self, x: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def fit(self, X: Any, y: Any) -> Self:
        self.check_params()
        x, y = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("Expected at least two classes, got one class.")
        started = perf_counter()
        with warnings.catch_warnings():
            # Reaching the cap is an ordinary end, and each layer's report gives the number of epochs.
            warnings.simplefilter("ignore", ConvergenceWarning)
            self.network_ = self._train(x.astype(np.float32), codes)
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

    def _train(self, x: np.ndarray, y: np.ndarray) -> Any:
        network, targets = self._untrained(y)
        sizes = [size for narrow in self.widths for size in (2 * narrow, self.width)]
        network.set_params(hidden_layer_sizes=sizes, learning_rate_init=self.learning_rate, warm_start=True)
        # Only a fitted network can be given starting weights, so it first sees one row of each class.
        few = np.unique(y, return_index=True)[1]
        network.set_params(max_iter=1, random_state=0).fit(x[few], targets[few])
        rng = check_random_state(self.random_state)
        network.coefs_ = [w.astype(x.dtype) for w in _he_weights([w.shape for w in network.coefs_], rng)]
        network.intercepts_ = [np.zeros_like(bias) for bias in network.intercepts_]
        network.best_loss_, network.loss_curve_ = np.inf, []
        return network.set_params(max_iter=self.max_epochs, random_state=rng).fit(x, targets)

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

    def _untrained(self, y: np.ndarray) -> tuple[Any, np.ndarray]:
        return MLPClassifier(), y

    def _probabilities(self, x: np.ndarray) -> np.ndarray:
        return self.network_.predict_proba(x)


class SquaredErrorMLP(_MatchedMLP):
    """Trained on the squared error of a linear output against one-hot labels."""

    def _untrained(self, y: np.ndarray) -> tuple[Any, np.ndarray]:
        # This loss is a mean over the classes too, so the stopping tolerance shrinks with their number.
        n_classes = len(self.classes_)
        return MLPRegressor(tol=1e-4 / n_classes), one_hot(y, n_classes)

    def _probabilities(self, x: np.ndarray) -> np.ndarray:
        outputs = self.network_.predict(x)
        # The outputs estimate probabilities but can leave [0, 1]. A soft floor keeps their order.
        odds = np.logaddexp(0, np.maximum(outputs, -5) / 0.01)
        return odds / odds.sum(axis=1, keepdims=True)
