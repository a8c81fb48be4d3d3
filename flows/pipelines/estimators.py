"""A fitted scikit-learn estimator, asked for its answers in the terms of the metrics."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nikcore.layerwise.report import LayerReport

from ..evaluation.goal import Goal
from ..evaluation.metrics import Predictions


@dataclass(frozen=True)
class Fitted:
    estimator: Any
    seconds: float
    history: list[LayerReport]
    """Every layer that was tried."""

    def predictions(self, x: Any, truth: np.ndarray, goal: Goal) -> Predictions:
        probabilities = None
        if hasattr(self.estimator, "predict_proba"):
            # A column for every class of the data set, also those that the training fold lacked.
            probabilities = np.zeros((len(truth), len(goal.target.classes)))
            probabilities[:, goal.target.encode(self.estimator.classes_)] = self.estimator.predict_proba(x)
        return Predictions(truth, self.decisions(x, goal), probabilities)

    def decisions(self, x: Any, goal: Goal) -> np.ndarray:
        return goal.target.encode(self.estimator.predict(x))
