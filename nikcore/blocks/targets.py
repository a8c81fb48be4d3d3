"""Checks of what comes with the rows: numbers to predict, weights, groups and times."""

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


def check_context(groups: Any, times: Any, n_rows: int) -> np.ndarray | None:
    """(rows × 2): each row's group as a code from 0, and its time as a number. Dates count in days."""
    if groups is None and times is None:
        return None
    context = np.full((n_rows, 2), np.nan)
    if groups is not None:
        context[:, 0] = pd.factorize(_one_for_each_row(groups, "groups", n_rows), sort=False)[0]
    if times is not None:
        context[:, 1] = _as_numbers(_one_for_each_row(times, "times", n_rows))
    return context


def _one_for_each_row(values: Any, name: str, n_rows: int) -> pd.Series:
    values = values.compute() if hasattr(values, "compute") else values
    if isinstance(values, str) or np.shape(values) not in ((n_rows,), (n_rows, 1)):
        found = repr(values) if isinstance(values, str) else f"the shape {np.shape(values)}"
        raise ValueError(f"{name} must hold one value for each of the {n_rows:,} rows, got {found}.")
    cells = values if isinstance(values, pd.Series) else pd.Series(values if np.ndim(values) == 1 else np.ravel(values))
    if len(empty := np.flatnonzero(cells.isna() | cells.isin(["", np.inf, -np.inf]))):
        raise ValueError(
            f"{name} is empty or infinite in {len(empty):,} of {n_rows:,} rows, first at position {empty[0]}. "
            "Remove those rows, or fill them in."
        )
    return cells


def _as_numbers(times: pd.Series) -> np.ndarray:
    times = times.astype(object).infer_objects() if times.dtype.kind == "O" else times
    times = times.dt.to_timestamp() if isinstance(times.dtype, pd.PeriodDtype) else times
    if times.dtype.kind in "biuf":
        return times.to_numpy(dtype=float)
    try:
        if times.dtype.kind != "m":
            times = pd.to_datetime(times, utc=True, format="ISO8601") - pd.Timestamp(0, tz="UTC")
    except (TypeError, ValueError):
        raise ValueError(
            f"times must be numbers or dates, and holds such values as {times.iloc[0]!r}. Convert it with "
            "pandas.to_datetime and its format."
        ) from None
    return (times / pd.Timedelta(days=1)).to_numpy(dtype=float)
