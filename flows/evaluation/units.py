"""Which test rows are not independent of each other, and so are resampled together."""

import numpy as np

STRETCHES = 20


def independent_units(
    groups: np.ndarray | None, times: np.ndarray | None, copies: np.ndarray | None = None
) -> np.ndarray | None:
    """A number from 0 for each row's group, or else its stretch of time, or else the row with its copies."""
    if groups is None and times is not None and not np.isnan(times).any():
        groups = np.searchsorted(np.quantile(times, np.arange(1, STRETCHES) / STRETCHES), times)
    units = next((each for each in (groups, copies) if each is not None and np.ptp(each)), None)
    return None if units is None else np.unique(units, return_inverse=True)[1]
