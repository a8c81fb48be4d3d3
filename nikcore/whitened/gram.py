"""The upper triangle of AᵀA as float32 panels, which halves what is multiplied, held, and sent between workers."""

from functools import partial

import numpy as np

from ..blocks.rows import Sums, slices
from ..blocks.threads import in_threads

_PANEL = 512


def gram_panels(design: np.ndarray) -> Sums:
    """Panels add up over blocks of rows."""
    return tuple(in_threads(partial(_panel, design), slices(design.shape[1], _PANEL)))


def upper_triangle(panels: Sums) -> np.ndarray:
    size = panels[0].shape[1]
    upper = np.zeros((size, size))
    for columns, panel in zip(slices(size, _PANEL), panels, strict=True):
        upper[columns, columns.start :] = np.triu(panel)
    return upper


def _panel(design: np.ndarray, columns: slice) -> np.ndarray:
    """Some rows of AᵀA from their diagonal on. The square that they begin with is symmetric, and costs half."""
    own = design[:, columns]
    panel = np.empty((own.shape[1], design.shape[1] - columns.start), design.dtype)
    np.matmul(own.T, own, out=panel[:, : len(panel)])
    np.matmul(own.T, design[:, columns.stop :], out=panel[:, len(panel) :])
    return panel
