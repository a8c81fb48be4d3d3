"""Finding where a table starts among its first rows, and whether a row of names comes first."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise, takewhile
from statistics import median_low

from ..cells.dates import is_date
from ..cells.numbers import parse_number
from ..options import ReadOptions
from ..table import LABEL_NAMES, Known, Row, name_key
from ..text import MISSING_AMOUNT, key

LOOK_AHEAD = 40
"""Rows in which the header may lie."""

_JUDGED_COLUMNS = 60
_UNIT = re.compile(
    r"[(\[].*[)\]]|:?-+:?|=+|%|[$€£]|°[cf]?|[kmcnμ]?(?:g|m|l|s|w|v|hz|pa|mol)[23]?(?:/\w{1,4})?|h|min|days?|years?"
    r"|yrs?|usd|eur|gbp|units?|count|text|date|ppm|bpm|mmhg|lbs?|in|ft|pcs"
)


@dataclass(frozen=True)
class Start:
    """Positions among the rows given."""

    header: int | None
    first_data: int
    unsure: bool = False


def find_start(rows: list[Row], options: ReadOptions, known: Known) -> Start:
    cells = [row for _, row in rows]
    filled = [sum(1 for cell in row if cell.strip()) for row in cells]
    typical = median_low(filled[len(filled) // 2 :])
    width = Counter(map(len, cells[len(cells) // 2 :])).most_common(1)[0][0]
    first = 0
    if options.skip_rows is None:
        titles = takewhile(
            lambda i: _is_title(cells[i], filled[i], typical, width), range(min(LOOK_AHEAD, len(rows) - 1))
        )
        first = len(list(titles))
    if options.header is False:
        return Start(None, first)
    body = _Body(cells[first:], known)
    header = _named_row(cells[: 1 if options.skip_rows is not None else LOOK_AHEAD], known)
    if header is None:
        header = first if options.skip_rows is not None else _likeliest_header(rows, first, typical, width, body)
        if not options.header and not body.is_header(cells[header], options):
            return Start(None, first, unsure=body.is_unsure(cells[first]))
    first_data = header + 1
    while first_data < min(header + 3, len(rows) - 1) and body.is_units(cells[first_data]):
        first_data += 1
    doubtful = not options.header and not known.names and 2 * body.votes(cells[header]).against >= len(cells[header])
    return Start(header, first_data, unsure=doubtful)


def _is_title(row: list[str], filled: int, typical: int, width: int) -> bool:
    """Too empty to be the header, and not a row of data either, which would have numbers or reach the last column."""
    if len(row) != width and row[0].startswith(("#", "```")):
        return True
    if filled >= typical or filled > max(1, typical / 2):
        return False
    if len(row) < width:
        return True
    first_cell = next(cell for cell in row if cell.strip())
    return not row[-1].strip() and not _is_amount(first_cell)


def _named_row(cells: list[list[str]], known: Known) -> int | None:
    """The row that holds most of the names that a model expects."""
    matches = [len(known.names & {name_key(cell) for cell in row}) for row in cells] if known.names else [0]
    best = matches.index(max(matches))
    if known.had_header and matches[best] == len(known.names) > 0 and (best == 0 or len(known.names) > 2):
        return best  # even if the names are numbers, such as years
    could_be_data = all(key(cell) in known.values or _is_amount(cell) for cell in cells[best] if cell.strip())
    return best if 2 * matches[best] > len(known.names) and not could_be_data else None


def _likeliest_header(rows: list[Row], first: int, typical: int, width: int, body: _Body) -> int:
    """Among the rows above the data, such as export details, group names and units, the one with most names."""
    best, best_score = first, -1.0
    for i in range(first, min(LOOK_AHEAD, len(rows) - 1)):
        row = rows[i][1]
        filled = sum(1 for cell in row if cell.strip())
        after_gap = i > first and rows[i][0] > rows[i - 1][0] + 1
        votes = body.votes(row)
        if i > first and not (votes.for_header and not votes.against) and not (after_gap and not votes.against):
            if filled >= typical:
                break
            continue
        score = len({key(cell) for cell in row} - {""}) - sum(1 for cell in row if _UNIT.fullmatch(key(cell))) / 2
        score = 0 if filled > width else score  # a title with many commas in it
        if score > best_score or (score == best_score and (votes.words_over_amounts or after_gap)):
            best, best_score = i, score
        if votes.against and filled >= typical:
            break
    return best


@dataclass(frozen=True)
class _Votes:
    words_over_amounts: int = 0
    amounts: int = 0
    new_levels: int = 0
    repeats: int = 0

    @property
    def for_header(self) -> int:
        return self.words_over_amounts + self.new_levels

    @property
    def against(self) -> int:
        return self.amounts + self.repeats


class _Body:
    """What the columns hold further down, against which a row near the top is judged."""

    def __init__(self, cells: list[list[str]], known: Known) -> None:
        # Files that were joined end to end repeat their header, which must not pass for a recurring value.
        rows = cells[:1] + [row for row in cells[1:] if row != cells[0]]
        width = max(len(row) for row in rows)
        judged = [i for i in range(width) if i < _JUDGED_COLUMNS or i >= width - 5]
        self._known = known
        self._values = {i: Counter(key(row[i]) for row in rows if i < len(row)) for i in judged}
        later = rows[max(1, min(LOOK_AHEAD, len(rows) // 3)) :][:100] or rows
        self._amounts, self._undated, self._levels = set(), set(), set()
        for i in judged:
            present = [row[i] for row in later if i < len(row) and key(row[i]) not in MISSING_AMOUNT]
            if present and sum(map(_is_amount, present)) > 0.8 * len(present):
                self._amounts.add(i)
                self._undated |= set() if any(map(is_date, present[:10])) else {i}
            elif len(set(present)) <= len(present) / 2:
                self._levels.add(i)

    def votes(self, row: list[str]) -> _Votes:
        votes = Counter[str]()
        for i, values in self._values.items():
            value = key(row[i]) if i < len(row) else ""
            if value in MISSING_AMOUNT:
                continue
            if i in self._amounts:
                is_a_period = i in self._undated and is_date(row[i])  # as Jan-23 names a month's sales
                votes["amounts" if _is_amount(row[i], values) and not is_a_period else "words_over_amounts"] += 1
            elif values[value] > 1 or value in self._known.values:
                votes["repeats"] += 1
            elif i in self._levels:
                votes["new_levels"] += 1
        return _Votes(**votes)

    def is_header(self, row: list[str], options: ReadOptions) -> bool:
        keys = [key(cell) for cell in row if cell.strip()]
        votes = self.votes(row)
        if self._known.names and all(k in self._known.values or k in MISSING_AMOUNT or _is_amount(k) for k in keys):
            return False
        if keys == [str(i) for i in range(max(len(keys), 3))] and not self._is_usual(row):  # pandas' default names
            return True
        if votes.words_over_amounts:
            return votes.for_header > votes.against or (not votes.repeats and self._ends_in_a_name(row))
        if votes.repeats:
            return votes.new_levels > 2 * votes.repeats
        if not votes.amounts:  # nothing speaks either way, so a model's table is taken to be like its training table
            return self._known.had_header or votes.new_levels > 1
        # Numbers can be names too: years, wavelengths, pixels.
        asked = options.label is not None and key(options.label) in keys and not _is_amount(options.label)
        return asked or keys[-1] in LABEL_NAMES or (votes.new_levels > 0 and _evenly_spaced(row))

    def is_unsure(self, row: list[str]) -> bool:
        return self.votes(row).for_header > 0

    def is_units(self, row: list[str]) -> bool:
        keys = [key(cell) for cell in row if cell.strip()]
        votes = self.votes(row)
        if all(re.fullmatch(r"[(\[:]?[-–—]+[)\]:]?|={3,}", cell) for cell in keys):  # a rule, or "no unit" throughout
            return True
        units = sum(1 for cell in keys if _UNIT.fullmatch(cell) and cell.strip("-"))
        no_label = not row[-1].strip(" -") and any(map(str.strip, row[1:]))  # a first cell alone is an id
        return bool(votes.words_over_amounts) and not votes.amounts and (2 * units > len(keys) or no_label)

    def _ends_in_a_name(self, row: list[str]) -> bool:
        last = max(i for i, cell in enumerate(row) if cell.strip())
        return not _is_amount(row[last]) and self._values.get(last, Counter())[key(row[last])] <= 1

    def _is_usual(self, row: list[str]) -> bool:
        return all(self._values[i][key(cell)] > 1 for i, cell in enumerate(row) if i in self._values)


def _is_amount(cell: str, column: Counter[str] | None = None) -> bool:
    """A number or a date. A name such as `3rd` or `10m` passes only where the rest of its column has that unit."""
    point, comma, unit = parse_number(cell)
    if point != point and comma != comma:
        return is_date(cell)
    return column is None or not unit.isalpha() or sum(other.endswith(unit.casefold()) for other in column) > 1


def _evenly_spaced(row: list[str]) -> bool:
    numbers = [point for point, _, _ in map(parse_number, row) if point == point]
    steps = [after - before for before, after in pairwise(numbers)]
    return len(steps) >= 2 and steps[0] != 0 and all(abs(step - steps[0]) <= 0.1 * abs(steps[0]) for step in steps)
