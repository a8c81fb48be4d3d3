"""How a layer's latent function explains the targets: Gaussian noise for a number, and a probit for classes.

Either turns each row into a *site*, a response with a noise variance. Given the sites, a layer is one ridge solve.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.special import log_ndtr, ndtri

from ..calibration import fit_offsets, fit_scale, softmax
from ..stored import stored

_SKEWED, _HEAVY_TAILED = 0.7, 6.0
"""A skewness and a kurtosis, which are 0 and 3 for a Gaussian."""
_SMEARING_POINTS = 12


class Sites(NamedTuple):
    responses: np.ndarray
    """(rows × latents), less the prior mean."""
    noise: np.ndarray
    """(rows,): a variance that the latents of a row share, so that one factorisation serves them all."""
    counted: np.ndarray
    """(rows,): how many latents' worth of evidence a row holds. A class far from a row says little."""


class Cavity(NamedTuple):
    """Each row's latents as the other rows predict them, less the prior mean."""

    mean: np.ndarray
    variance: np.ndarray

    @classmethod
    def uninformed(cls, rows: int, latents: int) -> Self:
        return cls(np.zeros((rows, latents)), np.full(rows, 0.7))

    def take(self, rows: np.ndarray | slice) -> "Cavity":
        return Cavity(self.mean[rows], self.variance[rows])


@stored
@dataclass(frozen=True)
class ClassLink:
    """Probabilities: softmax(scale · asinh(score / knee) + offsets). Without a knee it is linear in the scores."""

    scale: float
    offsets: np.ndarray
    knee: float | None = None

    @classmethod
    def fit(cls, scores: np.ndarray, values: np.ndarray, weights: np.ndarray, knee: float | None = None) -> Self:
        """`values` (rows × classes) are each row's shares of the classes."""
        rows, y = np.nonzero(values)
        bent, weights = cls(1.0, np.zeros(1), knee).logits(scores[rows]), weights[rows] * values[rows, y]
        scale = fit_scale(bent, y, weights)
        offsets = fit_offsets(scale * bent, y, weights)
        return cls(fit_scale(bent, y, weights, offsets), offsets, knee)

    def logits(self, scores: np.ndarray) -> np.ndarray:
        bent = scores if self.knee is None else np.arcsinh(scores / self.knee)
        return self.scale * _by_class(bent) + self.offsets

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        return softmax(self.logits(scores))


@stored
@dataclass(frozen=True)
class Warp:
    """t = sign(u) ((1 + |u|)ᵖ − 1) / p with u = (z − origin) / unit, which pulls in a long tail. p = 0 is a log."""

    origin: float
    unit: float
    power: float
    reach: tuple[float, float]
    """The range of t that is turned back, since the inverse grows fast beyond the training rows."""

    @classmethod
    def fit(cls, z: np.ndarray) -> Self | None:
        """None if the numbers have no long tail."""
        skew, kurtosis = _shape(z)
        if abs(skew) > _SKEWED:
            origin = z.min() if skew > 0 else z.max()
            distances = np.abs(z - origin)
            unit = float(np.median(distances[distances > 0])) / 8
            root, log = (cls._over(z, origin, unit, power) for power in (0.5, 0.0))
            # One stray value at the short end would put the origin far from the rest.
            if abs(_shape(log(z))[0]) < abs(skew) or abs(_shape(root(z))[0]) < abs(skew) / 2:
                return root if abs(_shape(root(z))[0]) < 2 else log
        if kurtosis > _HEAVY_TAILED:
            distances = np.abs(z - np.median(z))
            return cls._over(z, np.median(z), 4 * float(np.median(distances[distances > 0])), 0.0)
        return None

    @classmethod
    def _over(cls, z: np.ndarray, origin: float, unit: float, power: float) -> Self:
        low, high = cls(float(origin), unit, power, (0, 0))(np.array([z.min(), z.max()])).tolist()
        margin = (high - low) / 10
        return cls(float(origin), unit, power, (low - margin * bool(low), high + margin * bool(high)))

    def __call__(self, z: np.ndarray) -> np.ndarray:
        logs = np.log1p(np.abs(z - self.origin) / self.unit)
        return np.sign(z - self.origin) * (np.expm1(self.power * logs) / self.power if self.power else logs)

    def inverse(self, t: np.ndarray) -> np.ndarray:
        sizes = np.abs(t := t.clip(*self.reach))
        logs = np.log1p(self.power * sizes) / self.power if self.power else sizes
        return self.origin + self.unit * np.copysign(np.expm1(logs), t)


