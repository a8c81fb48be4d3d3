"""Labelled rows that are only ever visited in blocks: an array, a memory map or the chunks of a Dask array.

Every statistic of a fit is a sum over rows, so the same block functions serve all three.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from .threads import in_threads

BLOCK_ROWS = 1040
"""Rows handed to a block function at once: 300 float32 features of them stay in the cache.

At a power of two, the features of one row would all compete for the same few cache lines.
"""
CHUNK_ROWS = 4 * BLOCK_ROWS
"""Rows of an array that one thread takes at once. It is fixed, so sums do not depend on the number of threads."""
CACHE_BYTES = 320 * 2**20
"""The most that `cached` keeps. Larger results are computed again in each pass."""

Chunk = tuple[np.ndarray, np.ndarray]
Transform = Callable[[np.ndarray], np.ndarray]
Sums = tuple[np.ndarray, ...]
BlockFunction = Callable[[np.ndarray, np.ndarray], tuple[Any, ...]]


@dataclass(frozen=True)
class Sample:
    """Rows in memory, sorted by class. `y` holds class numbers."""

    x: np.ndarray
    y: np.ndarray
    class_counts: np.ndarray

    def __len__(self) -> int:
        return len(self.y)

    def rows(self) -> "Rows":
        return Rows.from_arrays(self.x, self.y, len(self.class_counts))

    def thinned(self, size: int, rng: np.random.Generator) -> np.ndarray:
        """The positions of a stratified subsample, in order."""
        starts = np.cumsum(self.class_counts) - self.class_counts
        ranks = stratified_ranks(self.class_counts, size, rng)
        return np.concatenate([start + chosen for start, chosen in zip(starts, ranks, strict=True)])


@dataclass(frozen=True)
class Rows:
    """Chunks of rows and class numbers, with the transforms that each block passes through before it is used."""

    chunks: Sequence[Any]
    chunk_counts: np.ndarray
    """Rows of each class (columns) in each chunk (rows)."""
    n_columns: int
    transforms: tuple[Transform, ...] = ()

    @classmethod
    def from_arrays(cls, x: np.ndarray, y: np.ndarray, n_classes: int) -> Self:
        chunks = [(x[chunk], y[chunk]) for chunk in slices(len(y), CHUNK_ROWS)]
        return cls(chunks, np.array([np.bincount(labels, minlength=n_classes) for _, labels in chunks]), x.shape[1])

    @property
    def class_counts(self) -> np.ndarray:
        return self.chunk_counts.sum(axis=0)

    def __len__(self) -> int:
        return int(self.chunk_counts.sum())

    def map(self, transform: Transform, n_columns: int) -> Self:
        """These rows after `transform`, which is applied to each block when it is needed."""
        return replace(self, transforms=(*self.transforms, transform), n_columns=n_columns)

    def cached(self) -> Self:
        """The same rows, with their transforms applied once and kept if they fit the budget as float32."""
        if not self.transforms or 4 * len(self) * self.n_columns > CACHE_BYTES:
            return self
        chunks = list(in_threads(partial(sort_and_transform, self.transforms), self.chunks))
        return replace(self, chunks=chunks, transforms=())

    def sum(self, function: BlockFunction, block_rows: int = BLOCK_ROWS, bytes_each: int = 1) -> Sums:
        """Add up `function(x, y)` over blocks, in float64. Each block arrives sorted by class.

        `bytes_each` is the memory that a thread needs, if that is enough to limit their number.
        """
        return add_up(in_threads(partial(sum_chunk, function, self.transforms, block_rows), self.chunks, bytes_each))

    def sample(self, size: int, rng: np.random.Generator) -> Sample:
        """About `size` rows, stratified, or all of them. The choice does not depend on how the rows are chunked."""
        ranks = stratified_ranks(self.class_counts, size, rng)
        ends = np.cumsum(self.chunk_counts, axis=0)
        wanted = [
            [
                chosen[np.searchsorted(chosen, low) : np.searchsorted(chosen, high)] - low
                for chosen, low, high in zip(ranks, end - counts, end, strict=True)
            ]
            for end, counts in zip(ends, self.chunk_counts, strict=True)
        ]
        parts = self._pick([(at, local) for at, local in enumerate(wanted) if any(map(len, local))])
        x, y = (np.concatenate(column) for column in zip(*parts, strict=True))
        x, y = sort_and_transform(self.transforms, (x, y))
        return Sample(x, y, np.array([len(chosen) for chosen in ranks]))

    def _pick(self, wanted: list[tuple[int, list[np.ndarray]]]) -> Sequence[Chunk]:
        return [pick_rows(ranks, self.chunks[at]) for at, ranks in wanted]


def stratified_ranks(class_counts: np.ndarray, size: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Which rows of each class to take. Rare classes get a few rows more than their share, so that they have pairs."""
    floor = max(2, min(8, size // len(class_counts)))
    shares = np.round(class_counts * (size / class_counts.sum())).astype(int)
    return [
        np.arange(count) if taken >= count else np.sort(rng.choice(count, taken, replace=False))
        for count, taken in zip(class_counts, np.maximum(shares, floor), strict=True)
    ]


def pick_rows(ranks: list[np.ndarray], chunk: Chunk) -> Chunk:
    x, y = chunk
    positions = np.concatenate([np.flatnonzero(y == k)[chosen] for k, chosen in enumerate(ranks) if len(chosen)])
    return np.asarray(x[positions]), y[positions]


def _transformed(transforms: tuple[Transform, ...], block: np.ndarray) -> np.ndarray:
    for transform in transforms:
        block = transform(block)
    return block


def sort_and_transform(transforms: tuple[Transform, ...], chunk: Chunk) -> Chunk:
    """The whole chunk, sorted by class so that no later pass has to sort it."""
    blocks = [(_transformed(transforms, x), y) for x, y in _sorted_blocks(chunk, BLOCK_ROWS)]
    x, y = (np.concatenate(column) for column in zip(*blocks, strict=True))
    return x, y


def _sorted_blocks(chunk: Chunk, block_rows: int) -> Iterator[Chunk]:
    x, y = chunk
    # NumPy sorts only short integers by radix.
    order = None if (y[1:] >= y[:-1]).all() else np.argsort(y.astype(np.min_scalar_type(y.max())), kind="stable")
    for block in slices(len(y), block_rows):
        taken = block if order is None else order[block]
        yield np.asarray(x[taken]), y[taken]


def sum_chunk(function: BlockFunction, transforms: tuple[Transform, ...], block_rows: int, chunk: Chunk) -> Sums:
    blocks = _sorted_blocks(chunk, block_rows)
    terms = (function(_transformed(transforms, x), y) for x, y in blocks)
    # A lone block's sums stay in float32 until they are added to others, which halves what is held and sent.
    return next(terms) if len(chunk[1]) <= block_rows else add_up(terms)


def add_up(terms: Iterable[tuple[Any, ...]]) -> Sums:
    remaining = iter(terms)
    totals = tuple(np.array(part, dtype=np.float64) for part in next(remaining))
    for term in remaining:
        for total, part in zip(totals, term, strict=True):
            total += part
        del term, part  # or they would be held while the next term is computed
    return totals


def slices(length: int, size: int = BLOCK_ROWS) -> list[slice]:
    return [slice(at, at + size) for at in range(0, length, size)]


def class_slices(y: np.ndarray) -> Iterator[tuple[int, slice]]:
    """Each class that is present in the sorted `y`, with its rows."""
    start = 0
    for k, count in enumerate(np.bincount(y).tolist()):
        if count:
            yield k, slice(start, start + count)
            start += count


def one_hot(y: np.ndarray, n_classes: int, dtype: Any = np.float32) -> np.ndarray:
    # Classes are the slow axis: NumPy loops over a short last axis slowly.
    return (np.arange(n_classes)[:, None] == y).astype(dtype).T


def class_totals(n_classes: int, values: np.ndarray, y: np.ndarray) -> tuple[np.ndarray]:
    """The block function for valuesᵀY."""
    return (values.T @ one_hot(y, n_classes, values.dtype),)


def map_blocks(function: Transform, x: np.ndarray, block_rows: int = BLOCK_ROWS) -> np.ndarray:
    """`function` of each block of an unlabelled array, on threads, stacked in order."""
    blocks = slices(len(x), block_rows)
    result = None
    for block, values in zip(blocks, in_threads(lambda block: function(np.asarray(x[block])), blocks), strict=True):
        if result is None:
            result = np.empty((len(x), *values.shape[1:]), values.dtype)
        result[block] = values
    if result is None:
        raise ValueError("Expected at least one row, got none.")
    return result
