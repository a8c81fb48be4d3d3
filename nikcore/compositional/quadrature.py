"""The dual of any function, by quadrature in polar coordinates.

With ρ = cos θ, write X = r cos φ and Y = r cos(φ − θ). On each circle E f(X)f(Y) is an autocorrelation in φ, so one
cosine transform gives every θ at once. Unlike a truncated Hermite series, this stays accurate near ρ = ±1 for functions
with kinks and jumps, whose duals are smooth in θ although not in ρ.
"""

from collections.abc import Callable

import numpy as np
from scipy.fft import dct
from scipy.interpolate import CubicSpline

Function = Callable[[np.ndarray], np.ndarray]

_ANGLES = 4096
_ANGLES_PER_KNOT = 4
_PANEL_WIDTH = 0.25
_PANELS = 56
_RADII_PER_PANEL = 6
_LARGEST_TAIL_SHARE = 1e-8
_DIFFERENCE_STEP = 1e-5


def elementwise(function: Callable) -> Function:
    """The function on arrays, even if it was written for one number."""
    sample = np.array([[-0.7, 0.3, 1.1], [0.2, -1.3, 0.9]])
    one_by_one = np.vectorize(function, otypes=[np.float64])
    try:
        with np.errstate(all="ignore"):
            takes_arrays = np.shape(function(sample)) == sample.shape
    except (TypeError, ValueError):
        takes_arrays = False
    return (lambda x: np.asarray(function(x), dtype=np.float64)) if takes_arrays else one_by_one


def slope_of(function: Function) -> Function:
    """The derivative by finite differences. Beside a jump it takes the flatter side."""

    def slope(x: np.ndarray) -> np.ndarray:
        here = function(x)
        left = (here - function(x - _DIFFERENCE_STEP)) / _DIFFERENCE_STEP
        right = (function(x + _DIFFERENCE_STEP) - here) / _DIFFERENCE_STEP
        flatter = np.where(np.abs(left) < np.abs(right), left, right)
        jumps = np.abs(left - right) > 100 * (1 + np.abs(flatter))
        return np.where(jumps, flatter, (left + right) / 2)

    return slope


def tabulate_dual(function: Function, subject: str) -> Function:
    """ρ ↦ E f(X)f(Y), not normalised. `subject` names the function in errors."""
    nodes, node_weights = np.polynomial.legendre.leggauss(_RADII_PER_PANEL)
    radii = (_PANEL_WIDTH * (np.arange(_PANELS)[:, None] + (nodes + 1) / 2)).ravel()
    weights = np.tile(node_weights * _PANEL_WIDTH / 2, _PANELS) * radii * np.exp(-(radii**2) / 2)
    angles = np.pi * (np.arange(_ANGLES) + 0.5) / _ANGLES

    with np.errstate(all="ignore"):
        values = function(np.outer(radii, np.cos(angles)))
        mass = weights * np.square(values).mean(axis=1)
    if not np.all(np.isfinite(mass)):
        raise ValueError(f"{subject} must be finite for all inputs from {-radii[-1]:.0f} to {radii[-1]:.0f}.")
    if mass[-_RADII_PER_PANEL:].sum() > _LARGEST_TAIL_SHARE * mass.sum():
        raise ValueError(f"{subject} grows too fast: its mean square on a standard normal input does not converge.")

    power = weights @ np.square(dct(values, type=2, axis=1) / (2 * _ANGLES))
    table = dct(np.append(power, 0), type=1)[::_ANGLES_PER_KNOT]
    spline = CubicSpline(np.linspace(0, np.pi, len(table)), table)
    return lambda rho: spline(np.arccos(rho))
