"""Checks of what comes with the rows: numbers to predict, and weights."""

from typing import Any

import numpy as np
import pandas as pd


def check_numbers(y: np.ndarray) -> np.ndarray:
    try:
        numbers = np.where(pd.isna(y), np.nan, pd.Series(y).to_numpy(dtype=np.float64, na_value=np.nan))
    except (TypeError, ValueError) as error:
        raise ValueError(f"A regressor's target y must be numbers ({error}). For classes, use a classifier.") from None
    if len(bad := np.flatnonzero(~np.isfinite(numbers))):
        raise ValueError(
            f"The target y is empty (NaN) or infinite in {len(bad):,} of {len(y):,} rows, first at position {bad[0]}. "
            "Remove those rows, or give them a number."
        )
    return numbers


def check_weights(sample_weight: Any, n_rows: int) -> np.ndarray:
    weights = np.asarray(sample_weight, dtype=np.float64)
    if weights.shape not in ((), (n_rows,)):
        raise ValueError(f"Expected one sample_weight for each of {n_rows} rows, got the shape {weights.shape}.")
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError("Each sample_weight must be finite and not negative.")
    return np.full(n_rows, weights)
