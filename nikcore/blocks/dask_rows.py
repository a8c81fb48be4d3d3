"""`Rows` over a Dask array. Dask schedules the chunks; only sums and bounded samples leave the workers."""

import operator
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Self

import dask
import dask.array as da
import numpy as np
from dask.base import tokenize
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph
from sklearn.utils.multiclass import check_classification_targets

from .rows import BLOCK_ROWS, BlockFunction, Chunk, Rows, Sums, add_up, pick_rows, slices, sort_and_transform, sum_chunk
from .threads import THREAD_BYTES

_FAN_IN = 8


class DaskRows(Rows):
    """Each chunk is a delayed pair of rows and class numbers."""

    def cached(self) -> Self:
        """Keep the transformed chunks on the workers, which spill to disk what they cannot hold."""
        if not self.transforms:
            return self
        transform = dask.delayed(partial(sort_and_transform, self.transforms))
        return replace(self, chunks=dask.persist(*map(transform, self.chunks)), transforms=())

    def sum(self, function: BlockFunction, block_rows: int = BLOCK_ROWS, bytes_each: int = 1) -> Sums:
        # As a node of its own, the function and its weights reach each worker once and not once for each chunk.
        work = dask.delayed(partial(sum_chunk, function, self.transforms, block_rows), traverse=False)
        terms = [dask.delayed(operator.call)(work, chunk) for chunk in self.chunks]
        # A worker holds all the terms that it adds, so large ones are added in pairs.
        fan_in = _FAN_IN if _FAN_IN * bytes_each <= THREAD_BYTES else 2
        while len(terms) > 1:
            terms = [dask.delayed(add_up)(terms[group]) for group in slices(len(terms), fan_in)]
        return add_up([terms[0].compute()])

    def _pick(self, wanted: list[tuple[int, list[np.ndarray]]]) -> Sequence[Chunk]:
        return dask.compute(*(dask.delayed(partial(pick_rows, ranks))(self.chunks[at]) for at, ranks in wanted))


def from_dask(x: da.Array, y: Any) -> tuple[DaskRows, np.ndarray]:
    """Check a Dask array and its labels in one pass, and return their rows and the sorted classes."""
    if x.ndim != 2:
        raise ValueError(f"Expected a 2D array, got {x.ndim} dimensions.")
    if np.isnan(x.shape[0]):
        raise ValueError("The array's chunk sizes are unknown: call X.compute_chunk_sizes() first.")
    y = y if isinstance(y, da.Array) else da.from_array(np.asarray(y), chunks=(x.chunks[0],))
    if y.shape != x.shape[:1]:
        raise ValueError(f"Expected one label for each of {x.shape[0]} rows, got the shape {y.shape}.")
    blocks = _paired_blocks(x.rechunk({1: -1}), y.rechunk((x.chunks[0],)))
    pairs = [pair for pair, size in zip(blocks, x.chunks[0], strict=True) if size]
    surveys = dask.compute(*(dask.delayed(_survey)(*pair) for pair in pairs))
    if not all(finite for finite, _, _ in surveys):
        raise ValueError("Input X contains NaN or infinity.")
    classes = np.unique(np.concatenate([labels for _, labels, _ in surveys]))
    check_classification_targets(classes if classes.dtype.kind == "f" else classes[:2])
    counts = np.zeros((len(pairs), len(classes)), dtype=int)
    for row, (_, labels, found) in zip(counts, surveys, strict=True):
        row[np.searchsorted(classes, labels)] = found
    encode = dask.delayed(partial(_encode, classes))
    return DaskRows([encode(*pair) for pair in pairs], counts, x.shape[1]), classes


def _paired_blocks(x: da.Array, y: da.Array) -> list[tuple[Delayed, Delayed]]:
    """`to_delayed` optimises each array apart, after which rows and labels from one file would each read it."""
    keys = [((x.name, block, 0), (y.name, block)) for block in range(x.numblocks[0])]
    both = HighLevelGraph.merge(x.__dask_graph__(), y.__dask_graph__())
    layer = f"rows-{tokenize(x.name, y.name)}"
    graph = HighLevelGraph.from_collections(layer, da.optimize(both, [key for pair in keys for key in pair]))
    return [(Delayed(rows, graph, layer=layer), Delayed(labels, graph, layer=layer)) for rows, labels in keys]


def _survey(x: np.ndarray, y: np.ndarray) -> tuple[bool, np.ndarray, np.ndarray]:
    return bool(np.isfinite(x).all()), *np.unique(y, return_counts=True)


def _encode(classes: np.ndarray, x: np.ndarray, y: np.ndarray) -> Chunk:
    return x, np.searchsorted(classes, y).astype(np.int32)
