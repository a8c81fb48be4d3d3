"""A small record of how each column was distributed in training, against which new rows are checked and explained."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from pydantic import NonNegativeInt, TypeAdapter

from nikcore.columns.kinds import as_seconds

QUANTILES = 33
MOST_LEVELS = 100


@dataclass(frozen=True)
class ColumnProfile:
    """A histogram. Of free text it holds only how often the column was empty.

    Attributes:
        values: increasing numbers (days since 1970 for dates, 0 and 1 for booleans), or levels, commonest first.
        counts: the rows in each bin. Numbers have a bin around each value, one below them all and one above.
            Levels have a bin each, and a last one for all others. Text has one bin.
    """

    kind: Literal["number", "boolean", "date", "category", "text"]
    values: list[float] | list[str]
    counts: list[NonNegativeInt]
    missing: NonNegativeInt

    def __post_init__(self) -> None:
        if len(self.counts) != len(self.values) + 1 + (self.is_ordered and bool(self.values)):
            raise ValueError("a column's profile does not have one count for each bin")

    @classmethod
    def of(cls, cells: pd.Series) -> ColumnProfile:
        kind: Any = {"b": "boolean", "M": "date", "i": "number", "u": "number", "f": "number"}.get(cells.dtype.kind)
        values: list[Any] = []
        if kind:
            values = _quantiles(ordered_values(cells))
        elif isinstance(cells.dtype, pd.CategoricalDtype):
            kind, (values, cells) = "category", _common_levels(cells)
        counts = _count(kind or "text", values, cells)
        return cls(kind or "text", values, counts.tolist(), len(cells) - int(counts.sum()))

    @property
    def is_ordered(self) -> bool:
        return self.kind not in ("category", "text")

    def count(self, cells: pd.Series) -> np.ndarray:
        """How many of these cells fall in each bin. Empty cells fall in none."""
        return _count(self.kind, self.values, cells)

    def text(self, value: Any) -> str:
        """A value or a bin's edge, as a person would write it."""
        if self.kind == "date":
            return str(np.datetime64(round(86400 * value), "s").astype("datetime64[D]"))
        if self.kind == "number":
            # Enough digits to tell values apart, also where they are large and close together.
            span = self.values[-1] - self.values[0]  # type: ignore[operator]
            return rounded(value, 4 + int(np.log10(max(1, abs(value) / span))) if span else 6)
        return str(bool(value)).lower() if self.kind == "boolean" else str(value)


@dataclass(frozen=True)
class Profile:
    columns: dict[str, ColumnProfile]

    @classmethod
    def of(cls, typed: pd.DataFrame) -> Profile:
        """`typed` holds the training rows' feature columns, or a random sample of those rows."""
        return cls({str(name): ColumnProfile.of(cells) for name, cells in typed.items()})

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


def _count(kind: str, values: list[Any], cells: pd.Series) -> np.ndarray:
    if kind == "category":
        typed = cells.array
        places = pd.Index(values, dtype="str").get_indexer(typed.categories.astype("str")) % (len(values) + 1)
        return np.bincount(places[typed.codes[typed.codes >= 0]], minlength=len(values) + 1)
    if kind == "text":
        return np.array([cells.count()])
    # Sorting is several times faster than a search for each cell. NaN sorts last, after the infinite edge.
    up_to = np.searchsorted(np.sort(ordered_values(cells)), np.append(bin_edges(values), np.inf), side="right")
    return np.diff(up_to, prepend=0)


def _quantiles(values: np.ndarray) -> list[float]:
    """Of the cells and of their distinct values, which keeps detail in a column that is mostly one value."""
    present = values[np.isfinite(values)]
    if not len(present):
        return []
    shares = np.linspace(0, 1, QUANTILES)
    return np.union1d(*(np.quantile(x, shares, method="nearest") for x in (present, np.unique(present)))).tolist()


def _common_levels(cells: pd.Series) -> tuple[list[str], pd.Series]:
    """The levels that get a bin, and the cells to count in them."""
    counts = cells.value_counts()
    if (counts > 0).sum() > MOST_LEVELS or (counts == 1).sum() > len(cells) / 100:
        # Levels look commoner in the rows that chose them than in new rows, so one half chooses and the other counts.
        chooses = np.random.default_rng(0).permutation(len(cells)) % 2 == 0
        counts, cells = cells[chooses].value_counts(), cells[~chooses]
    ranked = sorted((-count, str(level)) for level, count in counts.items() if count)
    return [level for _, level in ranked[:MOST_LEVELS]], cells
