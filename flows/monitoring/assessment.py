"""The figures of a report, from one pass over the table and a bounded sample of its rows."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ..data.options import ReadOptions
from ..data.profile import ColumnProfile
from ..data.text import counted
from ..errors import InputError
from ..evaluation.metrics import Metric, Predictions, default_metric
from ..evaluation.significance import bootstrap, bootstrap_interval
from ..models.coverage import ReachedCoverage
from ..models.drift import FEWEST_ROWS, ColumnDrift, Spelling
from ..models.labels import judged_by, needs_known_labels, with_known_labels
from ..models.model import Model
from ..models.prediction import PredictedBlocks, scores_in
from ..models.predictor import UncalibratedError
from ..models.reasons import GRID_POINTS, MOST_COLUMNS, Grid, dependence, profiles_of
from .mistakes import Mistake, worst_pictures
from .segments import Segment, worst_segments

COVERAGE = 0.9
MOST_ROWS = 200_000
MOST_CELLS = 20_000_000
VARIED_ROWS = 500
VARIED_PREDICTIONS = 100_000
"""For the importances of all columns together."""
_MOST_RANKED_CLASSES = 10
NO_PROFILE = (
    "The model file has no profile of its training columns, so drift cannot be checked. Train it again for one."
)


@dataclass(frozen=True)
class Score:
    metric: Metric
    value: float
    interval: tuple[float, float] | None
    baseline: float


@dataclass(frozen=True)
class Dependence:
    """The mean score with a column set to each of the grid's values."""

    column: str
    share: float
    profile: ColumnProfile
    grid: Grid
    curve: np.ndarray


@dataclass(frozen=True)
class Assessment:
    model: Model
    rows: int
    predicted: np.ndarray
    answers: Predictions | None
    """Of the sampled rows that have a label. One that the model does not know comes after its classes."""
    scores: list[Score]
    """The model's own metric first, unless it would leave out rows that count as wrong."""
    segments: list[Segment]
    columns: list[Dependence]
    """The most important first."""
    drift: list[ColumnDrift]
    notes: list[str]
    reached: ReachedCoverage | None
    """On all the rows that have a label."""
    mistakes: list[Mistake]

    @property
    def known_answers(self) -> Predictions | None:
        known = self.answers and with_known_labels(self.model.goal, self.answers)
        return known if known and len(known.truth) else None

    @property
    def unknown_labels(self) -> int:
        classes = self.model.target.classes
        return int(np.sum(self.answers.truth == len(classes))) if self.answers and classes else 0

    @property
    def drift_unchecked(self) -> str | None:
        """Why the drift of these rows is not known."""
        if self.model.profile and self.rows < FEWEST_ROWS:
            return f"Drift cannot be checked on {counted(self.rows, 'row')}: it takes at least {FEWEST_ROWS}."
        return None if self.model.profile else NO_PROFILE

    def to_json(self) -> dict[str, Any]:
        return {
            "rows": self.rows,
            "model": {"address": self.model.address, "version": self.model.version},
            "metric": self.model.goal.metric.name,
            "metrics": {score.metric.name: score.value for score in self.scores} or None,
            "intervals": {score.metric.name: score.interval for score in self.scores} or None,
            "baseline": {score.metric.name: score.baseline for score in self.scores} or None,
            "coverage": self.reached and self.reached.share,
            "asked_coverage": self.reached and self.reached.asked,
            "worst_pictures": [each.to_json() for each in self.mistakes],
            "unknown_labels": self.unknown_labels,
            "importances": {each.column: each.share for each in self.columns},
            "drift": [each.to_json() for each in self.drift],
            "segments": [vars(segment) for segment in self.segments],
            "warnings": self.warnings,
        }

    @property
    def warnings(self) -> list[str]:
        drifted = [each.warning for each in self.drift if each.drifted]
        return [*self.notes, *([self.drift_unchecked] if self.drift_unchecked else drifted)]


def assess(model: Model, data: str, options: ReadOptions, coverage: float | None = None) -> Assessment:
    """Without a `coverage`, the usual one is checked if the model can give it."""
    try:
        return _assess(model, data, options, COVERAGE if coverage is None else coverage)
    except UncalibratedError:
        if coverage is not None:
            raise
        return _assess(model, data, options, None)


