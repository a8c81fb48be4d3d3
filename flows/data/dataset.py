"""A labelled table, read whole and checked."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from .catalog.named import NAMED_SETS, NamedSet, find_named, is_named
from .cells.checks import column_warnings
from .cells.columns import ColumnReader
from .cells.encoders import with_encoders
from .cells.labels import check_classes, has_label, name_classes
from .cells.levels import commonest_spellings
from .cells.roles import assign_roles, label_advice
from .cells.task import check_number, has_number, read_required
from .formats.arrays import as_frame
from .formats.reader import open_table
from .formats.several import is_pattern, matching_files
from .options import ReadOptions
from .row_roles import check_weighed_labels, read_groups, read_times, read_weights
from .sampling import sample_positions
from .schema import Schema
from .structure.copies import find_copies, row_hashes
from .table import Block, Table, count_texts, distinct
from .target import Target
from .text import MISSING, counted, key, quoted

_PACKINGS = (".gz", ".bz2", ".xz", ".zip")


@dataclass(frozen=True, eq=False)
class Dataset:
    """Typed features and labels, which are class names or floats, with what was noticed on the way.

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
    weights: np.ndarray | None = field(default=None, repr=False)
    copies: np.ndarray | None = field(default=None, repr=False)
    """An id for each row that its copies share. None if no row has a copy."""
    split_notes: list[str] = field(default_factory=list)
    """Which group and time were detected, and the flags that change them."""

    @cached_property
    def target(self) -> Target:
        if self.schema.number:
            return Target("regression")
        return Target("classification", tuple(np.unique(self.labels).tolist()))

    @cached_property
    def y(self) -> np.ndarray:
        return self.target.encode(self.labels)

    def as_typed(self) -> pd.DataFrame:
        levels = {name: self.features[name].cat.rename_categories(typed) for name, typed in self.spellings.items()}
        pictures = (column.name for column in self.schema.features if column.kind == "picture")
        paths = {name: self.features[name].map(attrgetter("name"), na_action="ignore") for name in pictures}
        return pd.DataFrame({name: (levels | paths).get(name, column) for name, column in self.features.items()})

    @property
    def class_counts(self) -> dict[str, int]:
        """Without a test file's rows, so that nothing is chosen on them. Empty if the label is a number."""
        classes, y = self.target.classes, self.y[: len(self.y) - self.test_rows]
        return dict(zip(classes, np.bincount(y, minlength=len(classes)).tolist(), strict=True)) if classes else {}

    @property
    def class_totals(self) -> Mapping[str, float]:
        """As `class_counts`, but each row counts by its weight."""
        if self.weights is None or self.target.is_number:
            return self.class_counts
        classes, rows = self.target.classes, slice(len(self.y) - self.test_rows)
        return dict(zip(classes, np.bincount(self.y[rows], self.weights[rows], len(classes)).tolist(), strict=True))

    def as_independent(self) -> Dataset:
        """With every row a case of its own, as a published protocol of plain cross-validation takes them."""
        return self if self.copies is None else replace(self, copies=None, fingerprint=f"{self.fingerprint}-plain")

    @property
    def missing_cells(self) -> int:
        return int(self.features.isna().to_numpy().sum())


def load_dataset(data: Any, options: ReadOptions | None = None, *, to_fit: bool = True) -> Dataset:
    """Read a file, a folder, a pattern, a named set, a data frame or a pair (X, y). Raises InputError.

    Unless it is `to_fit`, pictures need no encoder.
    """
    options = options or ReadOptions()
    if is_named(data := as_frame(data, options)):
        entry = NAMED_SETS[str(data)]
        options = options.model_copy(
            update={"drop": (*options.drop, *(c for c in entry.drop if c not in options.keep))}
        )
        table = open_named(str(data), options)
        block = table.whole()
        return _build(str(data), table, _complete_rows(table, block) if entry.complete_rows_only else block, options)
    table = open_table(data, options)
    folder = table.format.get("format") == "Parquet" and Path(data).expanduser().is_dir()
    return _build(dataset_name(data), table, table.whole(), options, sampled=folder, to_fit=to_fit)


