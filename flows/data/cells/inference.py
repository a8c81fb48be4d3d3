"""Deciding a column's type from its cells."""

from __future__ import annotations

import math
import re
from collections import Counter
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nikcore.columns.cells import FEWEST_ROWS
from nikcore.columns.text import is_free_text, share_words
from nikcore.dates import last_year_of

from ...errors import InputError
from ..schema import ColumnType, Kind
from ..table import Table, as_text, count_texts, distinct, is_text
from ..text import MISSING, counted, key, listing, names, quoted
from .dates import number_as_date, read_dates, zone_of
from .identifiers import could_describe, name_words
from .levels import is_boolean, loose_key, na_is_a_code, needs_exact_levels, spellings
from .numbers import HOURS, Readings, in_hours, plain_values, read_numbers, stored_numbers, unit_key
from .sentinels import codes_among, find_fills, is_fill, loses_digits

_PROBE_CELLS = 200
_DATE_WORDS = frozenset({"date", "datum", "fecha", "dt", "datetime", "timestamp", "time", "ts", "epoch", "unix"})
_MANY_VALUES = 10
"""More different numbers make a column numeric even with words among them. Fewer may be levels: 2, 4, more."""


def infer_type(
    name: str, cells: pa.Array, table: Table, *, as_category: bool = False, kept: bool = False
) -> ColumnType:
    """The numbers of a column that was given to --keep are taken at face value."""
    if not as_category and name not in table.categorical:
        if pa.types.is_timestamp(cells.type) or _are_dotted_months(cells):
            return _dated(ColumnType(name, "date"), cells, table)
        if pa.types.is_boolean(cells.type):
            return ColumnType(name, "boolean")
        if not is_text(cells):
            found = ColumnType(name, "number"), stored_numbers(cells)
        elif plain := plain_values(cells):
            found = ColumnType(name, "number"), plain[0]
        elif (amounts := _amounts(name, cells, table, kept)) is None:
            return _words(name, cells, table, as_category)
        else:
            found = amounts
        column, values = found
        if column.kind == "date":
            return _dated(column, cells, table)
        if not kept and not column.unit and (unit := _date_unit(name, values)) is not None:
            return ColumnType(name, "date", unit, zone="UTC" if unit else "")
        if not kept and _could_be_day_counts(values):
            table.notes.append(
                f"The numbers in {quoted(name)} are read as amounts, but could be a spreadsheet's day counts. If they "
                "are dates, format them as dates before saving."
            )
        if kept or not loses_digits(cells, values):
            fills = [] if kept else _fills(name, values, table)
            return replace(column, fills=fills, typical=_typical(values[~is_fill(values, fills)]))
        table.notes.append(
            f"The whole numbers in {quoted(name)} have too many digits to be amounts, and are categories. "
            "--keep makes them rounded amounts."
        )
    return _words(name, cells, table, as_category)


