"""The files of a folder or a pattern as one table, in the order of their names, with columns matched by name."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

import pyarrow as pa

from ...errors import InputError
from ..options import ReadOptions
from ..table import Block, FileStart, Known, NoRowsError, Table, name_key
from ..text import counted, listing, names, printable
from .several import common_folder, partition_values
from .source import within_limits


def read_several(
    name: str, paths: list[Path], open_file: Callable[[Path], Table], options: ReadOptions, known: Known | None
) -> Table:
    """Each file is opened when its turn comes. Its row numbers go on from those of the file before it."""
    notes: list[str] = []
    starts: list[FileStart] = []
    root = common_folder(paths)

    def tables() -> Iterator[tuple[str, Table]]:
        empty = []
        for path in paths:
            relative = path.absolute().relative_to(root)
            try:
                yield printable(str(relative)), _with_columns(open_file(path), partition_values(relative))
            except NoRowsError:
                empty.append(relative)
        notes.extend([f"Left out for having no rows: {names(empty)}."] if empty else [])

    def blocks() -> Iterator[Block]:
        last = 0
        files_with: dict[str, list[str]] = {}
        for file, table in chain([(first_file, first)], rest):
            places = _places(table, first, known)
            starts.append(FileStart(last, file, table.place, table.separator))
            for block in table.blocks:
                nothing = pa.repeat(pa.scalar("", pa.large_string()), len(block))
                columns = [nothing if place is None else block.columns[place] for place in places]
                yield Block(columns, numbers := block.row_numbers + starts[-1].after)
                last = int(numbers[-1])
            for note in table.notes:
                files_with.setdefault(note, []).append(file)
        order = listing((start.name for start in starts), 12)
        notes[:0] = [f"Read {len(starts):,} files as one table, in this order: {order}."] * (len(starts) > 1)
        notes.extend(f"{listing(files, 3)}: {note}" for note, files in files_with.items())

    if (found := next(rest := tables(), None)) is None:
        raise NoRowsError(f"No file of {name} has a row of data. Check the export that fills it.")
    first_file, first = found
    shown = first.format | {"files": str(len(paths))}
    rows = blocks() if known else within_limits(name, sum(path.stat().st_size for path in paths), blocks(), options)
    return replace(first, name=name, blocks=rows, notes=notes, format=shown, files=starts, folder=root)


def _with_columns(table: Table, values: dict[str, str]) -> Table:
    added = {
        column: pa.scalar(text, pa.large_string()) for column, text in values.items() if column not in table.columns
    }
    blocks = (
        Block([*block.columns, *(pa.repeat(value, len(block)) for value in added.values())], block.row_numbers)
        for block in table.blocks
    )
    return replace(table, columns=[*table.columns, *added], blocks=blocks, from_folders=frozenset(added))


def _places(table: Table, first: Table, known: Known | None) -> list[int | None]:
    """Where `table` has each of the first file's columns. For a model, only those that it needs must be there."""
    exact, wanted = {column: place for place, column in enumerate(table.columns)}, set(first.columns)
    spare = {name_key(column): place for column, place in exact.items() if column not in wanted}
    places = [exact[column] if column in exact else spare.pop(name_key(column), None) for column in first.columns]
    lacks = [name for name, place in zip(first.columns, places, strict=True) if place is None]
    extra = [table.columns[place] for place in spare.values()]
    if known and first.has_header and table.has_header:
        lacks, extra = [name for name in lacks if name_key(name) in known.names], []
    lacks, extra = [n for n in lacks if n not in first.unnamed], [n for n in extra if n not in table.unnamed]
    if lacks or extra or (not first.has_header and table.columns != first.columns) or set(places) == {None}:
        differences = [f"lacks {names(lacks)}"] * bool(lacks) + [f"has {names(extra)} too"] * bool(extra)
        if not (first.has_header and table.has_header):
            differences = [f"has {_outline(table)}, and the first has {_outline(first)}"]
        raise InputError(
            f"{table.name} does not fit {first.name}: it {' and '.join(differences)}. Give all files the same "
            "columns, or a pattern that leaves that file out."
        )
    return places


def _outline(table: Table) -> str:
    return f"{counted(len(table.columns), 'column')} with {'a' if table.has_header else 'no'} header"
