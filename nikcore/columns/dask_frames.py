"""A Dask data frame as a Dask array of floats. Only the columns' summaries leave the workers."""

from collections.abc import Callable
from functools import partial, reduce
from itertools import pairwise
from typing import Any

import dask
import dask.array as da
import numpy as np
import pandas as pd

from .coding import FrameCoding
from .inference import infer_columns
from .summaries import merge_summaries, summarize


class Partitions:
    """The frame is read once, and stays on the workers."""

    def __init__(self, frame: Any) -> None:
        self._parts = dask.persist(*frame.to_delayed())
        self._starts = np.cumsum([0, *dask.compute(*map(dask.delayed(len), self._parts))])
        if not len(self):
            raise ValueError("Expected at least one row, got none.")

    def __len__(self) -> int:
        return int(self._starts[-1])

    def coding(self, keep_rows: bool) -> FrameCoding:
        """The longest partition says what a string is."""
        columns = dask.delayed(infer_columns)(self._parts[np.diff(self._starts).argmax()]).compute()
        summaries = [dask.delayed(partial(summarize, columns=columns))(part) for part in self._parts]
        return FrameCoding.from_summary(reduce(dask.delayed(merge_summaries), summaries).compute(), keep_rows)

    def take(self, rows: np.ndarray) -> pd.DataFrame:
        """The rows at these sorted positions."""
        pieces = zip(self._parts, np.split(rows, np.searchsorted(rows, self._starts[1:])), self._starts, strict=False)
        return pd.concat(dask.compute(*(part.take(own - start) for part, own, start in pieces if len(own))))

    def coded(self, code: Callable[..., np.ndarray], width: int, beside: np.ndarray | None = None) -> da.Array:
        """`code` of each partition, and of its rows of any array `beside` the frame."""
        encode, blocks = dask.delayed(code, traverse=False), []
        for part, (start, stop) in zip(self._parts, pairwise(self._starts.tolist()), strict=True):
            block = encode(part) if beside is None else encode(part, beside[start:stop])
            blocks.append(da.from_delayed(block, (stop - start, width), float))
        return da.concatenate(blocks).persist()