def _assess(model: Model, data: str, options: ReadOptions, coverage: float | None) -> Assessment:
    blocks = PredictedBlocks(model, data, options, coverage)
    typed, truth, scores = _sample(model, blocks, data)
    notes, known = blocks.warnings(), ~np.isnan(truth)
    answers, measured, segments, mistakes = None, [], [], []
    if blocks.labels.rows and known.any():
        is_number = model.target.is_number
        labels = truth[known] if is_number else truth[known].astype(np.int32)
        answers = Predictions(labels, model.decide(scores[known]), None if is_number else scores[known])
        priced, _ = judged_by(default_metric(model.target.task), model.goal, answers)
        measured, segments = _scores(model, answers), worst_segments(priced, typed[known], answers, blocks.spelled)
        mistakes = worst_pictures(model, typed[known], answers)
    if len(typed) < blocks.rows:
        notes.append(
            f"Drift and coverage are checked on all rows, and all else on a random {counted(len(typed), 'row')}."
        )
    columns = _columns(model, typed, blocks.spelled) if len(model.features) <= MOST_COLUMNS else []
    if not columns:
        notes.append(f"Importances are worked out for at most {MOST_COLUMNS:,} columns, and the model has more.")
    predicted, drift = model.decide(scores), blocks.drift.results() if blocks.rows >= FEWEST_ROWS else []
    reached = blocks.reached if answers else None
    return Assessment(
        model, blocks.rows, predicted, answers, measured, segments, columns, drift, notes, reached, mistakes
    )


def _sample(model: Model, blocks: PredictedBlocks, data: str) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    """Typed columns, labels and scores of the rows that drew the lowest lots, in the order of their lots."""
    most = min(MOST_ROWS, MOST_CELLS // (len(model.features) + len(model.target.classes)))
    random, frames, arrays = np.random.default_rng(0), list[pd.DataFrame](), list[np.ndarray]()

    def lowest() -> tuple[pd.DataFrame, np.ndarray]:
        numbers = np.concatenate(arrays)
        rows = np.argsort(numbers[:, 0])[:most]
        return pd.concat(frames, ignore_index=True).take(rows), numbers[rows]

    for typed, truth, output in blocks.with_inputs():
        frames.append(typed)
        arrays.append(np.column_stack([random.random(len(typed)), truth, scores_in(model, output)]))
        if sum(map(len, arrays)) > 2 * most:
            frames, arrays = ([part] for part in lowest())
    if not blocks.rows:
        raise InputError(f"{data} has no rows of data. Check the export that made it.")
    typed, numbers = lowest()
    # Blocks with different levels come together as text.
    categories = {column.name: "category" for column in model.needed_types if column.kind == "category"}
    return typed.astype(categories), numbers[:, 1], numbers[:, 2:]


def _scores(model: Model, answers: Predictions) -> list[Score]:
    goal, known, scores = model.goal, with_known_labels(model.goal, answers).truth, []
    hides_rows = needs_known_labels(goal.metric) and len(known) < len(answers.truth)
    leading = default_metric(goal.target.task) if hides_rows else goal.metric
    many_classes = goal.positive is None and len(goal.target.classes) > _MOST_RANKED_CLASSES
    for metric in sorted(goal.metrics, key=lambda metric: (metric != leading, metric != goal.metric)):
        each, rows = judged_by(metric, goal, answers)
        if not len(rows.truth):
            scores.append(Score(metric, np.nan, None, np.nan))
            continue
        is_slow = metric.needs == "ranking" and many_classes  # each resample ranks the rows once for each class
        has_interval = len(rows.truth) > 1 and (metric == goal.metric or not is_slow)
        interval = bootstrap_interval(bootstrap(each, rows)) if has_interval else None
        constant = replace(goal, metric=metric).baseline(known if len(known) else np.zeros(1, int), rows.truth)
        scores.append(Score(metric, each.measure(rows), interval, each.measure(constant)))
    return scores


def _columns(model: Model, typed: pd.DataFrame, spelled: Spelling) -> list[Dependence]:
    """Each column takes its values from training, so one that arrives empty still shows how much it is missed."""
    typed = typed.head(int(np.clip(VARIED_PREDICTIONS // (GRID_POINTS * typed.shape[1]), 10, VARIED_ROWS)))
    profiles, found = profiles_of(model), []
    for name in model.features:
        grid = Grid.of(profiles[name])
        if profiles[name].kind == "text":  # the model file keeps no texts
            texts = typed[name].head(GRID_POINTS)
            grid = Grid(texts, np.full(len(texts), 1 / len(texts)))
        curve, moves = dependence(model, typed, name, grid)
        found.append(Dependence(name, float(moves.mean()), spelled(name, profiles[name]), grid, curve))
    total = sum(each.share for each in found) or 1.0
    return sorted((replace(each, share=each.share / total) for each in found), key=lambda each: -each.share)
