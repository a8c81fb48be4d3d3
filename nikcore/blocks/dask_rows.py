"""`Rows` over a Dask array. Dask schedules the chunks; only sums and bounded samples leave the workers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress, pairwise
from typing import Any, Self

import dask
import dask.array as da
import numpy as np
from dask.base import tokenize
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph
from sklearn.utils.multiclass import check_classification_targets

from .rows import BLOCK_ROWS, BlockFunction, Chunk, Rows, Sums, add_up, pick_rows, slices, sort_and_transform, sum_chunk
from .targets import check_numbers, check_weights
from .threads import THREAD_BYTES

_FAN_IN = 8
_JOINED_ROWS, _JOINED_CELLS = 2**16, 2**20


@dataclass(frozen=True)
class _Deferred:
    """A chunk as a function of delayed values. Whatever is done with it joins that one task, as each has its cost."""

    make: Callable[..., Chunk]
    values: Sequence[Delayed]

    def into(self, function: Any) -> Delayed:
        return dask.delayed(partial(_call, self.make))(function, *self.values)


@dataclass(frozen=True)
class DaskRows(Rows):
    """Each chunk is `_Deferred`."""

    arrays: tuple[da.Array, ...] = ()
    """What the chunks are cut from. The workers drop a persisted array once nothing refers to it."""

    def cached(self) -> Self:
        """Keep the transformed chunks on the workers, which spill to disk what they cannot hold."""
        if not self.transforms:
            return self
        work = dask.delayed(partial(sort_and_transform, self.transforms), traverse=False)
        parts, sizes = [chunk.into(work) for chunk in self.chunks], self.chunk_counts.sum(axis=1)
        # Narrow rows take less time than their tasks, so neighbours are joined.
        rows = min(_JOINED_ROWS, _JOINED_CELLS // self.n_columns) + 1
        starts = np.unique((np.cumsum(sizes) - sizes) // rows, return_index=True)[1].tolist()
        groups = [parts[start:end] for start, end in pairwise([*starts, len(parts)])]
        kept = dask.persist(*(dask.delayed(_joined)(group) if group[1:] else group[0] for group in groups))
        counts = np.add.reduceat(self.chunk_counts, starts)
        return replace(self, chunks=[_Deferred(tuple, [each]) for each in kept], chunk_counts=counts, transforms=())

    def sum(self, function: BlockFunction, block_rows: int = BLOCK_ROWS, bytes_each: int = 1) -> Sums:
        # As a node of its own, the function and its weights reach each worker once and not once for each chunk.
        work = dask.delayed(partial(sum_chunk, function, self.transforms, block_rows), traverse=False)
        terms = [chunk.into(work) for chunk in self.chunks]
        # A worker holds all the terms that it adds, so large ones are added in pairs.
        fan_in = _FAN_IN if _FAN_IN * bytes_each <= THREAD_BYTES else 2
        while len(terms) > 1:
            terms = [dask.delayed(add_up)(terms[group]) for group in slices(len(terms), fan_in)]
        return add_up([terms[0].compute()])

    def _map_chunks(self, function: Callable[[Chunk], Chunk]) -> Sequence[Any]:
        return [replace(chunk, make=partial(_call, chunk.make, function)) for chunk in self.chunks]

    def _pick(self, wanted: list[tuple[int, list[np.ndarray]]]) -> Sequence[Chunk]:
        return dask.compute(*(self.chunks[at].into(partial(pick_rows, ranks)) for at, ranks in wanted))


def _call(make: Callable[..., Chunk], function: Callable[[Chunk], Any], *values: Any) -> Any:
    return function(make(*values))


def _joined(chunks: list[Chunk]) -> Chunk:
    return sort_and_transform((), tuple(map(np.concatenate, zip(*chunks, strict=True))))


def from_dask(
    x: da.Array, y: Any, weights: Any = None, has_classes: bool = True, allow_nan: bool = False, context: Any = None
) -> tuple[DaskRows, np.ndarray | None]:
    """Check a Dask array, its targets and its weights in one pass. Returns their rows, and any classes in order."""
    if x.ndim != 2:
        raise ValueError(f"Expected a 2D array, got {x.ndim} dimensions.")
    if np.isnan(x.shape[0]):
        raise ValueError("The array's chunk sizes are unknown: call X.compute_chunk_sizes() first.")
    beside = [_beside(x, y, "label"), *([] if weights is None else [_beside(x, weights, "sample_weight")])]
    beside += [] if context is None else [da.from_array(context, (x.chunks[0], 2))]
    blocks = _paired_blocks(x.rechunk({1: -1}), beside)
    blocks = [block for block, size in zip(blocks, x.chunks[0], strict=True) if size]
    surveys = dask.compute(*(dask.delayed(partial(_survey, has_classes, allow_nan))(*block) for block in blocks))
    if problem := next((survey for survey in surveys if isinstance(survey, str)), None):
        raise ValueError(problem)
    classes = np.unique(np.concatenate([labels for labels, _, _ in surveys]))
    if not len(classes):
        raise ValueError("Every sample_weight is zero, so there is no row to fit on.")
    check_classification_targets(classes if classes.dtype.kind == "f" else classes[:2])
    counts, masses = np.zeros((len(blocks), len(classes)), dtype=int), np.zeros(len(classes))
    for row, (labels, found, weighed) in zip(counts, surveys, strict=True):
        row[np.searchsorted(classes, labels)] = found
        masses[np.searchsorted(classes, labels)] += weighed
    known, filled = classes if has_classes else None, counts.sum(axis=1) > 0
    chunks = [_Deferred(partial(_encode, known), block) for block in compress(blocks, filled)]
    weighed = None if weights is None else masses
    return DaskRows(chunks, counts[filled], x.shape[1], masses=weighed, arrays=(x, *beside)), known


def _beside(x: da.Array, values: Any, what: str) -> da.Array:
    if hasattr(values, "to_dask_array"):
        values = values.to_dask_array(lengths=True)
    values = values if isinstance(values, da.Array) else np.asarray(values)
    if values.shape != x.shape[:1]:
        raise ValueError(f"Expected one {what} for each of {x.shape[0]} rows, got the shape {values.shape}.")
    return values.rechunk(x.chunks[:1]) if isinstance(values, da.Array) else da.from_array(values, x.chunks[:1])


def _paired_blocks(x: da.Array, beside: list[da.Array]) -> list[list[Delayed]]:
    """`to_delayed` optimises each array apart, after which rows and labels from one file would each read it."""
    keys = [
        [(x.name, block, 0), *((each.name, block, 0)[: each.ndim + 1] for each in beside)]
        for block in range(x.numblocks[0])
    ]
    merged = HighLevelGraph.merge(*(array.__dask_graph__() for array in (x, *beside)))
    layer = f"rows-{tokenize(keys[0])}"
    graph = HighLevelGraph.from_collections(layer, da.optimize(merged, [key for block in keys for key in block]))
    return [[Delayed(key, graph, layer=layer) for key in block] for block in keys]


def _survey(has_classes: bool, allow_nan: bool, x: np.ndarray, y: np.ndarray, w: Any = 1, *_: Any) -> Sums | str:
    """A block's classes, with the rows and the weight of each, or what is wrong with it."""
    if np.isinf(x).any() if allow_nan else not np.isfinite(x).all():
        return "Input X contains infinity." if allow_nan else "Input X contains NaN or infinity."
    try:
        w, y = check_weights(w, len(y)), y if has_classes else np.zeros_like(check_numbers(y), int)
    except ValueError as error:
        return f"In one chunk: {error}"
    labels, codes, counts = np.unique(y[w > 0], return_inverse=True, return_counts=True)
    return labels, counts, np.bincount(codes, w[w > 0])


def _encode(classes: np.ndarray | None, x: np.ndarray, y: np.ndarray, w: np.ndarray | None = None, *rest: Any) -> Chunk:
    y = y.astype(np.float64) if classes is None else np.searchsorted(classes, y).astype(np.int32)
    if w is None:
        return x, y
    kept = slice(None) if w.all() else w > 0
    return x[kept], y[kept], w[kept].astype(np.float64), *(each[kept] for each in rest)
