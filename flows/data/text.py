"""Comparing users' text, and showing it in messages."""

import re
from collections.abc import Iterable

from nikcore.spelling import MISSING as MISSING
from nikcore.spelling import MISSING_AMOUNT as MISSING_AMOUNT
from nikcore.spelling import tidy as tidy

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_WHOLE_NUMBER = re.compile(r"(-?[0-9]+)[.,]0{1,2}|(-?[0-9]+)\.0{4,}")


def key(text: str) -> str:
    """Equal for two spellings that differ only by case or spacing, or as 1 differs from 1.0."""
    text = tidy(text).casefold()
    whole = _WHOLE_NUMBER.fullmatch(text)
    return whole[1] or whole[2] if whole else text


def printable(text: str) -> str:
    """The text with its control characters spelt out, so that it cannot steer a terminal."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def quoted(text: object, longest: int = 60) -> str:
    shown = str(text)
    return "'" + printable(shown if len(shown) <= longest else shown[: longest - 3] + "...") + "'"


def listing(items: Iterable[object], most: int = 8) -> str:
    shown = [str(item) for item in items]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most:,} more" if len(shown) > most else "")


def names(items: Iterable[object], most: int = 8) -> str:
    return listing(map(quoted, items), most)


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
