"""When a layer of Ws or W* is kept, and when to stop adding them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..blocks.rows import Sample, weighted
from ..hsic import Labels
from .loop import Decision
from .report import LayerReport, StopReason

MIN_GAIN = 1e-3
"""A smaller rise in H is within the noise of random features."""


@dataclass(frozen=True)
class HeldOut:
    """Accuracy on training rows that were each judged without their own label."""

    accuracy: float
    error: float
    above_chance: bool

    def floor(self, errors: float) -> float:
        """The least accuracy that a successor may have. Near chance there is nothing to lose, and so no floor."""
        return self.accuracy - errors * self.error if self.above_chance else 0.0

    @classmethod
    def measure(cls, scores: np.ndarray, offsets: np.ndarray, rows: Sample, labels: Labels) -> "HeldOut":
        sizes, present = np.maximum(labels.counts, 1), labels.counts > 0
        y, w = rows.y, rows.relative
        correct = (scores + offsets).argmax(axis=1) == y
        accuracy = float(labels.row_weights(y, w) @ correct / labels.masses.sum())
        # Chance is judged on the mean recall without priors: on unbalanced classes a constant answer looks accurate.
        recalled = np.where(present, scores, -np.inf).argmax(axis=1) == y
        recalls = np.bincount(y, weighted(1.0 * recalled, w), minlength=labels.n_classes) / sizes
        chance = 1 / present.sum()
        # Uneven weights make fewer rows count.
        evenness = 1 if w is None else 1 / np.square(w).mean()
        chance_error = np.sqrt(chance * (1 - chance) * (1 / sizes[present]).sum() / evenness) / present.sum()
        error = np.sqrt(max(accuracy * (1 - accuracy), 1 / len(y)) / (evenness * len(y)))
        return cls(accuracy, float(error), bool(recalls[present].mean() > chance + 3 * chance_error))


@dataclass(frozen=True)
class Stopping:
    threshold: float
    max_layers: int
    lookahead: int

    def check(self, history: Sequence[LayerReport], report: LayerReport) -> Decision:
        """Keep a layer that raises H above every kept one. After a dip, look a few layers ahead for a climb."""
        best = max((earlier.H for earlier in history if earlier.kept), default=None)
        converged = self.threshold < report.H
        keep = best is None or (not report.memorises and (converged or best + MIN_GAIN < report.H))
        if keep and converged:
            return Decision(keep, StopReason.CONVERGED)
        if not keep and (report.memorises or report.dips >= self.lookahead):
            return Decision(keep, StopReason.NO_IMPROVEMENT)
        return Decision(keep, StopReason.LAYER_CAP if len(history) + 1 >= self.max_layers else None)
