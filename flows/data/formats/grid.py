"""From rows of text, as a delimited file or a sheet holds them, to a table. Every row left out is noted."""

from __future__ import annotations

import re
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

from ...errors import InputError
from ..cells.numbers import is_number
from ..options import ReadOptions
from ..table import Known, NoRowsError, Row, Table, blocks_of, column_names
from ..text import counted, key, listing, quoted
from .header import LOOK_AHEAD, Start, find_start
from .source import check_width

_HEAD_ROWS = 500
_HEAD_CELLS = 50_000
_FOOTER_ROWS = 6
_WORD = re.compile(r"[^\W_]+")
_CODE = re.compile(r"(?=.*[0-9])[\w.@/#+-]+")
_TOTAL = re.compile(r"(?:grand |sub)?totals?|sum|summe|gesamt|average|mean|totale|итого|合计|合計")


def read_grid(
    name: str, rows: Iterator[Row], separator: str | None, notes: list[str], options: ReadOptions, known: Known
) -> Table:
    """`separator` is None for a sheet."""
    place = "row" if separator is None else "line"
    gaps: list[int] = []
    rows = _filled((row for row in rows if row[0] > (options.skip_rows or 0)), gaps)
    head = _first_rows(name, rows, options)
    start = find_start(head, options, known)
    start = _with_bare_ids(head, start) if start.header is None else start
    header = None if start.header is None else _header_cells(head, start.header)
    body = head[start.first_data :]
    if not body:
        raise NoRowsError(f"{name} has a header but no rows of data. Check the export, or give --no-header.")
    usual = Counter(len(cells) for _, cells in body).most_common(1)[0][0]
    if header is None:
        _check_no_header_was_missed(name, head[: start.first_data], body[0], usual)
        if not known.names:
            doubt = f"{place.capitalize()} {body[0][0]} may be one: if so, give --header. " if start.unsure else ""
            notes.append(f"No header was found. {doubt}The columns are named column_1, column_2 and so on.")
    elif separator in (" ", "\t") and _has_row_names(header, body):
        header = ["", *header]
        notes.append("The header is one name short, so the first column is taken for row names, as R writes them.")
    if start.header is not None and start.unsure:
        line = head[start.header][0]
        notes.append(f"{place.capitalize()} {line} is taken for the header. If it is data, give --no-header.")
    width = usual if header is None else max(len(header), 1)
    columns, unnamed = column_names(header or [""] * width, notes)
    _note_rows_above(head, start, place, notes)
    checked = _Rows(name, place, width, header, body, notes).checked(chain(body, rows))
    if known.names:  # predictions are matched to rows by position, so even an empty row must not vanish unremarked
        checked = _noting_gaps(checked, gaps, body[0][0], place, notes)
    return Table(
        name,
        columns,
        blocks_of(checked, width, stored_numbers=separator is None),
        notes,
        {"header": "none" if start.header is None else f"{place} {head[start.header][0]}"},
        has_header=header is not None,
        unnamed=unnamed,
        separator=separator,
        place=place,
    )


def _filled(rows: Iterator[Row], gaps: list[int]) -> Iterator[Row]:
    """The rows that hold something. Where each run of empty rows before one of them starts is added to `gaps`."""
    gap = None
    for row in rows:
        if not any(map(str.strip, row[1])):
            gap = gap or row[0]
            continue
        if gap:
            gaps.append(gap)
            gap = None
        yield row


def _noting_gaps(rows: Iterator[Row], gaps: list[int], first: int, place: str, notes: list[str]) -> Iterator[Row]:
    last = first
    for row in rows:
        last = row[0]
        yield row
    if inside := [f"{line:,}" for line in gaps if first < line < last]:
        notes.append(f"Empty rows get no prediction ({place} {listing(inside, 5)}).")


def _first_rows(name: str, rows: Iterator[Row], options: ReadOptions) -> list[Row]:
    head, cells = [], 0
    for row in rows:
        check_width(name, len(row[1]), options)
        head.append(row)
        cells += len(row[1])
        if len(head) >= _HEAD_ROWS or (cells > _HEAD_CELLS and len(head) > 2 * LOOK_AHEAD):
            break
    if not head:
        where = f" after line {options.skip_rows}" if options.skip_rows else ""
        raise NoRowsError(f"{name} has no rows{where}. Check the export that made it.")
    return head


def _with_bare_ids(head: list[Row], start: Start) -> Start:
    """With no header, first rows that have only an id look like titles."""
    body, first = head[start.first_data :], start.first_data
    while first and len(cells := head[first - 1][1]) == len(body[0][1]) and _CODE.fullmatch(cells[0].strip()):
        if _shape(cells[0]) not in _first_shapes(body):
            break
        first -= 1
    return replace(start, first_data=first)


def _header_cells(head: list[Row], position: int) -> list[str]:
    """In a header of two rows, a cell merged across both holds its name in the upper one."""
    (line_above, above), (line, header) = head[max(position - 1, 0)], head[position]
    if line_above + 1 == line and len(above) == len(header) and sum(1 for cell in above if cell.strip()) > 1:
        return [name if name.strip() else upper for name, upper in zip(header, above, strict=True)]
    return header


