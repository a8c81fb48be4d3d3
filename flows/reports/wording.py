"""Figures and lists as they stand in sentences and tables."""

import math
from collections.abc import Iterable


def figure(value: float, like: float | None = None) -> str:
    """Three decimals for a share, and three or four digits for a figure of any other size. `like` sets the size."""
    size = abs(value if like is None else like)
    if math.isnan(value):
        return "–"
    if size and not 1e-6 <= size < 1e9:
        return f"{value:.3g}"
    digits = math.floor(math.log10(size or 1))
    return f"{value:z,.{max(0, 3 - digits) if digits >= 0 else max(3, 1 - digits)}f}"


def decisive(value: float, decimals: int, *limits: float) -> str:
    """With as many more decimals as keep it on its own side of each limit, so that it agrees with its verdict."""
    while decimals < 17 and any(round(value, decimals) == limit != value for limit in limits):
        decimals += 1
    return f"{value:z.{decimals}f}"


def joined(words: Iterable[object], last: str = "and") -> str:
    *first, final = map(str, words)
    return f"{', '.join(first)} {last} {final}" if first else final


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def one_line(text: str, longest: int) -> str:
    text = " ".join(text.split())
    return text if len(text) <= longest else f"{text[: longest - 1]}…"
