"""What a fold, a cell and a sweep found. A cell is one data set, one method and one choice of parameters."""

import json
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import numpy as np

from nikcore.layerwise.report import LayerReport

ALWAYS_REPORTED = ("train_accuracy", "test_accuracy", "balanced_accuracy", "log_loss", "fit_seconds")
LAYER_METRICS = ("H", "MSE", "CE", "C", "T", "sigma", "width", "iterations", "accuracy", "seconds", "refused")
FINAL_METRICS = ("H", "MSE", "CE", "C", "T")


@dataclass(frozen=True)
class LayerView:
    """One layer on a sample of training rows, sorted by class."""

    labels: np.ndarray
    """Positions in the list of classes."""
    kernel: np.ndarray
    preactivation: np.ndarray
    """As it is if only one or two columns vary, and else its first two principal components."""


@dataclass(frozen=True)
class FoldResult:
    index: int
    classes: list[str]
    rows: np.ndarray
    """The test rows' numbers in the user's file."""
    truth: np.ndarray
    predicted: np.ndarray
    probabilities: np.ndarray | None
    metrics: dict[str, float]
    started: float
    finished: float
    history: list[LayerReport] = field(default_factory=list)
    stop_reason: str | None = None
    importances: dict[str, float] = field(default_factory=dict)
    views: list[LayerView] = field(default_factory=list)
    weights: list[dict[str, np.ndarray]] = field(default_factory=list)

    @property
    def layers(self) -> list[LayerReport]:
        return [report for report in self.history if report.kept]

    @property
    def confusion(self) -> np.ndarray:
        return confusion_counts(self.truth, self.predicted, len(self.classes))


@dataclass(frozen=True)
class CellResult:
    dataset: str
    method: str
    params: dict[str, Any]
    run_id: str
    folds: list[FoldResult]
    """In order. To bound memory, none keeps its weights and only the first its views."""
    error: str | None = None

    @property
    def name(self) -> str:
        return cell_name(self.method, self.params)

    def scores(self, metric: str) -> np.ndarray:
        """The metric in each fold. Empty if the cell failed, or if the method has no such metric."""
        if self.error or not all(metric in fold.metrics for fold in self.folds):
            return np.array([])
        return np.array([fold.metrics[metric] for fold in self.folds])

    def mean(self, metric: str) -> float:
        scores = self.scores(metric)
        return float(scores.mean()) if len(scores) else float("nan")

    def std(self, metric: str) -> float:
        scores = self.scores(metric)
        return float(scores.std(ddof=1)) if len(scores) > 1 else float("nan")

    def to_json(self) -> dict[str, Any]:
        spreads = {
            metric: {"mean": self.mean(metric), "std": self.std(metric)} if len(self.scores(metric)) else None
            for metric in (*ALWAYS_REPORTED, "depth", *FINAL_METRICS)
        }
        return {
            "dataset": self.dataset,
            "method": self.method,
            "params": self.params,
            "run_id": self.run_id,
            "status": "failed" if self.error else "finished",
            "error": self.error,
            **spreads,
            "fold_test_accuracy": self.scores("test_accuracy").tolist(),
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
    served: bool
    """Whether a tracking server of the user's already serves `mlflow_url`."""
    report_folder: Path
    reused_folds: int
    missing_data: dict[str, str]
    """Named sets that are not on this machine, and how to get each."""

    @property
    def failures(self) -> list[CellResult]:
        return [cell for cell in self.cells if cell.error]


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


def confusion_counts(truth: np.ndarray, predicted: np.ndarray, classes: int) -> np.ndarray:
    """Rows are true classes, and columns predicted ones."""
    return np.bincount(truth.astype(np.int64) * classes + predicted, minlength=classes**2).reshape(classes, classes)
