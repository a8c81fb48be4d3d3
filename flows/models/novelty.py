"""Cells unlike any that training saw. They get a prediction, but often mean that a file was saved differently."""

import numpy as np
import pandas as pd

from ..data.features.encoders import CategoryEncoder, NumberEncoder
from ..data.features.preprocess import Preprocessor
from ..data.features.summaries import as_numbers


def novel_cells(preprocessor: Preprocessor, typed: pd.DataFrame) -> dict[str, np.ndarray]:
    """For each column, which rows hold an unseen level or a number far outside the training range."""
    found = {}
    for encoder in preprocessor.encoders:
        if isinstance(encoder, NumberEncoder) and encoder.low < encoder.high:
            values = as_numbers(typed[encoder.column])
            found[encoder.column] = (values < encoder.low) | (values > encoder.high)
        elif isinstance(encoder, CategoryEncoder):
            cells = typed[encoder.column]
            found[encoder.column] = (cells.notna() & ~cells.isin(encoder.levels)).to_numpy()
    return found
