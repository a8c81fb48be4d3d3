"""The activations' work on each element: by `_sweeps.c` if it was compiled at install, and else by NumPy."""

from importlib import import_module
from types import ModuleType

import numpy as np

_LOWEST_EXPONENT = -30.0
"""Smaller kernel values change no sum, and their products are subnormal in float32, which is slow."""

compiled: ModuleType | None
try:
    compiled = import_module("._sweeps", __package__)
except ImportError:
    compiled = None


def fill_waves(waves: np.ndarray) -> None:
    """Given angles in the second half of a contiguous array, write their cosines and then their sines over it."""
    cosines, angles = waves.reshape(2, -1, copy=False)
    # The compiled sweep stops at angles too large for it.
    done = compiled.fill_waves(waves) if compiled and waves.dtype == np.float32 else 0
    if done < len(angles):
        np.cos(angles[done:], out=cosines[done:])
        np.sin(angles[done:], out=angles[done:])


def fill_kernel(squares: np.ndarray, gaussian: bool, c: float) -> None:
    """Write exp(−|s|), or else exp(c − √|s|), over each s of a contiguous float32 array."""
    highest = -_LOWEST_EXPONENT if gaussian else (c - _LOWEST_EXPONENT) ** 2
    if compiled:
        compiled.fill_kernel(squares, gaussian, c, highest)
    else:
        np.fmin(np.abs(squares, out=squares), highest, out=squares)
        np.exp(-squares if gaussian else c - np.sqrt(squares, out=squares), out=squares)
