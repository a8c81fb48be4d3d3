"""A fitted scikit-learn estimator, asked for its answers in the terms of the metrics."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from nikcore.layerwise.report import LayerReport

from ..data.target import Target
from ..evaluation.goal import Goal
from ..evaluation.metrics import Predictions

CALIBRATION_FOLDS = 5


@dataclass(frozen=True)
class Fitted:
    """Its answers are checked, since the estimator may be anyone's."""

    estimator: Any
    seconds: float
    history: list[LayerReport]
    """Every layer that was tried."""
    calibrated: Any = None
    """Turns decision scores into the probabilities that costs need."""

    def decisions(self, x: Any, goal: Goal) -> np.ndarray:
        probable = self.calibrated or self.estimator
        if goal.costs and hasattr(probable, "predict_proba"):
            return goal.decide(_by_class(probable, "predict_proba", x, goal.target, 0.0)).astype(np.int32)
        answers = np.asarray(self.estimator.predict(x))
        if answers.shape not in ((len(x),), (len(x), 1)):
            raise ValueError(f"predict returned the shape {answers.shape} for {len(x)} rows. Expected ({len(x)},).")
        if not goal.target.is_number:
            return _positions(answers.ravel(), goal.target)
        return _finite(answers.ravel().astype(float), "predict")

    def predictions(self, x: Any, truth: np.ndarray, decisions: np.ndarray, target: Target) -> Predictions:
        if not target.is_number and hasattr(self.estimator, "predict_proba"):
            return Predictions(truth, decisions, _by_class(self.estimator, "predict_proba", x, target, 0.0))
        if not target.is_number and hasattr(self.estimator, "decision_function"):
            return Predictions(truth, decisions, scores=_by_class(self.estimator, "decision_function", x, target, None))
        return Predictions(truth, decisions)


def calibrator(estimator: Any, y: np.ndarray) -> Any:
    """An unfitted wrapper that learns probabilities from training rows, or None if none is needed or possible."""
    from sklearn.calibration import CalibratedClassifierCV

    counts = np.bincount(y)
    folds = min(CALIBRATION_FOLDS, counts[counts > 0].min())
    if hasattr(estimator, "predict_proba") or not hasattr(estimator, "decision_function") or folds < 2:
        return None
    return CalibratedClassifierCV(estimator, cv=int(folds), ensemble=False)


def _by_class(estimator: Any, method: str, x: Any, target: Target, unseen: float | None) -> np.ndarray:
    """A column for every class of the data set. Those that training lacked get `unseen`, or else the lowest value."""
    values, known = np.asarray(getattr(estimator, method)(x), dtype=float), np.asarray(estimator.classes_)
    if method == "decision_function" and values.ndim == 1:
        values = np.column_stack([-values, values])
    if values.shape != (len(x), len(known)):
        raise ValueError(f"{method} returned the shape {values.shape}. Expected {(len(x), len(known))}.")
    table = np.full((len(x), len(target.classes)), values.min() if unseen is None else unseen)
    table[:, _positions(known, target)] = _finite(values, method)
    return table


def _positions(labels: np.ndarray, target: Target) -> np.ndarray:
    which, distinct = pd.factorize(labels, use_na_sentinel=False)
    names = [str(int(label) if isinstance(label, float) and label % 1 == 0 else label) for label in distinct.tolist()]
    positions = pd.Index(target.classes).get_indexer(names)
    if (positions < 0).any():
        raise ValueError(f"The estimator answered {names[positions.argmin()]!r}, which is none of the classes.")
    return np.asarray(positions[which], dtype=np.int32)


def _finite(values: np.ndarray, method: str) -> np.ndarray:
    if not np.isfinite(values).all():
        raise ValueError(f"{method} returned NaN or infinity.")
    return values
