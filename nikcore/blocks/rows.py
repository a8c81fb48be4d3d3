"""Labelled rows that are only ever visited in blocks: an array, a memory map, a sparse matrix or a Dask array.

Every statistic of a fit is a sum over rows, so the same block functions serve them all. A block function takes dense
rows `x` and their targets `y`, and their weights `w` too if the user gave any. `y` holds class numbers, or floats for
a number to predict. Such rows count as one class.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from scipy import sparse

from ..columns.coding import FrameCoding
from .threads import in_threads, keep_freed_memory

BLOCK_ROWS = 1040
"""Rows handed to a block function at once: 300 float32 features of them stay in the cache.

At a power of two, the features of one row would all compete for the same few cache lines.
"""
CHUNK_ROWS = 4 * BLOCK_ROWS
"""Rows of an array that one thread takes at once. It is fixed, so sums do not depend on the number of threads."""
CACHE_BYTES = 320 * 2**20
"""The most that `cached` keeps. Larger results are computed again in each pass."""
_SPARSE_BLOCK_CELLS, _SPARSE_SAMPLE_CELLS = 2**21, 2**24
"""About the most cells of a sparse matrix that are dense at once: in a block, and in a sample."""

Chunk = tuple[Any, ...]
"""x and y; then w, if the rows are weighted; then (rows × 2) of groups and times, if either is given. NaN is none."""
Weights = np.ndarray | None
"""Each row's own weight, if the user gave any."""
Transform = Callable[[np.ndarray], np.ndarray]
Sums = tuple[np.ndarray, ...]
BlockFunction = Callable[..., tuple[Any, ...]]


@dataclass(frozen=True)
class Sample:
    """Dense rows in memory, sorted by class."""

    x: np.ndarray
    y: np.ndarray
    class_counts: np.ndarray
    w: Weights = None
    context: np.ndarray | None = None

    @property
    def groups(self) -> np.ndarray | None:
        return context_columns(self.context)[0]

    @property
    def times(self) -> np.ndarray | None:
        return context_columns(self.context)[1]

    @property
    def weights(self) -> np.ndarray:
        return np.ones(len(self)) if self.w is None else self.w

    @cached_property
    def relative(self) -> np.ndarray | None:
        """`w`, scaled to a mean of one in each class."""
        return None if self.w is None else self.w / (np.bincount(self.y, self.w)[self.y] / self.class_counts[self.y])

    def take(self, positions: np.ndarray) -> "Sample":
        y, w = self.y[positions], None if self.w is None else self.w[positions]
        return Sample(self.x[positions], y, class_sizes(y, len(self.class_counts)), w)

    def __len__(self) -> int:
        return len(self.y)

    def rows(self) -> "Rows":
        return Rows.from_arrays(self.x, self.y, len(self.class_counts), self.w)

    def thinned(self, size: int, rng: np.random.Generator) -> np.ndarray:
        """The positions of a stratified subsample, in order."""
        starts = np.cumsum(self.class_counts) - self.class_counts
        ranks = stratified_ranks(self.class_counts, size, rng)
        return np.concatenate([start + chosen for start, chosen in zip(starts, ranks, strict=True)])


