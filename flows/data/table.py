"""What every reader returns: named columns, in blocks of rows, before any type is decided."""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import InputError
from .schema import READING
from .text import key, names, printable, tidy

BLOCK_CELLS = 1_000_000
LABEL_NAMES = frozenset({"label", "labels", "class", "target", "y", "category", "outcome", "species", "diagnosis"})

Row = tuple[int, list[str]]
"""The line on which a row starts, and its cells."""


class NoRowsError(InputError):
    """There is no table to read, or it has no rows. Among several files, such a one is passed over."""


class FileStart(NamedTuple):
    after: int
    """The last row number of the files before it."""
    name: str
    place: str
    separator: str | None = None


class StoredNumber(str):
    """A cell that a workbook or JSON holds as a number, so that no decimal mark has to be guessed for it."""


@dataclass(frozen=True)
class Block:
    """Columns are trimmed text with "" for an empty cell, or else keep the type that their file gave them."""

    columns: list[pa.Array]
    row_numbers: np.ndarray

    def __len__(self) -> int:
        return len(self.row_numbers)

    def take(self, rows: np.ndarray) -> Block:
        return Block([column.take(rows) for column in self.columns], self.row_numbers[rows])


@dataclass(frozen=True)
class Known:
    """Names and cell values (as keys) that a trained model expects. They settle the header of a very short file."""

    names: frozenset[str] = frozenset()
    values: frozenset[str] = frozenset()
    had_header: bool = True
    reading: int = READING
    picture: str | None = None
    """The model's column of pictures, for which a folder of them can stand."""


@dataclass
class Table:
    """`notes` grows while `blocks` is read."""

    name: str
    columns: list[str]
    blocks: Iterator[Block]
    notes: list[str]
    format: dict[str, str]
    has_header: bool = True
    unnamed: frozenset[str] = frozenset()
    categorical: frozenset[str] = frozenset()
    """Columns that the file itself declares to be categories."""
    separator: str | None = None
    place: str = "row"
    """What `row_numbers` count, for messages."""
    files: list[FileStart] = field(default_factory=list)
    """If it is made of several. This too grows while `blocks` is read."""
    from_folders: frozenset[str] = frozenset()
    """Columns that come last only because folder names such as year=2024 hold them."""
    folder: Path = Path()
    """Where the paths in its cells start."""

    def at(self, *rows: int) -> str:
        """Where these row numbers are: "line 3, 5", or "line 3 of a.csv, line 5 of b.csv"."""
        if not self.files:
            return f"{self.place} {', '.join(f'{row:,}' for row in rows)}"
        starts = (self.files[bisect_left(self.files, (row,)) - 1] for row in rows)
        return ", ".join(f"{s.place} {row - s.after:,} of {s.name}" for row, s in zip(rows, starts, strict=True))

    def whole(self) -> Block:
        blocks = list(self.blocks)
        if len(blocks) == 1:
            return blocks[0]
        columns = [_joined([block.columns[i] for block in blocks]) for i in range(len(self.columns))]
        return Block(columns, np.concatenate([np.zeros(0, int), *(block.row_numbers for block in blocks)]))


def _joined(parts: list[pa.Array]) -> pa.Array:
    kinds = {part.type for part in parts}
    if len(kinds) > 1:
        numeric = all(pa.types.is_integer(kind) or pa.types.is_floating(kind) for kind in kinds)
        parts = [part.cast(pa.float64(), safe=False) if numeric else as_text(part) for part in parts]
    return pa.concat_arrays(parts) if parts else pa.array([], pa.large_string())


def is_text(column: pa.Array) -> bool:
    return bool(pa.types.is_large_string(column.type))


def as_text(column: pa.Array) -> pa.Array:
    if is_text(column):
        return column
    if pa.types.is_boolean(column.type):
        return pc.if_else(column, "True", "False").cast(pa.large_string()).fill_null("")
    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column), None, column)
        whole = pc.and_(pc.equal(pc.floor(column), column), pc.less(pc.abs(column), 1e15))
        if pc.all(whole).as_py():  # else long ids would turn into exponents
            column = column.cast(pa.int64(), safe=False)
    text = column.cast(pa.large_string()).fill_null("")
    return pc.replace_substring_regex(text, " 00:00:00$", "") if pa.types.is_timestamp(column.type) else text


def distinct(column: pa.Array) -> tuple[list[str], np.ndarray]:
    """A column's different texts, and for each row the position of its own among them."""
    encoded = as_text(column).dictionary_encode()
    return encoded.dictionary.to_pylist(), encoded.indices.to_numpy()


def count_texts(column: pa.Array) -> Counter[str]:
    texts, which = distinct(column)
    return Counter(dict(zip(texts, np.bincount(which, minlength=len(texts)).tolist(), strict=True)))


def blocks_of(rows: Iterable[Row], width: int, *, stored_numbers: bool = False) -> Iterator[Block]:
    """Gather rows of exactly `width` cells into columns."""
    pending: list[Row] = []
    for row in rows:
        pending.append(row)
        if len(pending) * width >= BLOCK_CELLS:
            yield _block(pending, width, stored_numbers)
            pending = []
    if pending:
        yield _block(pending, width, stored_numbers)


def _block(rows: list[Row], width: int, stored_numbers: bool) -> Block:
    flat = list(chain.from_iterable(cells for _, cells in rows))
    trimmed = pc.utf8_trim_whitespace(pa.array(flat, pa.large_string()))
    columns = [trimmed.take(np.arange(i, len(flat), width)) for i in range(width)]
    for i in range(width if stored_numbers else 0):
        cells = flat[i::width]
        if all(isinstance(cell, StoredNumber) or not cell for cell in cells):
            columns[i] = pa.array([float(cell) if cell else None for cell in cells], pa.float64())
    return Block(columns, np.array([line for line, _ in rows]))


def column_names(header: Iterable[object], notes: list[str]) -> tuple[list[str], frozenset[str]]:
    """Distinct names for all columns, and those among them that were made up for a column that had none."""
    typed = [printable(" ".join(str(name).replace("\ufeff", "").split())) for name in header]
    taken, seen = set(typed), Counter[str]()
    result, unnamed, repeated = [], [], []
    for position, name in enumerate(typed, 1):
        blank = not tidy(name)
        seen[name] += 1
        if blank or seen[name] > 1:
            repeated += [] if blank else [name]
            name = f"column_{position}" if blank else f"{name}_{seen[name]}"
            while name in taken:
                name += "_"
            taken.add(name)
            unnamed += [name] if blank else []
        result.append(name)
    if repeated:
        notes.append(
            f"More than one column is named {names(dict.fromkeys(repeated))}: later ones end in _2, _3 and so on."
        )
    return result, frozenset(unnamed)


def name_key(name: str) -> str:
    """Equal for column names that differ only by case, or by spaces, hyphens and underscores between words."""
    return " ".join(key(name).replace("_", " ").replace("-", " ").split()) or name
