"""Empty cells and categories as plain numbers.

An empty number takes the median, beside a flag. A category gives a flag for each common level. If it has many, the
other levels give their mean target and their count, so that none is lost.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import ndtri

from ..copies import row_keys
from ..stored import stored
from .contrasts import Contrasts
from .training import TrainingSet

_MOST_FLAGS, _MANY_LEVELS, _ROWS_PER_FLAG = 40, 24, 10
_FEW_VALUES, _MOST_CODES, _ROWS_PER_CODE = 12, 64, 5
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


@stored
@dataclass(frozen=True)
class ColumnExpansion:
    """Its result holds the numbers, the flags of their gaps and codes, the categories, and the contrasts."""

    numbers: np.ndarray
    medians: np.ndarray
    with_gaps: np.ndarray
    """Positions in `numbers` of those that had empty cells."""
    tables: tuple[LevelTable, ...]
    coded: np.ndarray
    codes: np.ndarray
    """A number with few values may be a code, so each gets a flag: its column, and the value."""
    contrasts: Contrasts | None
    """Among `numbers`."""

    def __call__(self, x: np.ndarray) -> np.ndarray:
        values = x if len(self.numbers) == x.shape[1] else x[:, self.numbers]
        if (empty := np.isnan(values)).any():
            values = np.where(empty, self.medians, values)
        if self.width == len(self.numbers):
            return values
        result = np.zeros((self.width + 1, len(x))).T
        result[:, : self.starts[0]] = np.hstack([values, empty[:, self.with_gaps], x[:, self.coded] == self.codes])
        rows = self.table_rows(x)
        firsts, places = self._flag_places
        result[np.arange(len(x))[:, None], places[rows + firsts]] = 1
        for place, columns in self.statistic_columns.items():
            result[:, columns] = self.tables[place].statistics[rows[:, place]]
        if self.contrasts:
            result[:, self.starts[-1] : -1] = self.contrasts(values)
        return result[:, :-1]

    def table_rows(self, x: np.ndarray) -> np.ndarray:
        """(rows × tables)."""
        columns, sizes = self._table_shapes
        return _table_rows(x[:, columns], sizes)

    @cached_property
    def starts(self) -> np.ndarray:
        """Where each table's columns start in the result, and where the last one's end."""
        first = len(self.numbers) + len(self.with_gaps) + len(self.codes)
        return np.cumsum([first, *(table.n_flags + table.statistics.shape[1] for table in self.tables)])

    @cached_property
    def statistic_columns(self) -> dict[int, slice]:
        ends = enumerate(zip(self.tables, self.starts[1:], strict=True))
        return {at: slice(end - table.statistics.shape[1], end) for at, (table, end) in ends if table.statistics.size}

    @cached_property
    def sources(self) -> np.ndarray:
        """(2 × columns of the result): the input columns behind each. They differ only for a contrast."""
        of_tables = np.repeat(self._table_shapes[0], np.diff(self.starts))
        single = np.concatenate([self.numbers, self.numbers[self.with_gaps], self.coded, of_tables]).astype(int)
        return np.hstack([[single, single], *([self.numbers[self.contrasts.pairs]] if self.contrasts else [])])

    @property
    def width(self) -> int:
        return self.sources.shape[1]

    @cached_property
    def _table_shapes(self) -> np.ndarray:
        return np.array([(table.column, len(table.flags)) for table in self.tables], int).reshape(-1, 2).T

    @cached_property
    def _flag_places(self) -> tuple[np.ndarray, np.ndarray]:
        """All tables end to end: where each starts, and the result's column for each row. −1 is a spare column."""
        pairs = zip(self.tables, self.starts, strict=False)
        places = [np.where(table.flags < table.n_flags, start + table.flags, -1) for table, start in pairs]
        return np.cumsum(self._table_shapes[1]) - self._table_shapes[1], np.concatenate([np.empty(0, int), *places])


