"""Which rows a trial model is fitted on, and which it is judged on.

A saved model has seen all rows, so it cannot be judged itself. A trial model stands in for it: the same settings,
fitted without the held-out rows. The rule is kept with the trial, so that a later table shows which of its rows the
champion's trial has never seen.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from ..data.parts import Part
from ..data.schema import Schema
from ..data.structure.copies import row_hashes
from ..data.text import key

ONE_IN = 5


@dataclass(frozen=True)
class HoldOut:
    """The latest rows if there is a time column, and else a fifth of the groups or of the distinct rows, by a hash.

    Trial models store the fields in this order, and older ones only the first few.
    """

    group: str | None
    columns: list[list[str]]
    """The name and kind of each column whose cells are hashed, sorted."""
    time: str | None = None
    start: float = 0.0
    """The first instant that is held out."""
    remainder: int = 0
    """That of the held-out rows' hashes."""
    tells_equal_rows: bool = field(default=False, compare=False)
    """Whether rows that are equal by chance are drawn one by one."""

    @classmethod
    def of(cls, schema: Schema, sample: Part) -> HoldOut:
        hashed = [c for c in schema.features if c.kind == "picture"] or schema.features
        rule = cls(schema.group, sorted([c.name, c.kind] for c in hashed), tells_equal_rows=True)
        if schema.time is None or (times := sample.times) is None:
            # Of a few groups, the usual remainder may take none, or most.
            keys = np.unique(rule._hashes(sample)) % ONE_IN
            misses = np.abs(np.bincount(keys.astype(int), minlength=ONE_IN) / len(keys) - 1 / ONE_IN)
            return rule if misses[0] <= 0.1 else replace(rule, remainder=int(misses.argmin()))
        instants, sizes = np.unique(times, return_counts=True)
        earlier = np.cumsum(sizes) - sizes
        distance = np.where(earlier > 0, np.abs(earlier / len(times) - (1 - 1 / ONE_IN)), np.inf)
        return replace(rule, time=schema.time.name, start=float(instants[distance.argmin()]))

    def following(self, champion: HoldOut) -> HoldOut:
        """Hash the champion's columns where the table still has them, so that a new column moves no row."""
        if not self.shows_rows_of(champion):
            return self
        return replace(self, columns=champion.columns, remainder=champion.remainder)

    def shows_rows_of(self, champion: HoldOut) -> bool:
        """Whether this table is split as the champion's was, and shows which of its rows that trial has seen."""
        pairs = (self.time, champion.time), (self.group, champion.group)
        has_columns = set(map(tuple, champion.columns)) <= set(map(tuple, self.columns))
        is_alike = all(key(ours or "") == key(theirs or "") for ours, theirs in pairs)
        return is_alike and (has_columns or bool(self.group or self.time))

    def held(self, part: Part) -> np.ndarray:
        if part.times is None:
            return self._hashes(part) % ONE_IN == self.remainder
        return (part.times >= self.start) & (part.groups is None or self._hashes(part) % 2 == 0)

    def fitted(self, part: Part) -> np.ndarray:
        """With both times and groups, half of the groups are only fitted on and the others only judged on."""
        held = self.held(part)
        is_free = ~held if part.copies is None else ~np.isin(part.copies, part.copies[held])
        if part.times is None:
            return is_free
        return np.asarray(is_free & (part.times < self.start) & (part.groups is None or self._hashes(part) % 2 == 1))

    def _hashes(self, part: Part) -> np.ndarray:
        """Equal for copies of a row, and for the rows of a group."""
        content = part.features[[name for name, _ in self.columns]] if part.groups is None else pd.Series(part.groups)
        hashes = row_hashes(content)
        if part.groups is None and part.copies is not None and self.columns[0][1] == "picture":  # copies may differ
            hashes = pd.Series(hashes).groupby(part.copies).transform("min").to_numpy()
        if part.groups is None and self.tells_equal_rows and len(pd.unique(hashes)) < len(hashes):
            # The first of a kind keeps its hash, so that no row changes sides when the table grows.
            cases = pd.Series(np.arange(len(hashes)) if part.copies is None else part.copies)
            kinds = [hashes] if part.y.dtype.kind == "f" else [hashes, part.y]
            place = cases.groupby(kinds).rank("dense").to_numpy(np.uint64) - np.uint64(1)
            hashes = np.where(place > 0, pd.util.hash_array(hashes + place), hashes)
        return hashes >> np.uint64(32)  # the high bits are the well-mixed ones
