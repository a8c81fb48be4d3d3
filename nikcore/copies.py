"""Which rows are copies of one case, and so must be left out together, and which are only equal by chance."""

import numpy as np
import pandas as pd

_COMMON = 2.0
"""A row that independent columns would bring up this often is a combination of levels, whoever has it."""
_RARE = 2.0**-8
_MANY = 10
"""More copies of every row than a join or a repeated export makes."""


def copy_ids(X: np.ndarray, y: np.ndarray | None = None) -> np.ndarray:
    """An id for each row, shared by its copies and by no other row. The time is linear in the cells.

    Equal rows are copies unless chance explains them: see `_beyond_chance`. Copies stay together even if their labels
    differ. Rows that are equal by chance may have been copied too, which only the labels and the counts can show.

    Parameters
    ----------
    X : (rows, columns) floats, with NaN for an empty cell and any codes for levels.
    y : (rows,) classes or numbers, optional.

    Returns
    -------
    (rows,) integers from 0, in order of first appearance. Without copies that is `arange(rows)`.
    """
    row, first, counts = _distinct(row_keys(X))
    if len(first) == len(X):
        return row
    label, labels = pd.factorize(np.zeros(len(X)) if y is None else np.asarray(y), use_na_sentinel=False)
    case, _, case_counts = _distinct(row * len(labels) + label)
    # By chance, eight counts seldom share a factor.
    factor = int(np.gcd.reduce(case_counts)) if len(case_counts) >= 8 else 1
    labels_vary = len(case_counts) >= 1.5 * len(counts)
    # Columns that repeat each other, as a town and its code do, make a few combinations look improbable.
    few_combinations = factor == 1 and np.median(counts) >= _MANY and (labels_vary or len(counts) < 3 * _MANY)
    times = factor if factor <= _MANY else 1
    is_copied = _beyond_chance(X, first, counts / times) & (not few_combinations)

    if labels_vary and len(labels) >= len(case_counts) / 2:  # a measured label does not recur by chance
        part = np.zeros(len(X), np.int64)
    else:
        size = times if factor > 1 else _fewest_copies(case_counts)
        place = pd.Series(case).groupby(case, sort=False).cumcount().to_numpy()
        part = np.minimum(place // size, np.maximum(case_counts[case] // size - 1, 0))
    return np.asarray(pd.factorize(np.where(is_copied[row], -1 - row, case * len(X) + part))[0])


def row_keys(X: np.ndarray) -> np.ndarray:
    """A 64-bit hash of each row. Integer arithmetic makes it the same in any block and on any worker."""
    keys, step = np.empty(len(X), np.uint64), max(1, 2**17 // max(1, X.shape[1]))
    offsets = np.arange(1, X.shape[1] + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    for start in range(0, len(X), step):
        values = np.add(X[start : start + step], 0.0, dtype=np.float64, order="C")  # adding zero turns −0 into 0
        values[np.isnan(values)] = np.inf  # NaN has many spellings in bits
        bits = values.view(np.uint64)
        bits += offsets
        for multiplier in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
            bits ^= bits >> np.uint64(31)
            bits *= np.uint64(multiplier)
        keys[start : start + step] = (bits ^ (bits >> np.uint64(31))).sum(axis=1, dtype=np.uint64)
    return keys


def _distinct(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each key's number in order of appearance, and for each number its first position and its count."""
    number = np.asarray(pd.factorize(keys)[0], np.int64)
    first = np.flatnonzero(np.diff(np.maximum.accumulate(number), prepend=-1))
    return number, first, np.bincount(number)


def _beyond_chance(X: np.ndarray, first: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Whether the repeats of each distinct row are copies.

    Were the columns independent, a row's count would be Poisson, with the product of its values' shares for a rate.
    Among rows of about one rate, the repeats are copies if that explains under half of them.
    """
    expected = np.full(len(first), counts.sum())
    for column in X.T:
        value, values = pd.factorize(column[first], use_na_sentinel=False)
        expected *= (np.bincount(value) / len(first))[value]  # over distinct rows, so that copies do not vouch for it
        if len(values) >= max(100, 0.9 * len(first)):
            # A fine measurement could have taken many more values than it did.
            gaps = np.diff(np.sort(values[np.isfinite(values)]))
            expected *= gaps.min() / np.median(gaps)
        if expected.max() < _RARE:
            return np.ones(len(first), bool)
    rate = np.clip(expected, _RARE / 2, _COMMON)
    band = np.log2(rate / (_RARE / 2)).astype(int)
    by_chance = np.bincount(band, rate / -np.expm1(-rate) - 1)
    too_many = np.bincount(band, counts - 1) > 2 * by_chance + np.sqrt(by_chance)
    return np.asarray((expected < _RARE) | (too_many[band] & (expected < _COMMON)))


def _fewest_copies(counts: np.ndarray) -> int:
    """Chance thins out towards the smallest count. Many cases at one, and next to none below, were given that often."""
    cases = np.bincount(counts, minlength=_MANY + 1)[: _MANY + 1]
    is_edge = (cases >= max(20, len(counts) / 20)) & (np.cumsum(cases) - cases <= cases / 10)
    return max(1, int(is_edge.argmax()))
