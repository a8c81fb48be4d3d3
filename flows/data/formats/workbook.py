"""Excel and OpenDocument workbooks."""

from __future__ import annotations

import datetime
import io
import os
import pickle
import re
import subprocess
import sys
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from ...errors import InputError
from ..options import ReadOptions
from ..table import Known, NoRowsError, Row, StoredNumber, Table
from ..text import counted, names, printable, quoted
from .grid import read_grid
from .source import DAMAGE, MB, Source, check_expansion, check_size, most_unpacked_bytes, open_member

_BYTES_PER_CELL = 32
_READER_BYTES = 192 * MB
_FOOTER_ROWS = 6
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]{1,7})([0-9]{1,10})"[^>]*(?<!/)>')


def read_workbook(source: Source, options: ReadOptions, known: Known) -> Table:
    name, sheet = str(source), _read_sheet(source, options)
    notes: list[str] = []
    if others := names(sheet["others"]):
        notes.append(f"Read the sheet {quoted(sheet['title'])}, and not {others}. Give --sheet to choose another.")
    cells, (top, left) = sheet["cells"], sheet["start"]

    def rows() -> Iterator[Row]:
        return ((top + number, [_text(cell) for cell in row]) for number, row in enumerate(cells, 1))

    if cells and (merges := [(a - top, b - left, c - top, d - left) for (a, b), (c, d) in sheet["merges"]]):
        header = read_grid(name, rows(), None, [], options, known).format["header"].removeprefix("row ")
        if filled := _fill_merges(name, cells, merges, int(header) - top if header.isdigit() else 0):
            notes.append(f"Merged cells give their value to each row that they cover ({counted(filled, 'cell')}).")
    size = sum(len(cell) for row in cells for cell in row if isinstance(cell, str))
    check_expansion(name, source.path.stat().st_size, size, options)
    check_size(name, size, options)
    table = read_grid(name, rows(), None, notes, options, known)
    table.format = {"format": "workbook", "sheet": sheet["title"], **table.format}
    return table


def _read_sheet(source: Source, options: ReadOptions) -> dict[str, Any]:
    file = source.seekable(options)
    try:
        _check_unpacked_size(source, file, options)
    except InputError:
        raise
    except (*DAMAGE, RuntimeError, ValueError) as error:
        raise _damaged(source, str(error)) from error
    most = _READER_BYTES + 2 * most_unpacked_bytes(source.path.stat().st_size, options)
    command = [sys.executable, "-P", str(Path(__file__).with_name("sheet_process.py")), str(most)]
    command += [] if options.sheet is None else [printable(options.sheet)]
    content = file.read_bytes() if isinstance(file, Path) else file.getvalue()
    env = os.environ | {"RUST_BACKTRACE": "0"}  # with no memory left, printing one never ends
    done = subprocess.run(command, input=content, env=env, capture_output=True, check=False)
    if done.returncode:
        out_of_memory = re.search(rb"memory allocation|MemoryError", done.stderr)
        reason = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        sheet = {"problem": "memory" if out_of_memory else "damage", "reason": reason}
    else:
        sheet = pickle.loads(done.stdout)
    match sheet.get("problem"):
        case "memory":
            raise InputError(
                f"{source} would take over {most // MB:,} MB to unpack: a sheet has a stray cell far from the table, "
                "or repeats a value a great many times. Delete such cells, or raise --max-file-mb."
            )
        case "password":
            raise InputError(f"{source} is protected by a password. Save a copy without one.")
        case "damage":
            raise _damaged(source, sheet["reason"])
        case "no sheet" if options.sheet is not None:
            titles = names(sheet["titles"])
            raise InputError(f"{source} has no sheet {quoted(options.sheet)}. Give --sheet one of {titles}.")
        case "no sheet":
            raise NoRowsError(f"{source} has no cells on any sheet. Check the export that made it.")
    return sheet


def _damaged(source: Source, reason: str) -> InputError:
    return InputError(f"{source} is not a whole workbook ({printable(reason)[:200]}). Save it again, or as CSV.")


def _fill_merges(name: str, cells: list[list[Any]], merges: list[tuple[int, int, int, int]], first_row: int) -> int:
    """Repeat each merged cell's value over what it covers in the table's body. Titles and footers stay one cell."""
    filled, height, width = 0, len(cells), len(cells[0])
    for top, left, bottom, right in merges:
        if not (first_row <= top < height and 0 <= left < width) or (value := cells[top][left]) == "":
            continue
        stands_alone = sum(cell != "" for cell in cells[top]) == 1
        if right > left and (stands_alone or (left == 0 and top >= height - _FOOTER_ROWS)):
            continue
        across = min(right + 1, width) - left
        for row in (cells[at] for at in range(top, min(bottom + 1, height))):
            if row[left] not in ("", value):  # in .ods, pandas writes spans that run on over the next value
                break
            if any(cell != "" for cell in row):
                row[left : left + across] = [value] * across
            filled += across
        filled -= 1
        if filled > height * width:
            raise InputError(f"{name} has merged cells that overlap. Save it again, or as CSV.")
    return filled


def _check_unpacked_size(source: Source, file: Path | io.BytesIO, options: ReadOptions) -> None:
    packed = source.path.stat().st_size
    check_size(str(source), packed, options)
    if not zipfile.is_zipfile(file):
        return
    with zipfile.ZipFile(file) as archive:
        size = sum(entry.file_size for entry in archive.infolist())
        check_expansion(str(source), packed, size, options)
        check_size(str(source), size, options)
        for entry in archive.infolist():
            if entry.filename.startswith("xl/worksheets/") and entry.filename.endswith(".xml"):
                with open_member(archive, entry) as sheet:
                    _check_extent(str(source), sheet, options)


def _check_extent(name: str, sheet: IO[bytes], options: ReadOptions) -> None:
    """Calamine allocates the whole rectangle around the filled cells, so one stray cell far away can exhaust memory."""
    last_column, last_row, carried = b"A", 1, b""
    while chunk := sheet.read(4 * MB):
        if found := _FILLED_CELL.findall(carried + chunk):
            columns, rows = map(set, zip(*found, strict=True))
            last_column = max(last_column, *columns, key=lambda letters: (len(letters), letters))
            last_row = max(last_row, *map(int, rows))
        carried = chunk[-200:]
    width = sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(last_column)))
    if width * last_row * _BYTES_PER_CELL > options.max_file_mb * MB:
        raise InputError(
            f"{name} has cells as far out as column {last_column.decode()} and row {last_row:,}, which would take over "
            f"{options.max_file_mb:,} MB. Delete stray cells outside the table, or raise --max-file-mb."
        )


def _text(cell: object) -> str:
    if isinstance(cell, str):
        return cell
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, int | float):
        return StoredNumber(int(cell) if float(cell).is_integer() and abs(cell) < 1e15 else cell)
    if isinstance(cell, datetime.timedelta):
        return StoredNumber(cell.total_seconds() / 3600)
    return str(cell).removesuffix(" 00:00:00")
