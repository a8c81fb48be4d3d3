"""Warnings in the terminal: each appears once, and those of one kind share a line."""

import re
from collections.abc import Iterable

from ..data.text import listing
from .terminal import note

PARTICULARS = re.compile(r"(?<!\w)'.*?'(?!\w)|-?\d+(?:[.,]\d+)*(?:e[-+]?\d+)?(?: (?:cell|row|value)s?)?")
"""The names and numbers in a message. Messages that are equal without them are of one kind."""


def merged(texts: Iterable[str]) -> list[str]:
    """Texts that differ only in their names and numbers: the first in full, and the others by their first new name."""
    kinds: dict[str, list[str]] = {}
    for text in dict.fromkeys(texts):
        kinds.setdefault(PARTICULARS.sub("", text), []).append(text)
    return [first + f" Likewise {_differences(first, rest)}." * bool(rest) for first, *rest in kinds.values()]


def show_warnings(texts: Iterable[str]) -> None:
    for text in merged(texts):
        note(f"Warning: {text}")


def _differences(first: str, others: list[str]) -> str:
    known = PARTICULARS.findall(first)
    pairs = (zip(known, PARTICULARS.findall(text), strict=False) for text in others)
    return listing(dict.fromkeys(next((new for old, new in pair if new != old), "") for pair in pairs), 20)
