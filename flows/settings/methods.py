"""A method with one choice of parameters, and whether it can do what is asked of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from nikcore.methods import METHODS, Method

from ..errors import InputError
from ..evaluation.goal import Goal, per_class
from .parameters import check_parameters
from .plugins import Plugin


@dataclass(frozen=True)
class Variant:
    """On a data set it makes a cell."""

    method: str
    params: dict[str, Any]
    """In a tuned variant, the choices for each."""
    widths_from: "Variant | None" = None
    """Whose layer widths, found on the same fold, this one takes."""
    grid: list[dict[str, Any]] | None = None
    """The points among which inner folds choose."""
    plugin: Plugin | None = field(default=None, compare=False)
    problem: Exception | None = field(default=None, compare=False)
    """Why a plug-in cannot be used. It fails its own cells, and the others go on."""

    @property
    def row(self) -> Method:
        if self.plugin is None and self.problem is None:
            return METHODS[self.method]
        return Method(self.method, "", "", probabilities=False)

    @cached_property
    def takes_frames(self) -> bool:
        """A plug-in that picks its columns needs them as the table has them."""
        if self.plugin is None:
            return self.row.takes_frames
        from sklearn.compose import ColumnTransformer

        parts: dict[str, Any] = getattr(self.plugin.build(0, self.points[0]), "get_params", dict)()
        return any(isinstance(part, ColumnTransformer) for part in parts.values())

    @property
    def points(self) -> list[dict[str, Any]]:
        return self.grid or [self.params]

    @property
    def identity(self) -> list[Any]:
        """Plain data that changes whenever the variant's results may."""
        model = self.widths_from and self.widths_from.identity
        return [self.method, self.params, self.grid, model, self.plugin and self.plugin.code]

    def build(self, seed: int, task: str, params: dict[str, Any]) -> Any:
        return self.plugin.build(seed, params) if self.plugin else self.row.build(seed, task, **params)

    def all_params(self, seed: int, task: str) -> dict[str, Any]:
        """With the estimator's defaults, for the record."""
        if self.problem or not self.row.does(task):
            return self.params
        estimator = self.build(seed, task, self.points[0] if self.plugin else {})
        return (estimator.get_params(deep=False) if hasattr(estimator, "get_params") else {}) | self.params

    def takes_weights(self, task: str) -> bool:
        return bool(fit_arguments(self.build(0, task, self.points[0] if self.plugin else {}), {"sample_weight": None}))

    def _parameters(self, task: str, point: dict[str, Any]) -> dict[str, Any]:
        """With those that a plug-in was made with, at any depth."""
        own: dict[str, Any] = getattr(self.build(0, task, point), "get_params", dict)() if self.plugin else {}
        return {name.rpartition("__")[2]: value for name, value in (own | point).items() if value}

    def check(self, goal: Goal, weighted: bool = False) -> None:
        """Raise InputError unless it predicts this kind of target, takes any weights, and suits the metric."""
        task, metric = goal.target.task, goal.metric
        if self.problem:
            return
        if not self.row.does(task):
            able = ", ".join(name for name, row in METHODS.items() if row.does(task))
            raise InputError(
                f"{self.method} is defined for classes, and the label is a number. The methods for a number are "
                f"{able}. If the numbers name classes, give --task classification."
            )
        for point in self.points:
            if not self.plugin:
                check_parameters(self.method, point, task)
            goal.check_parameters(self.method, self._parameters(task, point) if goal.costs else point)
            if isinstance(weights := point.get("class_weight"), dict) and not goal.target.is_number:
                per_class(goal.target, weights, "class_weight")
        if self.plugin and (kind := _task_of(self.build(0, task, self.points[0]))) not in (task, None):
            raise InputError(f"{self.method} is for {kind}, and this table is read for {task}. See --task.")
        if weighted and not self.takes_weights(task):
            able = ", ".join(n for n, row in METHODS.items() if row.does(task) and Variant(n, {}).takes_weights(task))
            raise InputError(f"{self.method} takes no weights. Leave --weight out, or choose from {able}.")
        needs = {"probabilities": ["predict_proba"], "ranking": ["predict_proba", "decision_function"]}
        if metric.needs in needs and not self.row.probabilities and not goal.reason:
            built = [self.build(0, task, point) for point in self.points]
            if not all(any(hasattr(each, name) for name in needs[metric.needs]) for each in built):
                able = ", ".join(m.name for m in goal.metrics if m.needs not in (metric.needs, "probabilities"))
                raise InputError(
                    f"{self.method} gives no probabilities, so it has no {metric.title}. Leave it out of the methods, "
                    f"or choose --metric from {able}."
                )


def fit_arguments(estimator: Any, extras: Mapping[str, Any]) -> dict[str, Any]:
    """Those of `sample_weight`, `groups` and `times` that its `fit` takes. A pipeline hands them to its last step."""
    if not extras:
        return {}
    from sklearn import get_config
    from sklearn.pipeline import Pipeline
    from sklearn.utils.validation import has_fit_parameter

    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        prefix = "" if get_config()["enable_metadata_routing"] else f"{name}__"
        return {prefix + key: values for key, values in fit_arguments(last, extras).items()}
    return {key: values for key, values in extras.items() if has_fit_parameter(estimator, key)}


def _task_of(estimator: Any) -> str | None:
    from sklearn.base import BaseEstimator, is_classifier, is_regressor

    if not isinstance(estimator, BaseEstimator):
        return None
    return "classification" if is_classifier(estimator) else "regression" if is_regressor(estimator) else None