def _check_no_header_was_missed(name: str, above: list[Row], first: Row, width: int) -> None:
    """Names over rows with more cells are what unquoted decimal commas look like, and must not pass for a title."""
    if above and above[-1][0] + 1 == first[0]:
        line, cells = above[-1]
        if 1 < len(cells) < width and not cells[0].startswith("#") and not any(map(is_number, cells)):
            raise InputError(
                f"{name}: line {line} has {len(cells)} cells, but the rows below it have {width}. If it is the header, "
                f"quote the cells that hold the separator. If it is a title, give --skip-rows {line}."
            )


def _has_row_names(header: list[str], body: list[Row]) -> bool:
    """R writes no name above its row names."""
    one_more = all(len(cells) == len(header) + 1 for _, cells in body) and any(cells[-1].strip() for _, cells in body)
    firsts = {cells[0] for _, cells in body}
    return one_more and len(firsts) == len(body) > 1 and all(cell.isdigit() or not is_number(cell) for cell in firsts)


def _note_rows_above(head: list[Row], start: Start, place: str, notes: list[str]) -> None:
    skipped = [row for i, row in enumerate(head[: start.first_data]) if i != start.header]
    if skipped:
        notes.append(
            f"Left out above the data, as titles or units: {_described(skipped, place)}. "
            "Give --skip-rows if the table starts elsewhere."
        )


def _shape(cell: str) -> str:
    """What the ids or names of one column share: C-1030 and C-7 are a-0, and any longer text is a a a a."""
    shape = _WORD.sub(lambda word: "0" if re.search("[0-9]", word[0]) else "a", cell.strip()[:200])
    return "a a a a" if shape.count(" ") > 2 and not shape.startswith(("a:", "(", "*")) else shape


def _first_shapes(rows: list[Row]) -> set[str]:
    return {_shape(cells[0]) for _, cells in rows if any(map(str.strip, cells[1:]))}


def _described(rows: list[Row], place: str) -> str:
    return listing((f"{place} {line:,} ({quoted(' '.join(' '.join(row).split()), 40)})" for line, row in rows), 4)


class _Rows:
    """Passes on the rows that fit the header, and sets aside comments, repeated headers and the footer."""

    def __init__(
        self, name: str, place: str, width: int, header: list[str] | None, body: list[Row], notes: list[str]
    ) -> None:
        self._name, self._place, self._width, self._header, self._notes = name, place, width, header, notes
        self._needed = width if header is None else max((i + 1 for i, c in enumerate(header) if c.strip()), default=1)
        if header is None:
            self._needed = max(max(i + 1 for i, cell in enumerate(cells) if cell.strip()) for _, cells in body)
            self._needed = min(self._needed, width)
        self._early_values = Counter(key(cell) for _, cells in body for cell in cells[:3])
        self._first_shapes = _first_shapes(body)

    def checked(self, rows: Iterator[Row]) -> Iterator[Row]:
        last: deque[Row] = deque()
        repeats: list[Row] = []
        comments: list[Row] = []
        for row in rows:
            cells = row[1]
            if cells == self._header:
                repeats.append(row)
            elif len(cells) != self._width and cells[0].startswith(("# ", "```")):
                comments.append(row)
            else:
                last.append(row)
                if len(last) > _FOOTER_ROWS:
                    row = last.popleft()
                    yield row if len(row[1]) == self._width else self._fitted(row)
        footer: list[Row] = []
        while len(last) > 1 and self._is_footer(last[-1], last[-2]):
            footer.insert(0, last.pop())
        yield from map(self._fitted, last)
        for what, skipped in (("repeats of the header", repeats), ("comments", comments), ("totals or notes", footer)):
            if skipped:
                self._notes.append(f"Left out as {what}: {_described(skipped, self._place)}.")

    def _is_footer(self, row: Row, previous: Row) -> bool:
        line, cells = row
        filled = [cell.strip() for cell in cells if cell.strip()]
        word = key(filled[0])
        if _TOTAL.fullmatch(word.rstrip(":")) and self._early_values[word] <= 1 and self._width > 1:
            return len(filled) < self._needed or all(map(is_number, filled[1:]))
        if not self._could_be_a_note(row):
            return False
        apart = line > previous[0] + 1 or self._could_be_a_note(previous)
        return self._width > 2 and (apart or ":" in word or word.startswith(("(", "*")) or word.count(" ") > 2)

    def _could_be_a_note(self, row: Row) -> bool:
        """A first cell that stands alone, and is no id: a row that has an id is a row."""
        first, *others = map(str.strip, row[1])
        if not first or any(others) or is_number(first) or self._early_values[key(first)] > 1:
            return False
        signs = bool(_CODE.fullmatch(first)), _shape(first) in self._first_shapes
        return not (all(signs) if len(row[1]) < self._needed else any(signs))

    def _fitted(self, row: Row) -> Row:
        line, cells = row
        if len(cells) < self._needed:
            cause = "The file is cut short, or a separator is missing. Mend or remove that line, or give --separator."
        elif any(cell.strip() for cell in cells[self._width :]):
            cause = "Put quotes around cells that hold the separator (such as decimal commas), or give --separator."
        else:
            return line, (cells + [""] * (self._width - len(cells)))[: self._width]
        raise InputError(
            f"{self._name}, line {line:,}: {counted(len(cells), 'cell')} where the table has {self._width}. {cause}"
        )
