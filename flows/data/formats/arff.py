"""Weka's ARFF, dense and sparse. SciPy's reader takes no string attributes, accents or sparse rows."""

from __future__ import annotations

import re
from collections.abc import Iterator
from datetime import datetime

from ...errors import InputError
from ..options import ReadOptions
from ..table import Row, Table, blocks_of, column_names
from ..text import counted, quoted
from .source import check_expansion, check_width

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(\S.*)", re.IGNORECASE)
_VALUE = re.compile(rf"""\s*({_QUOTED}|(?!['"\s])[^,\t]*)[ ]*(?:(,|\t+,?)|%.*|$)""")
_SPARSE_VALUE = re.compile(rf"\s*([0-9]{{1,9}})\s+({_QUOTED}|[^,\s]+)\s*(?:,|$)")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
_SPARSE_ROW = re.compile(rf"\{{((?:{_QUOTED}|[^}}'\"])*)\}}\s*(?:%.*)?")
_JAVA_DATE_PART = re.compile(r"'([^']*)'|([A-Za-z])\2*|%")
_JAVA_DATE_LETTERS = {"y": "%Y", "M": "%m", "d": "%d", "D": "%j", "H": "%H", "h": "%I", "m": "%M", "s": "%S", "S": "%f"}
_JAVA_DATE_LETTERS |= {"a": "%p", "E": "%a", "Z": "%z", "X": "%z", "yy": "%y", "MMM": "%b", "MMMM": "%B", "EEEE": "%A"}
_JAVA_DATE_LETTERS |= {"k": "%H", "z": "%Z"}


def is_arff(lines: Iterator[str]) -> bool:
    first = next((line.strip() for line in lines if line.strip() and not line.lstrip().startswith("%")), "")
    return bool(re.match(r"@(?:relation|attribute)(?:\s|$)", first, re.IGNORECASE))


def read_arff(name: str, lines: Iterator[str], notes: list[str], options: ReadOptions) -> Table:
    numbered = ((n, text) for n, line in enumerate(lines, 1) if (text := line.strip()) and not text.startswith("%"))
    header, unset, nominal = list[str](), [], []
    date_formats: dict[int, tuple[str, str]] = {}
    for number, line in numbered:
        if line.lower().startswith("@data"):
            break
        if attribute := _ATTRIBUTE.fullmatch(line):
            kind = attribute[2]
            if kind.lower().startswith("relational"):
                raise InputError(f"{name}, line {number}: a relational attribute is not a column. Flatten it in Weka.")
            declared = re.match(rf"date\s+({_QUOTED}|[^\s%]+)", kind, re.IGNORECASE)
            if declared and (pattern := _strptime_format(_unquoted(declared[1]))):
                date_formats[len(header)] = (pattern, _unquoted(declared[1]))
            header.append(_unquoted(attribute[1]))
            nominal.append(kind.startswith("{"))
            unset.append((_values(kind[1:].rpartition("}")[0]) or [""])[0] if nominal[-1] else "0")
            check_width(name, len(header), options)
        elif not line.lower().startswith(("@relation", "@input", "@output")):
            raise InputError(
                f"{name}, line {number}: expected @attribute or @data, not {quoted(line)}. Mend that line."
            )
    else:
        raise InputError(f"{name} ends before its @data line, so it is cut short. Copy or export it again.")
    if not header:
        raise InputError(f"{name} declares no @attribute. Export it again.")
    columns, unnamed = column_names(header, notes)
    return Table(
        name,
        columns,
        blocks_of(_with_dates(name, _rows(name, numbered, unset, options), date_formats), len(columns)),
        notes,
        {"format": "ARFF"},
        unnamed=unnamed,
        categorical=frozenset(column for column, declared in zip(columns, nominal, strict=True) if declared),
        separator=",",
        place="line",
    )


def _rows(name: str, lines: Iterator[tuple[int, str]], unset: list[str], options: ReadOptions) -> Iterator[Row]:
    packed, unpacked, unset_bytes = 0, 0, sum(8 + len(value) for value in unset)
    for number, line in lines:
        # A sparse row stands for all its unset cells too.
        packed, unpacked = packed + len(line), unpacked + (unset_bytes if line.startswith("{") else 0)
        check_expansion(name, packed, unpacked, options)
        cells = _sparse_values(line, unset) if line.startswith("{") else _values(line)
        if cells is not None and len(cells) == len(unset) + 1 and not cells[-1]:
            cells.pop()
        if cells is None or len(cells) != len(unset):
            found = "an unclosed quote or brace" if cells is None else counted(len(cells), "value")
            raise InputError(
                f"{name}, line {number:,}: {found}, where {counted(len(unset), 'attribute')} are declared. "
                "The file is cut short, or that line needs mending. (Row weights are not supported.)"
            )
        yield number, cells


def _strptime_format(java: str) -> str | None:
    """None if it has a letter that Python has no match for. Such dates are read as those of a CSV file."""

    def translated(part: re.Match[str]) -> str:
        if part[2] is None:
            return (part[0] if part[1] is None else part[1] or "'").replace("%", "%%")
        return _JAVA_DATE_LETTERS.get(part[0]) or _JAVA_DATE_LETTERS[part[2]]

    try:
        return _JAVA_DATE_PART.sub(translated, java)
    except KeyError:
        return None


def _with_dates(name: str, rows: Iterator[Row], formats: dict[int, tuple[str, str]]) -> Iterator[Row]:
    for number, cells in rows:
        for place, (pattern, declared) in formats.items():
            try:
                moment = None if cells[place] in ("", "0") else datetime.strptime(cells[place], pattern)
                # The column as a whole settles the century of a year with two digits.
                cells[place] = f"{moment:%d-%b-%y %T%z}" if moment and "%y" in pattern else str(moment or "")
            except (ValueError, re.error):
                raise InputError(
                    f"{name}, line {number:,}: {quoted(cells[place])} is no date in the declared format "
                    f"{quoted(declared)}. Mend that line, or the @attribute."
                ) from None
        yield number, cells


def _values(line: str) -> list[str] | None:
    if not re.search(r"['\"\t%]", line):
        return ["" if (cell := value.strip()) == "?" else cell for value in line.split(",")]
    cells, position = [], 0
    while match := _VALUE.match(line, position):
        cells.append(_unquoted(re.sub(r"\s%.*", "", match[1]) if match[1][:1] not in "'\"" else match[1]))
        if not match[2] or (match[1][:1] not in "'\"" and re.search(r"\s%", match[1])):
            return cells
        position = match.end()
    return None


def _sparse_values(line: str, unset: list[str]) -> list[str] | None:
    if (row := _SPARSE_ROW.fullmatch(line)) is None and not line.endswith("}"):
        return None
    cells, inside, position = list(unset), (row[1] if row else line[1:-1]).strip(), 0
    while position < len(inside):
        match = _SPARSE_VALUE.match(inside, position)
        if not match or int(match[1]) >= len(cells):
            return None
        cells[int(match[1])], position = _unquoted(match[2]), match.end()
    return cells


def _unquoted(value: str) -> str:
    value = value.strip()
    if len(value) > 1 and value[0] in "'\"" and value[-1] == value[0]:
        return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), value[1:-1])
    return "" if value == "?" else value
