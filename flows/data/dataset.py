"""A labelled table, read whole and checked."""

from __future__ import annotations

import hashlib
import json
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from .catalog.named import NAMED_SETS, NamedSet, find_named, is_named
from .cells.checks import column_warnings, duplicate_warnings, truncation_warnings
from .cells.columns import ColumnReader
from .cells.labels import check_classes, has_label, name_classes
from .cells.levels import commonest_spellings
from .cells.roles import assign_roles, label_advice
from .formats.reader import open_table
from .options import ReadOptions
from .sampling import sample_positions
from .schema import Schema
from .table import Block, Table, count_texts, distinct
from .target import Target
from .text import MISSING, counted, key, listing, quoted

_PACKINGS = (".gz", ".bz2", ".xz", ".zip")


@dataclass(frozen=True, eq=False)
class Dataset:
    """Typed features and class names, with what was noticed on the way.

    `features` has a float, boolean, datetime, category or str column for each column used. `row_numbers` are lines of
    a text file and rows of anything else, from 1. `fingerprint` changes with the content and not with its format.
    """

    name: str
    features: pd.DataFrame = field(repr=False)
    labels: np.ndarray = field(repr=False)
    label: str
    groups: np.ndarray | None = field(repr=False)
    row_numbers: np.ndarray = field(repr=False)
    warnings: list[str]
    fingerprint: str
    schema: Schema = field(repr=False)
    format: dict[str, str]
    left_out: dict[str, str]
    spellings: dict[str, dict[str, str]] = field(repr=False)
    """Levels in `features` are in lower case. This has the commonest way that each was typed."""
    times: np.ndarray | None = field(default=None, repr=False)
    test_rows: int = 0
    """How many rows, at the end, come from a test file."""

    @cached_property
    def target(self) -> Target:
        return Target("classification", tuple(self.class_counts))

    @cached_property
    def y(self) -> np.ndarray:
        return self.target.encode(self.labels)

    def as_typed(self) -> pd.DataFrame:
        levels = {name: self.features[name].cat.rename_categories(typed) for name, typed in self.spellings.items()}
        return pd.DataFrame({name: levels.get(name, column) for name, column in self.features.items()})

    @property
    def class_counts(self) -> dict[str, int]:
        names, counts = np.unique(self.labels, return_counts=True)
        return dict(zip(names.tolist(), counts.tolist(), strict=True))

    @property
    def missing_cells(self) -> int:
        return int(self.features.isna().to_numpy().sum())


def load_dataset(data: str | Path | pd.DataFrame, options: ReadOptions | None = None) -> Dataset:
    """Read a file, a folder of Parquet files, a named set or a data frame. Raises InputError."""
    options = options or ReadOptions()
    if is_named(data):
        entry = NAMED_SETS[str(data)]
        options = options.model_copy(
            update={"drop": (*options.drop, *(c for c in entry.drop if c not in options.keep))}
        )
        table = open_named(str(data), options)
        block = table.whole()
        return _build(str(data), table, _complete_rows(table, block) if entry.complete_rows_only else block, options)
    table = open_table(data, options)
    folder = not isinstance(data, pd.DataFrame) and Path(data).expanduser().is_dir()
    return _build(dataset_name(data), table, table.whole(), options, sampled=folder)


def dataset_name(data: str | Path | pd.DataFrame) -> str:
    if isinstance(data, pd.DataFrame):
        return "table"
    path = Path(data).expanduser()
    if path.is_dir():
        return path.resolve().name
    return Path(path.stem).stem if path.suffix.lower() in _PACKINGS else path.stem


def open_named(name: str, options: ReadOptions) -> Table:
    entry: NamedSet = NAMED_SETS[name]
    table = open_table(find_named(name), options)
    if entry.columns and not table.has_header and len(entry.columns) == len(table.columns):
        table.notes.clear()
        return replace(table, columns=list(entry.columns), unnamed=frozenset(), has_header=True)
    return table


