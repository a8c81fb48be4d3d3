"""Labels are names. This decides which spellings are one class, and whether a column can be a label at all."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from ...errors import InputError
from ..options import ReadOptions
from ..table import Table, as_text, count_texts, distinct
from ..text import MISSING, counted, key, listing, names, quoted, tidy
from .levels import is_boolean, na_is_a_code
from .numbers import is_number

_LONGEST_NAME = 500
_FEW_CLASSES = 20
_WHOLE = re.compile(r"[-+]?(?:0|[1-9][0-9]*)")
_DECIMAL = re.compile(_WHOLE.pattern + r"(?:\.[0-9]{1,17})?")


def has_label(cells: pa.Array, no_labels: Sequence[str] = ()) -> np.ndarray:
    texts, which = distinct(cells)
    return np.array([tidy(text) not in ("", "?") and text not in no_labels for text in texts], dtype=bool)[which]


def find_no_labels(cells: pa.Array, table: Table) -> list[str]:
    """The spellings of an empty cell, unless they pass for names, and a last label that was cut short.

    NA is a name among codes such as EU, or among other words if it has about as many rows as they do.
    """
    counts = count_texts(cells.filter(has_label(cells)))
    named = {text: count for text, count in counts.items() if key(text) not in MISSING}
    if len(classes := set(map(class_key, named))) < 2:
        return []
    is_typed = all(map(_DECIMAL.fullmatch, classes)) or is_boolean(classes)
    found = [
        text
        for text in counts.keys() - named.keys() - ({"NA"} if na_is_a_code(counts) else set())
        if is_typed or not text[0].isalpha() or 2 * counts[text] * len(classes) < sum(named.values())
    ]
    last = as_text(cells[-1:])[0].as_py()
    if table.place == "line" and named.get(last) == 1 and not last[-1].isdigit():
        rests = (text.removeprefix(last) for text, count in named.items() if text.startswith(last) and count > 1)
        if rest := next(
            (rest for rest in rests if rest[0].isalpha() and class_key(last + rest) != class_key(last)), ""
        ):
            table.notes.append(
                f"The file seems cut short: its last label is {quoted(last)}, not {quoted(last + rest)}."
            )
            found.append(last)
    return sorted(found)


def class_key(text: str) -> str:
    """`key`, and without the full stop that some files end each line with."""
    return re.sub(r"(?<=[^\W\d])\.$", "", key(text))


def name_classes(counts: Counter[str], notes: list[str]) -> dict[str, str]:
    """The class of each spelling, named by its commonest spelling."""
    groups = defaultdict(list)
    for text in sorted(counts, key=lambda text: (-counts[text], text)):
        groups[class_key(text)].append(text)
    if merged := [group for group in groups.values() if len(group) > 1]:
        sets = listing((" / ".join(map(quoted, group[:4])) for group in merged), 4)
        notes.append(f"Labels that differ only by case, spaces, a final dot or .0 are treated as one class: {sets}.")
    if blank := [group[0] for name, group in groups.items() if name in MISSING]:
        notes.append(f"{names(blank)} in the label column is kept as a class. If it means no label, empty those cells.")
    return {text: unicodedata.normalize("NFC", group[0]) for group in groups.values() for text in group}


def class_values(classes: Sequence[str], is_text: bool) -> np.ndarray:
    """What stands for each class in Python: a number or a boolean if all are, and else its name, as for 007 or yes.

    `is_text` says that a source with types of its own held them as text.
    """
    texts = np.array(classes, dtype=object)
    if is_text:
        return texts
    if set(map(key, texts)) == {"false", "true"}:
        return np.array([key(text) == "true" for text in texts])
    if all(map(_WHOLE.fullmatch, texts)):
        numbers = np.array([int(text) for text in texts])
        return numbers if numbers.dtype == np.int64 and len(set(numbers)) == len(texts) else texts
    if all(map(_DECIMAL.fullmatch, texts)) and len(set(map(float, texts))) == len(texts):
        return texts.astype(float)
    return texts


def check_classes(counts: Counter[str], where: str, way_out: str, options: ReadOptions, notes: list[str]) -> None:
    """Refuse a column that cannot be a classifier's label. `where` names the file and the column."""
    classes, rows = len(set(map(class_key, counts))), counts.total()
    if classes == 0:
        raise InputError(f"{where} is empty. {way_out}")
    if classes == 1:
        only = next(iter(counts))
        what = "is constant, with only one value" if is_number(only) else "has only one class"
        raise InputError(f"{where} {what}, {quoted(only)}, so there is nothing to predict. {way_out}")
    if not options.overrides("max_classes") and options.task is None:
        _check_not_an_id(counts, classes, rows, where, way_out, notes)
    if classes > options.max_classes:
        raise InputError(
            f"{where} has {classes:,} classes, over the limit of {options.max_classes:,}. {way_out} "
            "Or raise the limit with --max-classes."
        )
    if max(map(len, counts)) > _LONGEST_NAME:
        raise InputError(f"{where} holds text of over {_LONGEST_NAME} characters, too long for a class name. {way_out}")


def _check_not_an_id(counts: Counter[str], classes: int, rows: int, where: str, way_out: str, notes: list[str]) -> None:
    scattered = classes > rows / 2 and (classes > _FEW_CLASSES or (classes == rows and rows >= 5))
    if scattered:
        raise InputError(
            f"{where} has {classes:,} different values in {counted(rows, 'row')}, such as {names(list(counts)[:3])}, "
            f"so it looks like an id or free text. {way_out} If these really are classes, give "
            "--task classification."
        )
    if classes > _FEW_CLASSES and all(map(is_number, list(counts)[:100])):
        notes.append(
            f"The label's {classes} different numbers are taken for classes, with no order. If it is an amount, give "
            "--task regression."
        )
