"""Numbers that are no amounts: sentinels that fill an empty cell, and codes that are mostly digits."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..table import as_text, distinct, is_text
from .numbers import LARGEST_NUMBER

_NINES = [99.9, 99.99, 999.9, 999.25, 999.99, 9999.9, 9999.99, *(10.0**power - 1 for power in range(2, 11))]
_SURVEY_CODES = [777, 888, 997, 998, 6666, 7777, 8888, 9997, 9998]
_USUAL_FILLS = np.array([*_NINES, *_SURVEY_CODES, 32767, 32768, 65535, 2**31 - 1, 2**31, 2**32 - 1, 2**63])
_HUGE = 1e19
"""Beyond this lie the fills of NetCDF, GRIB and rasters: 1e20, 9.97e36 and -3.4e38."""
_CODE = re.compile(r"[A-Za-z]{1,2}|[A-Z]+[ ./-]*[0-9][\w ./-]*|[0-9]+[A-Za-z]{1,2}")
_NO_ANSWER = {"nk", "nd", "nr", "dk", "nc", "ns", "x"}
_FEW_CODES = 50


def is_fill(values: np.ndarray, fills: list[float]) -> np.ndarray:
    """Programs print a huge fill with more or fewer digits, and float32 rounds the others."""
    found = np.zeros(len(values), dtype=bool)
    for fill in fills:
        found |= np.isclose(values, fill, rtol=1e-2 if abs(fill) > _HUGE else 1e-7, atol=0)
    return found


def _is_customary(size: float) -> bool:
    """Up to the rounding of float32, which gives no large number a fraction."""
    return size > _HUGE or (np.abs(size / _USUAL_FILLS - 1).min() <= 1e-7 and (size < 1e4 or size.is_integer()))


def find_fills(values: np.ndarray) -> tuple[list[float], list[float]]:
    """The customary values at a column's ends that lie far from all the others: the sure ones, and the doubtful.

    A positive one short of huge is only ever doubtful, since 9999 is also a price.
    """
    sure, doubtful, rest = list[float](), list[float](), values[np.abs(values) <= LARGEST_NUMBER]
    for end in (np.min, np.min, np.max):
        extreme = float(end(rest)) if len(rest) else 0.0
        if not _is_customary(abs(extreme)):
            continue
        others = rest[~is_fill(rest, [extreme])]
        if len(others) < 3:
            continue
        gap, is_repeated = float(np.abs(others - extreme).min()), len(rest) - len(others) > 1
        spread = float(np.ptp(others[np.abs(others) < _HUGE])) if (np.abs(others) < _HUGE).any() else np.inf
        if abs(extreme) > _HUGE:
            found = sure if gap > 0.9 * abs(extreme) > 1e6 * spread else None
        elif extreme < 0:
            far = 3 if not is_repeated else 1 if extreme > -9999 else 0.2  # -99 and -999 are also refunds
            found = sure if gap > far * spread or (is_repeated and others.min() >= 0) else None
        else:
            found = doubtful if is_repeated and gap > 3 * spread and extreme > others.max() else None
        if found is not None:
            found.append(extreme)
            rest = others
    return sure, doubtful


def loses_digits(cells: pa.Array, values: np.ndarray) -> bool:
    """Whether whole numbers that differ are the same as floats, which hold 53 bits."""
    if pa.types.is_floating(cells.type) or not (np.abs(values) >= 2.0**53).any():
        return False
    read = cells.filter(~np.isnan(values))
    if is_text(read) and not pc.all(pc.match_substring_regex(read, "^[+-]?[0-9]+$")).as_py():
        return False
    # A few coincidences among times in nanoseconds do not make them codes.
    return len(np.unique(values[~np.isnan(values)])) < 0.99 * len(as_text(read).unique())


def codes_among(values: np.ndarray, odd_cells: pa.Array) -> list[str]:
    """The cells with letters, if they make a column of numbers one of codes, as A to D do lifeboats 1 to 16."""
    texts, which = distinct(odd_cells)
    is_code = np.array([bool(_CODE.fullmatch(text)) for text in texts], dtype=bool)
    codes = [text for text, found in zip(texts, is_code, strict=True) if found]
    if len(which) < 2 or is_code[which].mean() < 0.5 or {code.lower() for code in codes} <= _NO_ANSWER:
        return []
    if (values % 1).any():  # diagnoses such as 250.83 and V58.6 recur, which measurements beside error codes do not
        is_numbered = sum(code[0].isalpha() and code[-1].isdigit() for code in codes) >= 3
        return codes if is_numbered and len(np.unique(values)) < len(values) / 2 else []
    return codes if len(codes) >= 3 or len(np.unique(values)) <= _FEW_CODES else []
