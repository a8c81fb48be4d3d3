"""Cells that each hold a list of numbers, such as an embedding. Each place in the list becomes a column."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..options import ReadOptions
from ..schema import ColumnType
from ..table import Table, as_text, is_text
from ..text import quoted
from .numbers import empty_amounts, read_numbers

_LIST = r"^(?:\[[^\[\]]*\]|\{[^{}]*\}|\(.*, .*\))$"


def _split(cells: pa.Array) -> pa.Array:
    """JSON, Python and PostgreSQL put commas between the items, and NumPy spaces. It prints np.float64(1.5)."""
    bare = pc.replace_substring_regex(cells, r"np\.\w+\(([^()]*)\)", r"\1")
    return pc.split_pattern_regex(pc.utf8_trim(bare, "[]{}() \n"), r"[,\s]+")


def list_types(name: str, cells: pa.Array, table: Table, options: ReadOptions) -> list[ColumnType]:
    """Empty unless the lists have one length and mostly differ: a few that recur, such as [0, 18], are levels."""
    if not is_text(cells) or not pc.any(pc.match_substring_regex(cells[:1000], r"^[\[{(]")).as_py():
        return []
    lists = cells.filter(pc.match_substring_regex(cells, _LIST))
    lists = lists.filter(pc.not_equal(lists, "[]"))
    lengths = pc.list_value_length(_split(lists)).unique().to_pylist()
    if len(lengths) != 1 or len(lists.unique()) <= max(len(lists) / 2, len(cells) / 10, 4):
        return []
    types = [ColumnType(f"{name}[{at}]", "number", item_of=(name, at, lengths[0])) for at in range(lengths[0])]
    if len(types) > options.max_columns or {column.name for column in types} & set(table.columns):
        return []
    values, empty = read_lists(cells, len(types))
    if np.mean(np.isnan(values) & ~empty) > 0.01:
        return []
    table.notes.append(
        f"The lists in column {quoted(name)} are read as columns of numbers, {quoted(types[0].name)} to "
        f"{quoted(types[-1].name)}."
    )
    return types


def read_lists(cells: pa.Array, length: int) -> tuple[np.ndarray, np.ndarray]:
    """The values (rows × length), and which of them are empty. A list of another length has no values."""
    lists = _split(as_text(cells))
    fits = pc.list_value_length(lists).to_numpy() == length
    values, empty = np.full((len(cells), length), np.nan), np.zeros((len(cells), length), dtype=bool)
    items = read_numbers(lists.filter(fits).flatten())
    values[fits], empty[fits] = items.first.reshape(-1, length), items.empty.reshape(-1, length)
    empty[~fits] = empty_amounts([" ".join(words) for words in lists.filter(~fits).to_pylist()])[:, None]
    return values, empty
