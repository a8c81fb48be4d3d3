"""A test file, read with the types of its training table and put after that table's rows."""

from __future__ import annotations

import hashlib
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..errors import InputError
from .catalog.named import is_named
from .cells.columns import ColumnReader
from .cells.labels import name_classes
from .cells.levels import loose_key
from .cells.roles import find_column
from .cells.task import read_required
from .dataset import Dataset, group_numbers, labelled_rows, open_named
from .formats.reader import open_table
from .options import ReadOptions
from .table import Block, Table, count_texts, distinct, name_key
from .text import counted, key, names


def with_test_rows(dataset: Dataset, data: Any, options: ReadOptions) -> Dataset:
    table = open_named(str(data), options) if is_named(data) else open_table(data, options)
    schema, cells = dataset.schema, table.whole()
    table = replace(table, columns=_as_in_training(table, dataset))
    block = labelled_rows(table, cells, schema)
    if not len(block):
        raise InputError(f"{table.name} has no row with a label, so there is nothing to score. Check its export.")
    # Its decimal mark and date order may be its own, so those of training are only a habit.
    reader = ColumnReader(table, schema.features, options)
    features = reader.read(block)
    reader.check_types_fit()
    if schema.number:
        labels = read_required(table, block, schema.number, "label", options, settled=False)
    else:
        labels = _classes(table, block, dataset)
    groups = times = None
    if dataset.groups is not None:
        group = block.columns[table.columns.index(find_column(str(options.group), table, "--group"))]
        groups = np.concatenate([dataset.groups, group_numbers(group, -block.row_numbers)])
    if dataset.times is not None and schema.time:
        times = np.concatenate(
            [dataset.times, read_required(table, block, schema.time, "time", options, settled=False)]
        )

    both = pd.concat([dataset.features, features], ignore_index=True)
    both = both.astype({column.name: "category" for column in schema.features if column.kind == "category"})
    hashes = pd.util.hash_pandas_object(both, index=False).to_numpy()
    known, new = np.split(hashes, [len(dataset.labels)])
    notes = [*table.notes, *reader.warnings()]
    if copies := int(np.isin(new, known).sum()):
        notes.append(f"{counted(copies, 'row')} repeat the features of a training row, which may raise the scores.")
    parts = (new, pd.util.hash_array(labels.astype(object)), *(part for part in (groups, times) if part is not None))
    return replace(
        dataset,
        features=both,
        labels=np.concatenate([dataset.labels, labels]),
        groups=groups,
        times=times,
        row_numbers=np.concatenate([dataset.row_numbers, block.row_numbers]),
        warnings=[*dataset.warnings, *(f"In the test file: {note}" for note in notes)],
        fingerprint=hashlib.sha256(dataset.fingerprint.encode() + b"".join(map(np.ndarray.tobytes, parts))).hexdigest(),
        test_rows=len(block),
    )


def _as_in_training(table: Table, dataset: Dataset) -> list[str]:
    """The test table's column names, spelt as training's. Without a header on both sides, they go by position."""
    schema = dataset.schema
    if not (table.has_header and schema.has_header) and len(table.columns) == len(schema.columns):
        return schema.columns
    spelt = {name_key(name): name for name in schema.columns if name not in table.columns}
    columns = [name if name in schema.columns else spelt.pop(name_key(name), name) for name in table.columns]
    needed = [*(c.source for c in schema.features), schema.label, *([schema.time.name] if schema.time else [])]
    if lacks := [name for name in dict.fromkeys(needed) if name not in columns]:
        raise InputError(
            f"{table.name} lacks {names(lacks)}, which {dataset.name} has. Give the test file the same columns."
        )
    return columns


def _classes(table: Table, block: Block, dataset: Dataset) -> np.ndarray:
    cells = block.columns[table.columns.index(dataset.label)]
    own = name_classes(count_texts(cells), [])
    exact, loose = ({spell(name): name for name in dataset.target.classes} for spell in (key, loose_key))
    matched = {text: exact.get(key(text)) or loose.get(loose_key(text)) for text in own}
    if not any(matched.values()):
        raise InputError(
            f"{table.name} has the labels {names(own, 4)}, and {dataset.name} has {names(dataset.target.classes, 4)}. "
            "Write them alike."
        )
    if respelt := {text: name for text, name in matched.items() if name and key(text) != key(name)}:
        table.notes.append(f"The labels {names(respelt)} are taken for {names(respelt.values())}.")
    if unseen := [text for text, name in matched.items() if not name]:
        table.notes.append(f"Training has no row of {names(unseen)}, so no method can get those rows right.")
    texts, which = distinct(cells)
    return np.array([matched[text] or own[text] for text in texts])[which]
