"""A fitted layer: a function of one view of a row."""

from dataclasses import dataclass

import numpy as np

from ..stored import stored
from .activation import Activation
from .cells import Cells
from .likelihoods import Link
from .metric import Metric

_RIVALS = 2


@stored
@dataclass(frozen=True)
class WhitenedLayer:
    """latents = activation(metric(view)) · coefficients + view · trend + intercept, and any cells' share."""

    stepped: bool
    metric: Metric
    activation: Activation
    coefficients: np.ndarray
    trend: np.ndarray
    intercept: np.ndarray
    link: Link = None
    cells: Cells | None = None

    def latents(self, view: np.ndarray) -> np.ndarray:
        """(rows × latents)."""
        latents = self.activation.combine(self.metric(view), self.coefficients)
        latents += view @ self.trend.astype(self.activation.precision) + self.intercept
        return latents + self.cells(view, latents.shape[1]) if self.cells else latents

    def scores(self, latents: np.ndarray) -> np.ndarray:
        """Estimates of the targets: (rows × classes), or (rows × 1) for a number."""
        return self.link(latents) if self.link else latents

    def gradients(self, view: np.ndarray) -> np.ndarray:
        """At each row, of its one latent, or else of its best class's lead over each of its closest rivals.

        Only these decide the row's class, and their cost does not grow with the number of classes.
        """
        kernel, by_latent = self.activation(z := self.metric(view)), self.coefficients.T.astype(np.float32)
        best, *rivals = np.argsort(-self.latents(view), axis=1).T[: 1 + _RIVALS]

        def leads(weights: np.ndarray) -> list[np.ndarray]:
            return [weights[best] - weights[rival] for rival in rivals] or [weights[best]]

        radial = self.metric.pull_back(self.activation.gradients(z, kernel, leads(by_latent)), view.shape[1])
        return radial + np.vstack(leads(self.trend.T))
