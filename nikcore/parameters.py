"""The values that an estimator's parameters may take, checked before any work starts."""

from collections.abc import Callable, Mapping
from math import inf, isfinite
from numbers import Integral, Real
from typing import Any, ClassVar, NamedTuple

import numpy as np


class ParameterError(ValueError, TypeError):
    """Both kinds of error at once, as scikit-learn's is."""


class Allowed(NamedTuple):
    wording: str
    accepts: Callable[[Any], bool]

    def __or__(self, other: "Allowed") -> "Allowed":
        return Allowed(f"{self.wording}, or {other.wording}", lambda value: self.accepts(value) or other.accepts(value))


def whole(low: int, high: float = inf) -> Allowed:
    bounds = f"of at least {low}" if high == inf else f"from {low} to {high:,}"
    return Allowed(f"a whole number {bounds}", lambda value: isinstance(value, Integral) and low <= int(value) <= high)


def positive(high: float = inf) -> Allowed:
    wording = "a positive number" + ("" if high == inf else f" of at most {high}")
    return Allowed(wording, lambda value: isinstance(value, Real) and isfinite(value) and 0 < float(value) <= high)


def one_of(*choices: Any) -> Allowed:
    return Allowed(
        " or ".join(map(repr, choices)), lambda value: isinstance(value, str | Real | None) and value in choices
    )


def instance(wording: str, *types: type) -> Allowed:
    return Allowed(wording, lambda value: isinstance(value, types))


MOST_WIDTH = 50_000
"""A layer's features have a square matrix of products, which at this width takes 20 GB."""
WIDTH = whole(2, MOST_WIDTH)
BOOLEAN = instance("True or False", bool, np.bool_)
CLASS_WEIGHT = instance("a weight for each class", Mapping) | one_of("balanced", None)
SEED = whole(0, 2**32 - 1) | instance("a RandomState or None", np.random.RandomState, type(None))


class Checked:
    """An estimator that lists the values that its parameters may take."""

    allowed: ClassVar[dict[str, Allowed]] = {}

    def check_params(self) -> None:
        """Raise ValueError, naming the parameter, if one has a value that it may not take. Nothing is fitted."""
        for name, (wording, accepts) in self.allowed.items():
            if not accepts(value := getattr(self, name)):
                raise ParameterError(f"{name} must be {wording}, got {value!r}.")
