"""The table of metrics. A new one is one row here: flags, tables, JSON, MLflow, tests and promotion all read it.

The functions equal scikit-learn's. Its checks of the input would take most of the time of a bootstrap.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal, Protocol

import numpy as np

from ..data.target import Task


@dataclass(frozen=True)
class Predictions:
    """A method's answers for some rows. `truth` and `predicted` are positions in the classes, or numbers."""

    truth: np.ndarray
    predicted: np.ndarray
    probabilities: np.ndarray | None = None
    """Rows × classes."""
    scores: np.ndarray | None = None
    """Rows × classes, from a method that ranks the classes but gives no probabilities."""
    weights: np.ndarray | None = None
    """How much each row counts in every metric."""

    @property
    def ranking(self) -> np.ndarray | None:
        return self.scores if self.probabilities is None else self.probabilities

    @property
    def counted(self) -> Predictions:
        """Without the rows that weigh nothing, so that no class is present through them alone."""
        return self if self.weights is None or self.weights.all() else self.take(np.flatnonzero(self.weights))

    def mean(self, values: np.ndarray) -> Any:
        """Over the rows."""
        return np.average(values, axis=0, weights=self.weights)

    def take(self, rows: np.ndarray) -> Predictions:
        return Predictions(*(None if part is None else part[rows] for part in vars(self).values()))  # type: ignore[arg-type]

    @classmethod
    def joined(cls, parts: Iterable[Predictions]) -> Predictions:
        fields = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*(None if any(a is None for a in arrays) else np.concatenate(arrays) for arrays in fields))  # type: ignore[arg-type]


class Stakes(Protocol):
    """What a metric may know beside the predictions."""

    @property
    def positive(self) -> int | None:
        """The class of interest. Without one, a metric is the mean over the classes."""

    @property
    def costs(self) -> tuple[float, ...] | None:
        """The price of getting a row of each class wrong."""


@dataclass(frozen=True)
class Metric:
    name: str
    title: str
    formula: Callable[[Predictions, Stakes], float]
    higher_is_better: bool
    task: Task = "classification"
    needs: Literal["predicted", "ranking", "probabilities", "costs"] = "predicted"
    uses_positive: bool = False
    is_default: bool = False
    """The usual one for its task. It is measured on the training rows too."""
    stored_as: str | None = None

    def function(self, predictions: Predictions, stakes: Stakes) -> float:
        """NaN where the rows do not define it."""
        counted = predictions.counted
        return self.formula(counted, stakes) if len(counted.truth) else math.nan

    @property
    def key(self) -> str:
        """Its name in results: the JSON key, the CSV column, and `cv/KEY` in MLflow."""
        return self.stored_as or self.name

    @property
    def train_key(self) -> str:
        return f"train_{self.name}"

    @property
    def sign(self) -> int:
        """Multiplied by this, a larger figure is better."""
        return 1 if self.higher_is_better else -1


def _weights(p: Predictions) -> np.ndarray:
    return np.ones(len(p.truth)) if p.weights is None else p.weights


def _accuracy(p: Predictions, stakes: Stakes) -> float:
    return float(p.mean(p.truth == p.predicted))


def _balanced_accuracy(p: Predictions, stakes: Stakes) -> float:
    sizes, right = np.bincount(p.truth, p.weights), np.bincount(p.truth, _weights(p) * (p.truth == p.predicted))
    return float(np.mean(right[sizes > 0] / sizes[sizes > 0]))


def _one_against_rest(function: Callable[[np.ndarray, np.ndarray], float], p: Predictions, stakes: Stakes) -> float:
    """`function` gets the weight of the class, and that of the rest, at each distinct score from the highest down."""
    present, ranking, weights = np.flatnonzero(np.bincount(p.truth)).tolist(), np.asarray(p.ranking), _weights(p)
    classes = present if stakes.positive is None else [stakes.positive]
    if len(present) < 2 or classes[0] not in present:
        return math.nan
    figures = []
    for k in classes:
        place, is_own = np.unique(-ranking[:, k], return_inverse=True)[1], p.truth == k
        figures.append(function(np.bincount(place, weights * is_own), np.bincount(place, weights * ~is_own)))
    return float(np.mean(figures))


