"""The one door through which every table comes in."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from ...errors import InputError
from ...system.urls import without_credentials
from ..options import ReadOptions
from ..table import Block, Known, NoRowsError, Table
from ..text import names, printable
from .arff import is_arff, read_arff
from .arrays import as_frame, read_archive
from .delimited import read_delimited
from .encoding import detect_encoding, text_lines
from .frames import as_pandas, read_frame
from .parquet import file_layout, folder_layout, parquet_files
from .pictures import read_pictures
from .several import is_pattern, matching_files, read_several, table_files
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
            table = _open_path(file, options, known or Known(), limited=known is None)
        except OSError as error:
            raise InputError(f"Cannot read {printable(str(file))}: {error.strerror or error}.") from error
        table = replace(table, folder=file if file.is_dir() else file.parent)
        return replace(table, blocks=_unless_changed(file, before, table.blocks)) if before else table

    if pictures := read_pictures(path, name, known):
        return pictures
    if is_pattern(path):
        if not (files := matching_files(path)):
            raise NoRowsError(f"No file matches {name}. Check the pattern, and the folder that it starts from.")
    elif not path.is_dir() or not (files := table_files(path)):
        return open_file(path)
    elif parquet_files(path):
        table = open_file(path)
        others = names((file.name for file in files), 3)
        table.notes.append(f"Read the Parquet files of {name}, and not {others}. A pattern can name them all.")
        return table
    return read_several(name, files, open_file, options, known) if files[1:] else open_file(files[0])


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


def _open_path(path: Path, options: ReadOptions, known: Known, *, limited: bool) -> Table:
    if path.suffix.lower() == ".npz" and path.is_file():
        return replace(_read_frame(read_archive(Source(path), options), options, known), name=printable(str(path)))
    source, kind = (None, "parquet") if path.is_dir() else identify(path)
    if source is None or kind == "parquet":
        layout = file_layout(str(source), source.seekable(options), options) if source else folder_layout(path, options)
        blocks: Iterator[Block] = (block for piece in layout.pieces for block in piece.blocks(known.reading))
        if limited:
            layout.check_size(options)
            blocks = within_limits(layout.name, layout.packed_bytes, blocks, options)
        return layout.table(blocks)
    if kind == "workbook":
        from .workbook import read_workbook

        return read_workbook(source, options, known)
    notes: list[str] = []
    encoding = detect_encoding(source, options, notes, limited=limited)
    if is_arff(text_lines(source, encoding)):
        table = read_arff(str(source), text_lines(source, encoding), notes, options)
    else:
        table = read_delimited(str(source), text_lines(source, encoding), notes, options, known)
    table.format["encoding"] = encoding
    if source.compression:
        table.format["compression"] = source.compression
    return table
