"""Each row's group, time and weight, read the same way in memory, on Dask and from a test file."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from ..errors import InputError
from .cells.task import read_required
from .options import ReadOptions
from .schema import Schema
from .table import Block, Table, distinct
from .text import MISSING, key, quoted


def read_groups(table: Table, block: Block, schema: Schema) -> np.ndarray | None:
    if schema.group is None:
        return None
    return group_numbers(block.columns[table.columns.index(schema.group)], block.row_numbers)


def group_numbers(cells: pa.Array, row_numbers: np.ndarray) -> np.ndarray:
    """A number for each row's group that depends only on the group's name. A row with no group is one of its own."""
    texts, which = distinct(cells)
    keys = np.array([key(text) for text in texts], dtype=object)
    alone = np.array([name in MISSING - {"na"} for name in keys], dtype=bool)[which]
    return np.where(alone, row_numbers, (pd.util.hash_array(keys) >> np.uint64(1)).astype(np.int64)[which])


def read_times(
    table: Table, block: Block, schema: Schema, options: ReadOptions, settled: bool = True
) -> np.ndarray | None:
    """Dates are seconds."""
    if schema.time is None:
        return None
    # A column that is a feature too has been read before, and its notes have been made.
    return read_required(replace(table, notes=[]), block, schema.time, "time", options, settled, schema.undated)


def read_weights(
    table: Table, block: Block, schema: Schema, options: ReadOptions, settled: bool = True
) -> np.ndarray | None:
    if schema.weight is None:
        return None
    weights = read_required(table, block, schema.weight, "weight", options, settled)
    if (negative := weights < 0).any():
        raise InputError(
            f"{table.name}, {table.at(int(block.row_numbers[negative.argmax()]))}: the weight "
            f"{quoted(schema.weight.name)} is {weights[negative][0]:g}, and a weight cannot be negative. Mend that "
            "cell, or give the row a weight of 0."
        )
    return weights


def check_weighed_labels(name: str, schema: Schema, labels: np.ndarray) -> None:
    """`labels` are those of the rows whose weight is above zero, or their extremes."""
    if schema.weight and (not len(labels) or labels.min() == labels.max()):
        where = "on all rows but those of one label" if len(labels) else "on every row"
        raise InputError(
            f"{name}: the weight {quoted(schema.weight.name)} is zero {where}, so there is nothing to learn. "
            "Choose another column for --weight, or leave it out."
        )
