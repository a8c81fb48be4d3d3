"""The files of a folder or a pattern as one table, in the order of their names, with columns matched by name."""

from __future__ import annotations

import glob
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...errors import InputError
from ..table import Block, Table, name_key
from ..text import listing, names, printable
from .source import files_under

_TABLE_FILE = re.compile(
    r"(?!~\$|readme|licen[cs]e).*\.(?:(?:csv|tsv|tab|txt|data|dat|arff)(?:\.gz|\.bz2|\.xz)?|xls[xmb]?|ods|npz|zip)",
    re.IGNORECASE,
)


def is_pattern(data: str | Path) -> bool:
    return bool(re.search(r"[*?]", str(data))) and not Path(data).expanduser().exists()


def in_name_order(paths: list[Path]) -> list[Path]:
    """Numbers count as numbers: part-2 comes before part-10."""
    return sorted(paths, key=lambda path: re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), str(path)))


def matching_files(pattern: str | Path) -> list[Path]:
    found = map(Path, glob.glob(str(Path(pattern).expanduser()), recursive=True))
    return in_name_order([path for path in found if path.is_file() and not path.name.startswith("~$")])


def table_files(folder: Path) -> list[Path]:
    """Those that are not Parquet."""
    return in_name_order([path for path in files_under(folder) if _TABLE_FILE.fullmatch(path.name)])


def read_several(name: str, paths: list[Path], open_file: Callable[[Path], Table]) -> Table:
    """Rows are numbered through the files, and a note says where each file starts."""
    first = open_file(paths[0])
    if len(paths) == 1:
        return first
    notes: list[str] = []

    def blocks() -> Iterator[Block]:
        rows, starts = 0, []
        for position, path in enumerate(paths):
            table = open_file(path) if position else first
            places = _places(table, first)
            starts.append(f"{printable(path.name)} (from row {rows + 1:,})")
            for block in table.blocks:
                # An error in a later block may now name its file.
                whole.name = f"{name}, in {starts[-1]}"
                yield Block([block.columns[place] for place in places], np.arange(len(block)) + rows + 1)
                rows += len(block)
            notes.extend(f"{printable(path.name)}: {note}" for note in table.notes)
        whole.name = name
        notes.insert(0, f"Read {len(paths):,} files as one table, in this order: {listing(starts, 12)}.")

    shown = first.format | {"files": str(len(paths))}
    whole = replace(first, name=name, blocks=blocks(), notes=notes, format=shown, place="row")
    return whole


def _places(table: Table, first: Table) -> list[int]:
    if table.columns == first.columns:
        return list(range(len(first.columns)))
    exact = {column: place for place, column in enumerate(table.columns)}
    alike = {name_key(column): place for place, column in enumerate(table.columns)}
    found = {column: exact.get(column, alike.get(name_key(column))) for column in first.columns}
    lacks = [column for column, place in found.items() if place is None]
    extra = [column for place, column in enumerate(table.columns) if place not in set(found.values())]
    if lacks or set(extra) - table.unnamed:
        differences = [f"lacks {names(lacks)}"] * bool(lacks) + [f"has {names(extra)} too"] * bool(extra)
        raise InputError(
            f"{table.name} does not fit {first.name}: it {' and '.join(differences)}. Give all files the same "
            "columns, or a pattern that leaves that file out."
        )
    return [place for place in found.values() if place is not None]
