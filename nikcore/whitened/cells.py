"""Space cut into cells, each with a small solve of its own. A row meets one cell's centres, however many there are."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ..stored import stored
from .activation import Activation
from .metric import Metric


@stored
@dataclass(frozen=True)
class Partition:
    """Space halved again and again, at the median along the widest direction. Node k has children 2k + 1, 2k + 2."""

    directions: np.ndarray
    thresholds: np.ndarray

    @classmethod
    def fit(cls, z: np.ndarray, most_rows: int) -> Self:
        parts, directions, thresholds = [z], [], []
        for node in range(2 ** max(int(np.ceil(np.log2(len(z) / most_rows))), 0) - 1):
            part = parts[node] if len(parts[node]) else z[:1]
            centred = part - part.mean(axis=0)
            direction = np.ones(z.shape[1], z.dtype)
            for _ in range(6):
                direction = (centred @ direction) @ centred
                direction /= np.linalg.norm(direction) or 1
            along = part @ direction
            directions.append(direction)
            thresholds.append(np.median(along))
            parts += [part[along <= thresholds[-1]], part[along > thresholds[-1]]]
        return cls(np.array(directions).reshape(-1, z.shape[1]), np.array(thresholds))

    def __call__(self, z: np.ndarray) -> np.ndarray:
        """Each row's cell, from 0."""
        nodes = np.zeros(len(z), np.intp)
        while nodes[0] < len(self.thresholds):
            nodes = 2 * nodes + 1 + (np.einsum("ij,ij->i", z, self.directions[nodes]) > self.thresholds[nodes])
        return nodes - len(self.thresholds)


@stored
@dataclass(frozen=True)
class Cells:
    """A second radial term, for what the first leaves unexplained between near rows."""

    metric: Metric
    partition: Partition
    solves: dict[int, tuple[Activation, np.ndarray]]
    """The activation and the coefficients of each cell that has any."""

    def __call__(self, view: np.ndarray, n_latents: int) -> np.ndarray:
        cells, latents = self.partition(z := self.metric(view)), np.zeros((len(view), n_latents))
        for cell in self.solves.keys() & set(cells.tolist()):
            (activation, coefficients), rows = self.solves[cell], np.flatnonzero(cells == cell)
            latents[rows] = activation.combine(z[rows], coefficients)
        return latents
