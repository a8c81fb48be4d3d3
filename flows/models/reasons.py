"""Why a row got its prediction, in the user's own columns. The model is only asked for scores, so any method will do.

A value's effect is the mean of two figures, each against the column's values in training:

    alone       E f(x_j, Z_others) - E f(Z)     what the value does in typical rows
    in context  f(x) - E f(Z_j, x_others)       what it does in this row

That is its Shapley value, if columns act at most in pairs. The first finds causes that each suffice, and is worked out
once for all rows. The second finds causes that act only together, and costs a prediction for each draw of Z_j.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd

from nikcore.columns.cells import TEXT
from nikcore.columns.text import plain, without, words

from ..data.cells.dates import as_datetimes
from ..data.profile import ColumnProfile, ordered_values, rounded
from ..errors import InputError
from .predictor import Predictor

MOST_COLUMNS = 1000
GRID_POINTS = 12
TYPICAL_ROWS = 32
DRAWS = 34
"""For each row and 20 columns. With the typical rows, 1,000 rows then cost about 43 predictions each."""
MOST_DRAWS = 8
TRIED_WORDS, NAMED_WORDS = 40, 3
_TEXTS_AT_ONCE = 200
_LONGEST_VALUE = 60


@dataclass(frozen=True)
class Grid:
    """A few typed values that stand for a column in training, with the share of rows that each stands for."""

    values: pd.Series
    weights: np.ndarray

    @classmethod
    def of(cls, column: ColumnProfile) -> Grid:
        points: Any
        if column.is_ordered:
            # The rows beyond the outer values count for those.
            nearest = np.arange(-1, len(column.counts) - 1).clip(0, max(0, len(column.values) - 1))
            counts = np.bincount(nearest, column.counts)[: len(column.values)]
            points, counts = _spread_points(np.array(column.values), counts)
        else:
            points = column.values[:GRID_POINTS]
            counts = np.array(column.counts[: len(points)]) + 0.5
        if column.missing or not len(points):
            points, counts = [*points, np.nan], np.append(counts, column.missing or 1)
        return cls(pd.Series(_typed(column.kind, points)), counts / counts.sum())

    def places(self, cells: pd.Series) -> np.ndarray:
        """Where each cell is among the values, or -1."""
        if self.is_ordered:
            return pd.Index(ordered_values(self.values)).get_indexer(ordered_values(cells))
        return pd.Index(self.values.astype(TEXT)).get_indexer(cells.astype(TEXT))

    @property
    def is_ordered(self) -> bool:
        return self.values.dtype.kind in "bfM"

    def quantiles(self, shares: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.weights.cumsum(), shares, side="right").clip(max=len(self.weights) - 1)

    def other_values(self, own: np.ndarray, draws: int) -> np.ndarray:
        """Places (draws × rows), spread evenly over the values other than each row's own."""
        own_share = np.append(self.weights, 0)[own]
        shares = (np.arange(draws)[:, None] + 0.5) / draws * (1 - own_share)
        return self.quantiles(shares + own_share * (shares >= self.weights.cumsum()[own] - own_share))

    def curve_at(self, curve: np.ndarray, cells: pd.Series, outputs: np.ndarray) -> np.ndarray:
        """`curve` (values × outputs) at each cell's value and output. NaN for a cell that it does not cover."""
        own = self.places(cells)
        found = np.where(own >= 0, curve[own, outputs], np.nan)
        if self.is_ordered and (known := self.values.notna().to_numpy()).any():
            points, values = ordered_values(self.values)[known], ordered_values(cells)
            for output in np.unique(outputs):
                rows = (outputs == output) & ~np.isnan(values)
                found[rows] = np.interp(values[rows], points, curve[known, output])
        return found


def scores_with(model: Predictor, typed: pd.DataFrame, name: str, grid: Grid, places: np.ndarray) -> np.ndarray:
    """Scores (variants × rows × outputs) with one column set to the grid's values at `places` (variants × rows)."""
    variants = typed.take(np.tile(np.arange(len(typed)), len(places)))
    variants[name] = grid.values.array.take(places.ravel())
    return model.scores(variants).reshape(*places.shape, -1)


