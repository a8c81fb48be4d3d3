"""Cells that each hold a picture: its path, or its bytes in base64."""

from __future__ import annotations

import base64
import binascii
import os
import re
from bisect import bisect_left
from pathlib import Path

import numpy as np
import pyarrow as pa

from ...errors import InputError
from ...system.environment import is_request
from ..picture import Picture, is_picture_name
from ..table import Table, distinct, is_text
from ..text import MISSING, key, printable, quoted

ABSENT = "that are not beside the table or in the working folder"
_PROBE_CELLS = 200
_DATA_URL = re.compile(r"^data:[\w/.+-]*;base64,")


def holds_pictures(name: str, cells: pa.Array, rows: np.ndarray, table: Table) -> bool:
    """Names of pictures that are nowhere to be found only identify the rows, as beside features taken from them."""
    if not is_text(cells):
        return False
    some = np.arange(0, len(cells), 1 + len(cells) // _PROBE_CELLS)
    texts = {text: int(row) for text, row in zip(cells.take(some).to_pylist(), rows[some], strict=True)}
    paths = [text for text in texts if is_picture_name(text)]
    if not paths or len(paths) < 0.8 * sum(key(text) not in MISSING for text in texts):
        return False
    if any(_find(text, table, texts[text]) for text in paths):
        return True
    table.notes.append(
        f"Column {quoted(name)} names pictures, such as {quoted(paths[0])}, {ABSENT}. "
        "To learn from them, give their paths from either."
    )
    return False


def read_picture_cells(name: str, cells: pa.Array, rows: np.ndarray, table: Table) -> np.ndarray:
    """A `Picture` or None for each row. Raises InputError at one that is missing, too large or no picture."""
    texts, which = distinct(cells)
    # Two files of one table may each mean their own a.jpg.
    files = np.searchsorted([start.after for start in table.files], rows)
    _, first, which_pair = np.unique(files * len(texts) + which, return_index=True, return_inverse=True)
    pictures = np.empty(len(first), dtype=object)
    pictures[:] = [_picture(texts[which[at]], name, int(rows[at]), table) for at in first]
    return pictures[which_pair]


def _picture(text: str, column: str, row: int, table: Table) -> Picture | None:
    if len(text) < 10 and key(text) in MISSING:
        return None
    if not is_request.get() and (path := _find(text, table, row)):
        return Picture.of(path, printable(str(path)))
    where = f"{table.name}, {table.at(row)}: {quoted(column)}"
    try:
        content = base64.b64decode("".join(_DATA_URL.sub("", text).split()), validate=True)
    except (binascii.Error, ValueError):
        problem = (
            "and a served model opens no path. Send the picture's bytes, in base64"
            if is_request.get()
            else "which is no file beside the table or in the working folder. Mend the path, or empty the cell"
        )
        raise InputError(f"{where} holds {quoted(text, 200)}, {problem}.") from None
    return Picture.of(content, where)


def _find(text: str, table: Table, row: int) -> Path | None:
    """From the folder of the row's own file, or else from the working folder. Backslashes are those of Windows."""
    folder = table.folder
    if table.files:
        folder = (folder / table.files[bisect_left(table.files, (row,)) - 1].name).parent
    spellings = (os.path.expanduser(spelling) for spelling in (text, text.replace("\\", "/")))
    paths = (start / spelling for spelling in spellings for start in (folder, Path()))
    return next((path.absolute() for path in paths if os.path.isfile(path)), None)
