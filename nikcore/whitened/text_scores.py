"""Scores of a ridge on all of a table's n-grams, which join its other coordinates.

A text's compact form loses its rarer words, and a kernel on all n-grams would need the training texts. The ridge keeps
only a slope for each n-gram. Each column gets its own part of the ridge's sum, so that the evidence can weigh it.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import ndtri
from sklearn.utils import gen_batches

from ..blocks.rows import context_columns
from ..columns.cells import Column, distinct
from ..columns.coding import FrameCoding
from ..columns.kinds import LevelColumn
from .validation import Parts

_RIDGES = (16, 4, 1, 0.25, 0.06)
_MOST_SCORES, _TRIED_SCORES = 100, 6
"""Of the commonest classes: those that get a score, and those on which λ is chosen."""
_MOST_ROWS, _MOST_CELLS, _MOST_ENTRIES = 100_000, 2**24, 2**24
"""Bounds on the ridge's sample: its rows, those times the slopes of an n-gram, and the n-grams in all its texts."""
_BLOCK_ROWS = 10_000
_BLUR = 2
"""In deviations of a score over the parts."""
_FAINT = 0.01
_TOLERANCE, _MOST_STEPS = 0.05, 100
_LEAST_GAIN = 5e-5
"""Of the targets' squares, by one step. The tolerance alone would take more steps the more rows there are."""


