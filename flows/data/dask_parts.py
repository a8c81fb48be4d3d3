"""A folder of Parquet files as training rows on Dask workers. Only sums and one bounded sample come back."""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial, reduce
from typing import Any

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pyarrow as pa

from .cells.checks import column_warnings
from .cells.columns import ColumnReader, OddCells
from .cells.labels import check_classes, has_label, name_classes
from .cells.roles import assign_roles, label_advice
from .dataset import group_numbers, unlabelled_note
from .features.preprocess import Preprocessor
from .formats.parquet import ParquetLayout, Piece
from .options import ReadOptions
from .parts import Overview, Part, Selection, Total
from .sampling import sample_positions
from .schema import Schema
from .table import Block, Table, count_texts, distinct
from .target import Target

_FAN_IN = 8


@dataclass(frozen=True)
class _Recipe:
    """All that a worker needs to turn a piece into parts."""

    layout: ParquetLayout
    """Without its pieces."""
    schema: Schema
    group: str | None
    options: ReadOptions
    class_numbers: dict[str, int] = field(default_factory=dict)

    def reader(self) -> ColumnReader:
        return ColumnReader(self.layout.table(), self.schema.features, self.options, settled=True)

    @cached_property
    def _columns(self) -> list[str]:
        return self.layout.table().columns

    def cells(self, block: Block, column: str) -> Any:
        return block.columns[self._columns.index(column)]

    def labelled(self, block: Block) -> Block:
        has = has_label(self.cells(block, self.schema.label))
        return block if has.all() else block.take(np.flatnonzero(has))

    def part(self, block: Block) -> Part:
        block = self.labelled(block)
        texts, which = distinct(self.cells(block, self.schema.label))
        classes = np.array([self.class_numbers[text] for text in texts], dtype=np.int64)[which]
        groups = None if self.group is None else group_numbers(self.cells(block, self.group), block.row_numbers)
        return Part(self.reader().read(block), classes, groups)

    def parts(self, piece: Piece) -> Iterator[Part]:
        return map(self.part, piece.blocks())


@dataclass(frozen=True)
class _Survey:
    labels: Counter[str]
    first_unlabelled: list[int]
    unreadable: dict[str, OddCells]
    digest: bytes

    def __add__(self, other: _Survey) -> _Survey:
        both = {
            name: cells + other.unreadable[name] for name, cells in self.unreadable.items() if name in other.unreadable
        }
        return _Survey(
            self.labels + other.labels,
            (self.first_unlabelled + other.first_unlabelled)[:5],
            self.unreadable | other.unreadable | both,
            hashlib.sha256(self.digest + other.digest).digest(),
        )


class RowsOnDask:
    """Types and ids are decided from the same sample as when the folder is read whole, so both give one model."""

    def __init__(self, name: str, layout: ParquetLayout, options: ReadOptions) -> None:
        self._pieces = layout.pieces
        table, sample = _sample(layout)
        roles = assign_roles(table, sample, options, layout.rows)
        recipe = _Recipe(replace(layout, pieces=[]), roles.schema, roles.group, options)
        survey = self._sum(partial(_survey, recipe), _Survey.__add__)

        notes = table.notes
        if unlabelled := layout.rows - survey.labels.total():
            notes.append(unlabelled_note(unlabelled, survey.first_unlabelled, table))
        check_classes(survey.labels, *label_advice(table, roles.schema.label), options, notes)
        class_of = name_classes(survey.labels, notes)
        counts = dict.fromkeys(sorted(set(class_of.values())), 0)
        for text, count in survey.labels.items():
            counts[class_of[text]] += count
        number = {class_name: position for position, class_name in enumerate(counts)}
        self._recipe = replace(recipe, class_numbers={text: number[class_of[text]] for text in class_of})

        part, reader = self._recipe.part(sample), recipe.reader()
        reader.unreadable = survey.unreadable
        notes += reader.warnings() + column_warnings(part.features, part.y)
        self.overview = Overview(
            name,
            roles.schema,
            Target("classification", tuple(counts)),
            survey.labels.total(),
            counts,
            survey.digest.hex(),
            notes,
            part,
        )

    def total(self, function: Callable[[Part], Total], add: Callable[[Total, Total], Total]) -> Total:
        return self._sum(partial(_total_of_piece, self._recipe, function, add), add)

    def arrays(self, preprocessor: Preprocessor, selection: Selection) -> tuple[da.Array, da.Array]:
        sizes = dask.compute(*_for_each(partial(_count, self._recipe, selection), self._pieces))
        filled = [(piece, size) for piece, size in zip(self._pieces, sizes, strict=True) if size]
        width = len(preprocessor.source_columns)
        # Nothing is persisted: each pass reads the pieces again, so workers need no disk as large as the table.
        pairs = _for_each(partial(_encode, self._recipe, preprocessor, selection), filled)
        x = [da.from_delayed(pair[0], (size, width), np.float64) for pair, (_, size) in zip(pairs, filled, strict=True)]
        y = [da.from_delayed(pair[1], (size,), np.int64) for pair, (_, size) in zip(pairs, filled, strict=True)]
        return da.concatenate(x), da.concatenate(y)

    def _sum(self, function: Callable[[Piece], Total], add: Callable[[Total, Total], Total]) -> Total:
        terms = _for_each(function, self._pieces)
        while len(terms) > 1:
            terms = [
                dask.delayed(partial(reduce, add))(terms[at : at + _FAN_IN]) for at in range(0, len(terms), _FAN_IN)
            ]
        return terms[0].compute()