def _roc_auc(p: Predictions, stakes: Stakes) -> float:
    return _one_against_rest(_share_of_pairs_in_order, p, stakes)


def _average_precision(p: Predictions, stakes: Stakes) -> float:
    return _one_against_rest(_mean_precision, p, stakes)


def _share_of_pairs_in_order(own: np.ndarray, rest: np.ndarray) -> float:
    return float(rest @ (np.cumsum(own) - own / 2) / (own.sum() * rest.sum()))


def _mean_precision(own: np.ndarray, rest: np.ndarray) -> float:
    """Over the positive rows, each at the threshold that just takes it in."""
    return float(own @ (np.cumsum(own) / np.cumsum(own + rest)) / own.sum())


def _f1(p: Predictions, stakes: Stakes) -> float:
    if stakes.positive is not None and stakes.positive not in p.truth:
        return math.nan
    either = np.bincount(np.concatenate([p.truth, p.predicted]), np.tile(_weights(p), 2))
    both = np.bincount(p.truth, _weights(p) * (p.truth == p.predicted), len(either))
    classes = either > 0 if stakes.positive is None else stakes.positive
    return float(np.mean(2 * both[classes] / either[classes]))


def _log_loss(p: Predictions, stakes: Stakes) -> float:
    of_truth, floor = np.asarray(p.probabilities)[np.arange(len(p.truth)), p.truth], np.finfo(float).eps
    return float(p.mean(-np.log(np.clip(of_truth, floor, 1 - floor))))


def _brier(p: Predictions, stakes: Stakes) -> float:
    probabilities = np.asarray(p.probabilities)
    squares = p.mean(np.square(probabilities - (p.truth[:, None] == np.arange(probabilities.shape[1]))))
    return float(squares.sum() if stakes.positive is None else squares[stakes.positive])


def _cost(p: Predictions, stakes: Stakes) -> float:
    return float(p.mean(np.asarray(stakes.costs)[p.truth] * (p.truth != p.predicted)))


def _rmse(p: Predictions, stakes: Stakes) -> float:
    return float(np.sqrt(p.mean(np.square(p.truth - p.predicted))))


def _mae(p: Predictions, stakes: Stakes) -> float:
    return float(p.mean(np.abs(p.truth - p.predicted)))


def _r2(p: Predictions, stakes: Stakes) -> float:
    variance = float(p.mean(np.square(p.truth - p.mean(p.truth))))
    return 1 - _rmse(p, stakes) ** 2 / variance if np.ptp(p.truth) else math.nan


METRICS = {
    metric.name: metric
    for metric in (
        Metric("accuracy", "accuracy", _accuracy, True, is_default=True, stored_as="test_accuracy"),
        Metric("balanced_accuracy", "balanced accuracy", _balanced_accuracy, True),
        Metric("roc_auc", "ROC AUC", _roc_auc, True, needs="ranking", uses_positive=True),
        Metric("average_precision", "average precision", _average_precision, True, needs="ranking", uses_positive=True),
        Metric("f1", "F1", _f1, True, uses_positive=True),
        Metric("log_loss", "log loss", _log_loss, False, needs="probabilities"),
        Metric("brier", "Brier score", _brier, False, needs="probabilities", uses_positive=True),
        Metric("cost", "cost", _cost, False, needs="costs"),
        Metric("rmse", "RMSE", _rmse, False, task="regression", is_default=True),
        Metric("mae", "MAE", _mae, False, task="regression"),
        Metric("r2", "R²", _r2, True, task="regression"),
    )
}


def metrics_of(task: Task) -> list[Metric]:
    return [metric for metric in METRICS.values() if metric.task == task]


def default_metric(task: Task) -> Metric:
    return next(metric for metric in metrics_of(task) if metric.is_default)
