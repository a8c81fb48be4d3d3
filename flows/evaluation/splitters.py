"""Which rows each fold fits on and tests on. Every method of a comparison gets the same folds."""

from __future__ import annotations

import warnings
from abc import ABC, abstractmethod
from dataclasses import dataclass
from types import SimpleNamespace
from typing import ClassVar, cast

import numpy as np

from ..data.dataset import Dataset
from ..data.schema import Schema
from ..data.text import counted, listing, names, quoted
from ..errors import InputError

INNER_FOLDS = 3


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

    @abstractmethod
    def split(self, dataset: Dataset) -> list[Fold]: ...

    @abstractmethod
    def warnings(self, dataset: Dataset) -> list[str]:
        """What makes these folds' scores less trustworthy. None of it stops a run."""


def splitter_for(dataset: Dataset, folds: int, seed: int) -> Splitter:
    """The splitter that the table's test rows, times and groups call for. Raises InputError."""
    if dataset.test_rows:
        return GivenTest(1, seed)
    if folds < 2:
        raise InputError(f"Cross-validation needs at least 2 folds, not {folds}.")
    kind = ByTime if dataset.times is not None else Shuffled if dataset.groups is None else Grouped
    splitter = kind(folds, seed)
    splitter.check(dataset)
    return splitter


def folds_of(dataset: Dataset, folds: int, seed: int) -> list[Fold]:
    return splitter_for(dataset, folds, seed).split(dataset)


def inner_folds(dataset: Dataset, outer: Fold, seed: int) -> list[Fold]:
    """Folds of a fold's training rows, in time order or by group as the table asks, for choosing parameters."""
    rows = outer.train
    groups, times = (None if values is None else values[rows] for values in (dataset.groups, dataset.times))
    view = SimpleNamespace(target=dataset.target, y=dataset.y[rows], groups=groups, times=times, test_rows=0)
    view.name = f"The training part of {dataset.name}, which tuning splits again,"
    folds = folds_of(cast(Dataset, view), INNER_FOLDS, seed)
    return [Fold(fold.index, rows[fold.train], rows[fold.test]) for fold in folds]


def fold_warnings(dataset: Dataset, folds: int) -> list[str]:
    small = [f"{quoted(name)} ({count})" for name, count in dataset.class_counts.items() if count < folds]
    if not small:
        return []
    return [f"Classes with fewer rows than the {folds} folds are missing from some test folds: {listing(small)}."]


def date_warnings(schema: Schema) -> list[str]:
    """For any split that takes no notice of time."""
    if not (dates := [column.name for column in schema.features if column.kind == "date"]):
        return []
    return [
        f"The rows are split at random, but there are dates in {names(dates, 3)}. If the model is for later rows, "
        f"its scores may be too good: give --time {quoted(dates[0])} to train on the past alone."
    ]


class Shuffled(Splitter):
    """Tests every row exactly once, with the classes spread evenly."""

    kind = "shuffled"

    @property
    def description(self) -> str:
        return f"{self.folds} shuffled folds"

    def check(self, dataset: Dataset) -> None:
        if (rows := len(dataset.y)) < self.folds:
            raise InputError(f"{dataset.name} has {rows} rows, too few for {self.folds} folds. Use --folds {rows}.")

    def split(self, dataset: Dataset) -> list[Fold]:
        rows = np.arange(len(dataset.y))
        return [Fold(index, np.delete(rows, test), np.sort(test)) for index, test in enumerate(self._tests(dataset))]

    def warnings(self, dataset: Dataset) -> list[str]:
        return fold_warnings(dataset, self.folds) + date_warnings(dataset.schema)

    def _tests(self, dataset: Dataset) -> list[np.ndarray]:
        from sklearn.model_selection import GroupKFold, KFold, StratifiedGroupKFold, StratifiedKFold

        y, groups = dataset.y, dataset.groups

        def tests(kind: type) -> list[np.ndarray]:
            return [test for _, test in kind(self.folds, shuffle=True, random_state=self.seed).split(y, y, groups)]

        if not dataset.target.is_number and np.bincount(y).max() >= self.folds:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "The least populated class")  # fold_warnings says it by name
                stratified = tests(StratifiedKFold if groups is None else StratifiedGroupKFold)
            if all(map(len, stratified)):
                return stratified
        if groups is not None or dataset.target.is_number:
            return tests(KFold if groups is None else GroupKFold)
        # No class can fill every fold, which scikit-learn refuses: the folds take rows in turn, class by class.
        order = np.lexsort((np.random.default_rng(self.seed).random(len(y)), y))
        return [order[index :: self.folds] for index in range(self.folds)]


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

    def split(self, dataset: Dataset) -> list[Fold]:
        periods = self._periods(dataset)
        return [self._fold(dataset, periods, index) for index in range(self.folds)]

    def warnings(self, dataset: Dataset) -> list[str]:
        if dataset.groups is None:
            return []
        periods = self._periods(dataset)
        spanning = len(np.unique(np.column_stack([dataset.groups, periods]), axis=0)) > len(np.unique(dataset.groups))
        note = (
            "Some groups have rows both before and in a test period. In each fold, half of those groups are only "
            "trained on and the others only tested on. Leave --group out if the model will meet the same groups again."
        )
        return [note] * spanning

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
        """Reading the file has checked it."""

    def split(self, dataset: Dataset) -> list[Fold]:
        return [Fold(0, *np.split(np.arange(len(dataset.y)), [-dataset.test_rows]))]

    def warnings(self, dataset: Dataset) -> list[str]:
        found, cut = [], -dataset.test_rows
        if (groups := dataset.groups) is not None and (both := len(np.intersect1d(groups[:cut], groups[cut:]))):
            found.append(f"The test file shares {counted(both, 'group')} with the training file, which may flatter.")
        if (times := dataset.times) is not None and (early := int((times[cut:] <= times[:cut].max()).sum())):
            found.append(f"The test file has {counted(early, 'row')} no later than the last training row.")
        return found
