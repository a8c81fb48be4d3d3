"""The bounded sample of rows that a fit holds in memory, with copies merged, and the rows that judge its layers."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Self

import numpy as np

from ...blocks.rows import Rows, Sample, Weights
from .targets import Targets

_EXPECTED_BY_CHANCE = 0.5
_SORTED_COLUMNS = 8


@dataclass(frozen=True)
class Pool:
    """Distinct rows. Merging makes the kernel matrix regular, and lets a row be left out along with its copies.

    A *case* is one label of one distinct row.
    """

    x: np.ndarray
    masses: np.ndarray
    """(rows × outputs), scaled so that a distinct row weighs 1 on average."""
    coincidental: np.ndarray
    """Rows that are expected to recur by chance, as in a table of few categories. Their repeats are no copies."""
    case_rows: np.ndarray
    case_y: np.ndarray
    case_copies: np.ndarray
    case_weights: np.ndarray
    """Of all its copies together."""
    targets: Targets

    @classmethod
    def merge(cls, sample: Sample, targets: Targets, class_masses: np.ndarray) -> Self:
        keys, first, group = np.unique(row_keys(sample.x), return_index=True, return_inverse=True)
        # An order that depends neither on that of the rows nor, but for ties, on the columns' units.
        order = np.lexsort((keys, *sample.x[first, :_SORTED_COLUMNS].T))
        x, group = sample.x[first[order]], np.argsort(order)[group]
        labels, which = np.unique(sample.y, return_inverse=True)
        cases, case, copies = np.unique(group * len(labels) + which, return_inverse=True, return_counts=True)
        rows, y, weights = cases // len(labels), labels[cases % len(labels)], np.bincount(case, sample.weights)
        # A sample holds rare classes more often than the table does.
        classes = targets.classes(y)
        sampled = np.bincount(classes, weights, len(class_masses))
        weights *= (targets.class_weights * (class_masses / np.where(sampled > 0, sampled, 1)))[classes]
        weights *= len(x) / weights.sum()
        masses = np.zeros((len(x), len(targets.prior)))
        np.add.at(masses, rows, targets.values(y) * weights[:, None])
        return cls(x, masses, _recur_by_chance(x, len(sample)), rows, y, copies, weights, targets)

    def __len__(self) -> int:
        return len(self.x)

    @cached_property
    def weights(self) -> np.ndarray:
        return np.bincount(self.case_rows, self.case_weights)

    @property
    def majority(self) -> np.ndarray:
        """Each row's heaviest class. A number's is whether it lies above the mean."""
        return self.masses.argmax(axis=1)


def _recur_by_chance(x: np.ndarray, draws: int) -> np.ndarray:
    log_expected = np.full(len(x), np.log(draws))
    for column in x.T:
        value = np.unique(column, return_inverse=True)[1]
        log_expected += np.log(np.bincount(value) / len(x))[value]
        if log_expected.max() < np.log(_EXPECTED_BY_CHANCE):
            break
    return log_expected >= np.log(_EXPECTED_BY_CHANCE)


@dataclass(frozen=True)
class Witnesses:
    """Rows of the pool whose labels no metric sees, so that their leave-one-out scores are honest.

    Copies are left out together. Rows that recur by chance are left out one at a time.
    """

    rows: np.ndarray
    cases: np.ndarray
    """Positions among the pool's cases."""
    case_rows: np.ndarray
    """Positions in `rows`."""
    case_targets: np.ndarray
    case_weights: np.ndarray
    removed: np.ndarray
    """(cases × outputs): the masses that leave the training set with each case."""

    @classmethod
    def of(cls, pool: Pool, rows: np.ndarray, masses: np.ndarray | None = None) -> Self:
        """`rows` are sorted. `masses` are theirs in the training set, if that is not the pool."""
        masses = pool.masses[rows] if masses is None else masses
        cases = np.flatnonzero(np.isin(pool.case_rows, rows))
        case_rows = np.searchsorted(rows, pool.case_rows[cases])
        targets, weights = pool.targets.values(pool.case_y[cases]), pool.case_weights[cases]
        alone = targets * (weights / pool.case_copies[cases])[:, None]
        removed = np.where(pool.coincidental[rows][case_rows, None], alone, masses[case_rows])
        return cls(rows, cases, case_rows, targets, weights, removed)

    def left_out(self, scores: np.ndarray, leverages: np.ndarray) -> np.ndarray:
        """Each case's scores after its weight is removed, from each row's scores and leverage per unit of weight."""
        pull = leverages[self.case_rows, None] * self.removed
        return (scores[self.case_rows] - pull) / np.maximum(1 - pull.sum(axis=1, keepdims=True), 1e-12)

    def squared_error(self, case_scores: np.ndarray) -> float:
        """The weighted sum over cases."""
        return float(self.case_weights @ np.square(case_scores - self.case_targets).sum(axis=1))


def stratified_folds(pool: Pool, n_folds: int, rng: np.random.Generator) -> list[np.ndarray]:
    """The pool's rows in stratified, disjoint parts."""
    order = np.lexsort((rng.random(len(pool)), pool.majority))
    return [np.sort(order[fold::n_folds]) for fold in range(min(n_folds, len(pool)))]


def row_keys(x: np.ndarray) -> np.ndarray:
    """A 64-bit hash of each row. Integer arithmetic makes it the same in any block and on any worker."""
    values = np.add(x, 0.0, dtype=np.float64, order="C")  # adding zero turns −0 into 0
    values[np.isnan(values)] = np.inf  # NaN has many spellings in bits
    bits = values.view(np.uint64)
    bits += np.arange(1, x.shape[1] + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    for multiplier in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        bits ^= bits >> np.uint64(31)
        bits *= np.uint64(multiplier)
    return (bits ^ (bits >> np.uint64(31))).sum(axis=1, dtype=np.uint64)


def masses_in(rows: Rows, targets: Targets, x: np.ndarray) -> np.ndarray:
    """The masses that each of the distinct rows `x` has among all `rows`."""
    keys = row_keys(x)
    order = np.argsort(keys)
    (masses,) = rows.sum(partial(_masses_of, keys[order], targets), block_rows=4096)
    return masses[np.argsort(order)]


def _masses_of(
    wanted: np.ndarray, targets: Targets, x: np.ndarray, y: np.ndarray, w: Weights = None
) -> tuple[np.ndarray]:
    keys = row_keys(x)
    at = np.searchsorted(wanted, keys).clip(max=len(wanted) - 1)
    found, masses = wanted[at] == keys, np.zeros((len(wanted), len(targets.prior)))
    np.add.at(masses, at[found], targets.masses(y[found], None if w is None else w[found]))
    return (masses,)
