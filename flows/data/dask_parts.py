"""A folder of Parquet files as training rows on Dask workers. Only sums and one bounded sample come back.

The files are typed once and encoded once. The workers keep both forms, and spill to disk what they cannot hold.
"""

from __future__ import annotations

import hashlib
import operator
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from itertools import compress
from typing import Any
from uuid import uuid4

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pyarrow as pa
from dask.sizeof import sizeof

from .cells.checks import column_warnings
from .cells.columns import ColumnReader, OddCells
from .cells.labels import check_classes, name_classes
from .cells.roles import assign_roles, label_advice
from .cells.task import check_number, read_required
from .dataset import group_numbers, is_labelled, unlabelled_note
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
class _TypedBlock:
    """Classes are known only once every piece is read, so until then `part.y` holds positions in `labels`."""

    part: Part
    labels: list[str] | None
    """None for a number."""

    def numbered(self, class_numbers: dict[str, int]) -> Part:
        if self.labels is None:
            return self.part
        numbers = np.array([class_numbers[text] for text in self.labels], dtype=np.int32)
        return replace(self.part, y=numbers[self.part.y])


@sizeof.register(_TypedBlock)
def _size(block: _TypedBlock) -> int:
    """Dask spills only what it knows to be large."""
    return sizeof(list(vars(block.part).values()))


@dataclass(frozen=True)
class _PieceReader:
    """All that a worker needs to turn a piece into parts."""

    layout: ParquetLayout
    """Without its pieces."""
    schema: Schema
    group: str | None
    options: ReadOptions

    def reader(self) -> ColumnReader:
        return ColumnReader(self.layout.table(), self.schema.features, self.options, settled=True)

    @cached_property
    def _columns(self) -> list[str]:
        return self.layout.table().columns

    def cells(self, block: Block, column: str) -> Any:
        return block.columns[self._columns.index(column)]

    def labelled(self, block: Block) -> Block:
        has = is_labelled(self.cells(block, self.schema.label), self.schema)
        return block if has.all() else block.take(np.flatnonzero(has))

    def typed(self, block: Block, reader: ColumnReader) -> _TypedBlock:
        """`block` holds labelled rows."""
        schema, required = self.schema, partial(read_required, self.layout.table(), block, options=self.options)
        texts, y = (
            (None, required(schema.number, "label")) if schema.number else distinct(self.cells(block, schema.label))
        )
        groups = None if self.group is None else group_numbers(self.cells(block, self.group), block.row_numbers)
        times = required(schema.time, "time") if schema.time else None
        return _TypedBlock(Part(reader.read(block), y, groups, times), texts)


@dataclass(frozen=True)
class _Survey:
    rows: int
    labels: Counter[str]
    first_unlabelled: list[int]
    unreadable: dict[str, OddCells]
    digest: bytes

    def __add__(self, other: _Survey) -> _Survey:
        both = {
            name: cells + other.unreadable[name] for name, cells in self.unreadable.items() if name in other.unreadable
        }
        return _Survey(
            self.rows + other.rows,
            self.labels + other.labels,
            (self.first_unlabelled + other.first_unlabelled)[:5],
            self.unreadable | other.unreadable | both,
            hashlib.sha256(self.digest + other.digest).digest(),
        )


class RowsOnDask:
    """Types and ids are decided from the same sample as when the folder is read whole, so both give one model."""

    def __init__(self, name: str, layout: ParquetLayout, options: ReadOptions) -> None:
        table, sample = _sample(layout)
        roles = assign_roles(table, sample, options, layout.rows)
        reading = _PieceReader(replace(layout, pieces=[]), roles.schema, roles.group, options)
        read = _for_each(partial(_read, reading), layout.pieces)
        kept = dask.persist(*(both[0] for both in read), _added([both[1] for both in read], _Survey.__add__))
        self._pieces, survey = kept[:-1], kept[-1].compute()

        notes = table.notes
        if unlabelled := layout.rows - survey.rows:
            notes.append(unlabelled_note(unlabelled, survey.first_unlabelled, table))
        advice, counts = label_advice(table, roles.schema.label), dict[str, int]()
        self._class_numbers: dict[str, int] = {}
        if not roles.schema.number:
            check_classes(survey.labels, *advice, options, notes)
            counts, self._class_numbers = _number_classes(survey.labels, notes)
        part = reading.typed(reading.labelled(sample), reading.reader()).numbered(self._class_numbers)
        if roles.schema.number:
            # A rare value may be missing from the sample.
            is_varied = len(np.unique(part.y)) > 1
            check_number(part.y if is_varied else self.total(_extremes, np.append), *advice, notes)

        reader = reading.reader()
        reader.unreadable = survey.unreadable
        notes += reader.warnings() + column_warnings(part.features, part.y)
        target = Target("regression" if roles.schema.number else "classification", tuple(counts))
        self.overview = Overview(name, roles.schema, target, survey.rows, counts, survey.digest.hex(), notes, part)

    def total(self, function: Callable[[Part], Total], add: Callable[[Total, Total], Total]) -> Total:
        return _added(self._map(partial(_total_of_parts, function, add)), add).compute()

    def arrays(self, preprocessor: Preprocessor, selection: Selection) -> tuple[Any, da.Array]:
        pairs, name = self._map(partial(_encode, preprocessor, selection)), uuid4().hex
        # Kept under the keys of an array's chunks, so that no pass needs a task to find them.
        take, sample = dask.delayed(operator.getitem), self.overview.sample
        xs, ys = dask.persist(
            [take(pair, 0, dask_key_name=(f"x-{name}", at, 0)) for at, pair in enumerate(pairs)],
            [take(pair, 1, dask_key_name=(f"y-{name}", at)) for at, pair in enumerate(pairs)],
        )
        sizes = dask.compute(*map(dask.delayed(len), ys))
        y = _array_of(ys, (sizes,), sample.y.dtype)
        if not preprocessor.typed:
            return _array_of(xs, (sizes, (len(preprocessor.source_columns),)), np.float32), y
        import dask.dataframe as dd

        meta = preprocessor.transform(sample.features[:0])
        return dd.from_delayed(list(compress(xs, sizes)), meta, verify_meta=False), y

    def _map(self, function: Callable[[list[Part]], Any]) -> list[Any]:
        shared = dask.delayed(partial(_of_parts, function, self._class_numbers), traverse=False)
        return [dask.delayed(operator.call)(shared, piece) for piece in self._pieces]


