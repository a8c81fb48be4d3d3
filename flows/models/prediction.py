"""Predictions for a table of any size, one block of rows at a time and in order."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from nikcore.columns.cells import TEXT

from ..data.catalog.named import is_named
from ..data.cells.columns import ColumnReader, OddCells
from ..data.cells.levels import TRUTH, commonest_spellings
from ..data.dataset import open_named
from ..data.embeddings.frames import distance_name
from ..data.formats.frames import as_pandas
from ..data.formats.reader import open_table
from ..data.options import ReadOptions
from ..data.profile import ColumnProfile
from ..data.table import Block, as_text, count_texts
from ..data.text import key, names, quoted
from ..errors import InputError
from ..settings.predict import parse_quantiles
from .broken import ExportCheck
from .coverage import ReachedCoverage
from .drift import DriftCheck
from .labels import GivenLabels
from .matching import known_to, match_columns
from .novelty import UNSEEN_LEVELS, novel_cells, novelty_warning
from .predictor import PREDICTION, PROBABILITY, Predictor, Typed
from .reasons import Explainer

QUANTILE = "quantile_"
REASON = "reason_"


class PredictedBlocks:
    """Iterate once for frames of output rows. `rows`, `labels`, `reached`, `drift` and the warnings are then whole."""

    def __init__(
        self,
        model: Predictor,
        data: Any,
        options: ReadOptions,
        coverage: float | None = None,
        explain: int | None = None,
        quantiles: Any = None,
    ) -> None:
        check_coverage(coverage)
        if explain is not None and (isinstance(explain, bool) or not isinstance(explain, Integral) or explain < 1):
            raise InputError(f"--explain takes the number of reasons for each row, such as 3, and not {explain!r}.")
        self._model, self._data, self._options = model, as_pandas(data), options
        self._levels = quantile_levels(model, quantiles)
        self._reasons = min(explain or 0, len(model.features))
        self._table = open_named(data, options) if is_named(data) else open_table(self._data, options, known_to(model))
        self._explainer = Explainer(model) if explain else None
        self._reader: ColumnReader | None = None
        self._novel: dict[str, OddCells] = {}
        self._first_cells: dict[str, pa.Array] = {}
        self.rows = 0
        self.reached = None if coverage is None else ReachedCoverage(coverage)
        self.labels = GivenLabels(model, self._table, options)
        time = model.schema.time.name if model.schema.time else None
        profiled = model.profile.columns if model.profile else {}
        distances = [name for name in map(distance_name, model.schema.encoders) if name in profiled]
        self.drift = DriftCheck(model.profile, [*model.features, *distances], time, self.spelled)

    def __iter__(self) -> Iterator[pd.DataFrame]:
        return self.checked()

    def checked(self, constants: bool = True) -> Iterator[pd.DataFrame]:
        """Raises if the export is broken. While it seems so, output is held back, so that none of it is printed."""
        check, held = ExportCheck(self._model, self._table.name, constants), []
        for typed, _, output in self.with_inputs():
            check.add(typed)
            held.append(output)
            if not check.error():
                yield from held
                held = []
        if error := check.error():
            raise error

    def with_inputs(self) -> Iterator[tuple[pd.DataFrame, np.ndarray, pd.DataFrame]]:
        """For each block: its typed columns, its labels as `GivenLabels.add` gives them, and its output."""
        first = next(self._table.blocks, None)
        if first is None:
            return
        match = match_columns(self._model, self._table, first, self._options)
        places = dict(zip(self._model.features, match.features, strict=True))
        self._first_cells = {name: first.columns[place] for name, place in places.items()}
        self._reader = ColumnReader(self._table, self._model.needed_types, self._options, match.features)
        group = match.ids.get(self._model.schema.group or "")
        for block in chain([first], self._table.blocks):
            typed = self._reader.read(block)
            self._reader.check_types_fit()
            self._check_codes(block, places)
            self._count_novel(typed, block, places)
            groups = () if group is None else as_text(block.columns[group]).to_pylist()
            self.drift.add(self._model.preprocessor.with_distances(typed), groups)
            scores = self._model.scores(typed)
            truth = self.labels.add(block, match.label, scores)
            output = self._output(typed, scores, truth)
            if self._explainer:
                output = output.assign(**self._name_reasons(self._explainer, typed, scores, block, places))
            for position, (name, place) in enumerate(match.ids.items()):
                while name in output:
                    name = f"input_{name}"
                output.insert(position, name, self._id_cells(block, place))
            self.rows += len(block)
            yield typed, truth, output

    def whole(self, constants: bool = True) -> pd.DataFrame:
        if blocks := list(self.checked(constants)):
            return pd.concat(blocks, ignore_index=True) if blocks[1:] else blocks[0]
        reasons = {f"{REASON}{rank + 1}": pd.array([], dtype=TEXT) for rank in range(self._reasons)}
        return self._output(pd.DataFrame(), self._model.scores(pd.DataFrame()), np.zeros(0)).assign(**reasons)

    def spelled(self, name: str, profile: ColumnProfile) -> ColumnProfile:
        """With the levels as this table's first rows write them. The model knows them in lower case."""
        if profile.kind == "boolean":
            typed = {TRUTH.get(key(text)): text for text, _ in count_texts(self._first_cells[name]).most_common()[::-1]}
            return replace(profile, truths=(typed.get(0, profile.truths[0]), typed.get(1, profile.truths[1])))
        if profile.kind != "category":
            return profile
        column = next(column for column in self._model.schema.features if column.name == name)
        texts = commonest_spellings(count_texts(self._first_cells[name]), column)
        return replace(profile, values=[texts.get(str(level), str(level)) for level in profile.values])

    def drift_warnings(self) -> list[str]:
        drifted = [drift for drift in self.drift.results() if drift.drifted]
        more = [f"Drift: {names((drift.column for drift in drifted[10:]), 50)} changed too."] * (len(drifted) > 10)
        return [*(drift.warning for drift in drifted[:10]), *more]

    def warnings(self) -> list[str]:
        """About how the table was read, and about single cells."""
        found = [*self._table.notes, *(self._reader.warnings() if self._reader else []), *self.labels.warnings]
        kinds = {column.name: column.kind for column in self._model.needed_types}
        far = "may get poor predictions" if self._model.preprocessor.typed else "are capped"
        for kind, what in (("category", UNSEEN_LEVELS), ("number", f"Numbers far outside the training range {far}")):
            if novel := {name: cells for name, cells in self._novel.items() if kinds[name] == kind}:
                found.append(novelty_warning(what, novel, self._table.at))
        return found

    def _output(self, typed: pd.DataFrame, scores: np.ndarray, truth: np.ndarray) -> pd.DataFrame:
        covering = None
        if self.reached:
            self.reached.add(covering := self._model.covering(typed, scores, self.reached.asked), truth)
        quantiles = quantile_columns(self._model, typed, scores, self._levels)
        return pd.DataFrame(self._model.output(scores, covering) | quantiles)

    def _id_cells(self, block: Block, place: int) -> object:
        if isinstance(self._data, pd.DataFrame):
            return self._data.iloc[block.row_numbers - 1, place].array
        return pd.array(as_text(block.columns[place]), dtype=TEXT)

    def _check_codes(self, block: Block, places: dict[str, int]) -> None:
        """pandas makes floats of whole numbers beside an empty cell, and a float keeps only 15 digits of a code."""
        for column in self._model.needed_types:
            cells = block.columns[places[column.name]]
            if column.kind != "category" or not pa.types.is_floating(cells.type):
                continue
            is_long = (np.abs(cells.to_numpy(zero_copy_only=False)) > 2**53).any()
            if is_long and any(
                level.isdigit() and len(level) > 15 for level in self._model.preprocessor.levels[column.name]
            ):
                raise InputError(
                    f"{self._table.name}: the codes in column {quoted(column.name)} came as floats, which have lost "
                    "their last digits. Give them as text."
                )

    def _count_novel(self, typed: pd.DataFrame, block: Block, places: dict[str, int]) -> None:
        for name, novel in novel_cells(self._model.preprocessor, typed).items():
            if novel.any():
                row = int(novel.argmax())
                text = as_text(block.columns[places[name]][row : row + 1])[0].as_py()
                cells = OddCells(int(novel.sum()), int(block.row_numbers[row]), text)
                self._novel[name] = self._novel[name] + cells if name in self._novel else cells

    def _name_reasons(
        self, explainer: Explainer, typed: pd.DataFrame, scores: np.ndarray, block: Block, places: dict[str, int]
    ) -> dict[str, Any]:
        def values(name: str, rows: np.ndarray) -> list[str]:
            return list(as_text(block.columns[places[name]].take(rows)).to_pylist())

        reasons = explainer.reasons(typed, scores, self._reasons, values)
        return {f"{REASON}{rank + 1}": pd.array(texts, dtype=TEXT) for rank, texts in enumerate(reasons.T)}


def check_coverage(coverage: Any) -> None:
    if coverage is not None and not (isinstance(coverage, int | float | np.floating) and 0 < coverage < 1):
        raise InputError(f"The coverage must lie between 0 and 1, as in 0.9 for 90%, and {coverage!r} does not.")


def quantile_levels(model: Predictor, quantiles: Any) -> list[float]:
    if quantiles is None:
        return []
    if not model.target.is_number:
        raise InputError(
            f"Quantiles are for a number, and {quoted(model.label)} has classes. --coverage gives the plausible ones."
        )
    try:
        return parse_quantiles(quantiles)
    except ValueError as error:
        raise InputError(str(error)) from None


def quantile_columns(model: Predictor, typed: Typed, scores: np.ndarray, levels: list[float]) -> dict[str, Any]:
    columns = model.quantiles(typed, scores, levels).T if levels else ()
    return {f"{QUANTILE}{level}": column for level, column in zip(levels, columns, strict=True)}


def scores_in(model: Predictor, output: pd.DataFrame) -> np.ndarray:
    """What `model.scores` gives for the rows of this output."""
    return output[[PROBABILITY + name for name in model.target.classes] or [PREDICTION]].to_numpy()
