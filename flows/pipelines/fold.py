"""One method on one fold, as a task with its steps as tasks inside. It touches neither files nor MLflow."""

import math
import time
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
from prefect import task
from prefect.cache_policies import NO_CACHE
from threadpoolctl import ThreadpoolController

from nikcore.layerwise.report import LayerReport
from nikcore.methods import METHODS

from ..data.dataset import Dataset
from ..data.features.preprocess import Preprocessor
from ..evaluation.splitters import Fold
from ..results import FINAL_METRICS, FoldResult, plain_report
from ..runtime.tasks import TaskStages, run_task
from ..runtime.time_limit import fit_within, timed_fit
from .compare.plan import Variant
from .evaluation import class_probabilities, column_importances, layer_views, score_predictions


class FoldJob:
    """All that a worker needs. It is no dataclass, because Prefect would search the fields of one for futures."""

    def __init__(
        self,
        dataset: Dataset,
        fold: Fold,
        variant: Variant,
        seed: int,
        widths: tuple[int, ...] | None = None,
        time_limit: float = math.inf,
        threads: int = 1,
    ) -> None:
        self.dataset = dataset
        self.fold = fold
        self.variant = variant
        self.seed = seed
        self.widths = widths
        self.time_limit = time_limit
        self.threads = threads


@dataclass(frozen=True)
class _Matrices:
    train: np.ndarray
    test: np.ndarray
    source_columns: list[str]


@dataclass(frozen=True)
class _Fitted:
    estimator: Any
    seconds: float
    history: list[LayerReport]


@task(name="fold", task_run_name="fold {title}", cache_policy=NO_CACHE, persist_result=False)
def fold_task(title: str, job: FoldJob) -> FoldResult:
    started = time.time()
    matrices = run_task("standardize", title, _standardize, job)
    variant = job.variant
    params = dict(variant.params)
    if variant.shaper:
        params["widths"] = job.widths or _widths(title, job, variant.shaper, matrices.train)
    fitted = _fit(title, job, variant.method, params, matrices.train)
    result = run_task("evaluate", title, _evaluate, job, matrices, fitted)
    return replace(result, started=started)


def _standardize(job: FoldJob) -> _Matrices:
    train, test = job.dataset.features.iloc[job.fold.train], job.dataset.features.iloc[job.fold.test]
    preprocessor = Preprocessor.fit(train)
    return _Matrices(preprocessor.transform(train), preprocessor.transform(test), preprocessor.source_columns)


def _widths(title: str, job: FoldJob, shaper: Variant, X: np.ndarray) -> tuple[int, ...]:
    fitted = _fit(f"{title} ({shaper.method})", job, shaper.method, shaper.params, X)
    return tuple(report.width for report in fitted.estimator.layers_)


def _fit(title: str, job: FoldJob, method: str, params: dict[str, Any], X: np.ndarray) -> _Fitted:
    estimator = METHODS[method].build(job.seed, **params)
    y = job.dataset.labels[job.fold.train]
    if METHODS[method].closed_form:
        stages = TaskStages(title, job.time_limit)
        history = stages.grow(estimator, X, y)
        return _Fitted(estimator, stages.seconds, history)
    if job.time_limit < math.inf:
        estimator, seconds = run_task("fit", title, fit_within, job.time_limit, job.threads, estimator, X, y)
    else:
        # Unlike that of BLAS, OpenMP's limit belongs to the thread that sets it.
        with _openmp().limit(limits=job.threads):
            estimator, seconds = run_task("fit", title, timed_fit, estimator, X, y)
    return _Fitted(estimator, seconds, list(getattr(estimator, "layers_", [])))


@cache
def _openmp() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="openmp")


def _evaluate(job: FoldJob, matrices: _Matrices, fitted: _Fitted) -> FoldResult:
    estimator, labels = fitted.estimator, job.dataset.labels
    classes, y = np.unique(labels), labels[job.fold.train]
    truth = np.searchsorted(classes, labels[job.fold.test]).astype(np.int32)
    with _openmp().limit(limits=job.threads):
        start = time.perf_counter()
        names = estimator.predict(matrices.test)
        predict_seconds = time.perf_counter() - start
        probabilities = class_probabilities(estimator, matrices.test, classes)
        train_accuracy = float(np.mean(estimator.predict(matrices.train) == y))
    predicted = np.searchsorted(classes, names).astype(np.int32)
    metrics = score_predictions(truth, predicted, probabilities, len(classes))
    metrics |= {"train_accuracy": train_accuracy, "fit_seconds": fitted.seconds, "predict_seconds": predict_seconds}
    layers = [report for report in fitted.history if report.kept]
    if layers:
        metrics |= {name: float(getattr(layers[-1], name)) for name in FINAL_METRICS} | {"depth": len(layers)}
    return FoldResult(
        index=job.fold.index,
        classes=classes.tolist(),
        rows=job.dataset.row_numbers[job.fold.test],
        truth=truth,
        predicted=predicted,
        probabilities=probabilities,
        metrics=metrics,
        history=[plain_report(vars(report)) for report in fitted.history],
        stop_reason=str(estimator.stop_reason_) if hasattr(estimator, "stop_reason_") else None,
        importances=column_importances(estimator, matrices.source_columns),
        views=layer_views(estimator, matrices.train, y, classes.tolist(), job.seed) if layers else [],
        weights=estimator.layer_weights() if layers else [],
        started=0.0,
        finished=time.time(),
    )
