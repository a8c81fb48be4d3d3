"""Excel and OpenDocument workbooks."""

from __future__ import annotations

import datetime
import io
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from python_calamine import CalamineWorkbook, PasswordError, SheetTypeEnum, SheetVisibleEnum

from ...errors import InputError
from ..options import ReadOptions
from ..table import Known, Row, StoredNumber, Table
from ..text import key, names, quoted
from .grid import read_grid
from .source import MB, Source, check_expansion, check_size

_BYTES_PER_CELL = 32
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]{1,7})([0-9]{1,10})"[^>]*(?<!/)>')


def read_workbook(source: Source, options: ReadOptions, known: Known) -> Table:
    notes: list[str] = []
    file = source.seekable(options)
    with _reporting_damage(source):
        _check_unpacked_size(source, file, options)
        # Given a path, calamine goes by the extension, which may be wrong.
        with file.open("rb") if isinstance(file, Path) else io.BytesIO(file.getvalue()) as stream:
            book = CalamineWorkbook.from_filelike(stream)
        sheet = _choose_sheet(str(source), book, options.sheet, notes)
        cells, top = sheet.to_python(), (sheet.start or (0, 0))[0]
    rows: Iterator[Row] = ((top + number, [_text(cell) for cell in row]) for number, row in enumerate(cells, 1))
    table = read_grid(str(source), rows, None, notes, options, known)
    table.format = {"format": "workbook", "sheet": sheet.name, **table.format}
    return table


@contextmanager
def _reporting_damage(source: Source) -> Iterator[None]:
    try:
        yield
    except (InputError, KeyboardInterrupt, SystemExit, MemoryError):
        raise
    except PasswordError as error:
        raise InputError(f"{source} is protected by a password. Save a copy without one.") from error
    except BaseException as error:  # a panic in calamine's Rust is no Exception
        raise InputError(f"{source} is not a whole workbook ({error}). Save it again, or as CSV.") from error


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
                with archive.open(entry) as sheet:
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


def _choose_sheet(name: str, book: CalamineWorkbook, wanted: str | None, notes: list[str]) -> Any:
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    titles = [sheet.name for sheet in sheets]
    if wanted is not None:
        chosen = [title for title in titles if key(title) == key(wanted)]
        chosen = chosen or [title for number, title in enumerate(titles, 1) if str(number) == wanted]
        if not chosen:
            raise InputError(f"{name} has no sheet {quoted(wanted)}. Give --sheet one of {names(titles)}.")
        return book.get_sheet_by_name(chosen[0])
    visible = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible] or titles
    filled = [sheet for sheet in map(book.get_sheet_by_name, visible) if sheet.start is not None]
    if not filled:
        raise InputError(f"{name} has no cells on any sheet. Check the export that made it.")
    # The first sheet that could be the data: covers and notes are tiny beside it.
    largest = max(sheet.height * sheet.width for sheet in filled)
    sheet = next(sheet for sheet in filled if 2 * sheet.height * sheet.width >= largest)
    if others := [other.name for other in filled if other is not sheet]:
        notes.append(f"Read the sheet {quoted(sheet.name)}, and not {names(others)}. Give --sheet to choose another.")
    return sheet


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
