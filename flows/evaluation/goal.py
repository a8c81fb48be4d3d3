"""What the user is after on one table: the deciding metric, the class of interest, and the price of each error."""

from __future__ import annotations

import difflib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..data.target import Target
from ..data.text import key, names, quoted
from ..errors import InputError
from .metrics import METRICS, Metric, Predictions, default_metric, metrics_of

LOPSIDED = 0.8
"""Where one class has this share of the rows, always answering it looks accurate, and ROC AUC decides."""
_FAVOURING = ("class_weight", "class_weights", "auto_class_weights", "scale_pos_weight", "is_unbalance")


@dataclass(frozen=True)
class Goal:
    target: Target
    metric: Metric
    positive: int | None = None
    costs: tuple[float, ...] | None = None
    reason: str | None = field(default=None, compare=False)
    """Why nik chose a metric other than the usual one, if it did."""

    @classmethod
    def of(
        cls,
        target: Target,
        class_counts: Mapping[str, float],
        metric: str | None = None,
        positive: str | None = None,
        cost: Mapping[str, float] | None = None,
    ) -> Goal:
        """From the user's words. Of two classes the rarer is positive by default. Raises InputError."""
        if target.is_number and (positive is not None or cost):
            flag = "--cost" if cost else "--positive"
            raise InputError(f"{flag} is for classes, and the label is a number. Remove it, or give --task.")
        reason = None if metric or cost else _why_accuracy_misleads(class_counts)
        chosen = METRICS[metric or ("cost" if cost else "roc_auc" if reason else default_metric(target.task).name)]
        if chosen.task != target.task:
            others = ", ".join(other.name for other in metrics_of(target.task))
            raise InputError(
                f"The metric {chosen.name} is for {chosen.task}, and this table is read for {target.task}. "
                f"Choose from {others}, or give --task {chosen.task}."
            )
        if chosen.needs == "costs" and not cost:
            raise InputError(f"The metric {chosen.name} needs prices, as in --cost {target.classes[0]}=5.")
        position = None if positive is None else _position(target, positive, "--positive")
        if position is None and len(target.classes) == 2:
            position = min(target.natural_order[::-1], key=lambda at: class_counts.get(target.classes[at], 0))
        return cls(target, chosen, position, _costs(target, cost) if cost else None, reason)

    @property
    def metrics(self) -> list[Metric]:
        """Those that a method with probabilities gets."""
        return [metric for metric in metrics_of(self.target.task) if metric.needs != "costs" or self.costs]

    @property
    def positive_class(self) -> str | None:
        return None if self.positive is None else self.target.classes[self.positive]

    @property
    def cost(self) -> dict[str, float] | None:
        return dict(zip(self.target.classes, self.costs, strict=True)) if self.costs else None

    def decide(self, probabilities: np.ndarray) -> np.ndarray:
        """The class with the least expected cost: answering k spares its own price, with probability p_k."""
        return np.asarray((probabilities * (self.costs or 1)).argmax(axis=1))

    def measure(self, predictions: Predictions) -> float:
        return self.metric.function(predictions, self)

    def score(self, predictions: Predictions) -> dict[str, float]:
        """Every metric that these predictions allow, by its key."""
        deciding = {self.metric.key: self.measure(self.completed(predictions))} if self.reason else {}
        allowed = (m for m in self.metrics if m.needs == "costs" or getattr(predictions, m.needs) is not None)
        return {metric.key: metric.function(predictions, self) for metric in allowed} | deciding

    def completed(self, predictions: Predictions) -> Predictions:
        """Where nik chose ROC AUC, a method that only answers is not refused: its answers rank the rows."""
        if not self.reason or predictions.ranking is not None:
            return predictions
        return replace(predictions, scores=np.eye(len(self.target.classes))[predictions.predicted])

    def baseline(
        self,
        train: np.ndarray,
        truth: np.ndarray,
        train_weights: np.ndarray | None = None,
        weights: np.ndarray | None = None,
    ) -> Predictions:
        """The answers of a method that ignores the features: the mean of `train`, or its best constant class."""
        if self.target.is_number:
            return Predictions(truth, np.full(len(truth), np.average(train, weights=train_weights)), weights=weights)
        totals = np.bincount(train, train_weights, len(self.target.classes))[None]
        answer = int(self.decide(shares := totals / totals.sum())[0])
        if self.positive is not None and self.metric.needs == "predicted" and not self.costs:
            # F1 is zero for the commonest class, which would flatter every method.
            always = {
                k: Predictions(train, np.full(len(train), k), weights=train_weights) for k in (answer, self.positive)
            }
            answer = max(always, key=lambda k: self.metric.sign * self.measure(always[k]))
        answers = np.full(len(truth), answer, np.int32)
        return Predictions(truth, answers, shares.repeat(len(truth), axis=0), weights=weights)

    def step(self, truth: np.ndarray) -> float:
        """How far the deciding metric moves when one of these rows changes sides: 0 if it moves smoothly."""
        if self.target.is_number or self.metric.needs == "probabilities":
            return 0.0
        sizes = np.bincount(truth, minlength=len(self.target.classes))
        if self.metric.needs == "ranking":  # one pair of rows changes places
            return 4 / len(truth) ** 2
        if self.metric.needs == "costs":
            return float(np.sqrt(np.average(np.square(np.asarray(self.costs)), weights=sizes))) / len(truth)
        if self.metric.is_default:
            return 1 / len(truth)
        # The other metrics count each class by its own rows.
        return float(np.sqrt(np.sum(1 / sizes[sizes > 0]) / len(truth)) / np.count_nonzero(sizes))

    def check_parameters(self, method: str, params: Mapping[str, Any]) -> None:
        """Raise InputError if one of them favours a class that the costs favour already."""
        for name in _FAVOURING if self.costs else ():
            if params.get(name):
                raise InputError(
                    f"--cost and {method}'s {name} both favour a class, so its price would count twice. "
                    f"Remove {name}: the costs alone give the cheapest answers."
                )


def _why_accuracy_misleads(class_counts: Mapping[str, float]) -> str | None:
    commonest, total = max(class_counts, key=class_counts.__getitem__, default=""), sum(class_counts.values())
    if not total or (share := class_counts[commonest] / total) < LOPSIDED:
        return None
    return (
        f"Always answering {quoted(commonest)} has an accuracy of {share:.1%}, so ROC AUC decides. "
        "--metric chooses another."
    )


def _position(target: Target, name: str, flag: str) -> int:
    keys = [key(each) for each in target.classes]
    if key(name) in keys:
        return keys.index(key(name))
    near = difflib.get_close_matches(key(name), keys, 1)
    hint = f"Did you mean {quoted(target.classes[keys.index(near[0])])}? " if near else ""
    hint += "Put a space after each colon. " * (flag == "class_weight" and ":" in name)
    raise InputError(f"There is no class {quoted(name)} for {flag}. {hint}The classes are {names(target.classes, 20)}.")


def per_class(target: Target, given: Mapping[Any, Any], flag: str) -> tuple[Any, ...]:
    """A value for each of the target's classes, from the user's spelling of some. The others get 1."""
    values = {_position(target, str(name), flag): value for name, value in given.items()}
    if len(values) < len(given):
        raise InputError(f"{flag} names one class twice. Give each class once.")
    return tuple(values.get(position, 1.0) for position in range(len(target.classes)))


def _costs(target: Target, cost: Mapping[str, float]) -> tuple[float, ...]:
    costs = tuple(map(float, per_class(target, cost, "--cost")))
    if not any(costs):
        raise InputError("--cost makes every error free. Give at least one class a price above zero.")
    return costs
