"""The embeddings of a typed frame's texts and pictures, as columns for a method."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import pyarrow as pa

from ..picture import Picture, blank_png
from .embed import embed
from .pins import Pin

Pins = Mapping[str, Pin]
"""By the name of the column that each encodes."""


def embedding_name(column: str) -> str:
    """No column of a user's has this name, since the readers leave no two spaces together."""
    return f"{column}  (embedding)"


def distance_name(column: str) -> str:
    return f"{column} (distance from the mean picture)"


def with_embeddings(typed: pd.DataFrame, pins: Pins) -> pd.DataFrame:
    """A text gets its embedding beside it, and a picture in its place. An empty cell's is empty."""
    if not pins:
        return typed
    added = {embedding_name(name): embedded(typed[name], pin) for name, pin in pins.items()}
    return typed.drop(columns=[name for name, pin in pins.items() if pin.takes == "picture"]).assign(**added)


def embedded(cells: pd.Series, pin: Pin) -> pd.Series:
    which, items = pd.factorize(cells)
    # Only the encoder knows its width, so it is asked for something even where every cell is empty.
    vectors = embed(pin, items.tolist() or [Picture.of(blank_png(), "") if pin.takes == "picture" else ""])
    lists = pa.FixedSizeListArray.from_arrays(np.ravel(vectors), vectors.shape[1])
    return pd.Series(pd.arrays.ArrowExtensionArray(lists.take(pa.array(which, mask=which < 0))), cells.index)
