"""The one door through which every table comes in."""

from __future__ import annotations

from pathlib import Path

import pandas as pd

from ...errors import InputError
from ..options import ReadOptions
from ..table import Known, Table
from ..text import printable
from .arff import is_arff, read_arff
from .delimited import read_delimited, text_lines
from .encoding import detect_encoding
from .frames import read_frame
from .source import identify


def open_table(data: str | Path | pd.DataFrame, options: ReadOptions, known: Known | None = None) -> Table:
    """Find a table's format and header. With `known`, it is for a model and read in blocks, so any size is fine."""
    if isinstance(data, pd.DataFrame):
        return read_frame(data, options)
    try:
        return _open_path(Path(data).expanduser(), options, known or Known(), limited=known is None)
    except OSError as error:
        raise InputError(f"Cannot read {printable(str(data))}: {error.strerror or error}.") from error


def _open_path(path: Path, options: ReadOptions, known: Known, *, limited: bool) -> Table:
    source, kind = (None, "parquet") if path.is_dir() else identify(path)
    if source is None or kind == "parquet":
        from .parquet import file_layout, folder_layout

        layout = file_layout(str(source), source.seekable(options), options) if source else folder_layout(path, options)
        if limited:
            layout.check_size(options)
        return layout.table()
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
