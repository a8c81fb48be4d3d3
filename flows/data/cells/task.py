"""Whether a label column holds classes or a number, and the reading of a number."""

from __future__ import annotations

import math
import re
from collections import Counter
from dataclasses import replace

import numpy as np
import pyarrow as pa

from ...errors import InputError
from ..options import ReadOptions
from ..schema import ColumnType
from ..structure.names import words
from ..structure.order import as_numbers
from ..table import Block, Table, count_texts, distinct, is_text
from ..text import key, quoted
from .columns import ColumnReader
from .identifiers import named_like_an_id
from .inference import infer_type
from .numbers import empty_amounts, parse_number, read_numbers, stored_numbers
from .sentinels import find_fills, is_fill

_FEW_CLASSES = 20
_MANY_CODES = 250
_SURVEYED = 2000
_AMOUNT_WORDS = {
    "price",
    "preis",
    "prix",
    "precio",
    "cost",
    "fee",
    "fare",
    "amount",
    "salary",
    "wage",
    "rent",
    "revenue",
}
_CLASS_WORDS = {"class", "category", "code", "version", "type", "diagnosis", "id", "band", "tier"}


def number_type(table: Table, label: str, cells: pa.Array, options: ReadOptions, *, kept: bool) -> ColumnType | None:
    """How to read the label if it is a number, and None if it holds classes. `cells` has no empty ones."""
    if options.task == "classification" or not len(cells):
        return None
    if options.task is None:
        if label in table.categorical or options.overrides("max_classes"):
            return None
        counts = count_texts(cells)
        if not _is_measured(counts, words(label)):
            return None
        _check_not_an_id(table, label, counts)
        table.notes.append(
            f"The label {quoted(label)} has {len(counts):,} different numbers, so it is predicted as a number. "
            "If they name classes, give --task classification."
        )
    undeclared = replace(table, categorical=frozenset())
    column = infer_type(label, cells, undeclared, kept=True)
    if column.kind != "number":
        texts = distinct(cells)[0]
        odd = next((text for text in texts if _value(text) is None), texts[0])
        raise InputError(
            f"{table.name}: the label {quoted(label)} holds {quoted(odd)}, which is no number. Mend such cells, name "
            "another column with --label, or give --task classification."
        )
    return column if kept else replace(column, fills=find_fills(_values(cells))[0])


def _values(cells: pa.Array) -> np.ndarray:
    return read_numbers(cells).values(prefer_second=False) if is_text(cells) else stored_numbers(cells)


def has_number(cells: pa.Array, column: ColumnType) -> np.ndarray:
    """Among numbers, NA and its like are no label either, and nor is a fill value."""
    filled = is_fill(_values(cells), column.fills) if column.fills else np.False_
    if not is_text(cells):
        return np.asarray(~np.asarray(cells.is_null(nan_is_null=True)) & ~filled)
    texts, which = distinct(cells)
    return np.asarray(~empty_amounts(texts)[which] & ~filled)


def read_required(
    table: Table,
    block: Block,
    column: ColumnType,
    role: str,
    options: ReadOptions,
    settled: bool = True,
    default: float | None = None,
) -> np.ndarray:
    """A number for every row, with dates as seconds. A cell that has none gets `default`, or raises InputError."""
    reader = ColumnReader(table, [column], options, settled=settled)
    values = as_numbers(reader.read(block)[column.name])
    if default is not None:
        return np.where(np.isnan(values), default, values)
    if np.isnan(values).any():
        odd, row = reader.unreadable.get(column.name), int(block.row_numbers[np.isnan(values).argmax()])
        expected = "a date" if column.kind == "date" else "a finite number"
        problem = f"{quoted(odd.text)}, which is not {expected}" if odd else "empty"
        raise InputError(
            f"{table.name}, {table.at(odd.row if odd else row)}: the {role} {quoted(column.name)} is {problem}. "
            "Mend that cell, or remove its row."
        )
    return np.asarray(values)


