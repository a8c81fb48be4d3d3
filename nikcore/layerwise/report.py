"""What a fit says about each layer, and why it stopped."""

from dataclasses import dataclass
from enum import StrEnum

from ..stored import stored


@stored
class StopReason(StrEnum):
    CONVERGED = "converged"
    NO_IMPROVEMENT = "no_improvement"
    LAYER_CAP = "layer_cap"


@stored
@dataclass(frozen=True)
class LayerReport:
    """One layer, measured on the training rows. `nikcore.layer_metrics` defines H, MSE, CE, C and T."""

    H: float
    MSE: float
    CE: float
    C: float
    T: float
    sigma: float
    width: int
    iterations: int
    accuracy: float
    layer: int = 0
    """Counts kept layers from 1. A layer that was not kept has the number that it would have had."""
    seconds: float = 0.0
    refused: int = 0
    """Candidates that this step tried and turned down before it settled on the one reported."""
    kept: bool = True
    dips: int = 0
    """Steps just before this one that were not kept on their own, and that this layer is built on."""
    held_out_accuracy: float | None = None
    """An estimate from the training rows, each judged without its own label."""
    memorises: bool = False
    """Whether that estimate is clearly below an earlier layer's, which refuses the layer."""
