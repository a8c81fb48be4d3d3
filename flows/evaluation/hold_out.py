"""Which rows a trial model is fitted on, and which it is judged on.

A saved model has seen all rows, so it cannot be judged itself. A trial model stands in for it: the same settings,
fitted without the held-out rows. The rule is kept with the trial, so that a later table shows which of its rows the
champion's trial has never seen.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ..data.parts import Part
from ..data.schema import Schema
from ..data.text import key, names, quoted

ONE_IN = 5


@dataclass(frozen=True)
class HoldOut:
    """The latest rows if there is a time column, and else a fifth of the rows, by a hash of their group or content.

    Trial models store the fields in this order, and older ones only the first two.
    """

    group: str | None
    columns: list[list[str]]
    """The name and kind of each column whose cells are hashed, sorted."""
    time: str | None = None
    start: float = 0.0
    """The first instant that is held out."""

    @classmethod
    def of(cls, schema: Schema, group: str | None, time: str | None, times: np.ndarray | None) -> HoldOut:
        columns = sorted([column.name, column.kind] for column in schema.features)
        if times is None:
            return cls(group, columns)
        instants, sizes = np.unique(times, return_counts=True)
        earlier = np.cumsum(sizes) - sizes
        distance = np.where(earlier > 0, np.abs(earlier / len(times) - (1 - 1 / ONE_IN)), np.inf)
        return cls(group, columns, time, float(instants[distance.argmin()]))

    def following(self, champion: HoldOut) -> HoldOut:
        """Hash the champion's columns where the table still has them, so that a new column moves no row."""
        return self if self.obstacle(champion) else replace(self, columns=champion.columns)

    def obstacle(self, champion: HoldOut) -> str | None:
        """Why this table does not show which rows the champion's trial has seen, if it does not."""
        for flag, ours, theirs in (("--time", self.time, champion.time), ("--group", self.group, champion.group)):
            if key(ours or "") != key(theirs or ""):
                then, now = (f"{flag} {quoted(name)}" if name else f"no {flag}" for name in (theirs, ours))
                return f"the champion was trained with {then} and this model with {now}, so it may have seen these rows"
        known = set(map(tuple, self.columns))
        gone = [name for name, kind in champion.columns if (name, kind) not in known]
        if gone and not (self.group or self.time):
            return f"the champion's columns {names(gone)} are missing or of another type, so its rows cannot be told"
        return None

    def held(self, part: Part) -> np.ndarray:
        if part.times is None:
            return self._hashes(part) % ONE_IN == 0
        return (part.times >= self.start) & (part.groups is None or self._hashes(part) % 2 == 0)

    def fitted(self, part: Part) -> np.ndarray:
        """With both times and groups, half of the groups are only fitted on and the others only judged on."""
        if part.times is None:
            return ~self.held(part)
        return (part.times < self.start) & (part.groups is None or self._hashes(part) % 2 == 1)

    def _hashes(self, part: Part) -> np.ndarray:
        """Equal for copies of a row, and for the rows of a group."""
        content = part.features[[name for name, _ in self.columns]] if part.groups is None else pd.Series(part.groups)
        # The high bits are the well-mixed ones.
        return np.asarray(pd.util.hash_pandas_object(content, index=False).to_numpy() >> np.uint64(32))
