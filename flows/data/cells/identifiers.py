"""Telling a column that names rows from one that describes them."""

from __future__ import annotations

import re

import numpy as np
import pandas as pd

from nikcore.columns.cells import TEXT

from ..picture import is_picture_name

_ID_WORDS = frozenset({"id", "uuid", "guid", "uid", "identifier"})
_NUMBERING_WORDS = frozenset({"no", "nr", "num", "number", "code", "key", "ref", "serial"})
_NUMBERING_NAMES = frozenset(
    {"index", "idx", "row", "rownames", "rowid", "userid", "unnamed 0", "sample", "patient", "subject", "customer"}
    | {"record", "case", "account", "order", "invoice", "ticket", "sku", "phone", ""}
)
_PEOPLE = "first|last|sur|given|family|full|user|customer|client|patient|employee|student|passenger|contact|person"


def name_words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def named_like_an_id(name: str) -> bool:
    words = name_words(name)
    return bool(words) and (words[0] in _ID_WORDS or words[-1] in _ID_WORDS)


def could_describe(name: str) -> bool:
    """Whether a column of different names may say what its rows are, and not only which or whose."""
    return not (
        named_like_an_id(name) or _numbers_rows(name) or re.search(f"({_PEOPLE})s?name", "".join(name_words(name)))
    )


def _numbers_rows(name: str) -> bool:
    words = name_words(name)
    return " ".join(words) in _NUMBERING_NAMES or words[-1] in _NUMBERING_WORDS


def is_whole(column: pd.Series) -> bool:
    return column.dtype.kind == "f" and bool((column.dropna() % 1 == 0).all())


def id_reason(
    name: str, column: pd.Series, total_rows: int, *, first: bool, named: bool, has_header: bool
) -> str | None:
    """Why this typed column is an id, or None. `column` may be an ordered sample of the table's `total_rows`."""
    reason = _by_its_values(name, column, total_rows, first, named)
    if not reason and first and has_header and not named and is_whole(column):
        return "it comes first and has no name, as a data frame's index does"
    return reason


def _by_its_values(name: str, column: pd.Series, total_rows: int, first: bool, named: bool) -> str | None:
    # Read as text, a path would give away the folder of its class.
    if column.dtype == TEXT and column.dropna()[:1000].map(is_picture_name).mean() >= 0.8:
        return "it holds the names of files"
    categorical = isinstance(column.dtype, pd.CategoricalDtype)
    if not categorical and column.dtype.kind != "f":
        return None
    values = column.to_numpy(dtype=float) if not categorical else column.array.codes
    values = values[values >= 0] if categorical else values[~np.isnan(values)]
    if len(values) < max(2, len(column) / 2) or (values % 1).any():
        return None
    unique = len(np.unique(values)) / len(values)
    if named and ((named_like_an_id(name) and unique > 0.5) or (_numbers_rows(name) and unique > 0.9)):
        return "it is named like one, and its values differ from row to row"
    if categorical:
        return "nearly every row has a value of its own" if unique > 0.9 and len(values) >= 10 else None
    steps = np.diff(values)
    in_order = bool((steps > 0).all() or (steps < 0).all())
    if unique == 1 and np.ptp(values) < 1.2 * total_rows:
        from_the_start = values.min() in (0, 1) or len(column) < total_rows
        if in_order and (first or from_the_start) and len(values) >= (4 if first else 10):
            return "it counts the rows"
        if first and len(values) >= 30:
            return "it numbers the rows"
    if first and not named and len(values) >= 20 and unique > 0.9 and (steps >= 0).mean() > 0.75:
        return "it comes first, and its whole numbers rise from row to row"
    return None
