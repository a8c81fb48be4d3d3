"""Which rows are left out together: one row with its copies, whole groups, or all later rows."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from ..copies import row_keys
from .training import TrainingSet

MANY_CLASSES = 5
"""With so many, most of a row's site is what other rows predict, and would carry their labels back to them. Sites are
then settled without a fold's labels, and only that fold is tested."""
_FOLDS = 3
_ENOUGH_ROWS, _MOST_ROWS = 500, 3000
"""Validation rows. One fold is used if it has enough of them, and else all are."""
_PARTS = 9
_ORIGINS, _REACH = (0.5, 0.6, 0.7, 0.8, 0.9), 0.25
"""As shares of the rows in time order: where earlier fits end, and how far ahead of that each is tested."""
_GAPS, _GAP_SHARE = 40, 6
"""So many short periods, a sixth of the rows in all, are left out between the others."""


class Split(NamedTuple):
    left_out: np.ndarray
    """A mask of the rows that the fit does not see."""
    tested: np.ndarray
    """Positions of some of those."""
    calibrates: bool = True


@dataclass(frozen=True)
class Parts:
    """Cuts any of the table's rows into parts, so that none learns its level statistics from rows left out with it."""

    turns: np.ndarray | None
    """A random order of the groups."""
    edges: np.ndarray | None
    """Between periods of about equal rows."""

    @classmethod
    def of(cls, turns: np.ndarray | None, times: np.ndarray | None) -> Self:
        return cls(turns, None if times is None else np.quantile(times, np.arange(1, _PARTS) / _PARTS))

    def __call__(self, x: np.ndarray, groups: np.ndarray | None, times: np.ndarray | None) -> np.ndarray:
        turns = None if self.turns is None else self.turns[groups]
        if self.edges is None or times is None:
            return ((row_keys(x) if turns is None else turns) % _PARTS).astype(np.intp)
        periods = np.searchsorted(self.edges, times)
        return periods if turns is None else periods * _FOLDS + turns % _FOLDS

    @property
    def visible(self) -> np.ndarray:
        """(parts × parts): whether the rows of one may learn from those of another. In time, only earlier ones."""
        if self.edges is None:
            return 1 - np.eye(_PARTS)
        earlier = np.tri(_PARTS, k=-1)
        return earlier if self.turns is None else np.kron(earlier, 1 - np.eye(_FOLDS))


@dataclass(frozen=True)
class Validation:
    """One plan serves λ, the blend, the stop, the level statistics and the calibration.

    A kernel that was chosen on a row's label flatters that row. So each of `folds` has kernels of its own, which never
    see its labels, and they predict its rows.

    Attributes
    ----------
    folds : masks of the rows.
    splits : empty if rows are left out one at a time, which has a closed form.
    rows : the row behind each validation prediction. In time, a row is predicted from several origins.
    """

    folds: list[np.ndarray]
    parts: Parts
    splits: list[Split]
    rows: np.ndarray

    @classmethod
    def of(cls, train: TrainingSet, n_groups: int, rng: np.random.Generator) -> Self:
        size = len(train)
        if train.groups is not None and not np.ptp(train.groups):
            raise ValueError("groups holds a single group, so none can be left out. Give at least two, or no groups.")
        if train.times is not None and not np.ptp(train.times):
            raise ValueError("times holds a single instant, so no row is later than another. Give two, or no times.")
        parts = Parts.of(None if train.groups is None else rng.permutation(n_groups), train.times)
        if parts.turns is None:
            turns = np.argsort(np.lexsort((rng.random(size), train.classes)))
        else:
            turns = parts.turns[train.groups]
        n_folds = max(_FOLDS, -(-size // _MOST_ROWS))
        folds = [turns % n_folds == fold for fold in np.unique(turns % n_folds)]
        folds = folds[: 1 if size >= _FOLDS * _ENOUGH_ROWS else None]
        if train.times is not None:
            by_group = None if train.groups is None else turns
            splits = [*_later_rows(train.times, by_group, rng), *_gaps(train.times, by_group, rng)]
        elif train.groups is not None:
            fair = np.any(folds, axis=0) | (train.values.shape[1] < MANY_CLASSES)
            masks = (turns % _PARTS == part for part in np.unique(turns[fair] % _PARTS))
            splits = [Split(mask, _some(mask & fair, _PARTS // 2, rng)) for mask in masks]
        else:
            return cls(folds, parts, [], np.flatnonzero(np.any(folds, axis=0)))
        return cls(folds, parts, splits, np.concatenate([split.tested for split in splits]))

    @property
    def calibrating(self) -> Self:
        """Without the last split, if that is easier than what the model will meet."""
        if not self.splits or self.splits[-1].calibrates:
            return self
        return replace(self, splits=self.splits[:-1], rows=self.rows[: -len(self.splits[-1].tested)])

    @property
    def split_of_rows(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.splits)), [len(split.tested) for split in self.splits])

    @property
    def fold_of_rows(self) -> np.ndarray:
        """Whose kernels make each validation prediction. Dependent rows are too precious to score only one fold's."""
        return np.argmax(self.folds, axis=0)[self.rows]


def _later_rows(times: np.ndarray, turns: np.ndarray | None, rng: np.random.Generator) -> list[Split]:
    """With groups, each origin also leaves out a third of them, if it can, and tests on those."""
    instants, counts = np.unique(times, return_counts=True)
    ends = np.cumsum(counts) / len(times)
    splits = []
    for number, at in enumerate(np.unique(np.searchsorted(ends, _ORIGINS).clip(max=len(instants) - 2))):
        later = times > instants[at]
        tested = later & (times <= instants[min(max(np.searchsorted(ends, ends[at] + _REACH), at + 1), len(ends) - 1)])
        if turns is not None:
            new = turns % _FOLDS == number % _FOLDS
            if (tested & new).any() and not (later | new).all():
                later, tested = later | new, tested & new
        splits.append(Split(later, _some(tested, len(_ORIGINS) // 2, rng)))
    return splits


def _gaps(times: np.ndarray, turns: np.ndarray | None, rng: np.random.Generator) -> list[Split]:
    """Errors on later rows are mostly the drift of a few periods, so choices that rest on them alone follow chance.

    Gaps between known periods show, with little noise, how well a layer has learnt the rest.
    """
    periods = np.searchsorted(np.sort(times), times) * (_GAPS * _GAP_SHARE) // len(times)
    tested = left_out = np.unique(periods, return_inverse=True)[1] % _GAP_SHARE == _GAP_SHARE // 2
    if turns is not None:
        tested, left_out = tested & (turns % _FOLDS == 0), left_out | (turns % _FOLDS == 0)
    return [Split(left_out, _some(tested, 2, rng), calibrates=False)] if tested.any() and not left_out.all() else []


def _some(mask: np.ndarray, divisor: int, rng: np.random.Generator) -> np.ndarray:
    return np.sort(rng.permutation(np.flatnonzero(mask))[: _MOST_ROWS // divisor])
