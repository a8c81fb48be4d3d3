"""Text as TF-IDF of character and word n-grams, and the compact form of that."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, pairwise, repeat, starmap
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy import sparse

from ..stored import stored
from .cells import FEWEST_ROWS, Column, distinct
from .text import phrases, plain

_MOST_GRAMS = 4096
"""Of each sort."""
_BLOCK_CHARACTERS = 500_000

Places = dict[str, int]


@stored
@dataclass(frozen=True)
class NgramColumn(Column):
    """A text's n-grams, projected on their leading singular vectors.

    The inner product of two texts' features is the mean of two cosines on sublinear TF-IDF: one of 1 to 4 characters
    within words, and one of words and their pairs. The coordinates give that kernel at a low rank, at unit length.
    """

    kind: ClassVar[str] = "text"
    characters: tuple[str, ...] = ()
    phrases: tuple[str, ...] = ()
    rarity: np.ndarray = field(default_factory=lambda: np.zeros(0, np.float32))
    """The inverse document frequency of each of the characters, and then of the phrases."""
    basis: np.ndarray = field(default_factory=lambda: np.zeros((0, 1), np.int8))
    steps: np.ndarray = field(default_factory=lambda: np.zeros(0, np.float32))
    """Row i of the singular vectors is `basis[i] * steps[i]`. A byte for each entry keeps a model file small."""
    slopes: np.ndarray | None = None
    """(n-grams × scores), of a linear model of the label. Its scores come before the compact form."""

    def __post_init__(self) -> None:
        grams = len(self.characters) + len(self.phrases)
        matrices = [self.basis] if self.slopes is None else [self.basis, self.slopes]
        if {self.rarity.shape, self.steps.shape, *(matrix.shape[:-1] for matrix in matrices)} != {(grams,)}:
            raise ValueError("a text column's arrays do not match its n-grams")

    @classmethod
    def fit(cls, rows: pd.Series, most: int) -> Self:
        """`rows` holds the number of distinct rows for each distinct text in its index."""
        from sklearn.utils.extmath import randomized_svd

        rows = rows.groupby(rows.index.map(plain)).sum()
        texts, weights = rows.index.tolist(), rows.to_numpy(dtype=float)
        kept, counts, shares = [], [], []
        for grams, matrix in _count(texts):
            holders = (matrix > 0).T @ weights
            chosen = np.argsort(-holders, kind="stable")[:_MOST_GRAMS]
            chosen = np.sort(chosen[(holders[chosen] >= FEWEST_ROWS) & (holders[chosen] < weights.sum())])
            kept.append(tuple(np.array(list(grams), dtype=object)[chosen]))
            counts.append(matrix[:, chosen])
            shares.append(holders[chosen] / weights.sum())
        rarity = (1 - np.log(np.concatenate(shares))).astype(np.float32)
        if not len(rarity):
            return cls()
        features = _weigh(counts, rarity)
        # With a direction for each row, the directions would spell out the rows.
        rank = min(most, *features.shape, max(1, int(weights.clip(max=FEWEST_ROWS).sum()) // FEWEST_ROWS))
        basis = randomized_svd(features, rank, n_iter=2, random_state=0)[2].T
        steps = np.abs(basis).max(axis=1).clip(1e-12) / 127
        return cls(*kept, rarity, np.round(basis / steps[:, None]).astype(np.int8), steps)  # type: ignore[call-arg,arg-type]

    @property
    def width(self) -> int:
        return self.vectors + (0 if self.slopes is None else self.slopes.shape[1])

    @property
    def vectors(self) -> int:
        return int(self.basis.shape[1])

    def encode(self, cells: pd.Series, out: np.ndarray) -> None:
        values, codes = distinct(cells)
        compact = np.zeros((len(values) + 1, self.width), np.float32)
        if len(self.rarity) and values:
            for block, features in self.blocks(values):
                compact[block] = features @ self._projection
            vectors = compact[:, -self.vectors :]
            vectors /= np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-6)
        out[:] = compact[codes]

    def blocks(self, values: list[Any]) -> Iterator[tuple[slice, sparse.csr_array]]:
        """The features (texts × n-grams) of a few of these texts at a time."""
        texts = [plain(value) for value in values]
        numbers = np.cumsum([len(text) for text in texts]) // _BLOCK_CHARACTERS
        for block in starmap(slice, pairwise([0, *np.flatnonzero(np.diff(numbers)) + 1, len(texts)])):
            yield block, _weigh([matrix for _, matrix in _count(texts[block], *self._places)], self.rarity)

    @cached_property
    def _places(self) -> list[Places]:
        return [{gram: place for place, gram in enumerate(grams)} for grams in (self.characters, self.phrases)]

    @cached_property
    def _projection(self) -> np.ndarray:
        return np.hstack(
            [*([] if self.slopes is None else [self.slopes]), self.basis * self.steps[:, None]], dtype="f4"
        )


def _count(
    texts: list[str], characters: Places | None = None, known_phrases: Places | None = None
) -> list[tuple[Places, sparse.csr_array]]:
    """The n-grams of each sort, found or as given, and their counts in each text."""
    # Tokens recur, so each is cut into characters once.
    tokens, in_texts = _tally([text.split() for text in texts], None)
    characters, in_tokens = _tally(map(_character_grams, tokens), characters)
    return [(characters, in_texts @ in_tokens), _tally(map(phrases, texts), known_phrases)]


def _character_grams(token: str) -> list[str]:
    padded = f" {token} "
    return list(token) + [padded[at : at + size] for size in (2, 3, 4) for at in range(len(padded) - size + 1)]


def _tally(lists: Iterable[list[str]], known: Places | None) -> tuple[Places, sparse.csr_array]:
    lists = list(lists)
    if known is None:
        known = {item: place for place, item in enumerate(dict.fromkeys(chain.from_iterable(lists)))}
    ends = np.cumsum([0, *map(len, lists)])
    places = np.fromiter(map(known.get, chain.from_iterable(lists), repeat(-1)), np.int64, ends[-1])
    seen = np.flatnonzero(places >= 0)
    parts = np.ones(len(seen), np.float32), places[seen], np.searchsorted(seen, ends)
    counts = sparse.csr_array(parts, shape=(len(lists), len(known)))
    counts.sum_duplicates()
    return known, counts


def _weigh(counts: list[sparse.csr_array], rarity: np.ndarray) -> sparse.csr_array:
    for matrix, weights in zip(counts, np.split(rarity, [counts[0].shape[1]]), strict=True):
        matrix.data = (1 + np.log(matrix.data)) * weights[matrix.indices]
        rows = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
        matrix.data /= np.sqrt(2 * np.bincount(rows, np.square(matrix.data)))[rows]
    return sparse.hstack(counts, format="csr")
