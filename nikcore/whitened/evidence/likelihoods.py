"""How an evidence layer's latent function explains the targets. Each row becomes a *site*: a response and its noise.

Given the sites, the layer is one kernel ridge solve. A number is its own response. For classes, Gaussian noise is a
poor model, so a site is the Gaussian that matches a probit likelihood, as in expectation propagation.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import log_ndtr, ndtri

from ..inputs.targets import Warp, standard


class Sites(NamedTuple):
    responses: np.ndarray
    """(n × latents)."""
    noise: np.ndarray
    """(n,): a variance that the latents of a row share, so that one factorisation serves them all."""
    counted: np.ndarray
    """(n,): how many latents' worth of evidence a row holds. A class far from a row says little."""

    def take(self, rows: np.ndarray | slice) -> "Sites":
        return Sites(*(part[rows] for part in self))


@dataclass(frozen=True)
class Probit:
    """Each class against the rest. Two classes need one latent."""

    mean: np.ndarray
    rounds = 2
    """Sites depend on the fit, so a solve is repeated."""

    @classmethod
    def of(cls, prior: np.ndarray) -> Self:
        return cls(1.3 * ndtri(prior.clip(1e-4, 1 - 1e-4))[int(len(prior) == 2) :])

    def sites(self, masses: np.ndarray, mean: np.ndarray, variance: np.ndarray, noise: float) -> Sites:
        """From each row's latents as the other rows predict them: `mean` (n × latents) and `variance` (n,)."""
        weights = masses.sum(axis=1)
        shares, spread = masses[:, -len(self.mean) :] / weights[:, None], np.sqrt(1 + variance)[:, None]
        slope, curvature = np.zeros((2, *shares.shape))
        for sign, share in ((1, shares), (-1, 1 - shares)):
            margin = sign * mean / spread
            hazard = np.exp(-(margin**2 + np.log(2 * np.pi)) / 2 - log_ndtr(margin))
            slope += share * sign * hazard / spread
            curvature += share * hazard * (hazard + margin) / spread**2
        steepest = np.maximum(curvature.max(axis=1), 1e-3 / spread[:, 0] ** 2)
        counted = np.clip(curvature.sum(axis=1) / steepest, 1, len(self.mean))
        return Sites(mean + slope / steepest[:, None], np.maximum(1 / steepest - variance, 0.5) / weights, counted)


@dataclass(frozen=True)
class Gaussian:
    """A number, after its warp if it has one, in standard deviations."""

    warp: Warp | None
    centre: float
    unit: float
    mean = np.zeros(1)
    rounds = 1

    @classmethod
    def of(cls, z: np.ndarray, warp: Warp | None) -> Self:
        warped = warp(z) if warp else z
        return cls(warp, float(warped.mean()), float(warped.std()) or 1.0)

    def sites(self, masses: np.ndarray, mean: np.ndarray, variance: np.ndarray, noise: float) -> Sites:
        weights = masses.sum(axis=1)
        z = standard(masses) / weights
        responses = ((self.warp(z) if self.warp else z) - self.centre) / self.unit
        return Sites(responses[:, None], noise / weights, np.ones(len(z)))


Likelihood = Probit | Gaussian


def first_sites(likelihood: Likelihood, masses: np.ndarray, noise: float) -> Sites:
    return likelihood.sites(masses, np.tile(likelihood.mean, (len(masses), 1)), np.full(len(masses), 0.7), noise)
