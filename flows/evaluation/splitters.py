"""Which rows each fold fits on and tests on. Every method of a comparison gets the same folds."""

from __future__ import annotations

import warnings
from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass, field, replace
from types import SimpleNamespace
from typing import ClassVar, cast

import numpy as np
import pandas as pd

from ..data.dataset import Dataset
from ..data.text import counted, listing, quoted
from ..errors import InputError
from .units import independent_units

INNER_FOLDS = 3
_MANY_GROUPS = 1000
"""So many even out when they are dealt at random, and balancing them one by one would be slow."""


@dataclass(frozen=True)
class Fold:
    """Positions of the rows to fit on and to test on. `index` counts from 0."""

    index: int
    train: np.ndarray
    test: np.ndarray


@dataclass(frozen=True)
class Splitter(ABC):
    kind: ClassVar[str]
    folds: int
    seed: int
    units: np.ndarray | None = field(default=None, repr=False, compare=False)
    """Which test rows are resampled together, where one test file stands in for folds."""

    @property
    @abstractmethod
    def description(self) -> str: ...

    @property
    def test_to_train(self) -> float:
        """A fold's test rows for each of its training rows, on average. The t-test's correction needs it."""
        return 1 / (self.folds - 1)

    @abstractmethod
    def check(self, dataset: Dataset) -> None:
        """Raise InputError if the table cannot be split so."""

    def split(self, dataset: Dataset) -> list[Fold]:
        """No fold fits on a copy of one of its test rows."""
        if (copies := dataset.copies) is None:
            return self._folds(dataset)
        return [replace(f, train=f.train[~np.isin(copies[f.train], copies[f.test])]) for f in self._folds(dataset)]

    @abstractmethod
    def _folds(self, dataset: Dataset) -> list[Fold]: ...

    @abstractmethod
    def warnings(self, dataset: Dataset) -> list[str]:
        """What the user should know about these folds. None of it stops a run."""


def splitter_for(dataset: Dataset, folds: int, seed: int) -> Splitter:
    """The splitter that the table's test rows, times and groups call for. Raises InputError."""
    if dataset.test_rows:
        tested = (dataset.groups, dataset.times, dataset.copies)
        units = independent_units(*(None if each is None else each[-dataset.test_rows :] for each in tested))
        return _checked(GivenTest(1, seed, units), dataset)
    if folds < 2:
        raise InputError(f"Cross-validation needs at least 2 folds, not {folds}.")
    kinds = [ByTime] * (dataset.times is not None) + [Shuffled if dataset.groups is None else Grouped]
    if dataset.schema.detected:
        # What nobody asked for is no ground to refuse a table, so it gets the nearest split that it can bear.
        for splitter in (kind(count, seed) for kind in kinds for count in range(folds, 1, -1)):
            with suppress(InputError):
                return _checked(splitter, dataset)
    return _checked(kinds[0](folds, seed), dataset)


def _checked(splitter: Splitter, dataset: Dataset) -> Splitter:
    splitter.check(dataset)
    if (weights := dataset.weights) is not None and not weights.all():
        for fold in splitter.split(dataset):
            if not weights[fold.train].any():
                raise InputError(
                    f"{dataset.name}: every row that fold {fold.index + 1} learns from has a weight of zero. "
                    "Remove such rows, or use fewer --folds."
                )
    return splitter


def folds_of(dataset: Dataset, folds: int, seed: int) -> list[Fold]:
    return splitter_for(dataset, folds, seed).split(dataset)


def inner_folds(dataset: Dataset, outer: Fold, seed: int) -> list[Fold]:
    """Folds of a fold's training rows, in time order or by group as the table asks, for choosing parameters."""
    rows = outer.train
    whole = {name: getattr(dataset, name) for name in ("y", "groups", "times", "weights", "copies")}
    part = {name: None if values is None else values[rows] for name, values in whole.items()}
    view = SimpleNamespace(target=dataset.target, schema=dataset.schema, test_rows=0, **part)
    view.name = f"The training part of {dataset.name}, which tuning splits again,"
    folds = folds_of(cast(Dataset, view), INNER_FOLDS, seed)
    return [Fold(fold.index, rows[fold.train], rows[fold.test]) for fold in folds]


