"""The evidence layer's gradient, sites and solves against their definitions."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal, norm

from nikcore.whitened.evidence import posterior
from nikcore.whitened.evidence.kernel import BlockKernel, EvidenceKernel
from nikcore.whitened.evidence.latent import LatentFunction, Partition
from nikcore.whitened.evidence.likelihoods import Gaussian, Probit, Sites
from nikcore.whitened.evidence.posterior import Solver
from nikcore.whitened.inputs.targets import soft_labels

from .reference import evidence_kernel

KERNEL = EvidenceKernel(np.array([0.5, 0.2, 1.0]), np.array([0.3, 0.1, 0.2]), height=1.3, smoothing=0.4, noise=0.2)


def table(rows, frequency=2):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, 3)).astype(np.float32)
    return x, np.sin(frequency * x[:, 0]) * x[:, 2] + x[:, 1] + 0.1 * rng.normal(size=rows)


def solver(kernel=KERNEL):
    return Solver.of(kernel, Gaussian(None, 0.0, 1.0), np.zeros(3, np.float32), np.ones(3))


def latents(solved, solver, x):
    z = solver.metric(x)
    function = LatentFunction(solved.trend, solved.intercept, solved.local, lambda latents: latents[:, 0])
    return function(x, solved.activation.combine(z, solved.coefficients))


def test_the_gradient_is_that_of_the_marginal_likelihood():
    x, y = table(40)
    x = x.astype(float)

    def loss(logs):
        radial, additive, (height, smoothing, deviation) = np.split(np.exp(logs), 3)
        covariance = evidence_kernel(x, x, EvidenceKernel(radial, additive, height, smoothing, 0))
        return -multivariate_normal(cov=covariance + deviation**2 * np.eye(40)).logpdf(y)

    logs = np.log([*KERNEL.radial, *KERNEL.additive, KERNEL.height, KERNEL.smoothing, KERNEL.noise**0.5])
    expected = [(loss(logs + step) - loss(logs - step)) / 2e-5 for step in 1e-5 * np.eye(9)]
    slopes, _, _ = BlockKernel(x, KERNEL).gradient(
        Sites(y[:, None], np.full(40, KERNEL.noise), np.ones(40)), np.zeros(1)
    )
    assert_allclose(np.concatenate(slopes), expected, rtol=1e-4)


def test_a_site_gives_the_mean_and_variance_that_the_probit_gives():
    mean, variance, grid = 0.4, 1.5, np.linspace(-15, 15, 30001)
    density = norm.pdf(grid, mean, variance**0.5) * norm.cdf(-grid)
    expected = np.average(grid, weights=density)
    site = Probit(np.zeros(1)).sites(np.array([[1.0, 0]]), np.array([[mean]]), np.array([variance]), 0)
    precision = 1 / variance + 1 / site.noise[0]
    assert_allclose((mean / variance + site.responses[0, 0] / site.noise[0]) / precision, expected)
    assert_allclose(1 / precision, np.average((grid - expected) ** 2, weights=density))


@pytest.mark.parametrize("kind", ["exact", "every row a centre"])
def test_a_solve_and_its_left_out_rows_equal_a_gaussian_process_refitted(kind):
    x, y = table(60)
    weights, own = np.random.default_rng(1).uniform(0.5, 2, 50), solver()
    masses = soft_labels(y[:50]) * weights[:, None]
    solved = own.exact(x[:50], masses) if kind == "exact" else own.on_centres(x[:50], masses, np.arange(50))

    def refit(rows, at):
        covariance = evidence_kernel(x[rows], x[rows], KERNEL) + np.diag(KERNEL.noise / weights[rows])
        return evidence_kernel(x[at], x[rows], KERNEL) @ np.linalg.solve(covariance, y[rows])

    assert_allclose(latents(solved, own, x[50:]), refit(np.arange(50), np.arange(50, 60)), atol=2e-3)
    assert_allclose(solved.mean, [refit(np.delete(np.arange(50), row), [row]) for row in range(50)], atol=2e-3)


def test_local_solves_recover_what_few_centres_miss(monkeypatch):
    monkeypatch.setattr(posterior, "_CELL_ROWS", 300)
    x, y = table(2500, frequency=4)
    own = solver(replace(KERNEL, radial=np.array([4.0, 0.05, 0.3]), smoothing=2.0, noise=0.02))
    masses = soft_labels(y[:2000])
    coarse = own.on_centres(x[:2000], masses, np.arange(20))
    fine = own.with_local_solves(x[:2000], masses, coarse)
    before, after = (np.std(latents(solved, own, x[2000:]) - y[2000:]) for solved in (coarse, fine))
    assert after < before / 2
    assert np.std(fine.mean[:, 0] - y[:2000]) == pytest.approx(after, rel=0.25)


def test_a_partition_shares_the_rows_out_equally():
    x, _ = table(1000)
    assert np.bincount(Partition.fit(x, 200)(x)).tolist() == [125] * 8