def check_number(values: np.ndarray, where: str, way_out: str, notes: list[str]) -> None:
    if not len(values) or values.min() == values.max():
        problem = f"is {values[0]:.10g} on every row" if len(values) else "is empty"
        raise InputError(f"{where} {problem}, so there is nothing to predict. {way_out}")
    for fill in (fill for fills in find_fills(values) for fill in fills):
        notes.append(f"The label {fill:.10g} lies far from the rest, and is kept. If it means no label, empty it.")


def _check_not_an_id(table: Table, label: str, counts: Counter[str]) -> None:
    """An id in the last column is the label only by mistake."""
    if len(counts) > counts.total() / 2 and all(re.fullmatch(r"[0-9]{1,18}", text) for text in counts):
        numbers = [int(text) for text in counts]
        if named_like_an_id(label) or max(numbers) - min(numbers) + 1 == len(counts) == counts.total() >= 10:
            raise InputError(
                f"{table.name}: the label column {quoted(label)} looks like an id, since it numbers the rows. Name "
                "the column to predict with --label. If it is this one, give --task regression."
            )


def _value(text: str) -> tuple[float, str] | None:
    point, comma, unit = parse_number(text)
    return None if math.isnan(number := comma if math.isnan(point) else point) else (number, unit)


def _is_measured(spellings: Counter[str], name: list[str]) -> bool:
    """Fractions and amounts are measured, and so are many whole numbers unless they look like codes."""
    counts: Counter[str] = Counter()
    for text, count in spellings.most_common(_SURVEYED):
        counts[key(text)] += count
    kinds, rows = len(counts), spellings.total()
    read = {text: found for text in counts if (found := _value(text))}
    blanks = int(empty_amounts(list(counts)).sum())
    # Ordinals, and codes such as 007 or 12A, are names.
    is_named = any(re.fullmatch(r"0[0-9]+", text) for text in read) or len({unit for _, unit in read.values()}) > 2
    if is_named or len(read) <= 0.9 * (kinds - blanks) or not read:
        return False
    if _are_prices([found for found in read.values() if math.isfinite(found[0])], name):
        return True
    if any(number % 1 or unit for number, unit in read.values() if math.isfinite(number)):
        return kinds > min(_FEW_CLASSES, max(5, rows / 2)) or kinds == rows >= 5
    values, sizes = np.array(sorted((number, counts[text]) for text, (number, _) in read.items())).T
    if kinds <= _FEW_CLASSES:  # such as points from 84 to 98, with most in the middle
        is_a_score = kinds > 10 and values[0] > 10 and np.ptp(values) < 1.5 * kinds and _rise_and_fall(sizes)
        return bool(is_a_score or kinds == rows >= 5)
    return len(spellings) > _SURVEYED or not _are_codes(values, sizes)


def _are_prices(read: list[tuple[float, str]], name: list[str]) -> bool:
    """Three values will do, unless they are a scale such as half stars, or versions such as 1.1 and 1.10."""
    values = np.array([number for number, _ in read])
    if len(set(values)) < max(3, len(values)) or _CLASS_WORDS & set(name[-1:]):
        return False
    if any(unit and not unit.isalpha() for _, unit in read) or set(name) & _AMOUNT_WORDS:
        return bool(values.max() > len(values) or (values % 1).any())
    is_a_scale = not (2 * values % 1).any() and values.max() <= 10
    return bool((values % 1).any() and not is_a_scale and (len(values) > 5 or (np.round(10 * values, 6) % 1).any()))


def _rise_and_fall(sizes: np.ndarray) -> bool:
    logs = np.log(sizes)
    return bool(np.ptp(logs) > np.log(10) and np.corrcoef(logs[1:], logs[:-1])[0, 1] > 0.7)


def _are_codes(values: np.ndarray, sizes: np.ndarray) -> bool:
    """Codes each have many rows. An amount thins out towards its ends, or runs through a range such as 18 to 80."""
    if np.mean(sizes < 5) > 0.1 or _rise_and_fall(sizes):
        return False
    if (np.diff(values) == 1).all():
        return bool(re.fullmatch(r"1?[01]|[1-9]0+[01]", f"{values[0]:.0f}"))
    return len(values) <= _MANY_CODES
