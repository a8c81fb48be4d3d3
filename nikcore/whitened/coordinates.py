"""From a row of the input to its two views."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..stored import stored
from .expansion import ColumnExpansion
from .timeline import Clock
from .views import Views


@stored
@dataclass(frozen=True)
class Coordinates:
    expansion: ColumnExpansion
    views: Views
    bounded: np.ndarray
    """Dates, and other columns that follow time. A later row counts as at their end, or it would be far from all."""
    bounds: np.ndarray
    """(2 × bounded)."""
    clock: Clock | None = None

    def __call__(self, x: np.ndarray) -> Callable[[bool], np.ndarray]:
        """Gives the stepped view of a block of rows, or the smooth one."""
        x = self.clock.completed(x) if self.clock else x
        return self.views(self.expansion(clipped(x, self.bounded, self.bounds)))

    def sources(self, stepped: bool) -> np.ndarray:
        """(2 × coordinates): the input columns behind each coordinate of a view. They differ only for a contrast."""
        return self.expansion.sources[:, self.views.sources(stepped)]


def inner_range(x: np.ndarray) -> np.ndarray:
    """(2 × columns): the range of each without its four lowest and highest values, which would name their rows."""
    ordered, filled = np.sort(x, axis=0), (~np.isnan(x)).sum(axis=0)
    skipped = np.minimum(filled // 10, 4)
    return np.take_along_axis(ordered, np.array([skipped, filled - 1 - skipped]), axis=0)


def clipped(x: np.ndarray, columns: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    if len(columns):
        x = x.copy(order="K")
        x[:, columns] = x[:, columns].clip(*bounds)
    return x