@dataclass(frozen=True)
class CrossFitted:
    """An expansion for training rows, whose level statistics come only from the parts that each row may see."""

    expansion: ColumnExpansion
    statistics: list[np.ndarray]
    """For each table, (parts × rows × statistics × 2): the statistic, and how much it is blurred."""

    @classmethod
    def fit(
        cls, train: TrainingSet, levels: np.ndarray, is_vector: np.ndarray, parts: np.ndarray, visible: np.ndarray
    ) -> Self:
        """`levels` and `is_vector` describe the columns. `parts` and `visible` are those of a `Parts`."""
        numbers = np.flatnonzero(levels == 0)
        values, medians = train.x[:, numbers], np.zeros(len(numbers))
        gaps = np.isnan(values).mean(axis=0)
        if (filled := gaps < 1).any():
            medians[filled] = (np.nanmedian if gaps.any() else np.median)(values[:, filled], axis=0)
        found = [_level_table(train, int(at), levels[at], parts, visible) for at in np.flatnonzero(levels)]
        # A vector's coordinates count as constant here, so that none is paired.
        plain = np.where(np.isnan(values), medians, values) * ~is_vector[numbers]
        expansion = ColumnExpansion(
            numbers,
            medians,
            np.flatnonzero((gaps > 0) & filled),
            tuple(table for table, _ in found),
            *_codes(train.x, numbers[~is_vector[numbers]]),
            Contrasts.fit(plain, train.values, train.weights),
        )
        return cls(expansion, [statistics for _, statistics in found])

    def __call__(self, x: np.ndarray, parts: np.ndarray) -> np.ndarray:
        """Rows of one level and label would share their mean exactly, and so betray each other. Blurring hides that."""
        result = self.expansion(x)
        if self.expansion.statistic_columns:
            rows, keys = self.expansion.table_rows(x), row_keys(x) >> 8
            for place, columns in self.expansion.statistic_columns.items():
                statistics, blurs = np.moveaxis(self.statistics[place][parts, rows[:, place]], -1, 0)
                size = 1021 + 2 * place
                result[:, columns] = statistics + blurs * ndtri((keys % size + 0.5) / size)[:, None]
        return result


def _table_rows(codes: np.ndarray, sizes: np.ndarray | int) -> np.ndarray:
    return np.where(np.isnan(codes), sizes - 1, np.where(codes < 0, sizes - 2, codes)).astype(np.intp)


def _codes(x: np.ndarray, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """None if there are many: such a table holds counts or ratings, and flags would drown their order."""
    tallies = ((at, *np.unique(x[~np.isnan(x[:, at]), at], return_counts=True)) for at in numbers)
    few = ((at, values[counts >= _ROWS_PER_CODE]) for at, values, counts in tallies if 2 < len(values) <= _FEW_VALUES)
    pairs = [(at, value) for at, values in few for value in values]
    coded, codes = np.array(pairs if len(pairs) <= _MOST_CODES else []).reshape(-1, 2).T
    return coded.astype(int), codes.copy()


def _level_table(
    train: TrainingSet, column: int, levels: int, parts: np.ndarray, visible: np.ndarray
) -> tuple[LevelTable, np.ndarray]:
    size = levels + 2
    rows = _table_rows(train.x[:, column], size)
    counts = np.bincount(rows, minlength=size)
    named = np.where(np.arange(size) == size - 2, 0, counts)  # rare levels share the code of an unseen one
    common = np.argsort(-named, kind="stable")[: 1 if np.count_nonzero(counts) == 2 else _MOST_FLAGS]
    fewest = max(_ROWS_PER_FLAG if levels > _MANY_LEVELS else 2, len(rows) / 1000) if levels > 10 else 1
    common = common[named[common] >= fewest]
    flags = np.full(size, len(common))
    flags[common] = np.arange(len(common))
    if levels <= _MANY_LEVELS:
        return LevelTable(column, flags, np.zeros((size, 0))), np.zeros(0)
    mean = train.mean
    outputs = np.argsort(-mean, kind="stable")[: 1 if len(mean) == 2 else _MOST_STATISTICS]
    deviations = train.values[:, outputs] - mean[outputs]
    sums = np.zeros((len(visible), size, len(outputs) + 2))
    np.add.at(sums, (parts, rows), np.column_stack([deviations * train.weights[:, None], train.weights, rows >= 0]))
    # Among rows known to share a level, a mean without a row's label would give that label away.
    sums[:, [*common, size - 2]] = 0

    def statistics(totals: np.ndarray, share: float) -> np.ndarray:
        means = totals[:, :-2] / (totals[:, -2:-1] + _PRIOR_ROWS)
        return np.column_stack([means, np.log1p(totals[:, -1].round() / (share or 1))])

    def blurs(totals: np.ndarray) -> np.ndarray:
        return np.outer((totals[:, -1] > 0.5) / (totals[:, -2] + _PRIOR_ROWS), np.append(deviations.std(axis=0), 0))

    seen = zip(np.tensordot(visible, sums, axes=1), visible[:, parts].mean(axis=1), strict=True)
    cross_fitted = np.array([np.dstack([statistics(totals, share), blurs(totals)]) for totals, share in seen])
    return LevelTable(column, flags, statistics(sums.sum(axis=0), 1)), cross_fitted
