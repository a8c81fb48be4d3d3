"""The one door through which every table comes in."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from ...errors import InputError
from ...system.urls import without_credentials
from ..options import ReadOptions
from ..table import Block, Known, NoRowsError, Table
from ..text import printable
from .arff import is_arff, read_arff
from .arrays import as_frame, read_archive
from .delimited import read_delimited
from .encoding import detect_encoding, text_lines
from .frames import as_pandas, read_frame
from .joined import read_several
from .json_lines import is_json_lines, read_json_lines
from .lakes import live_files
from .parquet import ParquetLayout, file_layout, files_layout
from .pictures import read_pictures
from .several import common_folder, is_parquet, is_pattern, matching_files, table_files
from .source import Source, identify, within_limits


def open_table(data: Any, options: ReadOptions, known: Known | None = None) -> Table:
    """Find a table's format and header. With `known`, it is for a model and read in blocks, so any size is fine."""
    if known and not isinstance(data := as_pandas(data), str | Path | pd.DataFrame):
        data = pd.DataFrame(data.toarray() if hasattr(data, "toarray") else data)
    if isinstance(data := as_frame(data, options), pd.DataFrame):
        return _read_frame(data, options, known or Known())
    if re.match(r"[\w+]{2,}://", str(data)):
        raise InputError(f"{printable(without_credentials(str(data)))} is an address. Save the table as a file first.")
    path, name = Path(data).expanduser(), printable(str(data))

    def open_file(file: Path) -> Table:
        try:
            before = file.stat() if file.is_file() else None
            table = _open_path(file, options, known)
        except OSError as error:
            raise InputError(f"Cannot read {printable(str(file))}: {error.strerror or error}.") from error
        table = replace(table, folder=file.parent)
        return replace(table, blocks=_unless_changed(file, before, table.blocks)) if before else table

    if pictures := read_pictures(path, name, known):
        return pictures
    if not (is_pattern(path) or path.is_dir()):
        return open_file(path)
    notes: list[str] = []
    if not (files := table_files(path, notes) if path.is_dir() else matching_files(path)):
        if path.is_dir():
            raise InputError(f"{name} is a folder with no table files. Check the export that fills it.")
        raise NoRowsError(f"No file matches {name}. Check the pattern, and the folder that it starts from.")
    if all(map(is_parquet, files)) and (path.is_dir() or any(live_files(files).values())):
        root = path if path.is_dir() else common_folder(files)
        table = replace(_read_parquet(files_layout(name, root, files, options), options, known), folder=root)
    else:
        table = read_several(name, files, open_file, options, known) if files[1:] else open_file(files[0])
    table.notes += notes
    return table


def _read_frame(frame: pd.DataFrame, options: ReadOptions, known: Known) -> Table:
    """pandas numbers the columns of an array from 0. A model that knows no such names takes them by position."""
    numbers = [name for name in frame.columns if name != "label"]
    is_numbered = known.names and numbers == list(range(len(numbers))) and not {"0", "1"} & known.names
    return read_frame(frame, options, has_header=not is_numbered, reading=known.reading)


def _unless_changed(file: Path, before: os.stat_result, blocks: Iterator[Block]) -> Iterator[Block]:
    """A file that is cut at the end of a line would else pass for a shorter table."""
    yield from blocks
    with suppress(FileNotFoundError):  # a file that was moved or replaced is read whole all the same
        now = file.stat()
        if now.st_ino == before.st_ino and (now.st_size, now.st_mtime_ns) != (before.st_size, before.st_mtime_ns):
            raise InputError(
                f"{printable(str(file))} changed while it was read. Run the command again once it is whole."
            )


def _read_parquet(layout: ParquetLayout, options: ReadOptions, known: Known | None) -> Table:
    blocks = (block for piece in layout.pieces for block in piece.blocks((known or Known()).reading))
    if known:
        return layout.table(blocks)
    layout.check_size(options)
    return layout.table(within_limits(layout.name, layout.packed_bytes, blocks, options))


def _open_path(path: Path, options: ReadOptions, model: Known | None) -> Table:
    known = model or Known()
    if path.suffix.lower() == ".npz" and path.is_file():
        return replace(_read_frame(read_archive(Source(path), options), options, known), name=printable(str(path)))
    source, kind = identify(path)
    if kind == "parquet":
        return _read_parquet(file_layout(str(source), source.seekable(options), options), options, model)
    if kind == "workbook":
        from .workbook import read_workbook

        return read_workbook(source, options, known)
    notes: list[str] = []
    encoding = detect_encoding(source, options, notes, limited=not model)
    lines = partial(text_lines, source, encoding)
    if is_arff(lines()):
        table = read_arff(str(source), lines(), notes, options)
    elif is_json_lines(lines(), options):
        table = read_json_lines(source, lines, notes, options, limited=not model)
    else:
        table = read_delimited(str(source), lines(), notes, options, known)
    table.format["encoding"] = encoding
    if source.compression:
        table.format["compression"] = source.compression
    return table
