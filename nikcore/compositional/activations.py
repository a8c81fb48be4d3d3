"""Activations, normalised so that E σ(X)² = 1, each beside its dual σ̂(ρ) = E σ(X)σ(Y).

X and Y are standard normal with correlation ρ (Daniely, Frostig and Singer, definition 4).
"""

import math
import re
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from .quadrature import Function, elementwise, slope_of, tabulate_dual

ActivationLike = str | Callable

_HERMITE = re.compile(r"hermite(\d{1,2})")
_ROUNDING = 1e-6


@dataclass(frozen=True)
class DualActivation:
    """Call it on correlations for σ̂(ρ)."""

    name: str
    activation: Function
    """σ itself, normalised."""
    unchecked_dual: Function
    unchecked_slope_dual: Function

    def __call__(self, rho: ArrayLike) -> np.ndarray:
        return self.unchecked_dual(_correlations(rho))[()]

    def derivative(self, rho: ArrayLike) -> np.ndarray:
        """The dual of σ′, which is dσ̂/dρ when σ is continuous. As in backpropagation, a jump has no slope."""
        return self.unchecked_slope_dual(_correlations(rho))[()]

    def __repr__(self) -> str:
        return f"dual_activation({self.name!r})"


def dual_activation(activation: ActivationLike) -> DualActivation:
    """The dual of a named activation, or of any function of one real number, which is normalised first.

    Closed forms: identity, relu, step, exponential, erf, sine, and hermite1, hermite2, ...
    By quadrature: tanh, gelu, softplus, and functions.
    """
    if isinstance(activation, DualActivation):
        return activation
    if isinstance(activation, str):
        return _named(activation)
    if not callable(activation):
        raise ValueError(f"An activation is a name or a function, not {activation!r}.")
    name = getattr(activation, "__name__", type(activation).__name__)
    build = _numerical if isinstance(activation, Hashable) else _numerical.__wrapped__
    return build(name, activation)


def _correlations(rho: ArrayLike) -> np.ndarray:
    values = np.asarray(rho, dtype=np.float64)
    if not np.all(np.abs(values) <= 1 + _ROUNDING):
        raise ValueError(f"A dual activation takes correlations from -1 to 1, got {values.min()} to {values.max()}.")
    return np.clip(values, -1, 1)


def _step_dual(rho: np.ndarray) -> np.ndarray:
    return 1 - np.arccos(rho) / math.pi


def _relu_dual(rho: np.ndarray) -> np.ndarray:
    return np.sqrt(1 - rho * rho) / math.pi + rho * _step_dual(rho)


def _exponential_dual(rho: np.ndarray) -> np.ndarray:
    return np.exp(rho - 1)


_ERF_ANGLE = math.asin(2 / 3)
_ERF_NORM = math.sqrt(2 / math.pi * _ERF_ANGLE)
_SINE_NORM = math.sqrt(math.sinh(1) / math.e)

_CLOSED_FORMS = {
    dual.name: dual
    for dual in (
        DualActivation("identity", np.copy, np.copy, np.ones_like),
        DualActivation("relu", lambda x: math.sqrt(2) * np.maximum(x, 0), _relu_dual, _step_dual),
        DualActivation("step", lambda x: math.sqrt(2) * np.heaviside(x, 0), _step_dual, np.zeros_like),
        DualActivation("exponential", lambda x: np.exp(x - 1), _exponential_dual, _exponential_dual),
        DualActivation(
            "erf",
            lambda x: special.erf(x) / _ERF_NORM,
            lambda rho: np.arcsin(2 / 3 * rho) / _ERF_ANGLE,
            lambda rho: 2 / (_ERF_ANGLE * np.sqrt(9 - 4 * rho * rho)),
        ),
        DualActivation(
            "sine",
            lambda x: np.sin(x) / _SINE_NORM,
            lambda rho: np.sinh(rho) / math.sinh(1),
            lambda rho: np.cosh(rho) / math.sinh(1),
        ),
    )
}
_BY_QUADRATURE: dict[str, Function] = {
    "tanh": np.tanh,
    "gelu": lambda x: x * special.ndtr(x),
    "softplus": lambda x: np.logaddexp(0, x),
}
_SHORT_NAMES = {"linear": "identity", "exp": "exponential", "sin": "sine"}


def _hermite(degree: int) -> DualActivation:
    norm = math.sqrt(math.factorial(degree))
    return DualActivation(
        f"hermite{degree}",
        lambda x: special.eval_hermitenorm(degree, x) / norm,
        lambda rho: rho**degree,
        lambda rho: degree * rho ** max(degree - 1, 0),
    )


def _named(name: str) -> DualActivation:
    key = _SHORT_NAMES.get(name.lower(), name.lower())
    if key in _CLOSED_FORMS:
        return _CLOSED_FORMS[key]
    if key in _BY_QUADRATURE:
        return _numerical(key, _BY_QUADRATURE[key])
    if match := _HERMITE.fullmatch(key):
        return _hermite(int(match[1]))
    known = ", ".join([*_CLOSED_FORMS, *_BY_QUADRATURE])
    raise ValueError(f"Unknown activation {name!r}. Use one of {known}, or hermite and a degree, such as hermite2.")


@lru_cache(maxsize=64)
def _numerical(name: str, function: Callable) -> DualActivation:
    raw = elementwise(function)
    raw_dual = tabulate_dual(raw, f"The activation {name}")
    square_norm = float(raw_dual(np.array(1.0)))
    if square_norm <= 0:
        raise ValueError(f"The activation {name} is zero almost everywhere, so it cannot be normalised.")
    norm = math.sqrt(square_norm)

    @lru_cache(maxsize=1)
    def raw_slope_dual() -> Function:
        return tabulate_dual(slope_of(raw), f"The slope of the activation {name}")

    return DualActivation(
        name,
        lambda x: raw(x) / norm,
        lambda rho: raw_dual(rho) / square_norm,
        lambda rho: raw_slope_dual()(rho) / square_norm,
    )
