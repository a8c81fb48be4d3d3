"""A fitted layer, and what a stack of them computes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from ..storage.stored import stored
from .activation import RadialActivation
from .calibration import ScoreLink
from .encoding import RowEncoding
from .metric import LayerMetric


@stored
@dataclass(frozen=True)
class WhitenedLayer:
    """Every layer reads the input. What it takes from the layers before it is its metric."""

    encoding: RowEncoding
    stepped: bool
    metric: LayerMetric
    activation: RadialActivation
    coefficients: np.ndarray
    prior: np.ndarray
    importances: np.ndarray
    """Each input column's share of the mean squared gradient."""
    blend: np.ndarray
    """The weight of each layer's scores in the network that ends here."""
    link: ScoreLink
    """Calibrates that network."""

    def preactivation(self, x: np.ndarray) -> np.ndarray:
        return self.metric(self.encoding(x, self.stepped))


def blended_scores(stack: Sequence[WhitenedLayer | None], x: np.ndarray) -> np.ndarray:
    """Estimates of each class's indicator for a block of rows. A layer that was not kept is None."""
    last = stack[-1]
    assert last is not None
    view = cache(lambda stepped: last.encoding(x, stepped))
    scores = np.tile(last.prior, (len(x), 1))
    for layer, weight in zip(stack, last.blend, strict=True):
        if layer is not None and weight:
            scores += weight * layer.activation.combine(layer.metric(view(layer.stepped)), layer.coefficients)
    return scores
