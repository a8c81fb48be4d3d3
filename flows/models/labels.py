"""The labels that a table to be predicted may hold. They play no part in its predictions, and only score them."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..data.cells.columns import ColumnReader
from ..data.cells.levels import loose_key
from ..data.options import ReadOptions
from ..data.schema import ColumnType
from ..data.table import Block, Table, distinct
from ..data.text import MISSING, counted, key, names, quoted
from ..errors import InputError
from ..evaluation.goal import Goal
from ..evaluation.metrics import Metric, Predictions
from .predictor import Predictor


def needs_known_labels(metric: Metric) -> bool:
    """A model gives no probability to a label that it does not know. Every other metric counts such a row as wrong."""
    return metric.needs in ("ranking", "probabilities")


def with_known_labels(goal: Goal, answers: Predictions) -> Predictions:
    return answers if goal.target.is_number else answers.take(np.flatnonzero(answers.truth < len(goal.target.classes)))


def judged_by(metric: Metric, goal: Goal, answers: Predictions) -> tuple[Goal, Predictions]:
    """The goal and the rows for one metric. An unknown label costs 1, as any class does that was given no price."""
    if needs_known_labels(metric):
        return replace(goal, metric=metric), with_known_labels(goal, answers)
    return replace(goal, metric=metric, costs=goal.costs and (*goal.costs, 1.0)), answers


class GivenLabels:
    def __init__(self, model: Predictor, table: Table, options: ReadOptions) -> None:
        self._model, self._table, self._options = model, table, options
        self._position = {spell(name): at for spell in (loose_key, key) for at, name in enumerate(model.target.classes)}
        self._numbers: ColumnReader | None = None
        self._parts: list[Predictions] = []
        self._unknown: dict[str, None] = {}
        self._unreadable = ""
        self.rows = 0
        """Those that have a label."""
        self.unknown_rows = 0
        """Those of them whose label is no class of the model."""

    def add(self, block: Block, place: int | None, scores: np.ndarray) -> np.ndarray:
        """Each row's number or position among the classes: one past the last if it is unknown, and NaN if empty."""
        if place is None or self._unreadable:
            return np.full(len(block), np.nan)
        is_number = self._model.target.is_number
        truth = self._read_numbers(block, place) if is_number else self._read_classes(block, place)
        known = ~np.isnan(truth)
        # Probabilities are kept only for a metric that needs them, since they can outgrow the table.
        kept = scores[known] if needs_known_labels(self._model.goal.metric) else None
        labels = truth[known] if is_number else truth[known].astype(np.int32)
        self._parts.append(Predictions(labels, self._model.decide(scores[known]), kept))
        self.rows += len(labels)
        return truth

    def score(self) -> dict[str, float]:
        """The model's own metric, and the others that come free with it, by key. Empty without labels."""
        if not self.rows:
            return {}
        goal, answers = self._model.goal, Predictions.joined(self._parts)
        metrics = (each for each in goal.metrics if answers.probabilities is not None or not needs_known_labels(each))
        judged = (judged_by(metric, goal, answers) for metric in metrics)
        return {each.metric.key: each.measure(rows) if len(rows.truth) else np.nan for each, rows in judged}

    @property
    def warnings(self) -> list[str]:
        label = quoted(self._model.label)
        if self._unreadable:
            return [f"The labels in {label} could not be read, so the predictions are not scored. {self._unreadable}"]
        if self._unknown:
            return [
                f"A score of probabilities leaves out {counted(self.unknown_rows, 'row')} whose {label} is no class of "
                f"the model: {names(self._unknown, 5)}. Accuracy and the other scores count such rows as wrong."
            ]
        return self._numbers.warnings() if self._numbers else []

    def _read_classes(self, block: Block, place: int) -> np.ndarray:
        texts, which = distinct(block.columns[place])
        found = np.array([self._position.get(key(text), self._position.get(loose_key(text), np.nan)) for text in texts])
        unknown = np.isnan(found) & np.array([key(text) not in MISSING for text in texts])
        self._unknown |= dict.fromkeys(texts[at] for at in np.flatnonzero(unknown)[:100])
        self.unknown_rows += int(unknown[which].sum())
        return np.where(unknown, len(self._model.target.classes), found)[which].astype(float)

    def _read_numbers(self, block: Block, place: int) -> np.ndarray:
        column = self._model.schema.number or ColumnType(self._model.label, "number")
        self._numbers = self._numbers or ColumnReader(replace(self._table, notes=[]), [column], self._options, [place])
        try:
            return self._numbers.read(block)[column.name].to_numpy()
        except InputError as error:
            self._unreadable, self.rows = str(error), 0
            return np.full(len(block), np.nan)
