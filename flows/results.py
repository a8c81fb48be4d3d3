"""What a fold, a cell and a sweep found. A cell is one data set, one method and one choice of parameters."""

import json
import math
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from nikcore.layerwise.report import LayerReport

from .errors import WorkError
from .evaluation.goal import Goal
from .evaluation.metrics import METRICS, Predictions
from .evaluation.significance import bootstrap, bootstrap_interval, bootstrap_test, corrected_t_test
from .evaluation.splitters import Splitter

BASELINE = "baseline"
_METRIC_KEYS = [key for metric in METRICS.values() for key in [metric.train_key] * metric.is_default + [metric.key]]
REPORTED = (*_METRIC_KEYS, "fit_seconds")
REPORT_FILES = ("summary.html", "results.csv", "methods.csv", "differences.csv")
LAYER_METRICS = ("H", "MSE", "CE", "C", "T", "sigma", "width", "iterations", "accuracy", "seconds", "refused")
FINAL_METRICS = ("H", "MSE", "CE", "C", "T")


@dataclass(frozen=True)
class LayerView:
    """One layer on a sample of training rows, sorted by label."""

    labels: np.ndarray
    """Positions in the list of classes, or the numbers to predict."""
    kernel: np.ndarray
    preactivation: np.ndarray
    """As it is if only one or two columns vary, and else its first two principal components."""


@dataclass(frozen=True)
class FoldResult:
    index: int
    classes: list[str]
    """Empty if the label is a number."""
    rows: np.ndarray
    """The test rows' numbers in the user's file."""
    truth: np.ndarray
    predicted: np.ndarray
    probabilities: np.ndarray | None
    metrics: dict[str, float]
    """NaN where the fold's rows do not define one, and absent where the method cannot give it."""
    started: float
    finished: float
    history: list[LayerReport] = field(default_factory=list)
    stop_reason: str | None = None
    importances: dict[str, float] = field(default_factory=dict)
    views: list[LayerView] = field(default_factory=list)
    weights: list[dict[str, np.ndarray]] = field(default_factory=list)
    scores: np.ndarray | None = None
    """Decision scores, from a method without probabilities."""
    chosen: dict[str, Any] | None = None
    """The parameters that inner folds chose, in a tuned cell."""
    row_weights: np.ndarray | None = None

    @classmethod
    def of(cls, index: int, classes: list[str], rows: np.ndarray, answers: Predictions, **more: Any) -> "FoldResult":
        known = (index, classes, rows, answers.truth, answers.predicted, answers.probabilities)
        return cls(*known, scores=answers.scores, row_weights=answers.weights, **more)

    @property
    def predictions(self) -> Predictions:
        return Predictions(self.truth, self.predicted, self.probabilities, self.scores, self.row_weights)

    @property
    def layers(self) -> list[LayerReport]:
        return [report for report in self.history if report.kept]

    @property
    def confusion(self) -> np.ndarray:
        """Rows are true classes, and columns predicted ones."""
        size = len(self.classes)
        return np.bincount(self.truth.astype(np.int64) * size + self.predicted, minlength=size**2).reshape(size, size)


