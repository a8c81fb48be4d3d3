"""Cosines and sines of the same angles: by `_sincos.c` if it was compiled at install, and else by NumPy."""

from collections.abc import Callable
from importlib import import_module

import numpy as np

compiled_fill: Callable[[np.ndarray], int] | None
try:
    compiled_fill = import_module("._sincos", __package__).fill
except ImportError:
    compiled_fill = None


def fill_waves(waves: np.ndarray) -> None:
    """Given angles in the second half of a contiguous array, write their cosines and then their sines over it."""
    cosines, angles = waves.reshape(2, -1, copy=False)
    # The compiled sweep stops at angles too large for it.
    done = compiled_fill(waves) if compiled_fill and waves.dtype == np.float32 else 0
    if done < len(angles):
        np.cos(angles[done:], out=cosines[done:])
        np.sin(angles[done:], out=angles[done:])
