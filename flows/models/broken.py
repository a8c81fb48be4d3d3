"""Whether an export is broken: columns that the model leans on are empty or constant, as they were not in training."""

from __future__ import annotations

import math
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..data.parts import Part
from ..data.profile import ColumnProfile
from ..data.text import counted, listing, quoted
from ..errors import InputError
from .novelty import closed_levels
from .predictor import ColumnUse, Predictor
from .reasons import Grid, profiles_of

FEWEST_ROWS = 20
LEAST_IMPORTANCE = 0.2
"""The share of the predictions' variance that such columns must carry between them."""
_CHANCE = 1e-6
_SHUFFLED_ROWS = 200
_MOST_SHUFFLES = 100


class ExportCheck:
    """Follows, a block at a time, the columns that have held at most one value so far."""

    def __init__(self, model: Predictor, name: str, constants: bool = True) -> None:
        """Without `constants` only empty columns count, since what-if tools hold columns constant on purpose."""
        self._model, self._name, self._constants = model, name, constants
        self._values: dict[str, pd.Series | None] = dict.fromkeys(model.features)
        self._present = dict.fromkeys(model.features, 0)
        self._importances: dict[str, float] | None = None
        self._levels = {} if model.schema.group or model.schema.time else closed_levels(model.preprocessor)
        self._rows = 0

    def add(self, typed: pd.DataFrame) -> None:
        self._rows += len(typed)
        for name, earlier in list(self._values.items()):
            if len(cells := typed[name].dropna()):
                value = self._values[name] = cells[:1] if earlier is None else earlier
                self._present[name] += len(cells)
                if not self._constants or not self._are_alike(name, cells, value.iloc[0]):
                    del self._values[name]

    def error(self) -> InputError | None:
        """For the rows so far."""
        if self._rows < FEWEST_ROWS or not (odd := [name for name in self._values if self._is_odd(name)]):
            return None
        importances = self._importances = self._importances or _importances_of(self._model)
        if (share := sum(importances[name] for name in odd)) < LEAST_IMPORTANCE:
            return None
        sources = {column.name: column.source for column in self._model.needed_types}
        findings = {
            sources[name]: self._finding(name) for name in sorted(odd, key=importances.__getitem__, reverse=True)
        }
        return InputError(
            f"{self._name} is not scored: in all its {counted(self._rows, 'row')}, "
            f"{listing((f'{quoted(name)} {how}' for name, how in findings.items()), 20)}. That was not so in "
            f"training, and {min(share, 1):.0%} of the model's importance rests there. Mend the export or, if such "
            "rows are what you need to score, train without that column (--drop)."
        )

    @cached_property
    def _profiles(self) -> dict[str, ColumnProfile]:
        return profiles_of(self._model)

    def _are_alike(self, name: str, cells: pd.Series, first: Any) -> bool:
        """To the model, levels that it does not know are all one. New groups and later rows may rightly bring those."""
        if (levels := self._levels.get(name)) and first not in levels:
            return not cells.isin(list(levels)).any()
        return bool((cells == first).all())

    def _finding(self, name: str) -> str:
        if (value := self._values[name]) is None:
            return "is empty"
        return "has only unseen levels" if value.iloc[0] not in self._levels.get(name, value.array) else "is constant"

    def _is_odd(self, name: str) -> bool:
        """Whether training makes it very unlikely that so many rows are alike in this column."""
        profile, value = self._profiles[name], self._values[name]
        run = self._model.uses[name].longest_run if self._model.uses else 1
        if value is None:
            share = profile.missing / (profile.missing + sum(profile.counts))
            return share**self._rows < _CHANCE and (not share or self._rows > 2 * run)
        time = self._model.schema.time
        if profile.kind == "date" or profile.calendar or (time and name == time.name):  # a day's export has one date
            return False
        share = profile.count(value) @ profile.counts / max(1, sum(profile.counts)) if profile.values else 0.5
        return bool(share ** self._present[name] < _CHANCE) and self._rows > 2 * run


def column_uses(model: Predictor, sample: Part, rows: int) -> dict[str, ColumnUse]:
    """From a random sample of the `rows` that the model was trained on."""
    some = np.random.default_rng(0).permutation(len(sample.y))[:_SHUFFLED_ROWS]
    importances = _shuffled_importances(model, sample.features[model.features].iloc[some])
    orders = [np.argsort(by, kind="stable") for by in (sample.groups, sample.times) if by is not None]
    uses = {}
    for name in model.features:
        run = max((_longest_run(sample.features[name], order) for order in orders), default=0)
        uses[name] = ColumnUse(importances[name], max(1, run * rows // len(sample.y)))
    return uses


def _longest_run(cells: pd.Series, order: np.ndarray) -> int:
    changes = np.flatnonzero(np.diff(pd.factorize(cells)[0][order]))
    return int(np.diff(changes, prepend=-1, append=len(cells) - 1).max())


def _importances_of(model: Predictor) -> dict[str, float]:
    """A file that has none gets them from rows that are drawn from its profile."""
    if model.uses:
        return {name: use.importance for name, use in model.uses.items()}
    random, profiles = np.random.default_rng(0), profiles_of(model)
    grids = {name: Grid.of(profiles[name]) for name in model.features}
    drawn = {name: g.values.array.take(g.quantiles(random.random(_SHUFFLED_ROWS))) for name, g in grids.items()}
    return _shuffled_importances(model, pd.DataFrame(drawn))


def _shuffled_importances(model: Predictor, typed: pd.DataFrame) -> dict[str, float]:
    """Each column's share of the squared change in the scores when it takes another row's value.

    Very many columns are shuffled in bundles, whose members share alike.
    """
    typed = typed.reset_index(drop=True)
    scores, others = model.scores(typed), typed.take(np.roll(np.arange(len(typed)), 1)).reset_index(drop=True)
    size = math.ceil(typed.shape[1] / _MOST_SHUFFLES)
    changes: dict[str, float] = {}
    for start in range(0, typed.shape[1], size):
        bundle, shuffled = list(typed.columns[start : start + size]), typed.copy(deep=False)
        shuffled[bundle] = others[bundle]
        changes |= dict.fromkeys(bundle, float(np.square(model.scores(shuffled) - scores).sum()) / len(bundle))
    total = sum(changes.values()) or 1.0
    return {name: change / total for name, change in changes.items()}
