"""The rows of a Parquet folder from which its column types are decided, the same whoever reads it."""

import numpy as np

_ROWS = 20_000
_CELLS = 2_000_000


def sample_positions(rows: int, columns: int) -> np.ndarray:
    """Sorted positions from 0, drawn from the whole table, since files are often sorted."""
    size = min(rows, _ROWS, max(500, _CELLS // columns))
    return np.sort(np.random.default_rng(0).choice(rows, size, replace=False))
