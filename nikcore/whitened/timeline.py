"""What a model knows of time: where a row's time is, how far past the training rows it lies, and any trend."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.stats import rankdata

from ..stored import stored
from .training import TrainingSet
from .validation import Validation

_SAME, _FOLLOWS = 0.9999, 0.9
"""Correlations with time: of the column that holds it, and of the ranks of one that goes with it, such as a year."""
_UNSEEN_DRIFT = 1.3
"""The past shows only about four independent drifts. This is Student's t for that many, over the Gaussian, at 0.95."""
_USUAL_HORIZON = 0.125
"""Of the training rows' span. It stands in for the time of a new row that does not say its own."""


@stored
@dataclass(frozen=True)
class Clock:
    column: int
    """Where a row's time is. If the input has no such column, it comes after the last."""
    last: float
    span: float

    @classmethod
    def find(cls, x: np.ndarray, times: np.ndarray) -> Self:
        closeness = _correlations(x, times)
        column = int(closeness.argmax()) if closeness.max() > _SAME else x.shape[1]
        own = x[:, column] if column < x.shape[1] else times
        return cls(column, float(own.max()), float(np.ptp(own)) or 1.0)

    def completed(self, x: np.ndarray, times: np.ndarray | None = None) -> np.ndarray:
        """`x` with a column for the time, if it has none."""
        if self.column < x.shape[1]:
            return x
        return np.column_stack([x, np.full(len(x), self.last + _USUAL_HORIZON * self.span) if times is None else times])

    def horizons(self, x: np.ndarray, last: np.ndarray | None = None) -> np.ndarray:
        """How far past the last training row, or past `last`, each row lies, in spans of the training rows."""
        ahead = (self.completed(x)[:, self.column] - (self.last if last is None else last)) / self.span
        return np.nan_to_num(ahead, nan=_USUAL_HORIZON).clip(0, 1e6)


def follows_time(x: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Whether each column rises or falls with time, so that later rows will lie beyond all that training saw."""
    step = 1 + len(x) // 2000
    ranks = rankdata(x[::step], axis=0, nan_policy="omit")
    return np.abs(_correlations(ranks, rankdata(times[::step]))) > _FOLLOWS


def validation_horizons(train: TrainingSet, validation: Validation, clock: Clock) -> np.ndarray:
    lasts = [np.full(len(split.tested), train.x[~split.left_out, clock.column].max()) for split in validation.splits]
    return clock.horizons(train.x[validation.rows], np.concatenate(lasts))


def trend(
    train: TrainingSet, validation: Validation, clock: Clock, scores: np.ndarray, horizons: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The slope (outputs,) with which scores go on past the last row, and the validation `scores` with theirs.

    Layers carry on only a part of a trend. Each origin has the slope of the targets up to it, and of that only the
    share is added that would have helped after every origin: a rise that only some of them met may be a season.
    """
    times = (train.x[:, clock.column] - clock.last) / clock.span

    def slope(rows: np.ndarray) -> np.ndarray:
        weights = train.weights * rows
        centred = times - np.average(times, weights=weights)
        return (weights * centred) @ train.values / max(weights @ np.square(centred), 1e-9 * weights.sum())

    slopes = np.vstack([np.tile(slope(~split.left_out), (len(split.tested), 1)) for split in validation.splits])
    steps = slopes * horizons[:, None]
    pulls = train.weights[validation.rows, None] * steps
    products = (pulls * (train.values[validation.rows] - scores), pulls * steps)
    gains, sizes = (np.bincount(validation.split_of_rows, each.sum(axis=1)) for each in products)
    share = np.clip((gains / np.where(sizes > 0, sizes, 1)).min(), 0, 1)
    return share * slope(np.ones(len(train))), scores + share * steps


def with_either_drift(validation: Validation, at: np.ndarray, errors: np.ndarray, periods: np.ndarray) -> np.ndarray:
    """The `errors` of the validation predictions `at`, twice: with their drift upwards, and downwards.

    The drift is the mean error of one origin in one period. Its sign need not repeat, as the skew around it does.
    """
    cells = np.unique(validation.split_of_rows[at] + len(validation.splits) * periods, return_inverse=True)[1]
    drift = (np.bincount(cells, errors) / np.bincount(cells))[cells]
    return np.concatenate([errors + (sign * _UNSEEN_DRIFT - 1) * drift for sign in (1, -1)])


def _correlations(x: np.ndarray, times: np.ndarray) -> np.ndarray:
    """0 for a column that is constant or has an empty cell."""
    with np.errstate(all="ignore"):
        x, times = x - x.mean(axis=0), times - times.mean()
        return np.nan_to_num(times @ x / (np.linalg.norm(x, axis=0) * np.linalg.norm(times)), posinf=0, neginf=0)
