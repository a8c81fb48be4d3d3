"""`WhitenedNetwork` and `WhitenedRegressor`: the estimators validate, and `WhitenedRule` does the work."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from ..blocks.rows import dense, map_blocks
from ..conformal import ClassSets, ErrorQuantiles
from ..layerwise.base import LayerwiseEstimator, LayerwiseNetwork, LayerwiseRegressor
from ..layerwise.inputs import training_rows
from ..layerwise.loop import Stages
from ..layerwise.report import LayerReport
from ..parameters import BOOLEAN, CLASS_WEIGHT, SEED, WIDTH, Allowed, whole
from .network import Network
from .rule import WhitenedRule
from .text_scores import TextScores


class _Whitened(LayerwiseEstimator):
    allowed: ClassVar[dict[str, Allowed]] = {
        "width": WIDTH,
        "max_layers": whole(1),
        "keep_rows": BOOLEAN,
        "random_state": SEED,
    }
    _takes_frames = True
    width: int
    max_layers: int
    keep_rows: bool
    stack_: Any

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, times: Any = None) -> Self:
        """Try each candidate layer, and calibrate the blend of those that help.

        Parameters
        ----------
        X : (rows, columns) array, sparse matrix or frame, in memory or on Dask.
            A frame may hold categories, text, dates and empty cells.
        y : (rows,)
        sample_weight : (rows,), optional
        groups : (rows,), optional
            Each row's patient, shop or school. The model is then chosen and calibrated for new groups.
        times : (rows,) dates or numbers, optional
            The model is then chosen and calibrated for later rows. If a column of `X` holds these times, intervals
            widen and a trend goes on with a new row's distance past the last of them.
        """
        for _ in self.grow(X, y, None, sample_weight, groups, times):
            pass
        return self

    def grow(
        self,
        X: Any,
        y: Any,
        stages: Stages | None = None,
        sample_weight: Any = None,
        groups: Any = None,
        times: Any = None,
    ) -> Iterator[LayerReport]:
        self.check_params()
        return self._grow(*training_rows(self, X, y, sample_weight, groups, times, TextScores.fit), stages or Stages())

    @property
    def feature_importances_(self) -> np.ndarray:
        shares = self._by_input_column(self._network.importances)
        return shares / shares.sum() if shares.any() else np.full(len(shares), 1 / len(shares))

    @property
    def rows_gain_(self) -> float:
        return self._network.rows_gain

    def layer_views(self, X: Any) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        view = self._network.coordinates(dense(self._input(X)))
        for layer in self._network.layers:
            z = layer.metric(view(layer.stepped))
            yield z, replace(layer.activation, centres=z)(z)

    def layer_weights(self) -> list[dict[str, np.ndarray]]:
        return [
            vars(layer.metric)
            | {"centres": layer.activation.centres, "coefficients": layer.coefficients, "trend": layer.trend}
            for layer in self._network.layers
        ]

    @property
    def _network(self) -> Network:
        check_is_fitted(self)
        return self.stack_

    def _make_rule(self, labels: Any, seed: int) -> WhitenedRule:
        classes, class_weight = getattr(self, "classes_", None), getattr(self, "class_weight", None)
        return WhitenedRule(classes, class_weight, seed, int(self.width), int(self.max_layers), bool(self.keep_rows))

    def _stacked(self, layers: Sequence[Any]) -> Network:
        return layers[-1]

    def _depths(self) -> list[int]:
        return list(range(1, len(self.layers_) + 1))

    def _activation(self, x: np.ndarray) -> np.ndarray:
        last = self.stack_.layers[-1]
        return last.activation(last.metric(self.stack_.coordinates(x)(last.stepped))).astype(x.dtype, copy=False)


class WhitenedNetwork(_Whitened, LayerwiseNetwork):
    """Layers of kernel ridge regression, each a Gaussian process with a metric of its own, whose scores are averaged.

    This extends the paper's method and is not part of it. Every weight is a closed form, and columns need no scaling.

    Parameters
    ----------
    width : int
        The most centres in one solve. Small and noisy tables use fewer.
    max_layers : int
        The most layers that are tried.
    keep_rows : bool
        Whether the model may hold training rows as its centres, and levels and words that few rows have.
    class_weight : None, "balanced", or a weight for each class
    random_state : int, RandomState or None
        Draws the sample, the validation rows and the centres.

    Attributes
    ----------
    feature_importances_ : (columns,)
        Each column's share of the mean squared gradient. They sum to 1.
    rows_gain_ : float
        An estimate of the share by which `keep_rows=True` would lower the validation error.
    """

    allowed: ClassVar[dict[str, Allowed]] = _Whitened.allowed | {"class_weight": CLASS_WEIGHT}

    def __init__(
        self,
        *,
        width: int = 3000,
        max_layers: int = 16,
        keep_rows: bool = False,
        class_weight: Any = None,
        random_state: Any = None,
    ) -> None:
        self.width = width
        self.max_layers = max_layers
        self.keep_rows = keep_rows
        self.class_weight = class_weight
        self.random_state = random_state

    def _logits(self, stack: Any, x: np.ndarray) -> np.ndarray:
        return stack.logits(x)

    def _class_sets(self) -> ClassSets | None:
        return self.stack_.calibration.sets


class WhitenedRegressor(_Whitened, LayerwiseRegressor):
    """The whitened network for a number. Its parameters and attributes are those of `WhitenedNetwork`."""

    def __init__(
        self, *, width: int = 3000, max_layers: int = 16, keep_rows: bool = False, random_state: Any = None
    ) -> None:
        self.width = width
        self.max_layers = max_layers
        self.keep_rows = keep_rows
        self.random_state = random_state

    def predict(self, X: Any) -> np.ndarray:
        """(rows,): the label's mean. It keeps a sign that all training labels had, and a share stays within 0 and 1."""
        return map_blocks(self._network.numbers, self._input(X))

    def predict_interval(self, X: Any, coverage: float = 0.9) -> tuple[np.ndarray, np.ndarray]:
        """The lower and the upper ends, each (rows,), of intervals that hold about the share `coverage` of the labels.

        They follow a skewed label, and widen where errors are larger, far from the training rows, and later in time.
        """
        lower, upper = self._shifted(X, self._errors.interval(coverage)).T
        return lower, upper

    def predict_quantiles(self, X: Any, quantiles: Sequence[float]) -> np.ndarray:
        """(rows × quantiles): the numbers below which about these shares of the labels lie. They never cross."""
        return self._shifted(X, self._errors.quantiles(quantiles))

    @property
    def _errors(self) -> ErrorQuantiles:
        check_is_fitted(self)
        return self.stack_.calibration.errors

    def _shifted(self, X: Any, offsets: np.ndarray) -> np.ndarray:
        return map_blocks(partial(self.stack_.numbers, offsets=offsets), self._input(X))

    def _outputs(self, stack: Any, x: np.ndarray) -> np.ndarray:
        return stack.numbers(x, np.ones(1))
