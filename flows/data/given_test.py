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
from .cells.task import read_required
from .dataset import Dataset, labelled_rows, load_dataset, open_named
from .formats.reader import open_table
from .options import ReadOptions
from .row_roles import check_weighed_labels, read_groups, read_times, read_weights
from .structure.copies import find_copies, row_hashes
from .table import Block, Table, count_texts, distinct, name_key
from .text import key, names


def load_with_test(data: Any, test: Any, options: ReadOptions) -> Dataset:
    """A table, and any test file after it. The user's file overrules a group that nik detected."""
    dataset = load_dataset(data, options)
    if test is None:
        return dataset
    both, schema = with_test_rows(dataset, test, options), dataset.schema
    if schema.detected and both.groups is not None:
        known, new = np.split(both.groups, [len(dataset.y)])
        if np.isin(new, known).mean() > 0.5:  # the model is for the same shops again, and may learn each one's level
            options = options.model_copy(update={"categorical": (*options.categorical, schema.group)})
            return load_with_test(data, test, options)
    return both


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
    groups, times, weights = _beside_the_features(dataset, table, block, options)

    both = pd.concat([dataset.features, features], ignore_index=True)
    both = both.astype({column.name: "category" for column in schema.features if column.kind == "category"})
    hashes, labels = row_hashes(both), np.concatenate([dataset.labels, labels])
    parts = (hashes, pd.util.hash_array(labels.astype(object)), *(p for p in (groups, times, weights) if p is not None))
    return replace(
        dataset,
        features=both,
        labels=labels,
        groups=groups,
        times=times,
        weights=weights,
        copies=find_copies(both, labels, groups, times, hashes=hashes),
        row_numbers=np.concatenate([dataset.row_numbers, block.row_numbers]),
        warnings=[*dataset.warnings, *(f"In the test file: {note}" for note in [*table.notes, *reader.warnings()])],
        fingerprint=hashlib.sha256(dataset.fingerprint.encode() + b"".join(map(np.ndarray.tobytes, parts))).hexdigest(),
        test_rows=len(block),
    )


def _beside_the_features(dataset: Dataset, table: Table, block: Block, options: ReadOptions) -> list[np.ndarray | None]:
    """The groups, times and weights of both tables. A test file need not have a column that was only detected."""
    schema, groups, times = dataset.schema, -block.row_numbers, np.full(len(block), np.nan)
    if schema.group in table.columns:
        groups = np.asarray(read_groups(table, replace(block, row_numbers=groups), schema))
    if schema.time and schema.time.name in table.columns:
        times = np.asarray(read_times(table, block, schema, options, settled=False))
    weights = read_weights(table, block, schema, options, settled=False)
    if weights is not None and not weights.any():
        check_weighed_labels(table.name, schema, np.array([]))
    pairs = ((dataset.groups, groups), (dataset.times, times), (dataset.weights, weights))
    return [None if known is None else np.append(known, np.asarray(new)) for known, new in pairs]


def _as_in_training(table: Table, dataset: Dataset) -> list[str]:
    """The test table's column names, spelt as training's. Without a header on both sides, they go by position."""
    schema = dataset.schema
    if not (table.has_header and schema.has_header) and len(table.columns) == len(schema.columns):
        return schema.columns
    spelt = {name_key(name): name for name in schema.columns if name not in table.columns}
    columns = [name if name in schema.columns else spelt.pop(name_key(name), name) for name in table.columns]
    needed = [*(c.source for c in schema.features), schema.label, schema.weight and schema.weight.name]
    needed += [] if schema.detected else [schema.group, schema.time and schema.time.name]
    if lacks := [name for name in dict.fromkeys(needed) if name and name not in columns]:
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
