"""The pipeline, in order: load, split folds, standardize, solve weights, search σ, check convergence, evaluate.

Each stage is a Prefect task, whose run is named after its `title`. The three in the middle repeat for each layer.
A table with a pretrained encoder goes through one more, `encode`, after it is loaded.
"""

from __future__ import annotations

import operator
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast
from uuid import UUID

from prefect.artifacts import create_progress_artifact, update_progress_artifact

from nikcore.columns.summaries import Summary, merge_summaries, summarize
from nikcore.layerwise.loop import Decision, Rule, Stages, Step
from nikcore.layerwise.report import LayerReport

from ..data.dataset import Dataset
from ..data.embeddings.embed import reporting
from ..data.embeddings.frames import Pins, with_embeddings
from ..data.features.preprocess import Preprocessor
from ..data.given_test import load_with_test
from ..data.options import ReadOptions
from ..data.parts import Part, Selection, TrainingRows
from ..evaluation.goal import Goal
from ..evaluation.metrics import Predictions, default_metric
from ..evaluation.splitters import Fold, Splitter
from ..runtime.launch import current_call
from ..runtime.tasks import FitClock, log_line, opaque, stage
from ..settings.methods import fit_arguments
from .estimators import Fitted


@stage("load")
def load(title: str, data: str, options: ReadOptions, test: str | None = None) -> Dataset:
    """Read a table, and any test file after it, and type the columns. What the caller holds is not read again."""
    if (dataset := current_call().loaded.get(data)) is None:
        dataset = load_with_test(data, test, options)
    return replace(dataset, name=title)


@stage("encode")
def encode(title: str, rows: TrainingRows) -> None:
    """Fill the cache with the embedding of each distinct text and picture. No label is seen, so all folds share it."""
    progress, shown = current_call().progress, 0
    bar = cast(UUID, create_progress_artifact(0, description=f"Encoding {title}"))  # a coroutine only in async code

    def report(done: int, total: int, what: str) -> None:
        nonlocal shown
        progress.encoding(done, total, what)
        if shown != (shown := 5 * (20 * done // total)):
            update_progress_artifact(bar, shown)

    with reporting(report):
        rows.total(partial(_encode, rows.overview.schema.encoders), operator.add)
    update_progress_artifact(bar, 100)


@stage("split-folds")
def split_folds(title: str, dataset: Dataset, splitter: Splitter) -> list[Fold]:
    return splitter.split(dataset)


@dataclass(frozen=True)
class Standardized:
    preprocessor: Preprocessor
    x: Any
    y: Any
    extras: dict[str, Any]
    """The rows' `sample_weight`, `groups` and `times`, where they have them."""


@stage("standardize")
def standardize(
    title: str,
    rows: TrainingRows,
    selection: Selection = None,
    typed: bool = False,
    keep_rows: bool = False,
    merge_copies: bool = False,
) -> Standardized:
    """Learn each column's encoding from the selected rows alone, and apply it to them.

    With `typed`, the columns keep their types and their empty cells, for a method that encodes them itself.
    With `keep_rows`, the encoding may hold rare levels and exact extremes.
    With `merge_copies`, the first of a row's copies gets the weight of them all, and the others none.
    """
    encoders = rows.overview.schema.encoders
    summary = rows.total(partial(_summarize, selection, encoders), merge_summaries)
    preprocessor = Preprocessor.from_summary(summary, typed, keep_rows, encoders)
    return Standardized(preprocessor, *rows.arrays(preprocessor, selection, merge_copies))


@stage("solve-weights")
def solve_weights(title: str, clock: FitClock, rule: Rule, state: Any, step: int) -> Any:
    return clock.inside(rule.solve, state, step)


@stage("search-sigma")
def search_sigma(title: str, clock: FitClock, rule: Rule, state: Any, weights: Any, step: int) -> Step:
    return clock.inside(rule.search, state, weights, step)


@stage("check-convergence")
def check_convergence(
    title: str, clock: FitClock, rule: Rule, history: Sequence[LayerReport], report: LayerReport
) -> Decision:
    decision = clock.inside(rule.check, history, report)
    outcome = ("kept" if decision.keep else "not kept") + (f", stopped: {decision.stop}" if decision.stop else "")
    log_line(f"{title}: σ = {report.sigma:.4g}, H = {report.H:.4f}, {outcome}")
    return decision


@dataclass(frozen=True)
class Evaluation:
    predictions: Predictions
    metrics: dict[str, float]


@stage("evaluate")
def evaluate(title: str, fitted: Fitted, train: Standardized, dataset: Dataset, fold: Fold, goal: Goal) -> Evaluation:
    """Score the test rows under every metric, and the training rows under the task's default one."""
    x = train.preprocessor.transform(dataset.features.iloc[fold.test])
    started = time.perf_counter()
    decisions = fitted.decisions(x, goal)
    times = {"fit_seconds": fitted.seconds, "predict_seconds": time.perf_counter() - started}
    predictions = fitted.predictions(x, dataset.y[fold.test], decisions, goal.target)
    predictions = replace(predictions, weights=None if dataset.weights is None else dataset.weights[fold.test])
    usual = default_metric(goal.target.task)
    known = Predictions(train.y, fitted.decisions(train.x, goal), weights=train.extras.get("sample_weight"))
    on_train = usual.function(known, goal)
    return Evaluation(predictions, goal.score(predictions) | {usual.train_key: on_train} | times)


def grow_network(title: str, network: Any, x: Any, y: Any, clock: FitClock | None = None, **extras: Any) -> Fitted:
    """Fit a network on the loop that its own `fit` runs, with each layer's stages as tasks."""
    clock = clock or FitClock()
    history: list[LayerReport] = []

    def as_task(task: Any) -> Any:
        def call(*args: Any) -> Any:
            layer = 1 + sum(report.kept for report in history)
            return clock.outside(task, f"{title} layer {layer}", clock, *map(opaque, args))

        return call

    stages = Stages(*map(as_task, (solve_weights, search_sigma, check_convergence)))
    for report in network.grow(x, y, stages, **fit_arguments(network, extras)):
        history.append(replace(report, seconds=clock.seconds - sum(earlier.seconds for earlier in history)))
    return Fitted(network, clock.seconds, history)


def _encode(encoders: Pins, part: Part) -> int:
    return len(with_embeddings(part.features, encoders))


def _summarize(selection: Selection, encoders: Pins, part: Part) -> Summary:
    return summarize(with_embeddings(part.where(selection).features, encoders))
