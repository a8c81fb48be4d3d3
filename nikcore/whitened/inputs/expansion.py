"""Empty cells and categories as plain numbers, before a row is encoded.

An empty number takes the median, beside a flag. A category gives a flag for each common level. If it has many, the
other levels give their mean target and their count, so that none is lost.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import ndtri

from ...storage.stored import stored
from .contrasts import Contrasts
from .pool import Pool, row_keys

_MOST_FLAGS = 40
_MANY_LEVELS = 24
_ROWS_PER_FLAG = 10
_FEW_VALUES, _MOST_CODES = 12, 64
_PARTS = 10
_PRIOR_ROWS = 10
"""A level's mean is shrunk as if it had this many more rows, of the mean target."""
_MOST_STATISTICS = 8


@stored
@dataclass(frozen=True)
class LevelTable:
    """One category. Its rows are the levels, then the unseen level, then the empty cell."""

    column: int
    flags: np.ndarray
    """Each row's position among the flags, or their number if it has none."""
    statistics: np.ndarray
    """(rows × statistics): the mean targets and the log count. Empty with few levels."""

    @property
    def n_flags(self) -> int:
        return int(self.flags[-2])

    def rows(self, x: np.ndarray) -> np.ndarray:
        codes, size = x[:, self.column], len(self.flags)
        return np.where(np.isnan(codes), size - 1, np.where(codes < 0, size - 2, codes)).astype(np.intp)