@dataclass(frozen=True)
class Rows:
    """Chunks of rows and their targets, with the transforms that each block passes through before it is used."""

    chunks: Sequence[Any]
    chunk_counts: np.ndarray
    """Rows of each class (columns) in each chunk (rows)."""
    n_columns: int
    transforms: tuple[Transform, ...] = ()
    masses: np.ndarray | None = None
    """The summed weight of each class, if the rows are weighted."""
    coding: FrameCoding | None = None
    """How the columns came from a frame, if they did."""
    group_sizes: np.ndarray | None = None

    @classmethod
    def from_arrays(cls, x: Any, y: np.ndarray, n_classes: int, w: Weights = None, context: Any = None) -> Self:
        arrays = [each for each in (x, y, w, context) if each is not None]
        chunks = [tuple(array[chunk] for array in arrays) for chunk in slices(len(y), CHUNK_ROWS)]
        counts = np.array([class_sizes(chunk[1], n_classes) for chunk in chunks])
        return cls(chunks, counts, x.shape[1], masses=None if w is None else class_sizes(y, n_classes, w))

    @property
    def class_counts(self) -> np.ndarray:
        return self.chunk_counts.sum(axis=0)

    @property
    def class_masses(self) -> np.ndarray:
        return self.class_counts if self.masses is None else self.masses

    @property
    def levels(self) -> np.ndarray:
        """The number of levels of each column that holds a category's codes, and 0 for the others."""
        return np.zeros(self.n_columns, int) if self.coding is None else self.coding.levels

    @property
    def sources(self) -> np.ndarray:
        """The user's column behind each of these."""
        return np.arange(self.n_columns) if self.coding is None else self.coding.sources

    @property
    def vectors(self) -> np.ndarray:
        """Whether each column is a coordinate of a text or an embedding."""
        return np.zeros(self.n_columns, bool) if self.coding is None else self.coding.vectors

    @property
    def dates(self) -> np.ndarray:
        return np.zeros(self.n_columns, bool) if self.coding is None else self.coding.dates

    def __len__(self) -> int:
        return int(self.chunk_counts.sum())

    def map(self, transform: Transform, n_columns: int) -> Self:
        """These rows after `transform`, which is applied to each block when it is needed."""
        return replace(self, transforms=(*self.transforms, transform), n_columns=n_columns, coding=None)

    def with_relative_weights(self) -> Self:
        """The same rows, with their weights scaled to a mean of one in each class."""
        if self.masses is None:
            return self
        means = self.masses / np.maximum(self.class_counts, 1)
        return replace(self, chunks=self._map_chunks(partial(_divide_weights, means)), masses=self.class_counts)

    def cached(self) -> Self:
        """The same rows, with their transforms applied once and kept if they fit the budget as float32."""
        if (
            not self.transforms
            or 4 * len(self) * self.n_columns > CACHE_BYTES
            or self.affordable(len(self)) < len(self)
        ):
            return self
        return replace(self, chunks=self._map_chunks(partial(sort_and_transform, self.transforms)), transforms=())

    def affordable(self, size: int) -> int:
        """`size`, or fewer if that many of these rows are too wide to make dense at once."""
        if isinstance(self.chunks[0], tuple) and sparse.issparse(self.chunks[0][0]):
            return min(size, max(_SPARSE_SAMPLE_CELLS // self.n_columns, 512))
        return size

    def sum(self, function: BlockFunction, block_rows: int = BLOCK_ROWS, bytes_each: int = 1) -> Sums:
        """Add up a block function over all blocks, in float64. Each block arrives sorted by class.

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
        x, y, *w = sort_and_transform(self.transforms, _stacked(parts))
        return Sample(x, y, np.array([len(chosen) for chosen in ranks]), *w)

    def _map_chunks(self, function: Callable[[Chunk], Chunk]) -> Sequence[Any]:
        return list(in_threads(function, self.chunks))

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


def context_columns(context: np.ndarray | None) -> tuple[np.ndarray | None, np.ndarray | None]:
    """The codes of the rows' groups, and their times."""
    if context is None:
        return None, None
    groups, times = context.T
    return None if np.isnan(groups[0]) else groups.astype(np.intp), None if np.isnan(times[0]) else times


def class_sizes(y: np.ndarray, n_classes: int, w: Weights = None) -> np.ndarray:
    """The rows, or the weight, of each class."""
    return np.bincount(_classes(y), w, n_classes)


def _classes(y: np.ndarray) -> np.ndarray:
    return np.zeros(len(y), np.int8) if y.dtype.kind == "f" else y


def _divide_weights(means: np.ndarray, chunk: Chunk) -> Chunk:
    x, y, w = chunk
    return x, y, w / means[_classes(y)]


def dense(x: Any) -> np.ndarray:
    return x.toarray() if sparse.issparse(x) else np.asarray(x)


def _dense_rows(x: Any, block_rows: int) -> int:
    return min(block_rows, max(_SPARSE_BLOCK_CELLS // x.shape[1], 32)) if sparse.issparse(x) else block_rows


def _stacked(chunks: Sequence[Chunk]) -> Chunk:
    arrays = zip(*chunks, strict=True)
    return tuple(sparse.vstack(each, "csr") if sparse.issparse(each[0]) else np.concatenate(each) for each in arrays)


def pick_rows(ranks: list[np.ndarray], chunk: Chunk) -> Chunk:
    y = _classes(chunk[1])
    order, sizes = np.argsort(y, kind="stable"), np.bincount(y, minlength=len(ranks))
    positions = order[np.concatenate(ranks) + np.repeat(np.cumsum(sizes) - sizes, [len(each) for each in ranks])]
    return tuple(array[positions] for array in chunk)


def _transformed(transforms: tuple[Transform, ...], block: np.ndarray) -> np.ndarray:
    for transform in transforms:
        block = transform(block)
    return block


def sort_and_transform(transforms: tuple[Transform, ...], chunk: Chunk) -> Chunk:
    """The whole chunk, sorted by class so that no later pass has to sort it."""
    return _stacked([(_transformed(transforms, x), *rest) for x, *rest in _sorted_blocks(chunk, BLOCK_ROWS)])


def _sorted_blocks(chunk: Chunk, block_rows: int) -> Iterator[Chunk]:
    keep_freed_memory()
    y = _classes(chunk[1])
    # NumPy sorts only short integers by radix.
    order = None if (y[1:] >= y[:-1]).all() else np.argsort(y.astype(np.min_scalar_type(y.max())), kind="stable")
    for block in slices(len(y), _dense_rows(chunk[0], block_rows)):
        yield tuple(dense(array[block if order is None else order[block]]) for array in chunk)


def sum_chunk(function: BlockFunction, transforms: tuple[Transform, ...], block_rows: int, chunk: Chunk) -> Sums:
    terms = (function(_transformed(transforms, x), *rest) for x, *rest in _sorted_blocks(chunk, block_rows))
    # A lone block's sums stay in float32 until they are added to others, which halves what is held and sent.
    return next(terms) if len(chunk[1]) <= _dense_rows(chunk[0], block_rows) else add_up(terms)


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


def one_hot(y: np.ndarray, n_classes: int, dtype: Any = np.float32, w: Weights = None) -> np.ndarray:
    """Y (n × c), with each row's weight in place of its 1."""
    # Classes are the slow axis: NumPy loops over a short last axis slowly.
    return weighted((np.arange(n_classes)[:, None] == y).astype(dtype).T, w)


def weighted(values: np.ndarray, w: Weights) -> np.ndarray:
    """Each row of `values` times its weight, in the precision of `values`."""
    return values if w is None else (values.T * w.astype(values.dtype)).T


def class_totals(n_classes: int, values: np.ndarray, y: np.ndarray, w: Weights = None) -> tuple[np.ndarray]:
    """The block function for valuesᵀY."""
    return (values.T @ one_hot(y, n_classes, values.dtype, w),)


def map_blocks(function: Transform, x: Any) -> np.ndarray:
    """`function` of each dense block of unlabelled rows, on threads, stacked in order."""
    blocks = slices(x.shape[0], _dense_rows(x, BLOCK_ROWS))
    result = None
    for block, values in zip(blocks, in_threads(lambda block: function(dense(x[block])), blocks), strict=True):
        if result is None:
            result = np.empty((x.shape[0], *values.shape[1:]), values.dtype)
        result[block] = values
    if result is None:
        raise ValueError("Expected at least one row, got none.")
    return result
