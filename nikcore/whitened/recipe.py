"""The ingredients of the whitened network. They are not parameters: benchmarks/ablation.py varies them."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Recipe:
    ranks: bool = True
    """Put each number's rank beside its value."""
    steps: int = 16
    """The most ramps that a rank is cut into."""
    ramp_budget: int = 768
    """Ramps shared out among the columns, so that a wide table does not grow wider still."""
    contrasts: bool = True
    """Add the differences and ratios of correlated columns, where they say something of the label."""
    evidence_steps: int = 36
    """Steps of the search for an evidence layer's kernel. With none there is no such layer."""
    block_rows: int = 256
    local_share: float = 0.3
    """The share of its later steps that look at a neighbourhood."""
    deviations: tuple[float, float, float] = (1.5, 1.0, 1.5)
    """Of the priors on a column's term, on that of its values or its ramps, and on a coordinate's own."""
    local_layer: bool = True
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
