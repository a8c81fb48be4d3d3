"""Text in any script as TF-IDF of character and word n-grams, and the compact form of that."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, pairwise
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from scipy import sparse

from ..storage.stored import stored
from .cells import FEWEST_ROWS, Column, distinct

LONGEST_TEXT = 5000
"""The characters of a cell that are read."""
MOST_COORDINATES = 128
_MOST_GRAMS = 4096
"""Of each sort."""
_BLOCK_CHARACTERS = 500_000

# Not \w, which would break a word at each of its vowel signs.
_WORD = re.compile(r"[^\s!-/:-@\[-`{-~¡«»¿،؟।॥\u2010-\u2027\u2030-\u205e\u3001-\u3004\u3008-\u3020]+")
_CJK, _UNSPACED = r"\u3040-\u30ff\u3400-\u9fff", r"\u0e00-\u109f\u1780-\u17ff"
_PIECE = re.compile(rf"[{_CJK}]{{1,2}}|[{_UNSPACED}]{{1,4}}|[^{_CJK}{_UNSPACED}]+")


def plain(text: Any) -> str:
    return unicodedata.normalize("NFKC", str(text)[:LONGEST_TEXT]).casefold()


def words(text: str) -> list[str]:
    """Of a `plain` text. A script without spaces is cut into pieces about as long as its words."""
    found = _WORD.findall(text)
    return found if text.isascii() else [piece for word in found for piece in _PIECE.findall(word)]


def without(text: str, word: str) -> str:
    """A `plain` text with every occurrence of one of its `words` taken out."""
    return _WORD.sub(lambda run: "".join(piece for piece in _PIECE.findall(run[0]) if piece != word), text)


def is_free_text(texts: list[str], rows: int) -> bool:
    """Whether the distinct `texts` of a column with so many rows are sentences, and not the names of levels."""
    sample = [text[:LONGEST_TEXT] for text in texts[:: 1 + len(texts) // 1000]]
    unspaced = re.compile(rf"[{_CJK}]{{2}}|[{_UNSPACED}]{{4}}")
    length = np.mean([len(text.split()) + len(unspaced.findall(text)) for text in sample])
    return bool(length >= 3 and len(texts) >= 5 and (len(texts) > rows / 2 or (len(texts) > 300 and length >= 5)))


def share_words(names: Sequence[str]) -> bool:
    """Whether these distinct names have parts in common, as job titles do, and codes, hashes and addresses do not."""
    sample = [plain(name) for name in names[:: 1 + len(names) // 2000]]
    runs = [_WORD.findall(re.sub(r"\d", " ", name)) for name in sample]
    if sum(map(len, chain(*runs))) < 0.5 * sum(map(len, sample)) or any("@" in name for name in sample[:20]):
        return False
    size = 2 if re.search(f"[{_CJK}\uac00-\ud7af]", "".join(sample[:20])) else 4
    parts = [{run[at : at + size] for run in each for at in range(len(run) - size + 1)} for each in runs]
    counts = pd.Series(list(chain(*parts)), dtype=object).value_counts()
    telling = set(counts.index[(counts >= FEWEST_ROWS) & (counts < 0.9 * len(sample))])
    return sum(not telling.isdisjoint(each) for each in parts) >= max(1, 0.3 * len(sample))


@stored
@dataclass(frozen=True)
class NgramColumn(Column):
    """A text's n-grams, projected on their leading singular vectors.

    The inner product of two texts' `features` is the mean of two cosines on sublinear TF-IDF: one of 1 to 4 characters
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

    def __post_init__(self) -> None:
        grams = len(self.characters) + len(self.phrases)
        if self.basis.ndim != 2 or {self.rarity.shape, self.steps.shape, self.basis.shape[:1]} != {(grams,)}:
            raise ValueError("a text column's arrays do not match its n-grams")

    @classmethod
    def fit(cls, rows: pd.Series, most: int = MOST_COORDINATES) -> Self:
        """`rows` holds the number of distinct rows for each distinct text in its index."""
        from sklearn.utils.extmath import randomized_svd

        rows = rows.groupby(rows.index.map(plain)).sum()
        texts, weights = rows.index.tolist(), rows.to_numpy(dtype=float)
        kept, counts, shares = [], [], []
        for grams, matrix in _count(texts):
            holders = (matrix > 0).T @ weights
            chosen = np.argsort(-holders, kind="stable")[:_MOST_GRAMS]
            chosen = np.sort(chosen[(holders[chosen] >= FEWEST_ROWS) & (holders[chosen] < weights.sum())])
            kept.append(tuple(grams[at] for at in chosen))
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
        return self.basis.shape[1]

    @property
    def vectors(self) -> int:
        return self.width

    def encode(self, cells: pd.Series, out: np.ndarray) -> None:
        values, codes = distinct(cells)
        compact = np.zeros((len(values) + 1, self.width), np.float32)
        if len(self.rarity) and values:
            texts = [plain(value) for value in values]
            blocks = np.cumsum([len(text) for text in texts]) // _BLOCK_CHARACTERS
            for start, stop in pairwise([0, *np.flatnonzero(np.diff(blocks)) + 1, len(texts)]):
                compact[start:stop] = self.features(texts[start:stop]) @ self._projection
            compact /= np.linalg.norm(compact, axis=1, keepdims=True).clip(1e-6)
        out[:] = compact[codes]

    def features(self, texts: list[str]) -> sparse.csr_array:
        """(`plain` texts × n-grams)."""
        return _weigh([matrix for _, matrix in _count(texts, *self._places)], self.rarity)

    @cached_property
    def _places(self) -> list[pd.Index]:
        return [pd.Index(grams, dtype=object) for grams in (self.characters, self.phrases)]

    @cached_property
    def _projection(self) -> np.ndarray:
        return np.ascontiguousarray(self.basis * self.steps[:, None], np.float32)


