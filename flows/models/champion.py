"""Whether a newly trained model is no worse than the champion, judged on rows that neither was fitted on.

A saved model is fitted on all rows, so it cannot be judged itself. A *trial* model stands in for it: the same
settings, fitted without the held-out rows. A row is held out by a hash of its content, so it is held out of every
version of a changing file, and the champion's trial has not seen it either.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..data.parts import Part
from ..data.text import key
from .model import Model

ONE_IN = 5


def is_held_out(part: Part) -> np.ndarray:
    """Copies of a row fall on one side, and so do the rows of a group."""
    content = part.features[sorted(part.features)] if part.groups is None else pd.Series(part.groups)
    # The high bits are the well-mixed ones.
    return (pd.util.hash_pandas_object(content, index=False).to_numpy() >> np.uint64(32)) % ONE_IN == 0


def is_fitted_on(part: Part) -> np.ndarray:
    return ~is_held_out(part)


@dataclass(frozen=True)
class Score:
    correct: int
    rows: int

    def __add__(self, other: Score) -> Score:
        return Score(self.correct + other.correct, self.rows + other.rows)

    @property
    def accuracy(self) -> float:
        return self.correct / self.rows

    def clearly_above(self, other: Score) -> bool:
        """By more than two standard errors of the difference."""
        pooled = (self + other).accuracy
        return self.accuracy - other.accuracy > 2 * math.sqrt(pooled * (1 - pooled) * (1 / self.rows + 1 / other.rows))


def held_out_score(trial: Model, classes: list[str], part: Part) -> Score:
    """`classes` name the part's class numbers, and need not be the trial's."""
    part = part.where(is_held_out)
    number = {key(name): position for position, name in enumerate(classes)}
    as_numbered_now = np.array([number.get(key(name), -1) for name in trial.classes])
    predicted = as_numbered_now[trial.probabilities(part.features).argmax(axis=1)]
    return Score(int((predicted == part.classes).sum()), len(predicted))


def hold_out_rule(trial: Model, group: str | None) -> list[object]:
    """Two trials held out the same rows if this is equal for both."""
    return [group, sorted([column.name, column.kind] for column in trial.schema.features)]


@dataclass(frozen=True)
class Promotion:
    promote: bool
    reason: str


def judge(new: Score, champion_now: Score | None, champion_then: Score, commonest_class: Score) -> Promotion:
    """`champion_now` is on the same rows as `new`, or None if the columns changed; `champion_then` is its record."""
    rival, where = (
        (champion_then, "when it was trained") if champion_now is None else (champion_now, "on the same rows")
    )
    scores = f"held-out accuracy {new.accuracy:.4f} against the champion's {rival.accuracy:.4f} {where}"
    if new.correct * rival.rows < rival.correct * new.rows:
        return Promotion(False, scores)
    # On scrambled labels both score at chance, and the new model would win half the time.
    if champion_then.clearly_above(new) and not (new.clearly_above(rival) and new.clearly_above(commonest_class)):
        return Promotion(False, f"{scores}, but far below the champion's {champion_then.accuracy:.4f} on its own data")
    return Promotion(True, scores)
