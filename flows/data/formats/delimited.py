"""CSV, TSV and space-separated text: finding the separator and the quote, and splitting lines into cells."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import chain

from ...errors import InputError
from ..cells.dates import is_date
from ..cells.numbers import is_number
from ..options import ReadOptions
from ..table import Known, Row, Table, name_key
from .encoding import LONGEST_LINE
from .grid import read_grid
from .source import SAVE_AS, check_width

_SEPARATORS = {"\t": "tab", ";": "semicolon", ",": "comma", "|": "pipe", " ": "spaces"}
_SAMPLE_LINES = 120
_SAMPLE_CHARACTERS = 200_000
_END = "\x00"
"""Fed after the last line. It ends up inside a cell only if a quote was never closed."""
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\t]*\s*', re.IGNORECASE)
_DIGITS = re.compile(r"[-+]?[0-9][0-9.,]*")
_UNSPLIT = re.compile(r"[\t;|,]|[0-9] +-?[0-9]")
_OTHER_FORMATS = {
    r"\s*<(?:!doctype|html|\?xml|table)": "an HTML or XML page",
    r'\s*(?:\[\s*)?\{\s*"[^"\n]*"\s*:|\s*\[\s*\[': "one JSON document",
    r"\{\\rtf": "an RTF document",
}


def read_delimited(name: str, lines: Iterator[str], notes: list[str], options: ReadOptions, known: Known) -> Table:
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))
    skipped = sum(1 for _ in zip(range(options.skip_rows or 0), lines, strict=False))
    sample = _first_lines(lines)
    for pattern, what in _OTHER_FORMATS.items():
        if re.match(pattern, "".join(sample[:5]), re.IGNORECASE):
            raise InputError(f"{name} is {what}, not a table. {SAVE_AS}")
    separator = options.separator
    if sample and (declared := _SEPARATOR_LINE.fullmatch(sample[0])) and declared[1] not in "\"'":
        separator, sample[0] = separator or declared[1], "\n"
    # Sentences under the name of a model's one column can all have as many words.
    is_one_column = bool(sample) and known.names == {name_key(sample[0].strip().strip('"'))}
    candidates = [each for each in _SEPARATORS if each != " " or not is_one_column]
    separator = separator or max(candidates, key=lambda candidate: _score(sample, candidate, options))
    if separator != " " and sample:
        check_width(name, min(line.count(separator) + 1 for line in sample), options)
    rows = _split(name, sample, lines, separator, skipped)
    table = read_grid(name, rows, separator, notes, options, known)
    table.format = {"format": "text", "separator": _SEPARATORS.get(separator, separator), **table.format}
    return table


def _first_lines(lines: Iterator[str]) -> list[str]:
    """Enough to judge the format by. Those that end inside a quoted cell do not count."""
    sample, size, quotes, whole = [], 0, 0, 0
    for line in lines:
        sample.append(line)
        size, quotes = size + len(line), quotes + line.count('"')
        whole += 1 - quotes % 2
        if whole >= _SAMPLE_LINES or (size > _SAMPLE_CHARACTERS * (1 + quotes % 2) and len(sample) > 8):
            break
    return sample


def _score(sample: list[str], separator: str, options: ReadOptions) -> float:
    """High if the rows get equal numbers of cells, and those cells do not look as if they need splitting again."""
    rows = []
    try:
        for _, cells in _records(
            [line[: 40 * options.max_columns] for line in sample], separator, _quote(sample, separator)
        ):
            rows += [cells] if any(map(str.strip, cells)) and cells != [_END] else []
    except csv.Error:
        return -1
    if len(rows) > 4:
        rows = [row for row in rows if not row[0].startswith(("# ", "```"))] or rows
    widths = Counter(map(len, rows))
    width = max(widths, key=lambda width: (widths[width], width), default=1)
    if width == 1:
        wider = 1 - widths[1] / max(len(rows), 1)
        # A table of one column, unless titles outnumber the rows.
        return 0.5 + wider if separator != " " and wider else 0.5 * (separator == ",")
    cells = [cell.strip() for row in rows[-12:] for cell in row[:40]]
    lines = [cell for cell in cells if "\n" not in cell]  # the others were quoted, so they may hold anything
    unsplit = sum(1 for cell in lines if _UNSPLIT.search(cell) and not is_number(cell) and not is_date(cell))
    agreement = widths[width] / len(rows)
    if separator == " ":  # any text has spaces, so they must divide nearly every row alike
        agreement = agreement - 0.05 if agreement > 0.7 else 0
    return agreement + 0.25 * (1 - unsplit / len(cells))


def _quote(sample: list[str], separator: str) -> str:
    text, edge = "".join(line[:2000] for line in sample), re.escape(separator)
    single, double = (
        len(re.findall(rf"(?:^|{edge}) ?{q}[^{q}\n]*{q} ?(?={edge}|$)", text, re.MULTILINE)) for q in "'\""
    )
    return "'" if single > max(double, len(sample) / 4) else '"'


def _records(lines: Iterable[str], separator: str, quote: str) -> Iterator[Row]:
    """Each record with the line on which it ends."""
    if separator == " ":
        yield from _spaced_records(lines, quote)
        return
    reader = csv.reader(lines, delimiter=separator, quotechar=quote, skipinitialspace=True)
    for cells in reader:
        yield reader.line_num, cells


def _spaced_records(lines: Iterable[str], quote: str) -> Iterator[Row]:
    """Any run of spaces and tabs separates, which the csv module cannot do."""
    cell = re.compile(rf"""{quote}((?:[^{quote}]|{quote}{quote})*){quote}(?=[ \t\n]|$)|("(?:[^"]|"")*\Z)|([^ \t\n]+)""")
    number, cells, open_cell = 0, list[str](), list[str]()
    for number, line in enumerate(lines, 1):
        if open_cell and '"' not in line.replace('""', ""):
            open_cell.append(line)
            continue
        found = cell.findall("".join(open_cell) + line)
        open_cell = [found.pop()[1]] if found and found[-1][1] else []
        cells += [bare or wrapped.replace(quote * 2, quote) for wrapped, _, bare in found]
        if not open_cell:
            yield number, cells
            cells = []
    if open_cell:
        yield number, [*cells, "".join(open_cell)]


def _split(name: str, sample: list[str], rest: Iterator[str], separator: str, skipped: int) -> Iterator[Row]:
    start, quote = 1, _quote(sample, separator)
    usual = cache(lambda: {form for _, cells in _records(sample, separator, quote) for form in _forms(cells)})
    try:
        for end, cells in _records(chain(sample, rest, [_END]), separator, quote):
            if end > start and (cells[-1].endswith(_END) or _holds_rows(cells, separator, usual)):
                raise csv.Error
            if cells != [_END]:
                yield start + skipped, cells
            start = end + 1
    except csv.Error:
        raise InputError(
            f"{name}, line {start + skipped:,}: a quote ({quote}) opens a cell and is not closed on that row. "
            "The file is cut short, or the quote is a stray one: close it or remove it."
        ) from None


def _forms(cells: list[str]) -> list[tuple[int, str]]:
    """Each cell's place, and its text without the differences between one number, date or code and the next."""
    return [(place, _DIGITS.sub("0", cell.strip())) for place, cell in enumerate(cells)]


def _holds_rows(cells: list[str], separator: str, usual: Callable[[], set[tuple[int, str]]]) -> bool:
    """Two stray quotes make one cell of the rows between them, and leave a record that looks whole.

    An address can also have as many separators on each line as a row has, but its parts are unlike the other columns.
    """
    lines = [line.split(separator) for line in separator.join(cells).split("\n")]
    broken = [place for place, cell in enumerate(cells) if "\n" in cell]
    if len(cells) < 3 or len(broken) > 1 or any(len(line) != len(cells) for line in lines):
        return False
    inside = [form for line in lines[1:] for form in _forms(line)[: broken[0]]]
    inside += [form for line in lines[:-1] for form in _forms(line)[broken[0] + 1 :]]
    return 3 * sum(form in usual() for form in inside if form[1]) > len(inside)
