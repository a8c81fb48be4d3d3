"""A small record of how each column was distributed in training, against which new rows are checked and explained."""

from __future__ import annotations

from collections import Counter
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
from pydantic import NonNegativeInt, TypeAdapter

from nikcore.columns.cells import FEWEST_ROWS, distinct
from nikcore.columns.inference import infer_columns
from nikcore.columns.kinds import as_seconds
from nikcore.columns.summaries import MANY_ROWS, case_keys
from nikcore.columns.text import plain, words

from .dependence import Calendar, group_correlation, group_size, named_for_the_calendar

QUANTILES = 33
MOST_LEVELS = 100
MOST_WORDS = 300
TEXT_BINS = 20


@dataclass(frozen=True)
class ColumnProfile:
    """A histogram.

    Attributes:
        values: increasing numbers (days since 1970 for dates, 0 and 1 for booleans), or levels, commonest first.
        counts: the rows in each bin. Numbers have a bin around each value, one below them all and one above.
            Levels have a bin each, and a last one for all others. Texts are binned by the share of their words that
            are among `words`, or have one bin if there are none.
        correlation: how alike the rows of a group are, from 0 to 1.
        calendar: whether later rows are bound to have other values.
        truths: how a boolean's two values are shown.
    """

    kind: Literal["number", "boolean", "date", "category", "text"]
    values: list[float] | list[str]
    counts: list[NonNegativeInt]
    missing: NonNegativeInt
    words: list[str] = field(default_factory=list)
    correlation: float = 0.0
    calendar: bool = False
    truths: tuple[str, str] = ("false", "true")

    def __post_init__(self) -> None:
        if len(self.counts) != _bin_count(self.kind, self.values, self.words):
            raise ValueError("a column's profile does not have one count for each bin")

    @classmethod
    def of(cls, cells: pd.Series, originals: np.ndarray | None = None) -> ColumnProfile:
        """Given the rows that are no copy of an earlier one, it holds no value that fewer than five of those have."""
        kind: Any = {"b": "boolean", "M": "date", "i": "number", "u": "number", "f": "number"}.get(cells.dtype.kind)
        values: list[Any] = []
        common: list[str] = []
        if kind:
            values = _quantiles(ordered_values(cells), originals)
        elif isinstance(cells.dtype, pd.CategoricalDtype):
            kind, (values, cells) = "category", _common_levels(cells, originals)
        elif isinstance(cells.dtype, pd.StringDtype):
            common, cells = _common_words(cells)
        empty = cls(kind or "text", values, [0] * _bin_count(kind or "text", values, common), 0, common)
        counts = empty.count(cells)
        return replace(empty, counts=counts.tolist(), missing=len(cells) - int(counts.sum()))

    @property
    def is_ordered(self) -> bool:
        return self.kind not in ("category", "text")

    def count(self, cells: pd.Series) -> np.ndarray:
        """How many of these cells fall in each bin. Empty cells fall in none."""
        if not self.is_ordered:
            return np.bincount(self.bins(cells) + 1, minlength=len(self.counts) + 1)[1:]
        # Sorting is several times faster than a search for each cell. NaN sorts last, after the infinite edge.
        return np.diff(np.searchsorted(np.sort(ordered_values(cells)), self._edges, side="right"), prepend=0)

    def bins(self, cells: pd.Series) -> np.ndarray:
        """The bin of each cell, or -1 for an empty one."""
        if self.is_ordered:
            return np.where(cells.isna(), -1, np.searchsorted(self._edges, ordered_values(cells)))
        if self.kind == "text" and not self.words:
            return np.where(cells.isna(), -1, 0)
        found, codes = distinct(cells)
        return np.array([*map(self._bin, found), -1])[codes]

    def _bin(self, cell: Any) -> int:
        if self.kind == "category":
            return self._places.get(str(cell), len(self.values))
        known = [word in self._places for word in words(plain(cell))]
        return min(TEXT_BINS * sum(known) // max(1, len(known)), TEXT_BINS - 1)

    @cached_property
    def _places(self) -> dict[Any, int]:
        return {value: place for place, value in enumerate(self.words or self.values)}

    @cached_property
    def _edges(self) -> np.ndarray:
        return np.append(bin_edges(self.values), np.inf)

    def text(self, value: Any) -> str:
        """A value or a bin's edge, as a person would write it."""
        if self.kind == "date":
            return str(np.datetime64(round(86400 * value), "s").astype("datetime64[D]"))
        if self.kind == "number":
            # Enough digits to tell values apart, also where they are large and close together.
            span = self.values[-1] - self.values[0]  # type: ignore[operator]
            return rounded(value, 4 + int(np.log10(max(1, abs(value) / span))) if span else 6)
        return self.truths[bool(value)] if self.kind == "boolean" else str(value)


@dataclass(frozen=True)
class Profile:
    columns: dict[str, ColumnProfile]
    group_size: float = 1.0
    """That of the average training row's group."""

    @classmethod
    def of(
        cls,
        typed: pd.DataFrame,
        keep_rows: bool = False,
        groups: np.ndarray | None = None,
        times: np.ndarray | None = None,
    ) -> Profile:
        """`typed` holds the training rows' feature columns, or a random sample of those rows."""
        keys = None if keep_rows else pd.Series(case_keys(typed, infer_columns(typed, typed=True)))
        originals = None if keys is None else ~keys.duplicated().to_numpy()
        dates = [cells for _, cells in typed.items() if cells.dtype.kind == "M"][:2]
        calendars = [Calendar(clock) for clock in (dates if times is None else [pd.Series(times), *dates])]
        columns = {}
        for name, cells in typed.items():
            column = ColumnProfile.of(cells, originals)
            ordered = column.kind != "category"
            alike = 0.0 if groups is None else group_correlation(column.bins(cells), groups, ordered)
            calendar = named_for_the_calendar(cells) or any(each.explains(cells) for each in calendars)
            columns[str(name)] = replace(column, correlation=float(alike), calendar=calendar)
        return cls(columns, 1.0 if groups is None else group_size(pd.Series(groups).value_counts().to_numpy()))

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, stored: Any) -> Profile:
        """Raises ValueError if it is damaged."""
        return TypeAdapter(cls).validate_python(stored)


