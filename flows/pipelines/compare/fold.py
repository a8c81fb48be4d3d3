"""One method on one fold, as a task with its stages as tasks inside. It touches neither files nor MLflow."""

import math
import time
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from ...data.parts import RowsInMemory
from ...results import FINAL_METRICS, FoldResult, plain_report
from ...runtime.scheduler import FoldJob
from ...runtime.tasks import FitClock, opaque, run_task, stage
from ...runtime.time_limit import fit_within, timed_fit
from ...settings.methods import Variant
from ..estimators import Fitted
from ..evaluation import column_importances, layer_views
from ..stages import Evaluation, Standardized, evaluate, grow_network, standardize


@stage("fold")
def run_fold(title: str, job: FoldJob) -> FoldResult:
    started, cell = time.time(), job.cell
    is_training = np.isin(np.arange(len(cell.dataset.y)), job.fold.train)
    train = standardize(title, RowsInMemory(cell.dataset), lambda part: is_training)
    # Unlike that of BLAS, OpenMP's limit belongs to the thread that sets it.
    with _openmp().limit(limits=job.threads):
        fitted = _fit(title, job, cell.variant, train)
        scored = evaluate(title, opaque(fitted), opaque(train), opaque(cell.dataset), job.fold, opaque(cell.goal))
    return _result(job, fitted, train, scored, started)


def _fit(title: str, job: FoldJob, variant: Variant, train: Standardized) -> Fitted:
    params: dict[str, Any] = dict(variant.params)
    if model := variant.widths_from:
        params["widths"] = job.widths or tuple(
            report.width for report in _fit(f"{title} ({model.method})", job, model, train).estimator.layers_
        )
    target = job.cell.goal.target
    estimator, labels = variant.row.build(job.cell.splitter.seed, target.task, **params), target.decode(train.y)
    if hasattr(estimator, "grow"):
        return grow_network(title, estimator, train.x, labels, FitClock(job.time_limit))
    fit = (timed_fit,) if job.time_limit == math.inf else (fit_within, job.time_limit, job.threads)
    estimator, seconds = run_task("fit", title, *fit, estimator, train.x, labels)
    return Fitted(estimator, seconds, list(getattr(estimator, "layers_", [])))


@cache
def _openmp() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="openmp")


def _result(job: FoldJob, fitted: Fitted, train: Standardized, scored: Evaluation, started: float) -> FoldResult:
    estimator, dataset, metrics = fitted.estimator, job.cell.dataset, scored.metrics
    classes, seed = list(dataset.target.classes), job.cell.splitter.seed
    if layers := [report for report in fitted.history if report.kept]:
        metrics = metrics | {name: float(getattr(layers[-1], name)) for name in FINAL_METRICS} | {"depth": len(layers)}
    return FoldResult(
        index=job.fold.index,
        classes=classes,
        rows=dataset.row_numbers[job.fold.test],
        **vars(scored.predictions),
        metrics=metrics,
        history=[plain_report(vars(report)) for report in fitted.history],
        stop_reason=str(estimator.stop_reason_) if hasattr(estimator, "stop_reason_") else None,
        importances=column_importances(estimator, train.preprocessor.source_columns),
        views=layer_views(estimator, train.x, dataset.labels[job.fold.train], classes, seed) if layers else [],
        weights=estimator.layer_weights() if layers else [],
        started=started,
        finished=time.time(),
    )
