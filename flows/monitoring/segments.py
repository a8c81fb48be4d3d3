"""The groups of rows on which a model does worst. A group is one column's level, range or empty cells."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from statistics import NormalDist

import numpy as np
import pandas as pd

from ..data.profile import ColumnProfile, ordered_values
from ..evaluation.goal import Goal
from ..evaluation.metrics import Predictions
from ..models.drift import Spelling

FEWEST_ROWS = 20
MOST_SEGMENTS = 6
MOST_LEVELS = 30
WIDEST_RANGE = 0.55
_CUTS = (0.1, 0.25, 0.5, 0.75, 0.9)


@dataclass(frozen=True)
class Segment:
    column: str
    condition: str
    rows: int
    loss: float
    loss_elsewhere: float
    significant: bool
    """At 5%, shared among all the groups that were tried."""


def loss_name(goal: Goal) -> str:
    return "mean absolute error" if goal.target.is_number else "mean cost" if goal.costs else "error rate"


def worst_segments(goal: Goal, typed: pd.DataFrame, answers: Predictions, spelled: Spelling) -> list[Segment]:
    """Each column's worst group, the clearest first: by how many standard errors its loss exceeds the other rows'."""
    if goal.target.is_number:
        losses = np.abs(answers.truth - answers.predicted)
    else:
        losses = (answers.truth != answers.predicted) * (np.array(goal.costs)[answers.truth] if goal.costs else 1.0)
    worst: dict[str, tuple[float, str, int, float, float]] = {}
    tried, variance, total = 0, losses.var(), losses.sum()
    for name in typed if variance else ():
        for condition, inside in _groups(typed[name], spelled):
            own = losses[inside]
            if min(len(own), others := len(losses) - len(own)) >= FEWEST_ROWS:
                tried += 1
                loss, elsewhere = float(own.mean()), float(total - own.sum()) / others
                # The larger variance keeps one or two large losses from passing for a pattern.
                excess = (loss - elsewhere) / np.sqrt(max(variance, own.var()) * (1 / len(own) + 1 / others))
                if excess > worst.get(name, (0.0,))[0]:
                    worst[name] = (excess, condition, len(own), loss, elsewhere)
    clear = NormalDist().inv_cdf(1 - 0.05 / max(1, tried))
    ranked = sorted(worst.items(), key=lambda item: -item[1][0])[:MOST_SEGMENTS]
    return [Segment(name, *figures[1:], bool(figures[0] > clear)) for name, figures in ranked]


def _groups(cells: pd.Series, spelled: Spelling) -> Iterator[tuple[str, np.ndarray]]:
    profile = ColumnProfile.of(cells)
    yield "is empty", cells.isna().to_numpy()
    if profile.kind == "category":
        for level, text in zip(profile.values[:MOST_LEVELS], spelled(str(cells.name), profile).values, strict=False):
            yield f"is {text}", (cells == level).to_numpy()
    elif profile.values:
        values = ordered_values(cells)
        if len(profile.values) <= len(_CUTS):
            shown = spelled(str(cells.name), profile)
            yield from ((f"is {shown.text(value)}", values == value) for value in profile.values)
            return
        cuts = [-np.inf, *np.unique(np.nanquantile(values, _CUTS, method="nearest")), np.inf]
        for low, high in combinations(cuts, 2):
            if (inside := (values > low) & (values <= high)).mean() <= WIDEST_RANGE:
                ends = (f"{sign} {profile.text(end)}" for sign, end in ((">", low), ("≤", high)) if np.isfinite(end))
                yield " and ".join(ends), inside
