"""How far a random network's kernel is from its skeleton's, measured and as the theorems bound it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from nikcore import Realization, Skeleton, compositional_kernel
from nikcore.compositional.bounds import bounded_width, relu_width
from nikcore.compositional.sphere import Lift

SAMPLE_ROWS = 32
DELTA = 0.05
SLOPES = (-0.6, -0.4)
"""Fitted slopes that count as the rate r^(−1/2)."""


@dataclass(frozen=True)
class KernelError:
    """Over all pairs of the sampled rows, and over independent draws of the weights."""

    width: int
    rms: float
    quantile: float
    """The error that a share 1 − DELTA of the pairs stay within, which is what the theorems bound."""
    noise: float = math.inf
    """The standard error of log(rms) over the draws."""


def kernel_error(skeleton: Skeleton, X: np.ndarray, width: int, draws: int, seed: int) -> KernelError:
    """On a sample of the rows, lifted as the classifiers lift them."""
    rows = Lift.fit(X, len(skeleton.inputs))(X[np.random.default_rng(seed).permutation(len(X))[:SAMPLE_ROWS]])
    exact = compositional_kernel(skeleton, rows)
    errors = []
    for draw in np.random.SeedSequence([seed, width]).generate_state(draws):
        features = Realization(skeleton, width, int(draw)).fit_transform(rows.astype(np.float32))
        errors.append(np.abs(features @ features.T - exact))
    squares = np.square(errors).mean(axis=(1, 2))
    noise = squares.std(ddof=1) / squares.mean() / 2 / math.sqrt(draws) if draws > 1 else math.inf
    return KernelError(width, float(np.sqrt(squares.mean())), float(np.quantile(errors, 1 - DELTA)), float(noise))


def fitted_slope(errors: Sequence[KernelError]) -> float:
    """Of log error against log width."""
    return float(np.polyfit(np.log([each.width for each in errors]), np.log([each.rms for each in errors]), 1)[0])


def slope_margin(errors: Sequence[KernelError]) -> float:
    """Half the width of the fitted slope's 95% interval."""
    x = np.log([each.width for each in errors])
    weights = (x - x.mean()) / np.sum((x - x.mean()) ** 2)
    return 1.96 * math.hypot(*(weight * each.noise for weight, each in zip(weights, errors, strict=True) if weight))


def error_bound(skeleton: Skeleton, width: int) -> tuple[str, float] | None:
    """The theorem that covers this skeleton, if any, and the ε that it gives at this width."""
    small = 1e-3
    for title, bound in (("Theorem 3, with constant 1", relu_width), ("Theorem 2", bounded_width)):
        try:
            return title, small * math.sqrt(bound(skeleton, small, DELTA) / width)
        except ValueError:
            continue
    return None
