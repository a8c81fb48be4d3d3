"""One method on one fold, as a task with its stages as tasks inside. It touches neither files nor MLflow."""

import math
import re
import time
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from ...data.parts import RowsInMemory
from ...data.target import Target
from ...evaluation.goal import per_class
from ...evaluation.splitters import Fold, inner_folds
from ...results import FINAL_METRICS, FoldResult, cell_name, plain_report
from ...runtime.scheduler import FoldJob
from ...runtime.tasks import FitClock, log_line, opaque, run_task, stage
from ...runtime.time_limit import fit_within, timed_fit
from ...settings.methods import Variant, fit_arguments
from ..estimators import Fitted, calibrator
from ..figure_inputs import column_importances, layer_views
from ..stages import Evaluation, Standardized, evaluate, grow_network, standardize


@stage("fold")
def run_fold(title: str, job: FoldJob) -> FoldResult:
    started, work = time.time(), _Work(job)
    # Unlike that of BLAS, OpenMP's limit belongs to the thread that sets it.
    with _openmp().limit(limits=job.threads):
        params = work.tune(title) if job.cell.variant.grid else job.cell.variant.params
        train = work.standardize(title, job.fold)
        fitted = work.fit(title, job.cell.variant, params, train, job.widths)
        scored = work.evaluate(title, fitted, train, job.fold)
    log_line(f"{title}: {job.cell.goal.metric.title} {scored.metrics[job.cell.goal.metric.key]:.4g}")
    return _result(work, params, train, fitted, scored, started)


@dataclass
class _Work:
    """The stages of a job, and the seconds of fitting that it has used."""

    job: FoldJob
    seconds: float = 0.0

    def standardize(self, title: str, fold: Fold) -> Standardized:
        cell = self.job.cell
        merges = cell.variant.row.merges_copies
        is_training = np.isin(np.arange(len(cell.dataset.y)), fold.train)
        rows = RowsInMemory(cell.dataset)
        # A fold stores no model, so nothing need be hidden.
        return standardize(
            title, rows, lambda part: is_training, cell.variant.takes_frames, keep_rows=True, merge_copies=merges
        )

    def fit(self, title: str, variant: Variant, params: dict[str, Any], train: Standardized, widths: Any) -> Fitted:
        cell = self.job.cell
        if (model := variant.widths_from) and not params.get("widths"):
            # Finding the widths is the other method's work, so its time is not counted.
            found = widths or _Work(self.job).fit(f"{title} ({model.method})", model, model.params, train, None)
            params = params | {"widths": widths or tuple(report.width for report in found.estimator.layers_)}
        labels, params = _in_the_estimators_terms(train.y, cell.goal.target, params, variant)
        estimator = variant.build(cell.splitter.seed, cell.goal.target.task, params)
        if hasattr(estimator, "grow"):
            fitted = grow_network(
                title, estimator, train.x, labels, FitClock(self.job.time_limit - self.seconds), **train.extras
            )
            self.seconds += fitted.seconds
            return fitted
        wrapper = calibrator(estimator, train.y) if cell.goal.costs else None
        estimator, seconds = self._plain_fit(title, estimator, train, labels)
        calibrated = wrapper and self._plain_fit(f"{title} (calibration)", wrapper, train, labels)[0]
        history = estimator.layers_ if hasattr(estimator, "layer_views") else []
        return Fitted(estimator, seconds, list(history), calibrated)

    def evaluate(self, title: str, fitted: Fitted, train: Standardized, fold: Fold) -> Evaluation:
        cell = self.job.cell
        return evaluate(title, opaque(fitted), opaque(train), opaque(cell.dataset), fold, opaque(cell.goal))

    def tune(self, title: str) -> dict[str, Any]:
        """The point of the grid that does best on folds of the training rows."""
        cell, metric = self.job.cell, self.job.cell.goal.metric
        folds, points = inner_folds(cell.dataset, self.job.fold, cell.splitter.seed), cell.variant.points
        scores = np.empty((len(folds), len(points)))
        for fold in folds:
            train = self.standardize(inner := f"{title} inner {fold.index + 1}", fold)
            for place, point in enumerate(points):
                fitted = self.fit(cell_name(inner, point), cell.variant, point, train, self.job.widths)
                scores[fold.index, place] = self.evaluate(inner, fitted, train, fold).metrics[metric.key]
        return points[int(np.nansum(metric.sign * scores, axis=0).argmax())]

    def _plain_fit(self, title: str, estimator: Any, train: Standardized, labels: np.ndarray) -> tuple[Any, float]:
        left = self.job.time_limit - self.seconds
        fit: Any = (timed_fit,) if left == math.inf else (fit_within, max(left, 1e-3), self.job.threads)
        estimator, seconds = run_task(
            "fit", title, *fit, estimator, train.x, labels, fit_arguments(estimator, train.extras)
        )
        self.seconds += seconds
        return estimator, seconds


def _in_the_estimators_terms(y: np.ndarray, target: Target, params: Any, variant: Variant) -> tuple[np.ndarray, Any]:
    """A plug-in gets whole-number classes as numbers, as from the user. scikit-learn's class weights need that too."""
    labels, weights = target.decode(y), params.get("class_weight")
    is_weighted = isinstance(weights, dict)
    if target.is_number or not (variant.plugin or is_weighted):
        return labels, params
    if all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", name) for name in target.classes):
        labels = labels.astype(np.int64)
    if is_weighted:
        present, first = np.unique(labels, return_index=True)
        # scikit-learn's boosting numbers the classes before it looks up their weights.
        keys = range(len(present)) if variant.method == "boosting" else present.tolist()
        values = np.array(per_class(target, weights, "class_weight"))[y[first]].tolist()
        params = params | {"class_weight": dict(zip(keys, values, strict=True))}
    return labels, params


@cache
def _openmp() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="openmp")


def _result(
    work: _Work, params: dict[str, Any], train: Standardized, fitted: Fitted, scored: Evaluation, started: float
) -> FoldResult:
    cell, fold, estimator = work.job.cell, work.job.fold, fitted.estimator
    classes = list(cell.dataset.target.classes)
    result = FoldResult.of(
        fold.index,
        classes,
        cell.dataset.row_numbers[fold.test],
        scored.predictions,
        metrics=scored.metrics | {"fit_seconds": work.seconds},
        importances=column_importances(estimator, train.preprocessor.source_columns),
        chosen=params if cell.variant.grid else None,
        started=started,
        finished=time.time(),
    )
    if not (layers := [report for report in fitted.history if report.kept]):
        return result
    last = {name: float(getattr(layers[-1], name)) for name in FINAL_METRICS}
    return replace(
        result,
        metrics=result.metrics | last | {"depth": len(layers)},
        history=[plain_report(vars(report)) for report in fitted.history],
        stop_reason=str(estimator.stop_reason_) if hasattr(estimator, "stop_reason_") else None,
        views=layer_views(estimator, train.x, cell.dataset.labels[fold.train], classes, cell.splitter.seed),
        weights=estimator.layer_weights(),
    )
