"""Labels are names. This decides which spellings are one class, and whether a column can be a label at all."""

from __future__ import annotations

import math
import unicodedata
from collections import Counter, defaultdict

import numpy as np
import pyarrow as pa

from ...errors import InputError
from ..options import ReadOptions
from ..table import distinct
from ..text import MISSING, counted, key, listing, names, quoted, tidy
from .numbers import parse_number

_LONGEST_NAME = 500
_FEW_CLASSES = 20


def has_label(cells: pa.Array) -> np.ndarray:
    """Only an empty cell and a question mark are no label: NA and None are names."""
    texts, which = distinct(cells)
    return np.array([tidy(text) not in ("", "?") for text in texts], dtype=bool)[which]


def name_classes(counts: Counter[str], notes: list[str]) -> dict[str, str]:
    """The class of each spelling, named by its commonest spelling."""
    groups = defaultdict(list)
    for text in sorted(counts, key=lambda text: (-counts[text], text)):
        groups[key(text)].append(text)
    if merged := [group for group in groups.values() if len(group) > 1]:
        sets = listing((" / ".join(map(quoted, group[:4])) for group in merged), 4)
        notes.append(f"Labels that differ only by case, spaces or a final .0 are treated as one class: {sets}.")
    if dotted := [group[0] for name, group in groups.items() if name.endswith(".") and name[:-1] in groups]:
        notes.append(
            f"The labels {names(dotted)} differ from others only by a final dot, and are classes of their own."
        )
    if blank := [group[0] for name, group in groups.items() if name in MISSING]:
        notes.append(f"{names(blank)} in the label column is kept as a class. If it means no label, empty those cells.")
    return {text: unicodedata.normalize("NFC", group[0]) for group in groups.values() for text in group}


def check_classes(counts: Counter[str], where: str, way_out: str, options: ReadOptions, notes: list[str]) -> None:
    """Refuse a column that cannot be a classifier's label. `where` names the file and the column."""
    classes, rows = len({key(text) for text in counts}), counts.total()
    if classes == 0:
        raise InputError(f"{where} is empty. {way_out}")
    if classes == 1:
        raise InputError(
            f"{where} has only one class, {quoted(next(iter(counts)))}; at least two are needed. {way_out}"
        )
    if not options.overrides("max_classes"):
        _check_not_a_measurement(counts, classes, rows, where, way_out, notes)
    if classes > options.max_classes:
        raise InputError(
            f"{where} has {classes:,} classes, over the limit of {options.max_classes:,}. {way_out} "
            "Or raise the limit with --max-classes."
        )
    if max(map(len, counts)) > _LONGEST_NAME:
        raise InputError(f"{where} holds text of over {_LONGEST_NAME} characters, too long for a class name. {way_out}")


def _check_not_a_measurement(
    counts: Counter[str], classes: int, rows: int, where: str, way_out: str, notes: list[str]
) -> None:
    readings = (parse_number(text) for text in list(counts)[:2000])
    numbers = [comma if math.isnan(point) else point for point, comma, _ in readings]
    numeric = np.isfinite(numbers).mean() > 0.9
    fractional = numeric and any(number % 1 for number in numbers if math.isfinite(number))
    scattered = classes > rows / 2 and (classes > _FEW_CLASSES or (classes == rows and rows >= 5))
    overrule = f"If these really are classes, give --max-classes {classes}."
    if numeric and (
        scattered or (fractional and (classes > _FEW_CLASSES or classes > max(5, rows / 2))) or classes > 250
    ):
        raise InputError(
            f"{where} looks continuous: {classes:,} different numbers in {counted(rows, 'row')}, such as "
            f"{names(list(counts)[:3])}. nik is a classifier, and does no regression. {way_out} "
            f"Or bin the numbers into classes. {overrule}"
        )
    if scattered:
        raise InputError(
            f"{where} has {classes:,} different values in {counted(rows, 'row')}, such as {names(list(counts)[:3])}, "
            f"so it looks like an id or free text. {way_out} {overrule}"
        )
    if numeric and classes > 2 * _FEW_CLASSES:
        notes.append(f"The label has {classes} different numbers. nik is a classifier: each is a class, with no order.")
