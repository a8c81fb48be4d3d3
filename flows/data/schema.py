"""How a training table's columns were read, kept so that later tables are read the same way."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from nikcore.dates import LAST_YEAR

from .embeddings.pins import Pin

Kind = Literal["number", "boolean", "date", "category", "text", "picture"]
READING = 2
"""How typed cells become values. Under 1, a period was its ordinal, an interval a record of its two ends, a whole
decimal a float, and a time had no zone. A model that learnt those values must go on getting them."""
MONTH_HOURS = 730.5
"""Durations are read as hours, with a month a twelfth of 365.25 days."""


@dataclass(frozen=True)
class ColumnType:
    name: str
    kind: Kind
    unit: str = ""
    """Beside its numbers, such as kg. For dates that are Unix time, s or ms."""
    convention: Literal[".", ",", "dmy", "mdy"] | None = None
    """The decimal mark or date order, if the column showed one."""
    blanks: list[str] = field(default_factory=list)
    """Words among a column's numbers or dates that were taken for empty cells."""
    exact: bool = False
    """Case and leading zeros tell this column's levels apart."""
    na_is_level: bool = False
    fills: list[float] = field(default_factory=list)
    """Numbers that stand for an empty cell, such as -9999."""
    zone: str | None = None
    """The time zone or offset that its times had, "" for none, and None if a model file does not say."""
    last_year: int | None = LAST_YEAR
    """The latest year that two digits stand for. None is the present one, as for births."""
    typical: float | None = None
    """The mean size of its numbers, to one digit. It tells whether 45% was 45 or 0.45."""
    item_of: tuple[str, int, int] | None = None
    """For a number from a list: the column that holds the lists, its place in them, and their length."""

    @property
    def source(self) -> str:
        return self.item_of[0] if self.item_of else self.name


@dataclass(frozen=True)
class Schema:
    columns: list[str]
    """Every column, in the file's order."""
    has_header: bool
    label: str
    features: list[ColumnType]
    ids: list[str]
    """Columns that name a row or its group. They are copied beside the predictions."""
    number: ColumnType | None = None
    """How the label is read, if it is a number."""
    time: ColumnType | None = None
    """The column that puts the rows in order."""
    text_label: bool = False
    """Whether a source with types of its own held the label as text, so that "1" was no number."""
    no_labels: list[str] = field(default_factory=list)
    """Cells that name no class, such as NA among 0 and 1."""
    reading: int = 1
    group: str | None = None
    """The column whose equal values keep rows on one side of a split."""
    weight: ColumnType | None = None
    detected: bool = False
    """Whether nik found `group` and `time` itself, so that a table which cannot be split by them is no error."""
    undated: float | None = None
    """The time of a row that has none, where the time was detected: that of the earliest row."""
    encoders: dict[str, Pin] = field(default_factory=dict)
    """The pretrained encoder of each column that has one."""
