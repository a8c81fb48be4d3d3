"""Reading cells as a given type. Training and prediction both go through here, so they cannot disagree."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from nikcore.columns.cells import TEXT
from nikcore.columns.text import LONGEST_TEXT
from nikcore.dates import local_to_utc

from ...errors import InputError
from ..options import ReadOptions
from ..schema import ColumnType
from ..table import Block, Table, as_text, distinct, is_text
from ..text import MISSING, counted, key, listing, quoted, tidy
from .conventions import Conventions
from .dates import (
    UNIX_UNITS,
    as_datetimes,
    has_no_zone,
    number_as_date,
    on_the_clock,
    read_dates,
    stored_seconds,
    zone_of,
)
from .inference import unit_fits
from .levels import TRUTH, level_of, loose_key
from .lists import read_lists
from .numbers import HOURS, LARGEST_NUMBER, empty_amounts, in_hours, plain_values, read_numbers, stored_numbers
from .pictures import read_picture_cells
from .sentinels import is_fill

_EXPECTED = {"number": "a finite number", "date": "a date", "boolean": "true or false"}


@dataclass(frozen=True)
class OddCells:
    """Cells of one column that deserve a warning: how many, and the first of them."""

    count: int
    row: int
    text: str

    def __add__(self, other: OddCells) -> OddCells:
        return replace(min(self, other, key=lambda cells: cells.row), count=self.count + other.count)


class ColumnReader:
    """Turns the blocks of one table into typed frames, and keeps count of what it could not read."""

    def __init__(
        self,
        table: Table,
        types: list[ColumnType],
        options: ReadOptions,
        places: list[int] | None = None,
        *,
        settled: bool = False,
    ) -> None:
        """`places` are the types' positions in the table, if their names do not say.

        With `settled`, the types come from other rows of this same table, so their conventions are facts, not habits.
        """
        position = {name: index for index, name in enumerate(table.columns)}
        self._table, self._types, self._names = table, types, set(position)
        self._places = (
            [position[c.name if c.name in position else c.source] for c in types] if places is None else places
        )
        self._present = dict.fromkeys((column.name for column in types), 0)
        self._surprises: dict[str, str] = {}
        self._lists: dict[str, tuple[np.ndarray, np.ndarray]] = {}
        self.conventions = Conventions(table, options, {c.name: c.convention for c in types}, settled=settled)
        self.unreadable: dict[str, OddCells] = {}

    def read(self, block: Block) -> pd.DataFrame:
        pairs, self._lists = zip(self._types, self._places, strict=True), {}
        typed = {column.name: self._column(column, block.columns[place], block) for column, place in pairs}
        return pd.DataFrame(typed, index=pd.RangeIndex(len(block)))

    @property
    def settled_types(self) -> list[ColumnType]:
        return [replace(column, convention=self.conventions.of_column(column.name)) for column in self._types]

    def check_types_fit(self) -> None:
        """A few odd cells are empty cells, but a column that is mostly odd is the wrong column."""
        for column in self._types:
            # A third answer in a yes/no column is only an unseen category.
            cells = self.unreadable.get(column.name) if column.kind != "boolean" else None
            if cells and cells.count > self._present[column.name] / 2 and "inf" not in cells.text.lower():
                unit = f" in {column.unit}" if column.unit else ""
                expected = f"a list of {column.item_of[2]} numbers" if column.item_of else _EXPECTED[column.kind]
                raise InputError(
                    f"{self._table.name}, {self._table.at(cells.row)}: column {quoted(column.source)} should hold "
                    f"{expected}{unit}, as in training, but most of its cells are like "
                    f"{quoted(cells.text)}. Mend or empty them, or check the order of the columns."
                )

    def warnings(self) -> list[str]:
        kinds = {column.name: column.kind for column in self._types}
        found = [
            f"Column {quoted(name)}: {counted(cells.count, 'cell')} not {_EXPECTED[kinds[name]]}, treated as empty "
            f"(first on {self._table.at(cells.row)}: {quoted(cells.text)})."
            for name, cells in self.unreadable.items()
        ]
        if len(found) > 10:
            found[10:] = [f"There are such cells in {listing(map(quoted, list(self.unreadable)[10:]))} too."]
        return [*self._surprises.values(), *found]

    def _column(self, column: ColumnType, cells: pa.Array, block: Block) -> Any:
        if column.kind == "category":
            texts, which = distinct(cells)
            levels = [level_of(text, column) for text in texts]
            code = {level: place for place, level in enumerate(sorted(set(levels) - {None}, key=str))}
            codes = np.array([code.get(level, -1) for level in levels], dtype=np.int32)[which]
            return pd.Categorical.from_codes(codes, pd.Index(list(code), dtype=TEXT), validate=False)
        if column.kind == "picture":
            return read_picture_cells(column.name, cells, block.row_numbers, self._table)
        if column.kind == "text":
            texts, which = distinct(cells)
            if any(is_long := [len(text) > LONGEST_TEXT for text in texts]):
                place = self._table.at(block.row_numbers[np.array(is_long)[which].argmax()])
                note = f"Long texts in column {quoted(column.name)} are cut at {LONGEST_TEXT:,} characters"
                self._surprises.setdefault(column.name, f"{note} (first on {place}).")
            return pd.array([None if key(text) in MISSING else tidy(text) for text in texts], dtype=TEXT).take(which)
        read = {"number": self._numbers, "date": self._dates, "boolean": self._booleans}[column.kind]
        values, empty = read(column, cells, block)
        if column.fills:
            filled = is_fill(values, column.fills)
            values, empty = np.where(filled, np.nan, values), empty | filled
        values = np.where(np.abs(values) <= LARGEST_NUMBER, values, np.nan)
        self._count_unreadable(column, cells, block, np.isnan(values) & ~empty, int((~empty).sum()))
        if column.kind == "boolean":
            return pd.arrays.BooleanArray(values == 1, np.isnan(values))
        return as_datetimes(values) if column.kind == "date" else values

    def _numbers(self, column: ColumnType, cells: pa.Array, block: Block) -> tuple[np.ndarray, np.ndarray]:
        if column.item_of and column.name not in self._names:  # `read_table` gives each item a column
            source, place, length = column.item_of
            if source not in self._lists:
                self._lists[source] = read_lists(cells, length)
            return self._lists[source][0][:, place], self._lists[source][1][:, place]
        if not is_text(cells) and not pa.types.is_timestamp(cells.type):
            values = stored_numbers(cells)
            return self._in_percent(column, values, None), np.isnan(values)
        cells = as_text(cells)
        readings = in_hours(read_numbers(cells)) if column.unit == HOURS else read_numbers(cells)
        if readings.units is not None:
            fits = unit_fits(readings.units, self._unit(column, readings.units))
            first, second = (np.where(fits, values, np.nan) for values in (readings.first, readings.second))
            readings = replace(readings, first=first, second=second)
        values = self.conventions.values(column.name, "number", readings, block, cells)
        values = self._in_percent(column, values, readings.units)
        if (np.isnan(values) & ~readings.empty).any():  # a 0/1 column comes back from a spreadsheet as TRUE and FALSE
            texts, which = distinct(cells)
            truth = np.array([{"true": 1, "false": 0}.get(text.lower(), np.nan) for text in texts])[which]
            values = np.where(np.isnan(values), truth, values)
        return values, readings.empty

    def _unit(self, column: ColumnType, units: np.ndarray) -> str:
        """The column's unit from training or, if it had none, the one that most cells have now."""
        names, counts = np.unique(units, return_counts=True)
        unit = str(names[counts.argmax()])
        if column.unit or not unit or counts.max() <= len(units) / 2:
            return column.unit
        how = "as hundredths" if unit == "%" and not _are_points(column) else "without it"
        self._surprises[column.name] = (
            f"Column {quoted(column.name)} has the unit {quoted(unit)}, which it lacked in training. It is read {how}."
        )
        return unit

    def _in_percent(self, column: ColumnType, values: np.ndarray, units: np.ndarray | None) -> np.ndarray:
        """45% is 0.45, unless training had numbers such as 45. After training on 45%, a bare 45 is 0.45 too."""
        if column.unit != "%":
            return np.where(units == "%", 100 * values, values) if units is not None and _are_points(column) else values
        bare = ~np.isnan(values) & (True if units is None else units == "")
        if not (column.typical and bare.any() and np.abs(values[bare]).mean() > max(1, 10 * column.typical)):
            return values
        self._surprises[column.name] = (
            f"Numbers in {quoted(column.name)} lack their % sign, and are read as if they had it."
        )
        return np.where(bare, values / 100, values)

    def _dates(self, column: ColumnType, cells: pa.Array, block: Block) -> tuple[np.ndarray, np.ndarray]:
        cells = self._without_new_zone(column, cells)
        if pa.types.is_timestamp(cells.type):
            seconds = stored_seconds(cells)
            return self._in_zone(column, cells, seconds), np.isnan(seconds)
        cells = as_text(cells)
        if column.unit and (plain := plain_values(cells)):
            return plain[0] / UNIX_UNITS[column.unit], np.isnan(plain[0])
        readings = read_dates(cells, column.last_year)
        seconds = self.conventions.values(column.name, "date", readings, block, cells)
        if len(rest := np.flatnonzero(np.isnan(seconds) & ~readings.empty)):
            numbers = read_numbers(cells.take(rest)).values(prefer_second=False)
            numbers, which = np.unique(numbers, return_inverse=True)
            seconds[rest] = np.array([number_as_date(number, column.unit) for number in numbers])[which]
            if not np.isnan(seconds[rest]).all():
                self._surprises[column.name] = (
                    f"Numbers in the date column {quoted(column.name)} are read as a spreadsheet's day counts "
                    "(45322), as year, month and day (20240131), or as Unix time."
                )
        return self._in_zone(column, cells, seconds), readings.empty

    def _without_new_zone(self, column: ColumnType, cells: pa.Array) -> pa.Array:
        """Times that had no zone in training were those on a clock, as a spreadsheet keeps them."""
        if column.zone != "" or (zone := zone_of(cells)) in (None, "", "UTC"):
            return cells
        self._surprises[f"zone of {column.name}"] = (
            f"The times in column {quoted(column.name)} have the zone {zone}, but those in training had none, so these "
            "are read as they stand on the clock. If training's were in UTC, convert these to it."
        )
        return on_the_clock(cells)

    def _in_zone(self, column: ColumnType, cells: pa.Array, seconds: np.ndarray) -> np.ndarray:
        """Times that state no zone are in the one that the column had in training."""
        if column.zone and column.zone != "UTC" and (local := has_no_zone(cells) & ~np.isnan(seconds)).any():
            self._surprises[f"zone of {column.name}"] = (
                f"Times in column {quoted(column.name)} have no zone, and are taken to be in {column.zone}, as others "
                "were in training. If they are not, give them their zone or offset."
            )
            return np.where(local, local_to_utc(seconds, column.zone), seconds)
        return seconds

    def _booleans(self, column: ColumnType, cells: pa.Array, block: Block) -> tuple[np.ndarray, np.ndarray]:
        texts, which = distinct(cells)
        truth = TRUTH | {"1": 1.0, "0": 0.0}
        return np.array([truth.get(loose_key(text), np.nan) for text in texts])[which], empty_amounts(texts)[which]

    def _count_unreadable(
        self, column: ColumnType, cells: pa.Array, block: Block, bad: np.ndarray, present: int
    ) -> None:
        self._present[column.name] += present
        if not bad.any():
            return
        texts, which = distinct(cells.filter(bad))
        # Words that stood for an empty cell in training still do, however many there are now.
        self._present[column.name] += 2 * int(np.array([key(text) in column.blanks for text in texts])[which].sum())
        found = OddCells(len(which), int(block.row_numbers[bad.argmax()]), texts[which[0]])
        self.unreadable[column.name] = self.unreadable[column.name] + found if column.name in self.unreadable else found


def _are_points(column: ColumnType) -> bool:
    return (column.typical or 0) > 2