def _complete_rows(table: Table, block: Block) -> Block:
    incomplete = np.zeros(len(block), dtype=bool)
    for texts, which in map(distinct, block.columns):
        incomplete |= np.array([key(text) in MISSING for text in texts])[which]
    if incomplete.any():
        table.notes.append(f"{counted(int(incomplete.sum()), 'row')} with empty cells are left out, as in the paper.")
    return block.take(np.flatnonzero(~incomplete))


def unlabelled_note(count: int, first_rows: list[int], place: str) -> str:
    shown = listing((f"{row:,}" for row in first_rows[:5]), 5) + (", ..." if count > 5 else "")
    return f"Left out for having no label: {counted(count, 'row')} ({place} {shown})."


def _build(name: str, table: Table, block: Block, options: ReadOptions, *, sampled: bool = False) -> Dataset:
    deciding = block.take(sample_positions(len(block), len(table.columns))) if sampled else block
    roles = assign_roles(table, deciding, options, len(block))
    schema, notes = roles.schema, table.notes
    labelled = has_label(block.columns[table.columns.index(schema.label)])
    if not labelled.all():
        notes.append(unlabelled_note(int((~labelled).sum()), block.row_numbers[~labelled][:5].tolist(), table.place))
        block = block.take(np.flatnonzero(labelled))
    features, reading_warnings = roles.features, roles.reading_warnings
    if len(features) < len(block):
        reader = ColumnReader(table, schema.features, options, settled=True)
        features, reading_warnings = reader.read(block), reader.warnings()

    cells_of = dict(zip(table.columns, block.columns, strict=True))
    cells = cells_of[schema.label]
    counts = count_texts(cells)
    check_classes(counts, *label_advice(table, schema.label), options, notes)
    class_of = name_classes(counts, notes)
    texts, which = distinct(cells)
    class_names, class_of_text = np.unique([class_of[text] for text in texts], return_inverse=True)
    classes = class_of_text[which]
    groups = None
    if roles.group is not None:
        groups = group_numbers(cells_of[roles.group], block.row_numbers)
        if alone := int((groups == block.row_numbers).sum()):
            notes.append(f"{counted(alone, 'row')} with no {quoted(roles.group)}: each is a group of its own.")

    row_hashes = pd.util.hash_pandas_object(features, index=False).to_numpy()
    notes += reading_warnings + column_warnings(features, classes)
    notes += duplicate_warnings(row_hashes, classes, groups, block.row_numbers, table.place)
    notes += truncation_warnings(texts[which[-1]], counts) if table.place == "line" else []
    fingerprint = _fingerprint(schema, class_names, row_hashes, classes, groups)
    return Dataset(
        name,
        features,
        class_names[classes],
        schema.label,
        groups,
        block.row_numbers,
        notes,
        fingerprint,
        schema,
        table.format,
        roles.left_out,
        {
            column.name: commonest_spellings(count_texts(cells_of[column.name]), column)
            for column in schema.features
            if column.kind == "category"
        },
    )


def group_numbers(cells: pa.Array, row_numbers: np.ndarray) -> np.ndarray:
    """A number for each row's group that depends only on the group's name. A row with no group is one of its own."""
    texts, which = distinct(cells)
    keys = np.array([key(text) for text in texts], dtype=object)
    alone = np.array([name in MISSING - {"na"} for name in keys], dtype=bool)[which]
    return np.where(alone, row_numbers, (pd.util.hash_array(keys) >> np.uint64(1)).astype(np.int64)[which])


def _fingerprint(schema: Schema, class_names: np.ndarray, *arrays: np.ndarray | None) -> str:
    described = [schema.label, [(column.name, column.kind) for column in schema.features], class_names.tolist()]
    digest = hashlib.sha256(json.dumps(described).encode())
    for array in arrays:
        digest.update(b"-" if array is None else array.astype("<u8").tobytes())
    return digest.hexdigest()
