"""Reads one sheet of a workbook, in a process whose memory is capped: `python sheet_process.py BYTES [SHEET]`.

Every workbook format can state a value once and repeat it without end, and calamine holds the whole rectangle around a
sheet's cells. When memory runs out it aborts its process, so that must not be nik's. The workbook comes on stdin, and
the answer goes to stdout. For a quick start, reading a sound workbook imports nothing of nik.
"""

import io
import pickle
import resource
import sys
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from typing import Any
from xml.etree import ElementTree

from python_calamine import CalamineWorkbook, PasswordError, SheetTypeEnum, SheetVisibleEnum

Merge = tuple[tuple[int, int], tuple[int, int]]
"""The first and the last cell, as row and column from 0."""

_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


def read_sheet(content: bytes, wanted: str | None) -> dict[str, Any]:
    # Given a path, calamine goes by the extension, which may be wrong.
    book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    titles = [sheet.name for sheet in sheets]
    if wanted is not None:
        chosen = [title for title in titles if title.casefold().split() == wanted.casefold().split()]
        chosen = (chosen or [title for number, title in enumerate(titles, 1) if str(number) == wanted])[:1]
        filled = list(map(book.get_sheet_by_name, chosen))
    else:
        visible = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible] or titles
        filled = [sheet for sheet in map(book.get_sheet_by_name, visible) if sheet.start is not None]
    if not filled:
        return {"problem": "no sheet", "titles": titles}
    # The first sheet that could be the data: covers and notes are tiny beside it.
    largest = max(sheet.height * sheet.width for sheet in filled)
    sheet = next(sheet for sheet in filled if 2 * sheet.height * sheet.width >= largest)
    merges = sheet.merged_cell_ranges
    return {
        "title": sheet.name,
        "others": [other.name for other in filled if other is not sheet],
        "start": sheet.start or (0, 0),
        "merges": list(_opendocument_merges(content, sheet.name)) if merges is None else merges,
        "cells": sheet.to_python(),
    }


def _opendocument_merges(content: bytes, title: str) -> Iterator[Merge]:
    """Calamine gives the merged cells of Excel's formats only."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        text = archive.read("content.xml") if "content.xml" in archive.namelist() else b""
    if b"-spanned" not in text:
        return
    row, is_chosen = 0, False
    for event, element in ElementTree.iterparse(io.BytesIO(text), ("start", "end")):
        if event == "start" and element.tag == f"{_TABLE}table":
            row, is_chosen = 0, element.get(f"{_TABLE}name") == title
        elif event == "end" and element.tag == f"{_TABLE}table-row":
            column = 0
            for cell in element if is_chosen else ():
                spans = (cell.get(f"{_TABLE}number-{way}-spanned", 1) for way in ("rows", "columns"))
                down, across = (int(span) or 1 for span in spans)  # pandas writes 0 for no span
                if down * across > 1:
                    yield (row, column), (row + down - 1, column + across - 1)
                column += int(cell.get(f"{_TABLE}number-columns-repeated", 1))
            row += int(element.get(f"{_TABLE}number-rows-repeated", 1))
            element.clear()


def _has_password(content: bytes) -> bool:
    """Calamine says so only when it is told the format."""
    from nikflows.system.leftovers import scratch_folder

    with scratch_folder() as folder:
        for file in (folder / name for name in ("book.xlsx", "book.xls", "book.ods")):
            file.write_bytes(content)
            try:
                CalamineWorkbook.from_path(file)
            except BaseException as error:
                if isinstance(error, PasswordError):
                    return True
    return False


def _answer(content: bytes, wanted: str | None) -> dict[str, Any]:
    try:
        return read_sheet(content, wanted)
    except MemoryError:
        return {"problem": "memory"}
    except BaseException as error:  # a panic in calamine's Rust is no Exception
        if "PyObject pointer is null" in str(error):
            return {"problem": "memory"}
        return {"problem": "password" if _has_password(content) else "damage", "reason": str(error)}


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError, OSError):  # a lower cap is set already, or the system has none
        resource.setrlimit(resource.RLIMIT_DATA, (int(sys.argv[1]),) * 2)
    pickle.dump(_answer(sys.stdin.buffer.read(), (*sys.argv[2:], None)[0]), sys.stdout.buffer)
