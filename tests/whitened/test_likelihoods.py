import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import kurtosis, norm

from nikcore.whitened.likelihoods import Cavity, ClassLink, Probit, Warp


def test_a_site_gives_the_mean_and_variance_that_the_probit_gives():
    mean, variance, grid = 0.4, 0.8, np.linspace(-9, 9, 20_001)
    density = norm.pdf(grid, mean, variance**0.5) * norm.cdf(-grid)
    tilted = np.average(grid, weights=density)
    site = Probit(np.zeros(1)).sites(
        np.array([[1.0, 0]]), np.ones(1), Cavity(np.array([[mean]]), np.array([variance])), 0
    )
    precision = 1 / variance + 1 / site.noise[0]
    assert (mean / variance + site.responses[0, 0] / site.noise[0]) / precision == pytest.approx(tilted)
    assert 1 / precision == pytest.approx(np.average((grid - tilted) ** 2, weights=density))


def test_scores_that_already_are_probabilities_stay_so():
    rng = np.random.default_rng(0)
    chances = rng.dirichlet([2, 2, 2], 5000)
    y = (rng.random(5000)[:, None] > chances.cumsum(axis=1)).sum(axis=1)
    assert np.abs(ClassLink.fit(chances, np.eye(3)[y], np.ones(5000), 1e-4)(chances) - chances).mean() < 0.015


def test_a_warp_pulls_in_a_long_tail_on_either_side_and_can_be_undone():
    rng = np.random.default_rng(0)
    assert Warp.fit(rng.normal(size=2000)) is None
    for z in (rng.lognormal(size=2000), -rng.lognormal(sigma=2, size=2000), rng.standard_t(2, 2000)):
        warp = Warp.fit(z)
        assert kurtosis(warp(z)) < kurtosis(z) / 3
        assert_allclose(warp.inverse(warp(z)), z, atol=1e-8)
