"""JSON Lines: a record on each line. Arrow's reader refuses a key whose values differ in type, such as 5 and "n/a"."""

import json
import re
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

from ...errors import InputError
from ..options import ReadOptions
from ..table import NoRowsError, StoredNumber, Table, blocks_of, column_names
from ..text import listing, quoted
from .source import SAVE_AS, Source, check_expansion, check_size, check_width

_LONGEST_NAME = 1000


def is_json_lines(lines: Iterator[str], options: ReadOptions) -> bool:
    _, first = next(_filled(lines, options, []), (0, ""))
    return bool(re.match(r'\{\s*(?:"[^"]*"\s*:|\}$)', first))


def read_json_lines(
    source: Source, lines: Callable[[], Iterator[str]], notes: list[str], options: ReadOptions, *, limited: bool
) -> Table:
    """The lines are read twice, since any record may bring a new key."""
    name, size, keys, filled = str(source), source.path.stat().st_size, dict[str, None](), set[str]()
    comments: list[int] = []
    for rows, (_, record) in enumerate(_records(name, _filled(lines(), options, comments)), 1):
        filled.update(filter(record.get, record))
        if not record.keys() <= keys.keys():
            keys = _merged(keys, record)
            check_width(name, len(keys), options)
        check_expansion(name, size, unpacked := 8 * rows * len(keys), options)  # the keys that are left out count too
        check_size(name, unpacked if limited else 0, options)
    notes += [f"Left out as comments: line {listing(comments, 4)}."] * bool(comments)
    parents = {key[: dot.start()] for key in keys for dot in re.finditer(r"\.", key)}
    if not (header := [key for key in keys if key in filled or key not in parents]):
        raise NoRowsError(f"{name} has only empty records. Check the export that made it.")
    columns, unnamed = column_names(header, notes)
    records = _records(name, _filled(lines(), options, []))
    cells = ((number, [record.get(key, "") for key in header]) for number, record in records)
    blocks = blocks_of(cells, len(columns), stored_numbers=True)
    return Table(name, columns, blocks, notes, {"format": "JSON Lines"}, unnamed=unnamed, place="line")


def _merged(keys: dict[str, None], record: dict[str, str]) -> dict[str, None]:
    """A key that earlier records left out goes where this one has it, and not last, where it would be the label."""
    before, new = dict[str, list[str]](), list[str]()
    for key in record:
        if key in keys:
            before[key], new = new, []
        else:
            new.append(key)
    return dict.fromkeys([*(each for key in keys for each in (*before.get(key, ()), key)), *new])


def _filled(lines: Iterator[str], options: ReadOptions, comments: list[int]) -> Iterator[tuple[int, str]]:
    for number, line in islice(enumerate(map(str.strip, lines), 1), options.skip_rows, None):
        if line.startswith(("#", "//", "```")):
            comments.append(number)
        elif line:
            yield number, line


def _records(name: str, lines: Iterator[tuple[int, str]]) -> Iterator[tuple[int, dict[str, str]]]:
    for number, line in lines:
        try:
            if not isinstance(record := json.loads(line.removesuffix(","), strict=False), dict):
                raise ValueError("it is no object")
            cells = dict(_cells(record, ""))
        except (ValueError, RecursionError) as error:
            reason = "it is nested too deeply" if isinstance(error, RecursionError) else getattr(error, "msg", error)
            raise InputError(
                f"{name}, line {number:,}: {quoted(line, 40)} is not one whole JSON record ({reason}). The file is "
                "cut short, or is not JSON Lines. Mend or remove that line."
            ) from None
        if number == 1 and all(isinstance(value, dict) and "0" in value for value in record.values() or [0]):
            raise InputError(f"{name} is JSON with a record for each column, not for each row. {SAVE_AS}")
        yield number, cells


def _cells(record: dict[str, Any], prefix: str) -> Iterator[tuple[str, str]]:
    """The keys of an inner object follow its own, as in address.city."""
    for key, value in record.items():
        if len(prefix) + len(key) > _LONGEST_NAME:
            raise ValueError(f"a key has over {_LONGEST_NAME:,} characters with those above it")
        if isinstance(value, dict):
            yield from _cells(value, f"{prefix}{key}.")
        elif type(value) is float or (type(value) is int and abs(value) < 2**53):
            yield prefix + key, StoredNumber(value)
        else:
            text = value if isinstance(value, str) else "" if value is None else json.dumps(value, ensure_ascii=False)
            yield prefix + key, text.encode(errors="replace").decode()  # JSON can spell half a character
