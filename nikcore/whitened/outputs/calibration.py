"""Probabilities from ridge scores: softmax(scale · asinh(score / knee)), fitted on leave-one-out scores.

With a small knee the link is a logarithm, which suits scores that already are probabilities, as on noisy labels.
With a large one it is linear, which suits separable classes. Either way the best class stays the best.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ...calibration import fit_scale, softmax
from ...storage.stored import stored

_KNEES = (0.003, 0.03, 0.1, 0.3, 1.0)


@stored
@dataclass(frozen=True)
class ScoreLink:
    knee: float
    scale: float

    @classmethod
    def fit(cls, scores: np.ndarray, y: np.ndarray, weights: np.ndarray) -> Self:
        def log_loss(link: Self) -> float:
            return float(-weights @ np.log(softmax(link(scores))[np.arange(len(y)), y] + 1e-300))

        return min((cls(knee, fit_scale(np.arcsinh(scores / knee), y, weights)) for knee in _KNEES), key=log_loss)

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        return self.scale * np.arcsinh(scores / self.knee)