def _count(
    texts: list[str], characters: pd.Index | None = None, phrases: pd.Index | None = None
) -> list[tuple[pd.Index, sparse.csr_array]]:
    """The n-grams of each sort, found or as given, and their counts in each text."""
    # Tokens recur, so each is cut into characters once.
    tokens, in_texts = _tally([text.split() for text in texts], None)
    characters, in_tokens = _tally(map(_character_grams, tokens), characters)
    return [(characters, in_texts @ in_tokens), _tally(map(_phrases, texts), phrases)]


def _character_grams(token: str) -> list[str]:
    padded = f" {token} "
    return [*token, *(padded[at : at + size] for size in (2, 3, 4) for at in range(len(padded) - size + 1))]


def _phrases(text: str) -> list[str]:
    single = words(text)
    return [*single, *map(" ".join, pairwise(single))]


def _tally(lists: Iterable[list[str]], known: pd.Index | None) -> tuple[pd.Index, sparse.csr_array]:
    lists = list(lists)
    items = np.array(list(chain.from_iterable(lists)), dtype=object)
    if known is None:
        places, found = pd.factorize(items)
        known = pd.Index(found, dtype=object)
    else:
        places = known.get_indexer(pd.Index(items, dtype=object))
    rows, seen = np.repeat(np.arange(len(lists)), [len(each) for each in lists]), places >= 0
    ones = np.ones(seen.sum(), np.float32)
    return known, sparse.csr_array((ones, (rows[seen], places[seen])), shape=(len(lists), len(known)))


def _weigh(counts: list[sparse.csr_array], rarity: np.ndarray) -> sparse.csr_array:
    for matrix, weights in zip(counts, np.split(rarity, [counts[0].shape[1]]), strict=True):
        matrix.data = (1 + np.log(matrix.data)) * weights[matrix.indices]
        rows = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
        matrix.data /= np.sqrt(2 * np.bincount(rows, np.square(matrix.data)))[rows]
    return sparse.hstack(counts, format="csr")
