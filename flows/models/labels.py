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
from ..evaluation.metrics import Predictions
from .predictor import Predictor


class GivenLabels:
    def __init__(self, model: Predictor, table: Table, options: ReadOptions) -> None:
        self._model, self._table, self._options = model, table, options
        self._position = {spell(name): at for spell in (loose_key, key) for at, name in enumerate(model.target.classes)}
        self._numbers: ColumnReader | None = None
        self._parts: list[Predictions] = []
        self._unknown: dict[str, None] = {}
        self._unknown_rows = 0
        self._unreadable = ""
        self.rows = 0
        """Those whose label is one of the model's classes, or a number."""

    def add(self, block: Block, place: int | None, scores: np.ndarray) -> np.ndarray:
        """Each row's number or position among the classes, and NaN where it has no such label."""
        if place is None or self._unreadable:
            return np.full(len(block), np.nan)
        is_number = self._model.target.is_number
        truth = self._read_numbers(block, place) if is_number else self._read_classes(block, place)
        known = ~np.isnan(truth)
        # Probabilities are kept only for a metric that needs them, since they can outgrow the table.
        kept = scores[known] if self._model.goal.metric.needs in ("ranking", "probabilities") else None
        labels = truth[known] if is_number else truth[known].astype(np.int32)
        self._parts.append(Predictions(labels, self._model.decide(scores[known]), kept))
        self.rows += len(labels)
        return truth

    def score(self) -> dict[str, float]:
        """The model's own metric, and the others that come free with it, by key. Empty without labels."""
        return self._model.goal.score(Predictions.joined(self._parts)) if self.rows else {}

    @property
    def warnings(self) -> list[str]:
        label = quoted(self._model.label)
        if self._unreadable:
            return [f"The labels in {label} could not be read, so the predictions are not scored. {self._unreadable}"]
        if self._unknown:
            rows = counted(self._unknown_rows, "row")
            return [f"The score leaves out {rows} whose {label} is no class of the model: {names(self._unknown, 5)}."]
        return self._numbers.warnings() if self._numbers else []

    def _read_classes(self, block: Block, place: int) -> np.ndarray:
        texts, which = distinct(block.columns[place])
        found = np.array([self._position.get(key(text), self._position.get(loose_key(text), np.nan)) for text in texts])
        unknown = np.isnan(found) & np.array([key(text) not in MISSING for text in texts])
        self._unknown |= dict.fromkeys(texts[at] for at in np.flatnonzero(unknown)[:100])
        self._unknown_rows += int(unknown[which].sum())
        return found[which].astype(float)

    def _read_numbers(self, block: Block, place: int) -> np.ndarray:
        column = self._model.schema.number or ColumnType(self._model.label, "number")
        self._numbers = self._numbers or ColumnReader(replace(self._table, notes=[]), [column], self._options, [place])
        try:
            return self._numbers.read(block)[column.name].to_numpy()
        except InputError as error:
            self._unreadable, self.rows = str(error), 0
            return np.full(len(block), np.nan)