def dependence(model: Predictor, typed: pd.DataFrame, name: str, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    """The mean score at each of the grid's values (values × outputs), and how far the column moves each row's score."""
    scores = scores_with(model, typed, name, grid, np.arange(len(grid.values))[:, None].repeat(len(typed), axis=1))
    moves = np.abs(scores - np.tensordot(grid.weights, scores, 1)).sum(axis=2)
    return scores.mean(axis=1), grid.weights @ moves


class Explainer:
    """A row's effects depend on the model and that row alone."""

    def __init__(self, model: Predictor) -> None:
        if len(model.features) > MOST_COLUMNS:
            raise InputError(
                f"Reasons are worked out for at most {MOST_COLUMNS:,} columns, and this model has "
                f"{len(model.features):,}. Leave --explain out, or train on fewer columns."
            )
        self._model = model
        self._profiles = profiles = profiles_of(model)
        self._grids = {name: Grid.of(profiles[name]) for name in model.features}
        # A Latin hypercube: each column has its training distribution, in an order of its own.
        random, shares = np.random.default_rng(0), (np.arange(TYPICAL_ROWS) + 0.5) / TYPICAL_ROWS
        typical = pd.DataFrame(
            {name: g.values.array.take(g.quantiles(random.permutation(shares))) for name, g in self._grids.items()}
        )
        self._alone, strengths = {}, []
        for name, grid in self._grids.items():
            curve, moves = dependence(model, typical, name, grid)
            self._alone[name] = curve - grid.weights @ curve
            strengths.append(np.sqrt(np.mean(np.square(moves))))
        most = [min(MOST_DRAWS, max(1, len(grid.values) - 1)) for grid in self._grids.values()]
        self._draws = _share_out(max(DRAWS, DRAWS * len(most) // 20), np.array(strengths), np.array(most))

    def reasons(
        self, typed: pd.DataFrame, scores: np.ndarray, count: int, values: Callable[[str, np.ndarray], list[str]]
    ) -> np.ndarray:
        """Rows × count, the strongest first, each as `column = value (+effect for class)`.

        `values` gives some rows' cells of a column as the table has them.
        """
        effects, outputs, classes = self.effects(typed, scores), self._outputs(scores), self._model.target.classes
        strongest = np.argsort(-np.abs(effects), axis=1, kind="stable")[:, :count]
        reasons = np.empty(strongest.shape, dtype=object)
        for column, name in enumerate(self._grids):
            rows, ranks = np.nonzero(strongest == column)
            own, telling = effects[rows, column], [""] * len(rows)
            if self._profiles[name].kind == "text" and isinstance(typed[name].dtype, pd.StringDtype):
                telling = self._telling_words(typed.take(rows), name, scores[rows], own)
            reasons[rows, ranks] = [
                f"{name} {_equals(value)} ({_effect(effect, classes[output] if classes else None)}{because})"
                for value, effect, output, because in zip(values(name, rows), own, outputs[rows], telling, strict=True)
            ]
        return reasons

    def _outputs(self, scores: np.ndarray) -> np.ndarray:
        """Which score each row's reasons are about: the number, the positive class, or else the predicted one."""
        if self._model.target.is_number:
            return np.zeros(len(scores), int)
        positive = self._model.goal.positive
        return self._model.decide(scores) if positive is None else np.full(len(scores), positive)

    def effects(self, typed: pd.DataFrame, scores: np.ndarray) -> np.ndarray:
        """Rows × features."""
        rows, outputs = np.arange(len(typed)), self._outputs(scores)
        effects = np.empty((len(typed), len(self._grids)))
        for column, ((name, grid), draws) in enumerate(zip(self._grids.items(), self._draws, strict=True)):
            own, curve = grid.places(typed[name]), self._alone[name]
            alone, own_share = grid.curve_at(curve, typed[name], outputs), np.append(grid.weights, 0)[own]
            places = grid.other_values(own, draws)
            changed = scores_with(self._model, typed, name, grid, places)[:, rows, outputs]
            # What each drawn value does alone is known, and taking it out leaves few draws little to get wrong.
            against_others = scores[rows, outputs] - (changed - curve[places, outputs]).mean(axis=0)
            in_context = (1 - own_share) * against_others + own_share * np.nan_to_num(alone)
            effects[:, column] = np.where(np.isnan(alone), in_context, (alone + in_context) / 2)
        return effects

    def _telling_words(self, typed: pd.DataFrame, name: str, scores: np.ndarray, effects: np.ndarray) -> list[str]:
        """For each row, the words of a text without which its effect would shrink most."""
        outputs, found = self._outputs(scores), []
        for start in range(0, len(typed), _TEXTS_AT_ONCE):
            texts = [plain(cell) if isinstance(cell, str) else "" for cell in typed[name][start:][:_TEXTS_AT_ONCE]]
            tried = [self._worth_trying(name, text) for text in texts]
            rows = start + np.repeat(np.arange(len(texts)), [len(each) for each in tried])
            shorter = [without(text, word) for text, each in zip(texts, tried, strict=True) for word in each]
            changed = self._model.scores(typed.take(rows).assign(**{name: pd.array(shorter, dtype=TEXT)}))
            losses = (scores[rows] - changed)[np.arange(len(rows)), outputs[rows]] * np.sign(effects[rows])
            for each, loss in zip(tried, np.split(losses, np.cumsum([len(each) for each in tried])), strict=False):
                order = np.argsort(-loss, kind="stable")[:NAMED_WORDS]
                named = [each[at] for at in order if loss[at] > loss.max() / 4 > 0]
                found.append("; words: " + ", ".join(named) if named else "")
        return found

    def _worth_trying(self, name: str, text: str) -> list[str]:
        """Of a long text, first the words that are common enough to have been learnt, the least common leading."""
        places = {word: place for place, word in enumerate(self._profiles[name].words, 1)}
        return sorted(dict.fromkeys(words(text)), key=lambda word: -places.get(word, 0))[:TRIED_WORDS]


def _effect(effect: float, on_class: str | None) -> str:
    sign = "-" if effect < 0 else "+"
    return sign + (rounded(abs(effect), 3) if on_class is None else f"{abs(effect):.3f} for {on_class}")


def _equals(value: str) -> str:
    value = " ".join(value.split())
    if len(value) > _LONGEST_VALUE:
        value = value[: _LONGEST_VALUE - 1] + "…"
    return f"= {value}" if value else "is empty"


def _share_out(total: int, strengths: np.ndarray, most: np.ndarray) -> np.ndarray:
    """One draw for each column, and the rest to the columns that move the scores most."""
    draws = np.ones(len(most), int)
    for _ in range(min(total, most.sum()) - len(most)):
        draws[np.where(draws < most, strengths / draws, -1).argmax()] += 1
    return draws


def _spread_points(values: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """At most GRID_POINTS of the values, through the rows and through the range, and the rows nearest to each."""
    if len(values) <= GRID_POINTS:
        return values, counts
    by_rows = np.searchsorted(counts.cumsum() / counts.sum(), (np.arange(GRID_POINTS - 4) + 0.5) / (GRID_POINTS - 4))
    by_range = np.linspace(0, len(values) - 1, GRID_POINTS - len(set(by_rows))).round().astype(int)
    points = values[np.union1d(by_rows, by_range)]
    return points, np.bincount(np.abs(values[:, None] - points).argmin(axis=1), counts)


def _typed(kind: str, points: Any) -> Any:
    if kind in ("category", "text"):
        texts = pd.array(points, dtype=TEXT)
        return pd.Categorical(texts) if kind == "category" else texts
    numbers = np.array(points, dtype=float)
    if kind == "boolean":
        return pd.arrays.BooleanArray(numbers == 1, np.isnan(numbers))
    return as_datetimes((86400 * numbers).round()) if kind == "date" else numbers


def profiles_of(model: Predictor) -> dict[str, ColumnProfile]:
    """If the file has none: numbers as a bell curve of their mean and deviation, and levels equally common."""
    if model.profile:
        return model.profile.columns
    shares = (np.arange(50) + 0.5) / 50
    bell = np.array([NormalDist().inv_cdf(share) for share in shares])
    profiles = {}
    for column in model.needed_types:
        each = model.preprocessor.columns.get(column.name)
        cells: Any = 2 * list(model.preprocessor.levels.get(column.name, [np.nan]))
        if each and each.is_ordered:
            only_0_and_1 = (each.centre, each.scale) == (0, 1)
            cells = shares < each.fill if only_0_and_1 else (each.centre + each.scale * bell).clip(each.low, each.high)
        profiles[column.name] = ColumnProfile.of(pd.Series(_typed(column.kind, cells)))
    return profiles