@dataclass(frozen=True)
class CellResult:
    dataset: str
    method: str
    params: dict[str, Any]
    run_id: str
    folds: list[FoldResult]
    """In order. To bound memory, none keeps its weights and only the first its views."""
    error: str | None = None
    goal: Goal | None = None
    """None if the data set could not be read, as is `splitter`."""
    splitter: Splitter | None = None
    traceback: str | None = None

    @property
    def name(self) -> str:
        return cell_name(self.method, self.params)

    def scores(self, key: str | None = None) -> np.ndarray:
        """A figure of each fold, by default the deciding metric. Empty if the cell failed, or has no such figure."""
        key = key or (self.goal.metric.key if self.goal else "")
        if self.error or not all(key in fold.metrics for fold in self.folds):
            return np.array([])
        return np.array([fold.metrics[key] for fold in self.folds])

    def mean(self, key: str | None = None) -> float:
        """Over the folds that have a figure."""
        scores = _defined(self.scores(key))
        return float(scores.mean()) if len(scores) else math.nan

    def std(self, key: str | None = None) -> float:
        scores = _defined(self.scores(key))
        return float(scores.std(ddof=1)) if len(scores) > 1 else math.nan

    def spreads(self, keys: Iterable[str]) -> dict[str, float]:
        """As the columns `KEY` and `KEY_std`."""
        return {name: value for key in keys for name, value in ((key, self.mean(key)), (f"{key}_std", self.std(key)))}

    @property
    def terms(self) -> dict[str, str | None]:
        """What the cell was asked, and how it was tested."""
        if self.goal is None or self.splitter is None:
            return dict.fromkeys(("task", "metric", "positive", "split"))
        asked = {"task": self.goal.target.task, "metric": self.goal.metric.name, "positive": self.goal.positive_class}
        return asked | {"split": self.splitter.kind}

    @property
    def predictions(self) -> Predictions:
        """Those of all folds."""
        return Predictions.joined(fold.predictions for fold in self.folds)

    @property
    def chosen(self) -> list[dict[str, Any]] | None:
        """Each fold's parameters, if the cell was tuned."""
        return [fold.chosen for fold in self.folds if fold.chosen is not None] or None

    @property
    def interval(self) -> tuple[float, float] | None:
        """Of the deciding metric at 95%, where one test file stands in for folds."""
        return bootstrap_interval(self._resampled) if len(self.folds) == 1 and not self.error else None

    def against(self, other: "CellResult") -> tuple[np.ndarray, float]:
        """This cell's lead in each fold that defines the deciding metric, and the p-value of the paired test."""
        assert self.goal is not None
        assert self.splitter is not None
        gaps = _defined(self.goal.metric.sign * (self.scores() - other.scores()))
        if len(self.folds) == 1:
            return gaps, bootstrap_test(float(gaps.sum()), self._resampled - other._resampled)
        step = float(np.mean([self.goal.step(fold.truth) for fold in self.folds]))
        return gaps, corrected_t_test(gaps, step, self.splitter.test_to_train)

    @cached_property
    def _resampled(self) -> np.ndarray:
        assert self.goal is not None
        units = self.splitter.units if self.splitter else None
        return bootstrap(self.goal, self.goal.completed(self.folds[0].predictions), units)

    @property
    def reported(self) -> list[str]:
        """The figures of its task, or of either task if its data set could not be read."""
        others = [m for m in METRICS.values() if self.goal and m.task != self.goal.target.task]
        return [key for key in REPORTED if not any(key in (metric.key, metric.train_key) for metric in others)]

    def to_json(self) -> dict[str, Any]:
        spreads = {
            key: None if math.isnan(self.mean(key)) else {"mean": self.mean(key), "std": self.std(key)}
            for key in (*self.reported, "depth", *FINAL_METRICS)
        }
        return {
            "dataset": self.dataset,
            "method": self.method,
            "params": self.params,
            "run_id": self.run_id,
            "status": "failed" if self.error else "finished",
            "error": self.error,
            **self.terms,
            **spreads,
            "fold_scores": self.scores().tolist(),
            "interval": self.interval and list(self.interval),
            "chosen": self.chosen,
        }


@dataclass(frozen=True)
class SweepResult:
    cells: list[CellResult]
    warnings: list[str]
    experiment: str
    experiment_id: str
    run_id: str
    """The MLflow run that holds the summary."""
    mlflow_url: str
    report_folder: Path
    reused_folds: int
    missing_data: dict[str, str]
    """Named sets that are not on this machine, and how to get each."""
    baselines: list[CellResult] = field(default_factory=list)
    """For each data set that was read, the method that ignores the features. They are not among `cells`."""

    @property
    def failures(self) -> list[CellResult]:
        return [cell for cell in self.cells if cell.error]


class CellsFailedError(WorkError):
    """Ends a flow as failed in Prefect, and still carries the cells that finished."""

    def __init__(self, result: SweepResult) -> None:
        first, count = result.failures[0], f"{len(result.failures)} of {len(result.cells)}"
        super().__init__(f"{first.error} ({first.dataset} {first.name}; {count} cells failed)")
        self.result = result


def reported_by(cells: Iterable[CellResult]) -> list[str]:
    """The columns of a table of these cells. A cell whose data set could not be read adds none."""
    keys = {key for cell in cells if cell.goal for key in cell.reported if key != "cost" or cell.goal.costs}
    return [key for key in REPORTED if key in keys]


def _defined(figures: np.ndarray) -> np.ndarray:
    return figures[~np.isnan(figures)]


def plain_report(values: Mapping[str, Any]) -> LayerReport:
    """The fields that every method's reports share. Some methods add their own."""
    return LayerReport(**{item.name: values[item.name] for item in fields(LayerReport) if item.name in values})


def cell_name(method: str, params: dict[str, Any]) -> str:
    return " ".join([method, *(f"{key}={short_value(value)}" for key, value in params.items())])


def short_value(value: Any) -> str:
    """A parameter's value for a label. A long one is cut, and ends in a checksum that tells it from its like."""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    checksum = f"{zlib.crc32(text.encode()):08x}"
    if isinstance(value, dict) and isinstance(value.get("name"), str):
        return f"{value['name'][:24]}#{checksum[:4]}"
    return text if len(text) <= 32 else f"{text[:20]}…{checksum}"
