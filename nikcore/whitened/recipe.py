"""The ingredients of the whitened network. They are not parameters: benchmarks/ablation.py varies them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Recipe:
    ranks: bool = True
    """Put each number's rank beside its value."""
    steps: int = 16
    """The most ramps that a rank is cut into."""
    column_layers: int = 7
    direction_layers: int = 3
    gaussian_layer: bool = True
    values_layer: bool = True
    interactions: bool = True
    """Keep a layer's linear trend from drowning the rest of its gradients."""
    cross_fit: bool = True
    """Judge a row only with metrics that did not see its label."""
    learned_blend: bool = True
    """Weigh the layers by their leave-one-out residuals, not equally."""
    hard_centres: bool = True
    """Draw centres from the rows that an earlier layer found hard, not uniformly."""
    support_layer: bool = True
