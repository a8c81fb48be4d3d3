"""`WhitenedNetwork`: the estimator validates, and `WhitenedRule` does the work."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted

from ..hsic import Labels
from ..layerwise.base import LayerwiseNetwork
from .layer import WhitenedLayer, blended_scores
from .recipe import Recipe
from .rule import WhitenedRule


class WhitenedNetwork(LayerwiseNetwork):
    """Layers of kernel ridge regression, each with a metric learned from the gradients of an earlier one.

    This extends the paper's method and is not part of it. Every weight is a closed form, and λ, σ, the depth and
    the blend of the layers' scores are chosen by leave-one-out error. Columns need no scaling.

    Args:
        width: the number of Nyström centres. Up to twice as many distinct rows are solved exactly.
        max_layers: the most layers that are tried in search of a metric. On more than 2/3 `width` rows, one or two
            of them are then fitted again at full width.
        class_weight: None, "balanced", or a weight for each class.
        random_state: draws the sample, the held-out rows and the centres.

    Attributes:
        feature_importances_: each column's share of the learned metric. They sum to 1.
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "width": [Interval(Integral, 2, None, closed="left")],
        "max_layers": [Interval(Integral, 1, None, closed="left")],
        "class_weight": [None, StrOptions({"balanced"}), Mapping],
        "random_state": ["random_state"],
    }
    _recipe = Recipe()

    def __init__(
        self, *, width: int = 3000, max_layers: int = 16, class_weight: Any = None, random_state: Any = None
    ) -> None:
        self.width = width
        self.max_layers = max_layers
        self.class_weight = class_weight
        self.random_state = random_state

    @property
    def feature_importances_(self) -> np.ndarray:
        check_is_fitted(self)
        pairs = zip(self.stack_, self.stack_[-1].blend, strict=True)
        shares = np.sum([weight * layer.importances for layer, weight in pairs if weight], axis=0)
        return shares / shares.sum() if shares.any() else np.full(len(shares), 1 / len(shares))

    def layer_views(self, X: Any) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        x = self._input(X)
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
            }
            for layer in self._kept_layers()
        ]

    def _kept_layers(self) -> list[WhitenedLayer]:
        check_is_fitted(self)
        return [layer for layer in self.stack_ if layer is not None]

    def _make_rule(self, labels: Labels, seed: int) -> WhitenedRule:
        return WhitenedRule(labels, seed, int(self.width), int(self.max_layers), self._recipe)

    def _logits(self, stack: Sequence[Any], x: np.ndarray) -> np.ndarray:
        return stack[-1].link(blended_scores(stack, x))

    def _activation(self, x: np.ndarray) -> np.ndarray:
        last = self.stack_[-1]
        return last.activation(last.preactivation(x)).astype(x.dtype, copy=False)
