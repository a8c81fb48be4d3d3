"""Differences between cells that mean nothing, and the spellings of an empty one."""

import re
import unicodedata

_INVISIBLE = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x08\x0e-\x1b\x7f\u00ad\u200b\u200e\u200f\u2060\ufeff]")

MISSING = frozenset(
    {"", "?", "na", "n/a", "nan", "null", "<na>", "nat", "\\n", "#n/a", "#na", "#nv", "#div/0!", "#value!", "#ref!"}
    | {"#name?", "#num!", "#null!"}
)
"""Spellings of an empty cell in any feature column, in lower case."""

MISSING_AMOUNT = MISSING | {"-", "--", "–", "—", ".", "..", "none", "nil", "missing", "unknown", "n.a.", "n.d."}
"""These mean an empty cell among numbers and dates, but can name a category."""


def tidy(text: str) -> str:
    """The text without differences that a reader cannot see: spacing, composed accents, full-width forms."""
    return " ".join(unicodedata.normalize("NFKC", _INVISIBLE.sub("", text)).split())
