"""Widths at which a random network's kernel is within ε of the skeleton's, by Daniely, Frostig and Singer.

Both bounds are for one pair of rows and hold with probability at least 1 − δ. For many pairs, divide δ among them.
"""

import math

import numpy as np

from .activations import ActivationLike, dual_activation
from .skeleton import Skeleton

_GRID_STEP = 1e-3
_GRID_REACH = 20


def bounded_width(skeleton: Skeleton, epsilon: float, delta: float, c: float | None = None) -> float:
    """Theorem 2, for C-bounded activations: r ≥ (4C⁴)^(depth + 1) · log(8|S|/δ) / ε².

    Every constant is known. By default C is measured: the largest of |σ|, |σ′| and |σ″| over the skeleton's normalised
    activations. One that is unbounded or not twice differentiable, such as ReLU, has no C and raises ValueError.
    """
    _check(epsilon, delta)
    if c is None:
        c = max(map(_bound_of, {id(label): label for label in skeleton.activations.values()}.values()))
    if not c >= 1:
        raise ValueError(f"A normalised activation has C of at least 1, got {c}.")
    with np.errstate(over="ignore"):
        growth = np.float64(4 * c**4) ** (skeleton.depth + 1)
        return float(np.ceil(growth * math.log(8 * skeleton.size / delta) / epsilon**2))


def relu_width(skeleton: Skeleton, epsilon: float, delta: float, constant: float = 1.0) -> float:
    """Theorem 3, for ReLU: r ≳ depth² · log(|S|/δ) / ε², provided that ε ≲ 1/depth.

    The theorem leaves the constants in both ≳ and ≲ unknown. The first is `constant` here, so the result gives the rate
    of growth and is no guarantee; the second is not checked.
    """
    _check(epsilon, delta)
    if not constant > 0:
        raise ValueError(f"constant must be positive, got {constant}.")
    for node, activation in skeleton.activations.items():
        if (dual := dual_activation(activation)) is not dual_activation("relu"):
            raise ValueError(f"Theorem 3 is for relu alone, but node {node!r} has {dual.name}.")
    return float(math.ceil(constant * skeleton.depth**2 * math.log(skeleton.size / delta) / epsilon**2))


def _check(epsilon: float, delta: float) -> None:
    if not (epsilon > 0 and 0 < delta < 1):
        raise ValueError(f"Expected epsilon > 0 and 0 < delta < 1, got epsilon={epsilon} and delta={delta}.")


def _bound_of(activation: ActivationLike) -> float:
    """C. An unbounded function's estimate grows with the grid's reach, and a kinked one's as the grid gets finer."""
    dual = dual_activation(activation)

    def largest_values(reach: float, step: float) -> np.ndarray:
        values = dual.activation(np.arange(-reach, reach, step))
        return np.array([np.abs(np.diff(values, order)).max() / step**order for order in range(3)])

    near, far = largest_values(_GRID_REACH, _GRID_STEP), largest_values(2 * _GRID_REACH, _GRID_STEP / 8)
    if np.any(far > 1.1 * near + 1e-3):
        raise ValueError(f"Theorem 2 needs bounded, twice differentiable activations, and {dual.name} is not one.")
    return max(1.0, float(far.max()))
