"""The group and the time of a table whose user named neither."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from ..table import distinct
from ..text import names, quoted
from .groups import find_groups
from .order import as_numbers, find_order


@dataclass(frozen=True)
class Structure:
    group: str | None = None
    within: tuple[str, ...] = ()
    """Other ids, each of whose values lies in one group. No new group has them, so they are no features."""
    time: str | None = None
    undated: float | None = None
    notes: tuple[str, ...] = ()


def detect(cells: Mapping[str, pa.Array], typed: pd.DataFrame, total_rows: int) -> Structure:
    """`cells` are the columns that may be the group, and `typed` those that may be the time."""
    group, within, crossing = find_groups(cells, typed, total_rows)
    time, *others = find_order(typed, distinct(cells[group])[1] if group else None) or [""]
    notes, undated = [], None
    if group:
        also = f" It could also be {names(crossing, 3)}." if crossing else ""
        notes.append(
            f"{quoted(group)} is an id that repeats, so each of its groups stays on one side of every split, and it is "
            f"no feature.{also} --group names another column, and --shuffle splits at random."
        )
    if time:
        gaps = " Rows without it count as the earliest." * bool(typed[time].isna().any())
        undated = float(np.nanmin(as_numbers(typed[time])))
        also = f" It could also be {names(others, 3)}." if others else ""
        notes.append(
            f"{quoted(time)} says when the rows happened, so models are tested on later rows than they learn from."
            f"{gaps}{also} --time names another column, and --shuffle splits at random."
        )
    return Structure(group, tuple(within), time or None, undated, tuple(notes))
