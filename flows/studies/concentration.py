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


def kernel_error(skeleton: Skeleton, X: np.ndarray, width: int, draws: int, seed: int) -> KernelError:
    """On a sample of the rows, lifted as the classifiers lift them."""
    rows = Lift.fit(X, len(skeleton.inputs))(X[np.random.default_rng(seed).permutation(len(X))[:SAMPLE_ROWS]])
    exact = compositional_kernel(skeleton, rows)
    errors = []
    for draw in np.random.SeedSequence([seed, width]).generate_state(draws):
        features = Realization(skeleton, width, int(draw)).fit_transform(rows.astype(np.float32))
        errors.append(np.abs(features @ features.T - exact))
    return KernelError(width, float(np.sqrt(np.mean(np.square(errors)))), float(np.quantile(errors, 1 - DELTA)))


def fitted_slope(errors: Sequence[KernelError]) -> float:
    """Of log error against log width."""
    return float(np.polyfit(np.log([each.width for each in errors]), np.log([each.rms for each in errors]), 1)[0])


def error_bound(skeleton: Skeleton, width: int) -> tuple[str, float] | None:
    """The theorem that covers this skeleton, if any, and the ε that it gives at this width."""
    small = 1e-3
    for title, bound in (("Theorem 3, with constant 1", relu_width), ("Theorem 2", bounded_width)):
        try:
            return title, small * math.sqrt(bound(skeleton, small, DELTA) / width)
        except ValueError:
            continue
    return None
