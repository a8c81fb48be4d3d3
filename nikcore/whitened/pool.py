"""The bounded sample of rows that a fit holds in memory, with copies merged, and the rows that judge its layers."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from ..blocks.rows import Rows, Sample
from ..hsic import Labels

_EXPECTED_BY_CHANCE = 0.5


@dataclass(frozen=True)
class Pool:
    """Distinct rows. Merging makes the kernel matrix regular, and lets a row be left out along with its copies."""

    x: np.ndarray
    counts: np.ndarray
    """(rows × classes): how often each row occurs with each label."""
    class_weights: np.ndarray
    """The weight of one occurrence, scaled so that a distinct row weighs 1 on average."""
    coincidental: np.ndarray
    """Rows that are expected to recur by chance, as in a table of few categories. Their repeats are no copies."""

    @classmethod
    def merge(cls, sample: Sample, labels: Labels) -> Self:
        _, first, group = np.unique(row_keys(sample.x), return_index=True, return_inverse=True)
        # The order of first occurrence keeps the classes together, and does not depend on the columns' units.
        order = np.argsort(first)
        counts = np.zeros((len(first), labels.n_classes))
        np.add.at(counts, (np.argsort(order)[group], sample.y), 1)
        x = sample.x[first[order]]
        weights = labels.for_sample(sample.class_counts).weights * (len(x) / labels.masses.sum())
        log_expected = np.full(len(x), np.log(len(sample)))
        for column in x.T:
            value = np.unique(column, return_inverse=True)[1]
            log_expected += np.log(np.bincount(value) / len(x))[value]
            if log_expected.max() < np.log(_EXPECTED_BY_CHANCE):
                break
        return cls(x, counts, weights, log_expected >= np.log(_EXPECTED_BY_CHANCE))

    def __len__(self) -> int:
        return len(self.x)

    @property
    def masses(self) -> np.ndarray:
        return self.counts * self.class_weights

    @property
    def majority(self) -> np.ndarray:
        return self.counts.argmax(axis=1)


@dataclass(frozen=True)
class Witnesses:
    """Rows of the pool whose labels no metric sees, so that their leave-one-out scores are honest.

    A case is one label of one row. Copies make a single case, and are left out together.
    """

    rows: np.ndarray
    case_rows: np.ndarray
    """Positions in `rows`."""
    case_labels: np.ndarray
    case_weights: np.ndarray
    removed: np.ndarray
    """(cases × classes): the weight that leaves the training set with each case."""

    @classmethod
    def of(cls, pool: Pool, rows: np.ndarray, masses: np.ndarray | None = None) -> Self:
        """`masses` is the weight of each class at each of `rows` in the training set, if that is not the pool."""
        counts, chance = pool.counts[rows], pool.coincidental[rows]
        masses = pool.masses[rows] if masses is None else masses
        repeats = np.where(chance[:, None], counts, counts > 0).astype(int)
        case_rows, labels = np.divmod(np.repeat(np.arange(repeats.size), repeats.ravel()), repeats.shape[1])
        weights = pool.class_weights[labels]
        alone = np.eye(repeats.shape[1])[labels] * (masses / np.maximum(counts, 1))[case_rows]
        return cls(rows, case_rows, labels, weights, np.where(chance[case_rows, None], alone, masses[case_rows]))

    def left_out(self, scores: np.ndarray, leverages: np.ndarray) -> np.ndarray:
        """Each case's scores after its weight is removed, from each row's scores and leverage per unit of weight."""
        pull = leverages[self.case_rows, None] * self.removed
        return (scores[self.case_rows] - pull) / np.maximum(1 - pull.sum(axis=1, keepdims=True), 1e-12)

    def squared_error(self, case_scores: np.ndarray) -> float:
        """The weighted sum over cases."""
        own = case_scores[np.arange(len(case_scores)), self.case_labels]
        return float(self.case_weights @ (np.square(case_scores).sum(axis=1) - 2 * own + 1))


def stratified_folds(pool: Pool, n_folds: int, rng: np.random.Generator) -> list[np.ndarray]:
    """The pool's rows in stratified, disjoint parts."""
    order = np.lexsort((rng.random(len(pool)), pool.majority))
    return [np.sort(order[fold::n_folds]) for fold in range(min(n_folds, len(pool)))]


def row_keys(x: np.ndarray) -> np.ndarray:
    """A 64-bit hash of each row. Integer arithmetic makes it the same in any block and on any worker."""
    bits = np.add(x, 0.0, dtype=np.float64).view(np.uint64)  # adding zero turns −0 into 0
    bits += np.arange(1, x.shape[1] + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    for multiplier in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        bits ^= bits >> np.uint64(31)
        bits *= np.uint64(multiplier)
    return (bits ^ (bits >> np.uint64(31))).sum(axis=1, dtype=np.uint64)


def count_occurrences(rows: Rows, x: np.ndarray) -> np.ndarray:
    """How often each of the distinct rows `x` occurs in `rows`, with each label."""
    keys = row_keys(x)
    order = np.argsort(keys)
    (counts,) = rows.sum(partial(_occurrences, keys[order], len(rows.class_counts)), block_rows=4096)
    return counts[np.argsort(order)]


def _occurrences(wanted: np.ndarray, n_classes: int, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray]:
    keys = row_keys(x)
    at = np.searchsorted(wanted, keys).clip(max=len(wanted) - 1)
    cells = (at * n_classes + y)[wanted[at] == keys]
    return (np.bincount(cells, minlength=len(wanted) * n_classes).reshape(-1, n_classes),)
