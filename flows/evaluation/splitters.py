"""Seeded, stratified folds that every method shares."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ..data.text import listing, quoted
from ..errors import InputError

if TYPE_CHECKING:
    from ..data.dataset import Dataset


@dataclass(frozen=True)
class Fold:
    """Positions of the rows to fit on and to test on. `index` counts from 0."""

    index: int
    train: np.ndarray
    test: np.ndarray


def split_folds(dataset: Dataset, folds: int, seed: int) -> list[Fold]:
    """Test every row exactly once, with the classes spread evenly and each group kept whole."""
    rows = len(dataset.labels)
    if folds < 2:
        raise InputError(f"Cross-validation needs at least 2 folds, not {folds}.")
    units, unit = (rows, "rows") if dataset.groups is None else (len(np.unique(dataset.groups)), "groups")
    if units < folds:
        way_out = f"Use --folds {units} or fewer." if units > 1 else "Choose another --group column."
        raise InputError(f"{dataset.name} has {units} {unit}, too few for {folds} folds. {way_out}")
    classes = np.unique(dataset.labels, return_inverse=True)[1]
    fold_of_row = _assign(classes, dataset.groups, folds, seed)
    return [Fold(k, np.flatnonzero(fold_of_row != k), np.flatnonzero(fold_of_row == k)) for k in range(folds)]


def _assign(classes: np.ndarray, groups: np.ndarray | None, folds: int, seed: int) -> np.ndarray:
    from sklearn.model_selection import GroupKFold, StratifiedGroupKFold, StratifiedKFold

    if np.bincount(classes).max() >= folds:
        splitter = StratifiedKFold if groups is None else StratifiedGroupKFold
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The least populated class")  # fold_warnings says it by name
            splits = splitter(folds, shuffle=True, random_state=seed).split(classes, classes, groups)
            tests = [test for _, test in splits]
        if all(len(test) for test in tests):
            return _fold_of_row(tests)
    if groups is not None:
        splits = GroupKFold(folds, shuffle=True, random_state=seed).split(classes, groups=groups)
        return _fold_of_row([test for _, test in splits])
    # No class can fill every fold, which scikit-learn refuses: deal the rows out class by class.
    order = np.lexsort((np.random.default_rng(seed).random(len(classes)), classes))
    return _fold_of_row([order[k::folds] for k in range(folds)])


def _fold_of_row(tests: list[np.ndarray]) -> np.ndarray:
    result = np.empty(sum(map(len, tests)), dtype=int)
    for index, test in enumerate(tests):
        result[test] = index
    return result


def fold_warnings(dataset: Dataset, folds: int) -> list[str]:
    """What makes these folds' scores less trustworthy. None of it stops a run."""
    small = [f"{quoted(name)} ({count})" for name, count in dataset.class_counts.items() if count < folds]
    if not small:
        return []
    return [f"Classes with fewer rows than the {folds} folds are missing from some test folds: {listing(small)}."]