def ordered_values(cells: pd.Series) -> np.ndarray:
    """Numbers, booleans or dates as floats, with NaN for an empty cell."""
    return as_seconds(cells) / 86_400 if cells.dtype.kind == "M" else cells.to_numpy(dtype=float, na_value=np.nan)


def rounded(number: float, digits: int) -> str:
    """To that many significant digits, with an exponent only where it would be long without."""
    if number and not 1e-5 <= abs(number) < 1e15:
        return f"{number:.{digits}g}"
    return np.format_float_positional(number + 0.0, digits, unique=False, fractional=False, trim="-")


def bin_edges(values: list[Any]) -> np.ndarray:
    """Halfway between neighbours, so that a value stays in its bin when another file rounds it differently."""
    points = np.array(values, dtype=float)
    gaps = np.diff(points) if len(points) > 1 else np.maximum(1e-6 * np.abs(points), 1e-12)
    return np.concatenate([points[:1] - gaps[:1] / 2, points[:-1] + np.diff(points) / 2, points[-1:] + gaps[-1:] / 2])


def _bin_count(kind: str, values: list[Any], common: list[str]) -> int:
    return TEXT_BINS if common else len(values) + 1 + (kind != "category" and bool(values))


def _quantiles(values: np.ndarray, originals: np.ndarray | None) -> list[float]:
    """Of the cells and of their distinct values, which keeps detail in a column that is mostly one value."""
    present = np.isfinite(values)
    values = values[present]
    if originals is not None and not np.isin(values, (0, 1)).all():
        values = _blurred(values, originals[present])
    if not len(values):
        return []
    shares = np.linspace(0, 1, QUANTILES)
    return np.union1d(*(np.quantile(x, shares, method="nearest") for x in (values, np.unique(values)))).tolist()


def _blurred(values: np.ndarray, originals: np.ndarray) -> np.ndarray:
    """Values that few rows share are replaced by means of five or more neighbours, in disjoint sets."""
    shared = _is_shared(pd.factorize(values)[0], originals)
    rare = np.sort(values[originals & ~shared])
    if len(rare) < FEWEST_ROWS:
        return values[shared]
    sets = np.minimum(np.arange(len(rare)) // FEWEST_ROWS, len(rare) // FEWEST_ROWS - 1)
    return np.concatenate([values[shared], (np.bincount(sets, rare) / np.bincount(sets))[sets]])


def _is_shared(codes: np.ndarray, originals: np.ndarray) -> np.ndarray:
    return np.asarray(((np.bincount(codes, originals) >= FEWEST_ROWS) | (np.bincount(codes) >= MANY_ROWS))[codes])


def _halves(cells: pd.Series) -> tuple[pd.Series, pd.Series]:
    """Values look commoner in the rows that chose them than in new rows, so one half chooses and the other counts."""
    chooses = np.random.default_rng(0).permutation(len(cells)) % 2 == 0
    return cells[chooses], cells[~chooses]


def _common_levels(cells: pd.Series, originals: np.ndarray | None) -> tuple[list[str], pd.Series]:
    """The levels that get a bin, and the cells to count in them."""
    counts = cells.value_counts()
    allowed = set(cells if originals is None else cells[_is_shared(cells.array.codes.astype(int) + 1, originals)])
    fewest = 1 if originals is None else FEWEST_ROWS
    rare = counts[counts <= fewest]
    if (counts > 0).sum() > MOST_LEVELS or (rare.sum() > len(cells) / 100 and (rare > 0).sum() >= fewest):
        choosing, cells = _halves(cells)
        counts = choosing.value_counts().loc[lambda counts: counts >= fewest]
    ranked = sorted((-count, str(level)) for level, count in counts.items() if count and level in allowed)
    return [level for _, level in ranked[:MOST_LEVELS]], cells


def _common_words(cells: pd.Series) -> tuple[list[str], pd.Series]:
    """The commonest words that five different texts have, and the cells to count."""
    choosing, counted = _halves(cells)
    counts = Counter(word for text in set(map(plain, choosing.dropna())) for word in set(words(text)))
    ranked = sorted((-count, word) for word, count in counts.items() if count >= FEWEST_ROWS)
    return [word for _, word in ranked[:MOST_WORDS]], counted if ranked else cells
