"""A second radial kernel, for what near rows share and a first kernel misses: a day's level, or a person's habits."""

from dataclasses import replace

import numpy as np

from .kernel import BlockKernel, Descent, EvidenceKernel, Prior
from .likelihoods import Likelihood, Probit, Sites, first_sites

_BLOCK_ROWS, _STEPS, _RATE = 160, 120, 0.4
_FIRST_SCALE, _LEAD = 3.0, 5.0
"""What is added to every log w² at the start, and to those of a column along which residuals persist."""
_PERSISTENT = 4.0
"""Standard errors of the correlation between the residuals of rows that are next to each other in a column."""
_TRIAL_STEPS, _LEAST_GAIN = 30, -0.005
"""The search is given up when so many steps in a row explain less than this share of the residuals.

A kernel with nothing to find adds about 1% to them, so one that adds less than half of that may be on its way.
"""
_STEEPEST = 3e4
"""A bound on w² times the view's variance, within which distances in float32 stay precise."""


def persistent_columns(x: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    """Whether rows that are neighbours in each column of `x` have like residuals. The rows come in random order."""
    residuals = residuals - residuals.mean(axis=0)
    products = (np.einsum("ij,ij->i", r[1:], r[:-1]) for r in (residuals[np.argsort(c, kind="stable")] for c in x.T))
    return np.array([each.sum() > _PERSISTENT * np.linalg.norm(each) for each in products])


def learn_local_kernel(
    x: np.ndarray,
    masses: np.ndarray,
    earlier: np.ndarray,
    sites: Sites,
    noise: float,
    likelihood: Likelihood,
    prior: Prior,
    leads: np.ndarray,
    rng: np.random.Generator,
) -> EvidenceKernel | None:
    """The kernel of greatest marginal likelihood on neighbourhoods of the rows `x`, or None if none explains anything.

    `earlier` is each row's leave-one-out mean under the first kernel. `sites` and `noise` are that kernel's too.
    `leads` marks the coordinates to look along first.
    """
    start = np.exp(_FIRST_SCALE + _LEAD * leads)

    def kernel_at(theta: np.ndarray) -> EvidenceKernel:
        kernel = prior.kernel(theta, noise)
        radial = np.minimum(start * kernel.radial, _STEEPEST / prior.variance)
        return replace(kernel, radial=radial, additive=0 * radial, height=kernel.height / 3)

    descent, squares, gains = Descent(prior.deviations, _STEPS, _RATE), np.square(x), []
    size = min(_BLOCK_ROWS, len(x))
    for step in range(1, _STEPS + 1):
        weights = (kernel := kernel_at(descent.theta)).radial.astype(np.float32)
        block = np.argpartition(squares @ weights - x @ (2 * weights * x[rng.integers(len(x))]), size - 1)[:size]
        near, base = BlockKernel(x[block] - x[block].mean(axis=0), kernel), earlier[block]
        if isinstance(likelihood, Probit):
            mean, variance = near.left_out(own := sites.take(block), base)
            slopes = near.gradient(likelihood.sites(masses[block], mean, variance, 0), base)[0]
            slopes[2][2] = 0.0
        else:
            slopes, mean, _ = near.gradient(own := first_sites(likelihood, masses[block], kernel.noise), base)
        after, before = (np.square(own.responses - each).sum(axis=1) @ (1 / own.noise) for each in (mean, base))
        gains.append(1 - after / max(before, 1e-300))
        if step > _TRIAL_STEPS and np.mean(gains[-_TRIAL_STEPS:]) < _LEAST_GAIN:
            return None
        descent.step(prior.gradient(*slopes) * (len(x) / size))
    return kernel_at(descent.result)
