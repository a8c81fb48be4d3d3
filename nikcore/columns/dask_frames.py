"""A Dask data frame as a Dask array of floats. Only the columns' tallies leave the workers."""

from collections import Counter
from functools import partial
from typing import Any

import dask
import dask.array as da
import numpy as np
import pandas as pd

from .coding import FrameCoding, Kinds, Tallies, kinds_of, tally


def coded_array(frame: Any) -> tuple[da.Array, FrameCoding]:
    """The frame is read once, and its floats stay on the workers. The longest partition says what a string is."""
    parts = dask.persist(*frame.to_delayed())
    sizes = dask.compute(*map(dask.delayed(len), parts))
    if not any(sizes):
        raise ValueError("Expected at least one row, got none.")
    kinds, dtypes = dask.delayed(_types)(parts[int(np.argmax(sizes))]).compute()
    tallies: Tallies = [Counter() for _ in kinds]
    for found in dask.compute(*map(dask.delayed(partial(tally, kinds)), parts)):
        for total, counts in zip(tallies, found, strict=True):
            total.update(counts)
    coding = FrameCoding.from_tallies(kinds, tallies, dtypes, sum(sizes))
    encode = dask.delayed(coding.__call__, traverse=False)
    shapes = [(size, len(coding.sources)) for size in sizes]
    blocks = [da.from_delayed(encode(part), shape, float) for part, shape in zip(parts, shapes, strict=True)]
    return da.concatenate(blocks).persist(), coding


def _types(part: pd.DataFrame) -> tuple[Kinds, list[Any]]:
    return kinds_of(part), list(part.dtypes)
