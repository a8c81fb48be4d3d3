"""From the blend's scores to probabilities, sets, numbers and quantiles, all fitted on the validation predictions."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..conformal import ClassSets, ErrorQuantiles, label_range
from ..stored import stored
from .likelihoods import ClassLink
from .problem import Problem
from .spread import Spread
from .timeline import with_either_drift

_KNEE = 1e-4
"""Far below any probability that matters, so that the link is a logarithm."""


@stored
@dataclass(frozen=True)
class ClassCalibration:
    link: ClassLink
    sets: ClassSets | None

    @classmethod
    def fit(cls, problem: Problem, scores: np.ndarray) -> Self:
        at, y, weights, groups = problem.observed
        link = ClassLink.fit(scores, *problem.held_out, _KNEE)
        link = replace(link, offsets=link.offsets + np.log(problem.train.targets.class_weights))
        return cls(link, ClassSets.fit(link(scores[at]), y, weights, groups))


@stored
@dataclass(frozen=True)
class NumberCalibration:
    """A quantile is the prediction plus the spread at its row times a quantile of the scaled errors."""

    centre: float
    unit: float
    bounds: tuple[float, float]
    spread: Spread
    errors: ErrorQuantiles

    @classmethod
    def fit(cls, problem: Problem, scores: np.ndarray, horizons: np.ndarray | None) -> Self:
        (at, y, weights, groups), targets = problem.observed, problem.train.targets
        bounds = label_range(problem.train.y.min(), problem.train.y.max())
        predicted = scores[:, 0].clip(*(np.array(bounds) - targets.centre) / targets.unit)
        errors = targets(y)[:, 0] - predicted[at]
        sizes = np.bincount(at, weights * np.abs(errors)) / np.bincount(at, weights)
        spread, expected = Spread.fit(problem, predicted, sizes, horizons)
        errors = errors / expected[at]
        if horizons is not None:
            errors = with_either_drift(problem.validation, at, errors, groups)
            weights, groups = np.tile(weights, 2), np.tile(groups, 2)
        return cls(targets.centre, targets.unit, bounds, spread, ErrorQuantiles.fit(errors, weights, groups))

    def numbers(self, scores: np.ndarray) -> np.ndarray:
        return (self.centre + self.unit * scores[:, 0]).clip(*self.bounds)

    def quantiles(self, scores: np.ndarray, view: np.ndarray, horizons: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        """(rows × offsets), given the rows' stepped view and some of `errors`' quantiles."""
        numbers = self.numbers(scores)
        spread = self.unit * self.spread(view, (numbers - self.centre) / self.unit, horizons)
        return (numbers[:, None] + np.outer(spread, offsets)).clip(*self.bounds)