@stored
@dataclass(frozen=True)
class NumberLink:
    """A number's mean from its latent. Undoing a warp alone would give the median, so the residuals go along."""

    centre: float
    unit: float
    warp: Warp | None = None
    residuals: np.ndarray | None = None

    def __call__(self, latents: np.ndarray) -> np.ndarray:
        if self.warp is None or self.residuals is None:
            return self.centre + self.unit * latents[:, -1:]
        return self.warp.inverse(self.centre + self.unit * (latents.T + self.residuals[:, None])).mean(axis=0)[:, None]


Link = ClassLink | NumberLink | None
"""From a layer's latents to its estimate of the targets. None leaves them as they are."""


@dataclass(frozen=True)
class Probit:
    """Each class against the rest. A site is a Gaussian that matches the likelihood, as in expectation propagation."""

    mean: np.ndarray
    has_noise = False

    @classmethod
    def of(cls, shares: np.ndarray) -> Self:
        return cls(1.3 * ndtri(shares.clip(1e-4, 1 - 1e-4))[int(len(shares) == 2) :])

    def sites(self, values: np.ndarray, weights: np.ndarray, cavity: Cavity, noise: float) -> Sites:
        shares, deviation = values[:, -len(self.mean) :], np.sqrt(1 + cavity.variance)[:, None]
        slope, curvature = np.zeros((2, *shares.shape))
        for sign, share in ((1, shares), (-1, 1 - shares)):
            margin = sign * (cavity.mean + self.mean) / deviation
            hazard = np.exp(-(margin**2 + np.log(2 * np.pi)) / 2 - log_ndtr(margin))
            slope += share * sign * hazard / deviation
            curvature += share * hazard * (hazard + margin) / deviation**2
        steepest = np.maximum(curvature.max(axis=1), 1e-3 / deviation[:, 0] ** 2)
        counted = np.clip(curvature.sum(axis=1) / steepest, 1, len(self.mean))
        variance = np.maximum(1 / steepest - cavity.variance, 0.5) / weights
        return Sites(cavity.mean + slope / steepest[:, None], variance, counted)

    def link(self, latents: np.ndarray, values: np.ndarray, weights: np.ndarray) -> Link:
        """Fitted on the left-out `latents` of rows with these targets."""
        link = ClassLink.fit(latents + self.mean, values, weights)
        return replace(link, offsets=link.logits(self.mean[None])[0])

    def loss(self, latents: np.ndarray, values: np.ndarray, weights: np.ndarray) -> float:
        """The log loss at the best scale, on a bounded number of rows."""
        step = 1 + values.size // 20_000
        rows, y = np.nonzero(values[::step])
        margins, weights = _by_class(latents[::step][rows] + self.mean), weights[::step][rows] * values[::step][rows, y]
        chances = softmax(fit_scale(margins, y, weights) * margins)[np.arange(len(y)), y]
        return float(-weights @ np.log(chances + 1e-12))


@dataclass(frozen=True)
class Gaussian:
    """A number in standard deviations, after its warp if it has one."""

    warp: Warp | None = None
    centre: float = 0.0
    unit: float = 1.0
    mean = np.zeros(1)
    has_noise = True

    @classmethod
    def warped(cls, z: np.ndarray) -> Self | None:
        warp = Warp.fit(z)
        return cls(warp, float(warp(z).mean()), float(warp(z).std()) or 1.0) if warp else None

    def sites(self, values: np.ndarray, weights: np.ndarray, cavity: Cavity, noise: float) -> Sites:
        return Sites(self._responses(values), noise / weights, np.ones(len(values)))

    def link(self, latents: np.ndarray, values: np.ndarray, weights: np.ndarray) -> Link:
        if self.warp is None:
            return NumberLink(self.centre, self.unit)
        residuals = np.sort((self._responses(values) - latents)[:, 0])
        means = [part.mean() for part in np.array_split(residuals, min(_SMEARING_POINTS, len(residuals)))]
        return NumberLink(self.centre, self.unit, self.warp, np.array(means))

    def loss(self, latents: np.ndarray, values: np.ndarray, weights: np.ndarray) -> float:
        return float(weights @ np.square(self._responses(values) - latents)[:, 0])

    def _responses(self, values: np.ndarray) -> np.ndarray:
        return (self.warp(values) - self.centre) / self.unit if self.warp else values


Likelihood = Probit | Gaussian


def _by_class(scores: np.ndarray) -> np.ndarray:
    """Two classes need only one score."""
    return np.hstack([-scores, scores]) if scores.shape[1] == 1 else scores


def _shape(values: np.ndarray) -> tuple[float, float]:
    z = (values - values.mean()) / (values.std() or 1)
    return float(np.mean(z**3)), float(np.mean(z**4))