def fold_warnings(dataset: Dataset, folds: int) -> list[str]:
    small = [f"{quoted(name)} ({count})" for name, count in dataset.class_counts.items() if count < folds]
    if not small:
        return []
    return [f"Classes with fewer rows than the {folds} folds are missing from some test folds: {listing(small)}."]


class Shuffled(Splitter):
    """Tests every row exactly once, with the classes spread evenly and the copies of a row together."""

    kind = "shuffled"

    @property
    def description(self) -> str:
        return f"{self.folds} shuffled folds"

    def check(self, dataset: Dataset) -> None:
        if (rows := len(dataset.y) if dataset.copies is None else len(pd.unique(dataset.copies))) < self.folds:
            kind = "rows" if dataset.copies is None else "distinct rows"
            way_out = f"Use --folds {rows}." if rows > 1 else "Give a table whose rows differ."
            raise InputError(f"{dataset.name} has {rows} {kind}, too few for {self.folds} folds. {way_out}")

    def warnings(self, dataset: Dataset) -> list[str]:
        no_order = f"Too few labels are early enough to split by time after all, so there are {self.description}."
        return dataset.split_notes + [no_order] * (dataset.times is not None) + fold_warnings(dataset, self.folds)

    def _folds(self, dataset: Dataset) -> list[Fold]:
        fold = self._fold_of_each_row(dataset)
        return [Fold(k, np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(self.folds)]

    def _fold_of_each_row(self, dataset: Dataset) -> np.ndarray:
        return self._deal_whole(np.arange(len(dataset.y)) if dataset.copies is None else dataset.copies, dataset)

    def _deal_whole(self, units: np.ndarray, dataset: Dataset) -> np.ndarray:
        """Each unit is dealt as one row. One that holds several classes goes by the rarest."""
        unit, y = pd.factorize(units)[0], dataset.y
        if dataset.target.is_number:
            return self._deal(np.zeros(unit.max() + 1))[unit]
        rarest_first = np.argsort(np.bincount(y)[y], kind="stable")
        return self._deal(y[rarest_first[np.unique(unit[rarest_first], return_index=True)[1]]])[unit]

    def _deal(self, y: np.ndarray, groups: np.ndarray | None = None) -> np.ndarray:
        """Each row's fold. Classes, which are integers, are spread evenly."""
        from sklearn.model_selection import GroupKFold, KFold, StratifiedGroupKFold, StratifiedKFold

        def dealt(kind: type) -> np.ndarray:
            fold = np.empty(len(y), int)
            for k, (_, test) in enumerate(kind(self.folds, shuffle=True, random_state=self.seed).split(y, y, groups)):
                fold[test] = k
            return fold

        is_number = y.dtype.kind == "f"
        if not is_number and np.bincount(y).max() >= self.folds:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "The least populated class")  # fold_warnings says it by name
                stratified = dealt(StratifiedKFold if groups is None else StratifiedGroupKFold)
            if len(np.unique(stratified)) == self.folds:
                return stratified
        if groups is not None or is_number:
            return dealt(KFold if groups is None else GroupKFold)
        # No class can fill every fold, which scikit-learn refuses: the folds take rows in turn, class by class.
        order = np.lexsort((np.random.default_rng(self.seed).random(len(y)), y))
        return np.argsort(order) % self.folds


class Grouped(Shuffled):
    """Keeps each group whole."""

    kind = "grouped"

    @property
    def description(self) -> str:
        return f"{self.folds} folds of whole groups"

    def check(self, dataset: Dataset) -> None:
        if (groups := len(np.unique(np.asarray(dataset.groups)))) < self.folds:
            way_out = f"Use --folds {groups} or fewer." if groups > 1 else "Choose another --group column."
            raise InputError(f"{dataset.name} has {groups} groups, too few for {self.folds} folds. {way_out}")

    def _fold_of_each_row(self, dataset: Dataset) -> np.ndarray:
        groups = np.asarray(dataset.groups)
        is_few = len(pd.unique(groups)) < _MANY_GROUPS
        return self._deal(dataset.y, groups) if is_few else self._deal_whole(groups, dataset)