def _for_each(function: Callable[[Any], Any], items: list[Any]) -> list[Any]:
    # As a node of its own, the function reaches each worker once. An item goes in a partial, which Dask leaves whole.
    shared = dask.delayed(function, traverse=False)
    return [dask.delayed(partial(_read_piece, item), pure=False)(shared) for item in items]


def _read_piece(item: Any, function: Callable[[Any], Any]) -> Any:
    """Dask groups tasks by name, and paces the first of a graph only if no later task shares theirs."""
    result = function(item)
    # Arrow would keep several times a piece's size, which Dask can neither see nor spill.
    pa.default_memory_pool().release_unused()
    return result


def _sample(layout: ParquetLayout) -> tuple[Table, Block]:
    wanted = sample_positions(layout.rows, len(layout.header)) + 1
    ends = np.searchsorted(wanted, [piece.first_row + piece.rows for piece in layout.pieces], side="right")
    shares = [(piece, rows) for piece, rows in zip(layout.pieces, np.split(wanted, ends), strict=False) if len(rows)]
    picked = dask.compute(*_for_each(_pick, shares))
    table = layout.table(block for blocks in picked for block in blocks)
    return table, table.whole()


def _pick(share: tuple[Piece, np.ndarray]) -> list[Block]:
    piece, rows = share
    return [block.take(np.flatnonzero(np.isin(block.row_numbers, rows))) for block in piece.blocks()]


def _survey(recipe: _Recipe, piece: Piece) -> _Survey:
    reader, digest = recipe.reader(), hashlib.sha256()
    labels: Counter[str] = Counter()
    unlabelled: list[int] = []
    for whole in piece.blocks():
        block = recipe.labelled(whole)
        unlabelled += np.setdiff1d(whole.row_numbers, block.row_numbers, assume_unique=True)[:5].tolist()
        cells = recipe.cells(block, recipe.schema.label)
        labels += count_texts(cells)
        texts, which = distinct(cells)
        digest.update(pd.util.hash_pandas_object(reader.read(block), index=False).to_numpy().tobytes())
        digest.update(pd.util.hash_array(np.array(texts, dtype=object))[which].tobytes())
    return _Survey(labels, unlabelled[:5], reader.unreadable, digest.digest())


def _total_of_piece(
    recipe: _Recipe, function: Callable[[Part], Total], add: Callable[[Total, Total], Total], piece: Piece
) -> Total:
    return reduce(add, map(function, recipe.parts(piece)))


def _count(recipe: _Recipe, selection: Selection, piece: Piece) -> int:
    if selection is None:
        return sum(len(recipe.labelled(block)) for block in piece.blocks())
    return sum(int(selection(part).sum()) for part in recipe.parts(piece))


def _encode(
    recipe: _Recipe, preprocessor: Preprocessor, selection: Selection, sized: tuple[Piece, int]
) -> tuple[np.ndarray, np.ndarray]:
    piece, size = sized
    x, y = np.empty((size, len(preprocessor.source_columns))), np.empty(size, np.int64)
    start = 0
    for part in (part.where(selection) for part in recipe.parts(piece)):
        rows = slice(start, start := start + len(part.y))
        x[rows], y[rows] = preprocessor.transform(part.features), part.y
    return x, y
