"""Matplotlib without its global pyplot state, for figures that are drawn once and need more than the canvas offers."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.figure import Figure

MARKERS = "osD^vP<X>*hp"


@contextmanager
def plain_text() -> Iterator[None]:
    """Draw with dollar signs as they are, and without a warning for each glyph that the font lacks."""
    style: Any = {"text.parse_math": False, "text.usetex": False, "font.size": 9, "axes.titlesize": 10}
    style |= {"axes.spines.top": False, "axes.spines.right": False}
    with matplotlib.rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def png(figure: Figure, dpi: int = 110) -> bytes:
    stream = io.BytesIO()
    figure.savefig(stream, format="png", dpi=dpi)
    return stream.getvalue()
