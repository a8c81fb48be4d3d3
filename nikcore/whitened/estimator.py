"""`WhitenedNetwork` and `WhitenedRegressor`: the estimators validate, and `WhitenedRule` does the work."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
from sklearn.utils.validation import check_is_fitted

from ..blocks.rows import dense, map_blocks
from ..calibration import softmax
from ..conformal import ClassSets, ErrorQuantiles, check_quantiles
from ..hsic import Labels
from ..layerwise.base import LayerwiseEstimator, LayerwiseNetwork, LayerwiseRegressor
from ..parameters import CLASS_WEIGHT, SEED, WIDTH, Allowed, whole
from .inputs.targets import standard
from .layer import WhitenedLayer, blended_scores
from .recipe import Recipe
from .rule import WhitenedRule


class _Whitened(LayerwiseEstimator):
    allowed: ClassVar[dict[str, Allowed]] = {"width": WIDTH, "max_layers": whole(1), "random_state": SEED}
    _takes_frames = True
    _recipe = Recipe()
    width: int
    max_layers: int
    rows_gain_ = 0.0

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, times: Any = None) -> Any:
        return super().fit(X, y, sample_weight)

    @property
    def feature_importances_(self) -> np.ndarray:
        check_is_fitted(self)
        pairs = zip(self.stack_, self.stack_[-1].blend, strict=True)
        shares = self._by_input_column(
            np.sum([weight * layer.importances for layer, weight in pairs if weight], axis=0)
        )
        return shares / shares.sum() if shares.any() else np.full(len(shares), 1 / len(shares))

    def layer_views(self, X: Any) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        x = dense(self._input(X))
        for layer in self._kept_layers():
            z = layer.preactivation(x)
            yield z, replace(layer.activation, centres=z)(z)

    def layer_weights(self) -> list[dict[str, np.ndarray]]:
        return [
            {
                "coordinates": layer.metric.coordinates,
                "rotation": layer.metric.rotation,
                "scales": layer.metric.scales,
                "centres": layer.activation.centres,
                "coefficients": layer.coefficients,
                **({"trend": layer.latent.trend} if layer.latent else {}),
            }
            for layer in self._kept_layers()
        ]

    def _kept_layers(self) -> list[WhitenedLayer]:
        check_is_fitted(self)
        return [layer for layer in self.stack_ if layer is not None]

    def _make_rule(self, labels: Labels | None, seed: int) -> WhitenedRule:
        return WhitenedRule(labels, seed, int(self.width), int(self.max_layers), self._recipe)

    def _activation(self, x: np.ndarray) -> np.ndarray:
        last = self.stack_[-1]
        return last.activation(last.preactivation(x)).astype(x.dtype, copy=False)


class WhitenedNetwork(_Whitened, LayerwiseNetwork):
    """Layers of kernel ridge regression, each with a metric of its own, whose scores are averaged.

    This extends the paper's method and is not part of it. Every weight is a closed form, and the depth and the blend
    are chosen by leave-one-out error. Columns need no scaling, and a data frame may hold categories, text, dates and
    empty cells.

    Args:
        width: the most Nyström centres. Up to twice as many distinct rows can be solved exactly.
        max_layers: the most layers that are tried in search of a metric. On more than 2/3 `width` rows, one or two
            of them may then be fitted again at full size.
        class_weight: None, "balanced", or a weight for each class.
        random_state: draws the sample, the held-out rows and the centres.

    Attributes:
        feature_importances_: each column's share of the mean squared gradient. They sum to 1.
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

    def _logits(self, stack: Sequence[Any], x: np.ndarray) -> np.ndarray:
        last = stack[-1]
        logits = last.link(blended_scores(stack, x))
        return logits if last.recall is None else np.log(last.recall(x, softmax(logits)) + 1e-300)

    def _class_sets(self) -> ClassSets | None:
        return (shared := self.stack_[-1].conformal) and ClassSets((shared,) * len(self.classes_))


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
        x = self._input(X)
        return self.stack_[-1].link.numbers(map_blocks(partial(self._outputs, self.stack_), x))

    def predict_quantiles(self, X: Any, quantiles: Any) -> np.ndarray:
        levels = check_quantiles(quantiles)
        return np.column_stack([self.predict_interval(X, max(abs(2 * q - 1), 1e-6))[int(q > 0.5)] for q in levels])

    def predict_interval(self, X: Any, coverage: float = 0.9) -> tuple[np.ndarray, np.ndarray]:
        """The lower and the upper ends of intervals that are wider where errors are larger.

        For new rows that are like the training rows, about the share `coverage` of them hold the truth.
        """
        x, last = self._input(X), self.stack_[-1]
        ErrorQuantiles(last.conformal, last.conformal).interval(coverage)
        reach = last.conformal.quantile(coverage) * last.link.unit

        def ends(block: np.ndarray) -> np.ndarray:
            scores = self._outputs(self.stack_, block)
            half = reach * last.spread(last.encoding(last.expanded(block), True), standard(scores))
            return last.link.numbers(scores)[:, None] + np.outer(half, [-1, 1])

        lower, upper = map_blocks(ends, x).T
        return lower, upper

    def _outputs(self, stack: Sequence[Any], x: np.ndarray) -> np.ndarray:
        scores = blended_scores(stack, x)
        return scores if stack[-1].recall is None else stack[-1].recall(x, scores)
