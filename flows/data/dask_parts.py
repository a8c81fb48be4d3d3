"""A folder of Parquet files as training rows on Dask workers. Only sums and one bounded sample come back.

The files are typed once and encoded once. The workers keep both forms, and spill to disk what they cannot hold.
"""

from __future__ import annotations

import hashlib
import operator
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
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
from .cells.encoders import with_encoders
from .cells.labels import check_classes, name_classes
from .cells.roles import assign_roles, label_advice
from .cells.task import check_number, read_required
from .dataset import is_labelled, unlabelled_note
from .features.preprocess import Preprocessor
from .formats.parquet import ParquetLayout, Piece
from .options import ReadOptions
from .parts import Overview, Part, Selection, Total, is_usable
from .row_roles import check_weighed_labels, read_groups, read_times, read_weights
from .sampling import sample_positions
from .schema import Schema
from .structure.copies import find_copies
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
        schema, options, table = self.schema, self.options, self.layout.table()
        if schema.number:
            texts, y = None, read_required(table, block, schema.number, "label", options)
        else:
            texts, y = distinct(self.cells(block, schema.label))
        groups, times = read_groups(table, block, schema), read_times(table, block, schema, options)
        features, weights = reader.read(block), read_weights(table, block, schema, options)
        return _TypedBlock(Part(features, y, groups, times, weights, find_copies(features, y, groups, times)), texts)


@dataclass(frozen=True)
class _Survey:
    rows: int
    labels: Counter[str]
    first_unlabelled: list[int]
    unreadable: dict[str, OddCells]
    digest: bytes
    has_copies: bool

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
            self.has_copies or other.has_copies,
        )


class RowsOnDask:
    """Types and ids are decided from the same sample as when the folder is read whole, so both give one model."""

    def __init__(self, name: str, layout: ParquetLayout, options: ReadOptions) -> None:
        table, sample = _sample(layout)
        roles = assign_roles(table, sample, options, layout.rows)
        roles = replace(roles, schema=with_encoders(roles.schema, table, roles.features, options.encoder))
        reading = _PieceReader(replace(layout, pieces=[]), roles.schema, options)
        read = _for_each(partial(_read, reading), layout.pieces)
        kept = dask.persist(*(both[0] for both in read), _added([both[1] for both in read], _Survey.__add__))
        self._pieces, survey = kept[:-1], kept[-1].compute()

        self._has_copies, notes = survey.has_copies, table.notes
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
        totals: Mapping[str, float] = counts
        if roles.schema.weight:
            check_weighed_labels(table.name, roles.schema, self.total(_weighed_extremes, np.append))
            sums: np.ndarray = self.total(partial(_class_totals, len(counts)), operator.add)
            totals = dict(zip(counts, sums.tolist(), strict=True))
        known = (name, roles.schema, target, survey.rows, counts, survey.digest.hex())
        self.overview = Overview(*known, notes, part, totals, roles.split_notes)

    def total(self, function: Callable[[Part], Total], add: Callable[[Total, Total], Total]) -> Total:
        return _added(self._map(partial(_total_of_parts, function, add)), add).compute()

    def arrays(
        self, preprocessor: Preprocessor, selection: Selection, merge_copies: bool = False
    ) -> tuple[Any, da.Array, dict[str, Any]]:
        schema, sample, name = self.overview.schema, self.overview.sample, uuid4().hex
        extras_of = partial(Part.extras, schema=schema, merge_copies=merge_copies and self._has_copies)
        encoded = self._map(partial(_encode, preprocessor, selection, extras_of))
        examples = {"y": sample.y} | extras_of(sample)

        def chunks(field: str, *column: int) -> list[Any]:
            # Kept under the keys of an array's chunks, so that no pass needs a task to find them.
            take = dask.delayed(operator.getitem)
            return [
                take(each, field, dask_key_name=(f"{field}-{name}", at, *column)) for at, each in enumerate(encoded)
            ]

        xs, columns = dask.persist(chunks("x", 0), {field: chunks(field) for field in examples})
        sizes = dask.compute(*map(dask.delayed(len), columns["y"]))
        extras = {field: _array_of(columns[field], (sizes,), example.dtype) for field, example in examples.items()}
        y = extras.pop("y")
        extras = {field: values for field, values in extras.items() if is_usable(field, values)}
        if not preprocessor.typed:
            return _array_of(xs, (sizes, (len(preprocessor.source_columns),)), np.float32), y, extras
        import dask.dataframe as dd

        meta = preprocessor.transform(sample.features[:0])
        return dd.from_delayed(list(compress(xs, sizes)), meta, verify_meta=False), y, extras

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


def _weighed_extremes(part: Part) -> np.ndarray:
    return _extremes(part.take(np.flatnonzero(np.asarray(part.weights))))


def _class_totals(classes: int, part: Part) -> np.ndarray:
    return np.bincount(part.y, part.weights, classes) if classes else np.zeros(0)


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
    has_copies = any(block.part.copies is not None for block in blocks)
    return blocks, _Survey(rows, labels, unlabelled[:5], reader.unreadable, digest.digest(), has_copies)


def _of_parts(function: Callable[[list[Part]], Any], class_numbers: dict[str, int], blocks: list[_TypedBlock]) -> Any:
    return function([block.numbered(class_numbers) for block in blocks])


def _total_of_parts(
    function: Callable[[Part], Total], add: Callable[[Total, Total], Total], parts: list[Part]
) -> Total:
    return reduce(add, map(function, parts))


def _encode(
    preprocessor: Preprocessor, selection: Selection, extras_of: Callable[[Part], Any], parts: list[Part]
) -> dict[str, Any]:
    parts = [part.where(selection) for part in parts]
    encoded = [preprocessor.transform(part.features) for part in parts]
    columns = [{"y": part.y} | extras_of(part) for part in parts]
    joined = {field: np.concatenate([each[field] for each in columns]) for field in columns[0]}
    if not preprocessor.typed:
        # The columns are standardised, so float32 loses nothing that a fit uses, and halves what each pass reads.
        return joined | {"x": np.concatenate(encoded, dtype=np.float32)}
    # Categories with different levels are joined as strings.
    categories = dict.fromkeys(encoded[0].select_dtypes("category"), "category")
    return joined | {"x": pd.concat(encoded, ignore_index=True).astype(categories)}