@stored
@dataclass(frozen=True)
class ColumnExpansion:
    numbers: np.ndarray
    medians: np.ndarray
    with_gaps: np.ndarray
    """Positions in `numbers` of those that had empty cells."""
    tables: tuple[LevelTable, ...]
    coded: np.ndarray
    codes: np.ndarray
    """A number with few values may be a code, so each gets a flag: its column, and the value."""
    contrasts: Contrasts | None = None
    """Among `numbers`."""
    unseeing: list[np.ndarray] = field(default_factory=list, init=False, compare=False)
    """Only while fitting: each table's statistics without each part of the rows, and how much each is blurred."""

    @classmethod
    def fit(cls, pool: Pool, levels: np.ndarray, prior: np.ndarray, with_contrasts: bool = True) -> Self:
        numbers = np.flatnonzero(levels == 0)
        gaps = np.isnan(pool.x).mean(axis=0)[numbers]
        medians, parts = np.zeros(len(numbers)), row_keys(pool.x) % _PARTS
        if (filled := gaps < 1).any():
            medians[filled] = (np.nanmedian if gaps.any() else np.median)(pool.x[:, numbers[filled]], axis=0)
        found = [_level_table(pool, int(at), levels[at], parts.astype(np.intp), prior) for at in np.flatnonzero(levels)]
        tables, with_gaps = tuple(table for table, _ in found), np.flatnonzero((gaps > 0) & filled)
        values = pool.x[:, numbers]
        contrasts = Contrasts.fit(np.where(np.isnan(values), medians, values), pool.masses) if with_contrasts else None
        expansion = cls(numbers, medians, with_gaps, tables, *_codes(pool.x, numbers), contrasts)
        expansion.unseeing.extend(unseeing for _, unseeing in found)
        return expansion

    def __call__(self, x: np.ndarray, training: bool = False) -> np.ndarray:
        """A `training` row gets statistics that its own label, and those of its copies, have no part in."""
        values = x if len(self.numbers) == x.shape[1] else x[:, self.numbers]
        if (empty := np.isnan(values)).any():
            values = np.where(empty, self.medians, values)
        if self.width == len(self.numbers):
            return values
        result = np.zeros((len(x), self.width + 1))
        start = len(self.numbers) + len(self.with_gaps) + len(self.codes)
        result[:, :start] = np.hstack([values, empty[:, self.with_gaps], x[:, self.coded] == self.codes])
        keys = row_keys(x) if training and self.tables else None
        for place, table in enumerate(self.tables):
            rows, middle = table.rows(x), start + table.n_flags
            flags = table.flags[rows]
            result[np.arange(len(x)), np.where(flags < table.n_flags, start + flags, -1)] = 1
            if (start := middle + table.statistics.shape[1]) > middle:
                result[:, middle:start] = table.statistics[rows] if keys is None else self._unseen(place, keys, rows)
        if self.contrasts:
            result[:, start:-1] = self.contrasts(values)
        return result[:, :-1]

    def _unseen(self, place: int, keys: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Rows of one level and label would share their mean exactly, and so betray each other. Blurring hides that."""
        statistics, blurs = np.moveaxis(self.unseeing[place][keys % _PARTS, rows], -1, 0)
        return statistics + blurs * ndtri(((keys >> 8) % (size := 1021 + 2 * place) + 0.5) / size)[:, None]

    @cached_property
    def sources(self) -> np.ndarray:
        """(2 × columns of the result): the input columns behind each. They differ only for a contrast."""
        widths = [table.n_flags + table.statistics.shape[1] for table in self.tables]
        of_tables = np.repeat([table.column for table in self.tables], widths)
        single = np.concatenate([self.numbers, self.numbers[self.with_gaps], self.coded, of_tables]).astype(int)
        return np.hstack([[single, single], *([self.numbers[self.contrasts.pairs]] if self.contrasts else [])])

    @property
    def width(self) -> int:
        return self.sources.shape[1]

    def fitted(self) -> Self:
        """Without what only training needs."""
        return replace(self)


def _codes(x: np.ndarray, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """None if there are many: such a table holds counts or ratings, and flags would drown their order."""
    distinct = ((at, np.unique(x[~np.isnan(x[:, at]), at])) for at in numbers)
    pairs = [(at, value) for at, values in distinct if 2 < len(values) <= _FEW_VALUES for value in values]
    coded, codes = np.array(pairs if len(pairs) <= _MOST_CODES else []).reshape(-1, 2).T
    return coded.astype(int), codes.copy()


def _level_table(
    pool: Pool, column: int, levels: int, parts: np.ndarray, prior: np.ndarray
) -> tuple[LevelTable, np.ndarray]:
    size = levels + 2
    rows = LevelTable(column, np.zeros(size), np.zeros(0)).rows(pool.x)
    counts = np.bincount(rows, minlength=size)
    common = np.argsort(-counts, kind="stable")[: min(_MOST_FLAGS, 1 if np.count_nonzero(counts) == 2 else size)]
    fewest = max(_ROWS_PER_FLAG if levels > _MANY_LEVELS else 2, len(rows) / 1000) if levels > 10 else 1
    common = common[counts[common] >= fewest]
    flags = np.full(size, len(common))
    flags[common] = np.arange(len(common))
    if levels <= _MANY_LEVELS:
        return LevelTable(column, flags, np.zeros((size, 0))), np.zeros(0)
    outputs = np.argsort(-prior, kind="stable")[: 1 if len(prior) == 2 else _MOST_STATISTICS]
    sums = np.zeros((_PARTS, size, len(outputs) + 2))
    pulls = pool.masses[:, outputs] - np.outer(pool.weights, prior[outputs])
    np.add.at(sums, (parts, rows), np.column_stack([pulls, pool.weights, np.ones(len(rows))]))
    # Among rows known to share a level, a mean without a row's label would give that label away.
    sums[:, common] = 0
    whole = sums.sum(axis=0)

    def statistics(totals: np.ndarray, share: float) -> np.ndarray:
        means = totals[:, :-2] / (totals[:, -2:-1] + _PRIOR_ROWS)
        return np.column_stack([means, np.log1p(totals[:, -1].round() / share)])

    def blurs(totals: np.ndarray) -> np.ndarray:
        one_label = np.append(np.sqrt(prior * (1 - prior))[outputs], 0)
        return np.outer((totals[:, -1] > 0.5) / (totals[:, -2] + _PRIOR_ROWS), one_label)

    unseeing = np.array([np.dstack([statistics(rest, 1 - 1 / _PARTS), blurs(rest)]) for rest in whole - sums])
    return LevelTable(column, flags, statistics(whole, 1)), unseeing