def _array_of(chunks: Sequence[Any], sizes: tuple[tuple[int, ...], ...], dtype: Any) -> da.Array:
    return da.Array({chunk.key: chunk.dask[chunk.key] for chunk in chunks}, chunks[0].key[0], sizes, dtype)


def _number_classes(labels: Counter[str], notes: list[str]) -> tuple[dict[str, int], dict[str, int]]:
    """The rows of each class in sorted order, and the class number of each spelling."""
    class_of = name_classes(labels, notes)
    counts = dict.fromkeys(sorted(set(class_of.values())), 0)
    for text, count in labels.items():
        counts[class_of[text]] += count
    number = {name: position for position, name in enumerate(counts)}
    return counts, {text: number[name] for text, name in class_of.items()}


def _extremes(part: Part) -> np.ndarray:
    return np.array([part.y.min(), part.y.max()] if len(part.y) else [])


def _added(terms: Sequence[Any], add: Callable[[Any, Any], Any]) -> Any:
    while len(terms) > 1:
        terms = [dask.delayed(partial(reduce, add))(terms[at : at + _FAN_IN]) for at in range(0, len(terms), _FAN_IN)]
    return terms[0]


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


def _read(reading: _PieceReader, piece: Piece) -> tuple[list[_TypedBlock], _Survey]:
    reader, digest, blocks = reading.reader(), hashlib.sha256(), []
    labels: Counter[str] = Counter()
    unlabelled: list[int] = []
    for whole in piece.blocks():
        block = reading.labelled(whole)
        unlabelled += np.setdiff1d(whole.row_numbers, block.row_numbers, assume_unique=True)[:5].tolist()
        if not reading.schema.number:
            labels += count_texts(reading.cells(block, reading.schema.label))
        blocks.append(typed := reading.typed(block, reader))
        digest.update(pd.util.hash_pandas_object(typed.part.features, index=False).to_numpy().tobytes())
        y = typed.part.y
        digest.update((y if typed.labels is None else pd.util.hash_array(np.array(typed.labels, object))[y]).tobytes())
    rows = sum(len(block.part.y) for block in blocks)
    return blocks, _Survey(rows, labels, unlabelled[:5], reader.unreadable, digest.digest())


def _of_parts(function: Callable[[list[Part]], Any], class_numbers: dict[str, int], blocks: list[_TypedBlock]) -> Any:
    return function([block.numbered(class_numbers) for block in blocks])


def _total_of_parts(
    function: Callable[[Part], Total], add: Callable[[Total, Total], Total], parts: list[Part]
) -> Total:
    return reduce(add, map(function, parts))


def _encode(preprocessor: Preprocessor, selection: Selection, parts: list[Part]) -> tuple[Any, np.ndarray]:
    parts = [part.where(selection) for part in parts]
    encoded, y = [preprocessor.transform(part.features) for part in parts], np.concatenate([part.y for part in parts])
    if not preprocessor.typed:
        # The columns are standardised, so float32 loses nothing that a fit uses, and halves what each pass reads.
        return np.concatenate(encoded, dtype=np.float32), y
    # Categories with different levels are joined as strings.
    categories = dict.fromkeys(encoded[0].select_dtypes("category"), "category")
    return pd.concat(encoded, ignore_index=True).astype(categories), y
