"""A Dask data frame as a Dask array of floats. Only the columns' summaries leave the workers."""

from functools import partial, reduce
from typing import Any

import dask
import dask.array as da
import numpy as np

from .coding import FrameCoding
from .inference import infer_columns
from .summaries import merge_summaries, summarize


def coded_array(frame: Any, keep_rows: bool = False) -> tuple[da.Array, FrameCoding]:
    """The frame is read once, and its floats stay on the workers. The longest partition says what a string is."""
    parts = dask.persist(*frame.to_delayed())
    sizes = dask.compute(*map(dask.delayed(len), parts))
    if not any(sizes):
        raise ValueError("Expected at least one row, got none.")
    columns = dask.delayed(infer_columns)(parts[int(np.argmax(sizes))]).compute()
    summaries = [dask.delayed(partial(summarize, columns=columns))(part) for part in parts]
    coding = FrameCoding.from_summary(reduce(dask.delayed(merge_summaries), summaries).compute(), keep_rows)
    encode = dask.delayed(coding.__call__, traverse=False)
    shapes = [(size, len(coding.sources)) for size in sizes]
    blocks = [da.from_delayed(encode(part), shape, float) for part, shape in zip(parts, shapes, strict=True)]
    return da.concatenate(blocks).persist(), coding