def _dated(column: ColumnType, cells: pa.Array, table: Table) -> ColumnType:
    spread = as_text(cells[:: 1 + len(cells) // _PROBE_CELLS])
    for zone, place in (("CST", "North America"), ("IST", "India")):
        if pc.any(pc.ends_with(spread, zone)).as_py():
            table.notes.append(f"{zone} in {quoted(column.name)} is read as in {place}. If it is not, write offsets.")
    return replace(column, zone=zone_of(cells), last_year=last_year_of(column.name, spread.unique().to_pylist()))


def _are_dotted_months(cells: pa.Array) -> bool:
    """06.2023 could be a number, but for its leading zero."""
    if not is_text(cells) or not pc.any(pc.match_substring_regex(cells[:_PROBE_CELLS], r"^0[1-9]\.")).as_py():
        return False
    return bool(pc.all(pc.match_substring_regex(cells, r"^(?:[01][0-9]\.(?:19|20)[0-9]{2}|[^0-9]*)$")).as_py())


def _date_unit(name: str, values: np.ndarray) -> str | None:
    """For dates saved as numbers: "s" or "ms" of Unix time, or "" for day counts and for digits such as 20240131."""
    ends = [np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)]
    if not 36_526 <= (size := np.abs(ends).max()) < 4.2e12:
        return None
    present, named = np.unique(values[~np.isnan(values)]), name_words(name)
    is_named = bool(_DATE_WORDS.intersection(named) or {"at", "on"}.intersection(named[-1:])) and "to" not in named
    is_recent = ends[0] > 1e12 and size < 2e12 and not (present % 1000).any() and (present % 1e6).any()
    if size > 3e11 and (is_recent or not (present % 86_400_000).any() or (is_named and ends[0] > 3e11)):
        return "ms"
    if is_named and ends[0] > 9e8 and size < 4.2e9:
        return "s"
    is_an_event = re.fullmatch(r"\w+[^e]ed|day|start|end|due|born", " ".join(named))  # joined, but not speed
    if (is_named or is_an_event) and ends[0] >= 36_526 and size <= 49_674:
        return ""
    are_digits = ends[0] > 19e6 and size < 22e6 and (is_named or len(present) > _MANY_VALUES)
    return "" if are_digits and not any(math.isnan(number_as_date(number)) for number in present) else None


def _typical(values: np.ndarray) -> float | None:
    sizes = np.abs(values[np.abs(values) < 1e6])
    return float(f"{sizes.mean():.1g}") if len(sizes) >= 5 else None


def _could_be_day_counts(values: np.ndarray) -> bool:
    """Few amounts keep to the span from the year 2000 to 2035."""
    return not ((values < 36_526) | (values > 49_674)).any() and len(np.unique(values)) > _MANY_VALUES


def _fills(name: str, values: np.ndarray, table: Table) -> list[float]:
    """Where 9999 is real, little is lost: a model knows which cells are empty, and the others keep their scale."""
    if fills := [fill for found in find_fills(values) for fill in found]:
        shown, cells = " or ".join(f"{fill:.10g}" for fill in fills), int(is_fill(values, fills).sum())
        table.notes.append(
            f"In column {quoted(name)}, {shown} ({counted(cells, 'cell')}) lies far from the rest. It is taken for a "
            "fill value, and read as empty. If it is real, give the column to --keep."
        )
    return fills


def has_padded_codes(cells: pa.Array) -> bool:
    """Digits of one length, some with a leading zero, are postal or product codes and not amounts."""
    if not is_text(cells) or pc.any(pc.match_substring_regex(cells[:_PROBE_CELLS], "[0-9][.,]")).as_py():
        return False
    if not pc.any(pc.match_substring_regex(cells, "^0[0-9]{2,}$")).as_py():
        return False
    texts = [text for text in distinct(cells)[0] if key(text) not in MISSING]
    return all(text.isdigit() for text in texts) and len({len(text) for text in texts}) == 1


def _amounts(name: str, cells: pa.Array, table: Table, kept: bool) -> tuple[ColumnType, np.ndarray] | None:
    """A number or date column with its values, if nearly all cells are one or the other."""
    filled = cells.filter(pc.not_equal(cells, ""))
    probe = filled.take(np.linspace(0, len(filled) - 1, min(len(filled), _PROBE_CELLS)).astype(int))
    kind: Kind
    for kind, read in (("number", read_numbers), ("date", read_dates)):
        glimpse = read(probe)
        if (glimpse.readable | glimpse.empty).mean() < 0.3:
            continue
        readings = read(cells)
        if readings.units is not None and (readings.units == HOURS).sum() > readings.readable.sum() / 10:
            readings = in_hours(readings)
        unit, good = _usual_unit(readings)
        bad = ~good & ~readings.empty
        found, failed = int(good.sum()), int(bad.sum())
        values = np.where(good, readings.values(prefer_second=False), np.nan)
        many = len(np.unique(values[good])) > _MANY_VALUES
        other_units = bad & readings.readable
        if many and other_units.sum() > max(1, found / 20) and readings.readable.mean() > 0.9 and _spaced(cells, bad):
            raise InputError(
                f"{table.name}: column {quoted(name)} mixes units, as in {names(_examples(cells, good, 1))} and "
                f"{names(_examples(cells, other_units, 2))}. Convert them to one, or give --drop or --categorical."
            )
        if found and (failed <= min(max(1, found / 100), found / 2) or (many and failed <= found)):
            if kind == "number" and not unit and not kept and (codes := codes_among(values[good], cells.filter(bad))):
                table.notes.append(
                    f"Column {quoted(name)} has {names(codes, 3)} among its numbers, so all are categories. "
                    "--keep makes the numbers amounts, and the others empty."
                )
                return None
            # A model file holds these, and a word that few rows have may name one of them.
            words = Counter(map(key, cells.filter(bad & ~readings.readable).to_pylist())).most_common(20)
            blanks = sorted(word for word, count in words if count >= FEWEST_ROWS)
            return ColumnType(name, kind, unit, blanks=blanks), values
    return None


def _usual_unit(readings: Readings) -> tuple[str, np.ndarray]:
    """The unit that the column is in, and the cells that have it or none."""
    readable = readings.readable
    if readings.units is None or not readable.any():
        return "", readable
    units = Counter(readings.units[readable])
    unit = max((unit for unit in units if unit), key=lambda unit: (units[unit], unit), default="")
    # A word on a few cells, as in 5more, is part of their name. A symbol is a unit however rare.
    if unit[:1].isalpha() and units[unit] < readable.sum() / 2:
        unit = ""
    return unit, readable & unit_fits(readings.units, unit)


def unit_fits(units: np.ndarray, unit: str) -> np.ndarray:
    same = {other for other in set(units) if not other or unit_key(other) == unit_key(unit)}
    return np.array([other in same for other in units], dtype=bool)


def _spaced(cells: pa.Array, rows: np.ndarray) -> bool:
    """Whether these are amounts with units (5 kg, 300g, $4), and not codes such as the seats 12A and 3C."""
    return all(re.search(r"[ $€£¥%]|[0-9][kmc]?[gml]$", text) for text in _examples(cells, rows, 20))


def _examples(cells: pa.Array, rows: np.ndarray, most: int) -> list[str]:
    return list(cells.filter(rows).unique()[:most].to_pylist())


def _words(name: str, cells: pa.Array, table: Table, as_category: bool) -> ColumnType:
    every = count_texts(cells)
    counts = {text: count for text, count in every.items() if key(text) not in MISSING}
    rows = sum(counts.values())
    if len(counts) > max(rows / 2, 4) and all(text[0] + text[-1] in ("[]", "{}") for text in counts):
        table.notes.append(
            f"Column {quoted(name)} holds lists or mappings, which are read as plain text. Only lists of numbers that "
            "have one length become columns. To use other items, give each a column of its own."
        )
    if counts and len(counts) < 20 and not as_category and is_boolean({loose_key(text) for text in counts}):
        return ColumnType(name, "boolean")
    if counts and not as_category and name not in table.categorical:
        all_differ = len(counts) > 0.9 * rows and could_describe(name)
        if is_free_text(list(counts), rows) or (all_differ and share_words(list(counts))):
            return ColumnType(name, "text")
    groups = spellings(counts)
    exact = needs_exact_levels(groups, counts)
    if groups and len(counts) < 0.9 * rows + 5:
        treated = "kept apart, as they look like different codes" if exact else "treated as one"
        sets = listing((" / ".join(map(quoted, group[:3])) for group in groups), 3)
        table.notes.append(f"In column {quoted(name)}, near-identical values are {treated}: {sets}.")
    return ColumnType(name, "category", exact=exact, na_is_level=na_is_a_code(every))