@dataclass(frozen=True)
class TextScores:
    """Codes training rows, whose scores come only from the parts that each row may see."""

    coding: FrameCoding
    """For new rows."""
    parts: Parts
    slopes: dict[int, np.ndarray]
    """For the place of each column of text: (n-grams × parts × scores)."""

    @classmethod
    def fit(
        cls,
        coding: FrameCoding,
        take: Callable[[np.ndarray], pd.DataFrame],
        y: np.ndarray,
        weights: np.ndarray,
        context: np.ndarray | None,
    ) -> Self:
        """`take` gives the frame's rows at sorted positions. `y` holds floats, or the integer codes of classes."""
        rng, (groups, times) = np.random.default_rng(0), context_columns(context)
        parts = Parts.of(None if groups is None else rng.permutation(groups.max() + 1), times)
        texts = {at: ngrams for at, ngrams in enumerate(coding.ngrams) if ngrams}
        visible = np.vstack([parts.visible, np.ones(len(parts.visible))])  # the last is for new rows
        classes = None if y.dtype.kind == "f" else _scored_classes(y)
        rows = rng.permutation(np.flatnonzero(weights))
        entries = sum(each.nnz for each in _features(texts, take(np.sort(rows[:200])))) / len(rows[:200])
        cells = len(visible) * (1 if classes is None else len(classes))
        rows = np.sort(rows[: min(_MOST_ROWS, _MOST_CELLS // cells, int(_MOST_ENTRIES / max(entries, 1)))])
        frame, weights = take(rows), weights[rows].clip(max=np.quantile(weights[rows], 0.995, method="lower"))
        targets = _tamed(y[rows])[:, None] if classes is None else 1.0 * (y[rows, None] == classes)
        own = parts(_keys(coding, frame)[:, None], *context_columns(None if context is None else context[rows]))
        ridge = _Ridge(sparse.hstack(_features(texts, frame), format="csr"), visible.T[own] * weights[:, None], own)
        slopes = ridge.slopes(((targets - targets.mean(axis=0)) / (targets.std() or 1)).astype(np.float32))
        ends = np.cumsum([len(ngrams.rarity) for ngrams in texts.values()])
        by_column = dict(zip(texts, np.split(slopes, ends[:-1]), strict=True))
        columns = (_with(c, by_column[at][:, -1]) if at in texts else c for at, c in enumerate(coding.columns))
        return cls(FrameCoding(tuple(columns)), parts, {at: each[:, :-1].copy() for at, each in by_column.items()})

    def __call__(self, frame: pd.DataFrame, context: np.ndarray | None = None) -> np.ndarray:
        """Rows of one name and part would share a score, which betrays the labels that it lacks. A blur hides that."""
        matrix, keys = self.coding(frame), _keys(self.coding, frame)
        own = self.parts(keys[:, None], *context_columns(context)) if len(frame) else keys
        for at, slopes in self.slopes.items():
            (_, n_parts, width), column = slopes.shape, self.coding.columns[at]
            is_name = isinstance(column, LevelColumn)
            start, step = self.coding.starts[at] + is_name, min(_BLOCK_ROWS, _MOST_CELLS // (n_parts * width))
            for rows in gen_batches(len(frame), step) if len(frame) else ():
                (features,) = _features({at: self.coding.ngrams[at]}, frame.iloc[rows])
                every = (features @ slopes.reshape(len(slopes), -1)).reshape(-1, n_parts, width)
                scores = every[np.arange(len(every)), own[rows]]
                if is_name and self.parts.edges is None:  # earlier rows alone betray nothing
                    size = 1021 + 2 * at
                    scores += _BLUR * every.std(axis=1) * ndtri((keys[rows, None] % size + 0.5) / size)
                matrix[rows, start : start + width] = scores
        return matrix


def prior_shares(coding: FrameCoding | None, n_columns: int, stepped: bool) -> np.ndarray:
    """How much each of the coded columns weighs where the search for a kernel starts.

    A text's scores, one for each class, start as one column, or they would drown the others. They also fit at once, so
    a search would not look past them to an embedding: beside one, the smooth layers start almost without them.
    """
    shares = np.ones(n_columns)
    if coding is not None:
        whole = 1 if stepped or all(column.kind != "embedding" for column in coding.columns) else _FAINT
        for at, ngrams in enumerate(coding.ngrams):
            if ngrams and ngrams.slopes is not None:
                end, width = coding.starts[at + 1] - ngrams.vectors, ngrams.slopes.shape[1]
                shares[end - width : end] = whole / width
    return shares


class _Ridge:
    """argmin Σ_i m_ip (y_i − ȳ_p − x_i·w)² + λ‖w‖², for each column p of the rows' masses m and each target."""

    def __init__(self, x: sparse.csr_array, masses: np.ndarray, own: np.ndarray) -> None:
        self._x, self._own = x, own
        self._masses = (masses / masses[:, -1].mean()).astype(np.float32)[:, :, None]

    def slopes(self, y: np.ndarray) -> np.ndarray:
        """(features × parts × targets), at the λ that best predicts each row from what its own part sees."""
        tried, best = y[:, :_TRIED_SCORES], (np.inf, 0.0)
        slopes = np.zeros((self._x.shape[1], self._masses.shape[1], y.shape[1]), np.float32)
        for ridge in _RIDGES:
            found = self.solve(tried, ridge, slopes[:, :, :_TRIED_SCORES])
            errors = np.square((self._times(found) - self._centred(tried))[np.arange(len(y)), self._own])
            if (error := float((self._masses[:, -1] * errors).sum())) >= best[0]:
                break
            best, slopes[:, :, :_TRIED_SCORES] = (error, ridge), found
        return slopes if y.shape == tried.shape else self.solve(y, best[1], slopes)

    def solve(self, y: np.ndarray, ridge: float, start: np.ndarray) -> np.ndarray:
        """The normal equations of all parts and targets at once, by conjugate gradients, since XᵀX would be dense."""
        slopes, centred = start.copy(), self._centred(y)
        least_gain = _LEAST_GAIN * _dot(centred, self._masses * centred).sum()
        residual = self._back(centred - self._times(slopes)) - ridge * slopes
        direction, size = residual.copy(), _dot(residual, residual)
        for _ in range(_MOST_STEPS):
            if size.sum() <= (_TOLERANCE * ridge) ** 2 * _dot(slopes, slopes).sum():  # bounds the relative error
                break
            image = self._back(self._times(direction)) + ridge * direction
            step = size / _dot(direction, image).clip(1e-30)
            slopes += step * direction
            if (step * size).sum() < least_gain:
                break
            residual -= step * image
            before, size = size, _dot(residual, residual)
            direction = residual + size / before.clip(1e-30) * direction
        return slopes

    def _centred(self, y: np.ndarray) -> np.ndarray:
        masses = self._masses[:, :, 0]
        return np.asarray(y[:, None] - masses.T @ y / masses.sum(axis=0).clip(1e-30)[:, None])

    def _times(self, slopes: np.ndarray) -> np.ndarray:
        return np.asarray(self._x @ slopes.reshape(len(slopes), -1)).reshape(-1, *slopes.shape[1:])

    def _back(self, values: np.ndarray) -> np.ndarray:
        return np.asarray(self._x.T @ (self._masses * values).reshape(len(values), -1)).reshape(-1, *values.shape[1:])


def _dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.asarray(np.einsum("ijk,ijk->jk", a, b))


def _scored_classes(y: np.ndarray) -> np.ndarray:
    counts = np.bincount(y)
    return np.argsort(-counts, kind="stable")[: 1 if len(counts) == 2 else _MOST_SCORES]


def _tamed(values: np.ndarray) -> np.ndarray:
    """So that one wild label does not take the ridge over."""
    low, high = np.sort(values)[[(tail := min(1 + len(values) // 200, (len(values) - 1) // 2)), -1 - tail]]
    return values.clip(low, high) if low < high else values


def _features(texts: dict[int, Any], frame: pd.DataFrame) -> list[sparse.csr_array]:
    matrices = []
    for at, ngrams in texts.items():
        values, codes = distinct(frame.iloc[:, at])
        matrices.append(sparse.vstack([block for _, block in ngrams.blocks([*values, ""])], format="csr")[codes])
    return matrices


def _keys(coding: FrameCoding, frame: pd.DataFrame) -> np.ndarray:
    plain = frame.iloc[:, [column.kind != "embedding" for column in coding.columns]]
    return np.asarray(pd.util.hash_pandas_object(plain, index=False).to_numpy() >> np.uint64(11))


def _with(column: Column, slopes: np.ndarray) -> Column:
    if isinstance(column, LevelColumn):
        return replace(column, names=_with(column.names, slopes))  # type: ignore[arg-type]
    return replace(column, slopes=slopes.astype(np.float16))  # type: ignore[type-var]