def dataset_name(data: str | Path | pd.DataFrame) -> str:
    if isinstance(data, pd.DataFrame):
        return "table"
    path = Path(data).expanduser()
    if is_pattern(path):
        if len(files := matching_files(path)) == 1:
            return dataset_name(files[0])
        path = next(folder for folder in path.absolute().parents if not is_pattern(folder))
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


def unlabelled_note(count: int, first_rows: list[int], table: Table) -> str:
    return (
        f"Left out for having no label: {counted(count, 'row')} ({table.at(*first_rows[:5])}{', ...' * (count > 5)})."
    )


def is_labelled(cells: pa.Array, schema: Schema) -> np.ndarray:
    return has_number(cells, schema.number) if schema.number else has_label(cells, schema.no_labels)


def labelled_rows(table: Table, block: Block, schema: Schema) -> Block:
    labelled = is_labelled(block.columns[table.columns.index(schema.label)], schema)
    if labelled.all():
        return block
    table.notes.append(unlabelled_note(int((~labelled).sum()), block.row_numbers[~labelled][:5].tolist(), table))
    return block.take(np.flatnonzero(labelled))


def _read_labels(table: Table, block: Block, schema: Schema, options: ReadOptions) -> tuple[np.ndarray, np.ndarray]:
    """The sorted class names and each row's position among them, or no names and each row's number."""
    advice, notes = label_advice(table, schema.label), table.notes
    if schema.number:
        check_number(values := read_required(table, block, schema.number, "label", options), *advice, notes)
        return np.array([]), values
    cells = block.columns[table.columns.index(schema.label)]
    check_classes(counts := count_texts(cells), *advice, options, notes)
    class_of = name_classes(counts, notes)
    texts, which = distinct(cells)
    class_names, class_of_text = np.unique([class_of[text] for text in texts], return_inverse=True)
    return class_names, class_of_text[which]


def _build(
    name: str, table: Table, block: Block, options: ReadOptions, *, sampled: bool = False, to_fit: bool = True
) -> Dataset:
    deciding = block.take(sample_positions(len(block), len(table.columns))) if sampled else block
    roles = assign_roles(table, deciding, options, len(block))
    schema, notes = roles.schema, table.notes
    if to_fit or options.encoder:
        schema = with_encoders(schema, table, roles.features, options.encoder)
    block = labelled_rows(table, block, schema)
    features, reading_warnings = roles.features, roles.reading_warnings
    if len(features) < len(block):
        reader = ColumnReader(table, schema.features, options, settled=True)
        features, reading_warnings = reader.read(block), reader.warnings()

    cells_of = dict(zip(table.columns, block.columns, strict=True))
    class_names, y = _read_labels(table, block, schema, options)
    groups, times = read_groups(table, block, schema), read_times(table, block, schema, options)
    if groups is not None and (alone := int((groups == block.row_numbers).sum())):
        notes.append(f"{counted(alone, 'row')} with no {quoted(schema.group)}: each is a group of its own.")
    if (weights := read_weights(table, block, schema, options)) is not None:
        check_weighed_labels(table.name, schema, y[weights > 0])

    hashes = row_hashes(features)
    notes += reading_warnings + column_warnings(features, y)
    copies = find_copies(features, y, groups, times, hashes=hashes)
    if copies is not None and (repeated := pd.DataFrame({"id": copies, "y": y}).duplicated().to_numpy()).any():
        first = table.at(block.row_numbers[repeated.argmax()])
        notes.append(
            f"{counted(int(repeated.sum()), 'duplicate row')} (first on {first}): they are kept, and the copies of a "
            "row stay on one side of every split."
        )
    given = [each for each in (times, weights) if each is not None]
    fingerprint = _fingerprint(schema, class_names, hashes, y, groups, *given)
    return Dataset(
        name,
        features,
        y if schema.number else class_names[y],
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
        times,
        weights=weights,
        copies=copies,
        split_notes=roles.split_notes,
    )


def _fingerprint(schema: Schema, class_names: np.ndarray, *arrays: np.ndarray | None) -> str:
    described = [schema.label, [(column.name, column.kind) for column in schema.features], class_names.tolist()]
    described += [(name, pin.sha256) for name, pin in schema.encoders.items()]
    digest = hashlib.sha256(json.dumps(described).encode())
    for array in arrays:
        digest.update(b"-" if array is None else array.astype("<f8" if array.dtype.kind == "f" else "<u8").tobytes())
    return digest.hexdigest()
