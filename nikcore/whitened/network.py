"""A fitted whitened network: what a model file holds of it, and what it computes for a block of rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..calibration import softmax
from ..stored import stored
from .calibration import ClassCalibration, NumberCalibration
from .coordinates import Coordinates
from .layer import WhitenedLayer
from .problem import Problem
from .repeats import Repeats
from .steps import Fit
from .timeline import trend, validation_horizons


@stored
@dataclass(frozen=True)
class Network:
    """Every layer reads the input, and the network's scores are their weighted average.

    Attributes
    ----------
    blends : (layers × layers). Each row holds the weights of the network that ends with that layer.
    importances : each input column's share of the mean squared gradient.
    trend : (outputs,), what the scores gain for each span of time past the last training row.
    rows_gain : the share by which keeping rows would lower the error.
    """

    coordinates: Coordinates
    layers: tuple[WhitenedLayer, ...]
    blends: np.ndarray
    importances: np.ndarray
    calibration: ClassCalibration | NumberCalibration
    repeats: Repeats | None = None
    trend: np.ndarray | None = None
    rows_gain: float = 0.0

    @classmethod
    def of(cls, problem: Problem, fits: Sequence[Fit], blends: Sequence[np.ndarray]) -> Self:
        problem, slope, horizons = problem.calibrating, None, None
        train, clock, weights = problem.train, problem.coordinates.clock, blends[-1]
        scores = np.tensordot(weights, [fit.scores for fit in fits], axes=1)[: len(problem.validation.rows)]
        if clock:
            horizons = validation_horizons(train, problem.validation, clock)
            slope, scores = trend(train, problem.validation, clock, scores, horizons)
        calibration: ClassCalibration | NumberCalibration
        if train.targets.is_number:
            calibration = NumberCalibration.fit(problem, scores, horizons)
        else:
            calibration = ClassCalibration.fit(problem, scores)
            scores = scores.clip(1e-6)
        repeats, gain = Repeats.fit(problem, scores)
        pairs = [(fit.layer, weight) for fit, weight in zip(fits, weights, strict=True) if weight]
        return cls(
            coordinates=problem.coordinates,
            layers=tuple(fit.layer for fit in fits),
            blends=np.array([np.pad(each, (0, len(fits) - len(each))) for each in blends]),
            importances=np.sum([weight * _importances(problem, layer) for layer, weight in pairs], axis=0),
            calibration=calibration,
            repeats=repeats if problem.keep_rows else None,
            trend=slope,
            rows_gain=0.0 if problem.keep_rows else max(gain, float(weights @ [fit.rows_gain for fit in fits])),
        )

    def __len__(self) -> int:
        return len(self.layers)

    def __getitem__(self, first: slice) -> Self:
        """The network cut after its first layers."""
        return replace(self, layers=self.layers[first], blends=self.blends[first, first])

    def logits(self, x: np.ndarray) -> np.ndarray:
        assert isinstance(self.calibration, ClassCalibration)
        logits = self.calibration.link.logits(self._scores(x, self.coordinates(x)))
        return np.log(self.repeats(x, softmax(logits)) + 1e-300) if self.repeats else logits

    def numbers(self, x: np.ndarray, offsets: np.ndarray | None = None) -> np.ndarray:
        """(rows,) means or, for some quantiles of the calibration's `errors`, (rows × offsets)."""
        assert isinstance(self.calibration, NumberCalibration)
        view, clock = self.coordinates(x), self.coordinates.clock
        scores = self.repeats(x, self._scores(x, view)) if self.repeats else self._scores(x, view)
        if offsets is None:
            return self.calibration.numbers(scores)
        return self.calibration.quantiles(scores, view(True), clock.horizons(x) if clock else np.zeros(len(x)), offsets)

    def _scores(self, x: np.ndarray, view: Callable[[bool], np.ndarray]) -> np.ndarray:
        pairs = zip(self.layers, self.blends[-1], strict=True)
        terms = [weight * layer.scores(layer.latents(view(layer.stepped))) for layer, weight in pairs if weight]
        if self.coordinates.clock and self.trend is not None:
            terms.append(np.outer(self.coordinates.clock.horizons(x), self.trend))
        return sum(terms[1:], terms[0])


def _importances(problem: Problem, layer: WhitenedLayer) -> np.ndarray:
    """Each input column's share of the diagonal of the gradient outer product, in units of standard deviations."""
    view, columns = problem.views[layer.stepped], problem.table.n_columns
    energy = np.square(layer.gradients(view.rows[problem.reported])).sum(axis=0) * view.variances
    shares = np.bincount(problem.coordinates.sources(layer.stepped).ravel(), np.tile(energy, 2), columns)[:columns]
    return shares / (shares.sum() or 1)
