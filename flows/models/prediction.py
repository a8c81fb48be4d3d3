"""Predictions for a table of any size, one block of rows at a time and in order."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from ..data.catalog.named import is_named
from ..data.cells.columns import ColumnReader, OddCells
from ..data.cells.levels import loose_key
from ..data.dataset import open_named
from ..data.formats.frames import read_frame
from ..data.formats.reader import open_table
from ..data.options import ReadOptions
from ..data.table import Block, Table, as_text, distinct
from ..data.text import counted, key, listing, quoted
from .matching import known_to, match_columns
from .novelty import novel_cells
from .predictor import Predictor


class Predictions:
    """Iterate once for frames of output rows. The counts and `warnings()` are complete after that."""

    def __init__(self, model: Predictor, data: pd.DataFrame | str | Path, options: ReadOptions) -> None:
        self._model, self._data, self._options = model, data, options
        self._table = _open(model, data, options)
        self._reader: ColumnReader | None = None
        self._novel: dict[str, OddCells] = {}
        self.rows = 0
        self.labelled = 0
        """Rows whose own label, if the table has that column, is one of the model's classes."""
        self.correct = 0

    def __iter__(self) -> Iterator[pd.DataFrame]:
        first = next(self._table.blocks, None)
        if first is None:
            return
        match = match_columns(self._model, self._table, first, self._options)
        self._reader = ColumnReader(self._table, self._model.needed_types, self._options, match.features)
        for block in chain([first], self._table.blocks):
            typed = self._reader.read(block)
            self._reader.check_types_fit()
            self._count_novel(typed, block, dict(zip(self._model.features, match.features, strict=True)))
            probabilities = self._model.probabilities(typed)
            if match.label is not None:
                self._score(block.columns[match.label], probabilities.argmax(axis=1))
            output = self._model.output(probabilities)
            for position, (name, place) in enumerate(match.ids.items()):
                while name in output:
                    name = f"input_{name}"
                output.insert(position, name, self._id_cells(block, place))
            self.rows += len(block)
            yield output

    def warnings(self) -> list[str]:
        found = [*self._table.notes, *(self._reader.warnings() if self._reader else [])]
        kinds = {column.name: column.kind for column in self._model.needed_types}
        for kind, what in (
            ("category", "Categories that were rare or unseen in training are treated alike"),
            ("number", "Numbers far outside the training range are capped"),
        ):
            columns = [
                f"{quoted(name)} ({counted(cells.count, 'cell')}, first {quoted(cells.text)} on "
                f"{self._table.place} {cells.row:,})"
                for name, cells in self._novel.items()
                if kinds[name] == kind
            ]
            found += [f"{what}: {listing(columns, 5)}."] if columns else []
        return found

    def _id_cells(self, block: Block, place: int) -> object:
        if isinstance(self._data, pd.DataFrame):
            return self._data.iloc[block.row_numbers - 1, place].array
        return pd.array(as_text(block.columns[place]), dtype="str")

    def _count_novel(self, typed: pd.DataFrame, block: Block, places: dict[str, int]) -> None:
        for name, novel in novel_cells(self._model.preprocessor, typed).items():
            if novel.any():
                row = int(novel.argmax())
                text = as_text(block.columns[places[name]][row : row + 1])[0].as_py()
                cells = OddCells(int(novel.sum()), int(block.row_numbers[row]), text)
                self._novel[name] = self._novel[name] + cells if name in self._novel else cells

    def _score(self, labels: pa.Array, predicted: np.ndarray) -> None:
        texts, which = distinct(labels)
        number = {spell(name): i for spell in (loose_key, key) for i, name in enumerate(self._model.classes)}
        truth = np.array([number.get(key(text), number.get(loose_key(text), -1)) for text in texts])[which]
        self.labelled += int((truth >= 0).sum())
        self.correct += int((truth == predicted).sum())


def _open(model: Predictor, data: pd.DataFrame | str | Path, options: ReadOptions) -> Table:
    if is_named(data):
        return open_named(str(data), options)
    if not isinstance(data, pd.DataFrame | str | Path):
        data = pd.DataFrame(data)
    if isinstance(data, pd.DataFrame):
        # pandas numbers the columns of an array, or of a file read with header=None, from 0.
        numbered = list(data.columns) == list(range(data.shape[1])) and not {"0", "1"} & set(model.schema.columns)
        return read_frame(data, options, has_header=not numbered)
    return open_table(data, options, known_to(model))
