"""What an evidence layer keeps beside its centres: its additive part, its local solves, and the way back to scores."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ...calibration import softmax
from ...storage.stored import stored
from ..activation import RadialActivation
from ..inputs.targets import Warp, soft_labels
from ..metric import LayerMetric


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
class LocalSolves:
    """For each cell that holds rows, the exact solve on them of what the centres leave unexplained."""

    metric: LayerMetric
    partition: Partition
    solves: dict[int, tuple[RadialActivation, np.ndarray]]

    def add_to(self, latents: np.ndarray, view: np.ndarray) -> None:
        cells = self.partition(z := self.metric(view))
        for cell in self.solves.keys() & set(cells.tolist()):
            (activation, coefficients), rows = self.solves[cell], np.flatnonzero(cells == cell)
            latents[rows] += activation.combine(z[rows], coefficients)


@stored
@dataclass(frozen=True)
class ClassChances:
    """Probabilities from latents, calibrated on held-out rows."""

    scale: float
    offsets: np.ndarray

    def __call__(self, latents: np.ndarray) -> np.ndarray:
        return softmax(self.scale * by_class(latents) + self.offsets)


@stored
@dataclass(frozen=True)
class NumberMeans:
    """The mean of a number from its latent. Undoing a warp alone would give its median, so the residuals go along."""

    centre: float
    unit: float
    warp: Warp | None
    residuals: np.ndarray

    def __call__(self, latents: np.ndarray) -> np.ndarray:
        if self.warp is None:
            return soft_labels(self.centre + self.unit * latents[:, 0])
        return soft_labels(self.warp.inverse(self.centre + self.unit * (latents + self.residuals)).mean(axis=1))


@stored
@dataclass(frozen=True)
class LatentFunction:
    trend: np.ndarray
    """(coordinates × latents): the additive part, on the layer's view."""
    intercept: np.ndarray
    local: LocalSolves | None
    scores: ClassChances | NumberMeans

    def __call__(self, view: np.ndarray, radial: np.ndarray) -> np.ndarray:
        """Scores (n × outputs), given the radial part of the latents."""
        latents = radial + view @ self.trend + self.intercept
        if self.local:
            self.local.add_to(latents, view)
        return self.scores(latents)


def by_class(latents: np.ndarray) -> np.ndarray:
    return np.hstack([-latents, latents]) if latents.shape[1] == 1 else latents
