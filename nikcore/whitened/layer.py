"""A fitted layer, and what a stack of them computes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from ..calibration import softmax
from ..conformal import Conformal
from ..storage.stored import stored
from .activation import RadialActivation
from .evidence.latent import LatentFunction
from .inputs.encoding import RowEncoding
from .inputs.expansion import ColumnExpansion
from .inputs.targets import NumberScale
from .metric import LayerMetric
from .outputs.calibration import ScoreLink
from .outputs.recall import Recall
from .outputs.spread import Spread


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
    """The weight of each layer's scores in the network that ends here. The fields below belong to that network."""
    link: ScoreLink | NumberScale
    """From its scores to calibrated log-odds, or to numbers."""
    expansion: ColumnExpansion | None = None
    latent: LatentFunction | None = None
    """Only an evidence layer has one."""
    recall: Recall | None = None
    conformal: Conformal | None = None
    spread: Spread | None = None
    own_link: ScoreLink | None = None
    """With more than two classes, a ridge layer's scores become probabilities before they are averaged."""

    def expanded(self, x: np.ndarray) -> np.ndarray:
        if self.expansion is None and np.isnan(x).any():
            raise ValueError("Input X contains NaN, and this model is from an older nik, which takes none.")
        return x if self.expansion is None else self.expansion(x)

    def preactivation(self, x: np.ndarray) -> np.ndarray:
        return self.metric(self.encoding(self.expanded(x), self.stepped))

    def scores(self, view: np.ndarray) -> np.ndarray:
        radial = self.activation.combine(self.metric(view), self.coefficients)
        if self.latent:
            return self.latent(view, radial)
        return softmax(self.own_link(radial + self.prior)) if self.own_link else radial + self.prior


def blended_scores(stack: Sequence[WhitenedLayer | None], x: np.ndarray) -> np.ndarray:
    """Estimates of the targets for a block of rows. A layer that was not kept is None."""
    last = stack[-1]
    assert last is not None
    view = cache(last.encoding.views(last.expanded(x)))
    pairs = zip(stack, last.blend, strict=True)
    return np.sum([weight * layer.scores(view(layer.stepped)) for layer, weight in pairs if layer and weight], axis=0)
