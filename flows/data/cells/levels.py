"""Categories and booleans: which spellings are one value."""

from __future__ import annotations

import re
from collections import defaultdict

from ..schema import ColumnType
from ..text import MISSING, key, tidy

_PAIRS = (("true", "false"), ("yes", "no"), ("t", "f"), ("y", "n"), ("wahr", "falsch"), ("vrai", "faux"))
TRUTH = {word: float(word == pair[0]) for pair in _PAIRS for word in pair}
_EXPONENT = re.compile(r"-?[0-9](?:\.[0-9]+)?e[+-][0-9]{2}")
_PADDED = re.compile(r"0[0-9]+")


def loose_key(text: str) -> str:
    """`key`, and also without a final full stop, or the leading zeros and exponents that spreadsheets change."""
    level = key(text)
    if level.endswith(".") and level[-2:-1].isalpha():
        return level[:-1]
    if _EXPONENT.fullmatch(level):
        return f"{float(level):.15g}"
    return level.lstrip("0") or "0" if _PADDED.fullmatch(level) else level


def level_of(text: str, column: ColumnType) -> str | None:
    """A cell's level, or None if it is empty."""
    if key(text) in MISSING and not (column.na_is_level and key(text) == "na"):
        return None
    return tidy(text) if column.exact else loose_key(text)


def commonest_spellings(counts: dict[str, int], column: ColumnType) -> dict[str, str]:
    """How each level is usually typed, for showing it."""
    rarest_first = sorted(counts, key=lambda text: (counts[text], text))
    return {level: text for text in rarest_first if (level := level_of(text, column)) is not None}


def is_boolean(levels: set[str]) -> bool:
    # Single letters are also codes (f and n may be two kinds of something), so they count only as a pair.
    return any(levels <= set(pair) for pair in _PAIRS) or levels <= {word for word in TRUTH if len(word) > 1}


def spellings(counts: dict[str, int]) -> list[list[str]]:
    """The sets of texts that would be taken for one level, the commonest of each first."""
    groups = defaultdict(list)
    for text in sorted(counts, key=lambda text: (-counts[text], text)):
        groups[loose_key(text)].append(text)
    return [group for group in groups.values() if len({tidy(text) for text in group}) > 1]


def needs_exact_levels(groups: list[list[str]], counts: dict[str, int]) -> bool:
    """Short codes that are each common (AA, Aa, aa), and 01 beside 1, differ on purpose."""
    return any(
        (len(first) <= 3 and first.isalpha() and counts[second] >= max(3, counts[first] / 5))
        or (first.isdigit() and second.isdigit() and counts[second] > 1)
        for first, second, *_ in groups
    )


def na_is_a_code(counts: dict[str, int]) -> bool:
    """NA among EU and APAC, or among country codes, is a place."""
    others = [text for text in counts if key(text) not in MISSING]
    return (
        "NA" in counts
        and len(others) > 1
        and all(re.fullmatch(r"[A-Z]{2,5}", text) for text in others)
        and any(len(text) == 2 and text != "NO" for text in others)
    )
