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
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ...errors import InputError
from ..options import ReadOptions
from ..table import Known, NoRowsError, Row, StoredNumber, Table
from ..text import counted, names, printable, quoted
from .grid import read_grid
from .source import DAMAGE, MB, Source, check_expansion, check_size, most_unpacked_bytes, open_member

_BYTES_PER_CELL = 32
_READER_BYTES = 192 * MB
_BYTES_PER_STORED_BYTE = 20
_FOOTER_ROWS = 6
_SHARED_TEXT = re.compile(rb"""\bt=["']s["'][^>]*>\s*<(?:\w+:)?v>([0-9]{1,9})<""")
_SHARED_END = re.compile(rb"</(?:\w+:)?si>|<(?:\w+:)?si/>")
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
        expected = _expected_memory(source, file, options)
    except InputError:
        raise
    except (*DAMAGE, RuntimeError, ValueError) as error:
        raise _damaged(source, str(error)) from error
    most = 2 * most_unpacked_bytes(source.path.stat().st_size, options)
    most = _READER_BYTES + (most if options.overrides("max_file_mb") else min(most, max(128 * MB, expected)))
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


def _expected_memory(source: Source, file: Path | io.BytesIO, options: ReadOptions) -> int:
    """The most that reading takes, unless a value is stated once and repeated in a way that is not counted here."""
    name, packed = str(source), source.path.stat().st_size
    check_size(name, packed, options)
    if not zipfile.is_zipfile(file):
        return _BYTES_PER_STORED_BYTE * (packed if isinstance(file, Path) else len(file.getbuffer()))
    with zipfile.ZipFile(file) as archive:
        size = sum(entry.file_size for entry in archive.infolist())
        check_expansion(name, packed, size, options)
        check_size(name, size, options)
        cells, uses, texts = 0, Counter[int](), 0
        for entry in archive.infolist():
            if entry.filename.startswith("xl/worksheets/") and entry.filename.endswith(".xml"):
                cells += _survey_sheet(name, _chunks(archive, entry), uses, options)
        for entry in archive.infolist():
            if entry.filename.lower() == "xl/sharedstrings.xml":
                texts += sum(uses[at] * length for at, length in enumerate(_shared_lengths(_chunks(archive, entry))))
    check_expansion(name, packed, texts, options)
    check_size(name, texts, options)
    return _BYTES_PER_STORED_BYTE * size + 2 * _BYTES_PER_CELL * cells + 4 * texts


def _chunks(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> Iterator[bytes]:
    with open_member(archive, entry) as stream:
        yield from iter(lambda: stream.read(4 * MB), b"")


def _shared_lengths(chunks: Iterator[bytes]) -> Iterator[int]:
    """Of each text that the sheets refer to by its number. Calamine copies it for every cell that does."""
    length, carried = 0, b""
    for chunk in chunks:
        *ended, rest = _SHARED_END.split(carried + chunk)
        for text in ended:
            yield length + len(text)
            length = 0
        carried = rest[-50:]
        length += len(rest) - len(carried)


def _survey_sheet(name: str, chunks: Iterator[bytes], uses: Counter[int], options: ReadOptions) -> int:
    """Count the `uses` of shared texts, and give the cells in the rectangle around the filled ones.

    Calamine allocates that whole rectangle, so one stray cell far away can exhaust memory.
    """
    last_column, last_row, carried = b"A", 1, b""
    for chunk in chunks:
        if found := _FILLED_CELL.findall(carried + chunk):
            columns, rows = map(set, zip(*found, strict=True))
            last_column = max(last_column, *columns, key=lambda letters: (len(letters), letters))
            last_row = max(last_row, *map(int, rows))
        uses.update(map(int, _SHARED_TEXT.findall(chunk)))
        carried = chunk[-200:]
    width = sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(last_column)))
    if width * last_row * _BYTES_PER_CELL > options.max_file_mb * MB:
        raise InputError(
            f"{name} has cells as far out as column {last_column.decode()} and row {last_row:,}, which would take over "
            f"{options.max_file_mb:,} MB. Delete stray cells outside the table, or raise --max-file-mb."
        )
    return width * last_row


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