class ByTime(Splitter):
    """Cuts time into one period more than there are folds. Each fold tests on a period, and fits on all before it."""

    kind = "time"

    @property
    def description(self) -> str:
        return f"{self.folds} folds in time order"

    @property
    def test_to_train(self) -> float:
        return 2 / (self.folds + 1)

    def check(self, dataset: Dataset) -> None:
        if (instants := len(np.unique(np.asarray(dataset.times)))) <= self.folds:
            way_out = f"Use --folds {instants - 1} or fewer." if instants > 2 else "Choose another --time column."
            raise InputError(f"{dataset.name} has {instants} distinct times, too few for {self.folds} folds. {way_out}")
        periods = self._periods(dataset)
        # Without groups, the first fold has the least to learn from.
        for fold in (self._fold(dataset, periods, k) for k in range(1 if dataset.groups is None else self.folds)):
            if not len(fold.test) or len(np.unique(dataset.y[fold.train])) < 2:
                raise InputError(
                    f"{dataset.name}: in time order, fold {fold.index + 1} would have fewer than two different labels "
                    f"in its {counted(len(fold.train), 'earlier row')} to learn from. Use fewer --folds."
                )

    def _folds(self, dataset: Dataset) -> list[Fold]:
        periods = self._periods(dataset)
        return [self._fold(dataset, periods, index) for index in range(self.folds)]

    def warnings(self, dataset: Dataset) -> list[str]:
        if dataset.groups is None:
            return dataset.split_notes
        periods = self._periods(dataset)
        spanning = len(np.unique(np.column_stack([dataset.groups, periods]), axis=0)) > len(np.unique(dataset.groups))
        note = (
            "Some groups have rows both before and in a test period. In each fold, half of those groups are only "
            "trained on and the others only tested on. Give --time alone if the model will meet the same groups again."
        )
        return dataset.split_notes + [note] * spanning

    def _periods(self, dataset: Dataset) -> np.ndarray:
        """Each row's period. They hold about as many rows each, and no instant is cut."""
        _, instant, sizes = np.unique(np.asarray(dataset.times), return_inverse=True, return_counts=True)
        ends, starts = np.cumsum(sizes), [0]
        for later in range(self.folds, 0, -1):
            used = ends[starts[-1]] - sizes[starts[-1]]
            nearest = 1 + int(np.abs(ends - used - (ends[-1] - used) / (later + 1)).argmin())
            starts.append(min(max(nearest, starts[-1] + 1), len(sizes) - later))
        return np.asarray(np.searchsorted(starts, instant, side="right") - 1)

    def _fold(self, dataset: Dataset, periods: np.ndarray, index: int) -> Fold:
        train, test = periods <= index, periods == index + 1
        if (groups := dataset.groups) is not None:
            shared = np.random.default_rng((self.seed, index)).permutation(np.intersect1d(groups[train], groups[test]))
            train, test = train & ~np.isin(groups, shared[::2]), test & ~np.isin(groups, shared[1::2])
        return Fold(index, np.flatnonzero(train), np.flatnonzero(test))


class GivenTest(Splitter):
    """One fold, which tests on the rows of the user's test file."""

    kind = "test"

    @property
    def description(self) -> str:
        return "the given test file"

    def check(self, dataset: Dataset) -> None:
        if len(np.unique(dataset.y[self.split(dataset)[0].train])) < 2:
            raise InputError(
                f"{dataset.name}: the test file repeats the training rows, so none are left to learn from that it "
                "could test fairly. Give a file of other rows, or leave --test out."
            )

    def _folds(self, dataset: Dataset) -> list[Fold]:
        return [Fold(0, *np.split(np.arange(len(dataset.y)), [-dataset.test_rows]))]

    def warnings(self, dataset: Dataset) -> list[str]:
        found, cut = [], -dataset.test_rows
        if copies := len(dataset.y) + cut - len(self.split(dataset)[0].train):
            found.append(f"Left out of training as copies of test rows: {counted(copies, 'row')}.")
        if dataset.schema.detected:
            return found
        if (groups := dataset.groups) is not None and (both := len(np.intersect1d(groups[:cut], groups[cut:]))):
            found.append(f"The test file shares {counted(both, 'group')} with the training file, which may flatter.")
        if (times := dataset.times) is not None and (early := int((times[cut:] <= times[:cut].max()).sum())):
            found.append(f"The test file has {counted(early, 'row')} no later than the last training row.")
        return found
