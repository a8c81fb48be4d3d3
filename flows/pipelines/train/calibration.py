"""Coverage and quantiles for a method that has none of its own, from the trial model's held-out rows."""

from dataclasses import replace

import numpy as np

from nikcore.conformal import ClassSets, ErrorQuantiles
from nikcore.methods import METHODS

from ...evaluation.metrics import Predictions
from ...models.model import Model
from .trial import Trial


def needs_calibration(model: Model) -> bool:
    """Ws and W* calibrate themselves, but as if every row were independent of the others."""
    has_structure = model.schema.group or model.schema.time
    return not METHODS[model.method].closed_form or bool(has_structure and model.method in ("ws", "wstar"))


def calibrated(model: Model, trial: Trial | None) -> Model:
    """With no trial, no row tells anything: every class is plausible, and an interval is refused."""
    if not needs_calibration(model):
        return model
    held = Predictions(np.zeros(0, int), np.zeros(0), np.zeros((0, len(model.target.classes))))
    held, units = (trial.baseline.new, trial.baseline.units) if trial else (held, None)
    groups = None if units is None else np.unique(units, return_inverse=True)[1]
    if model.target.is_number:
        return replace(model, calibration=ErrorQuantiles.fit(held.truth - held.predicted, held.weights, groups))
    return replace(model, calibration=ClassSets.fit(np.asarray(held.probabilities), held.truth, held.weights, groups))
