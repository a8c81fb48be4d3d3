import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import multivariate_normal

from nikcore.whitened.activation import Activation
from nikcore.whitened.evidence import Prior, Terms
from nikcore.whitened.kernels import Covariance, Kernel
from nikcore.whitened.likelihoods import Sites

from .reference import covariance, posterior_mean, radial, within_groups

KERNEL = Kernel(np.array([0.5, 0.2, 1.0]), np.array([0.3, 0.1, 0.2]), 1.3, 0.4, 0.2, 0.3, 0.15)
RNG = np.random.default_rng(0)
X, Y, GROUPS = RNG.normal(size=(40, 3)), RNG.normal(size=40), RNG.integers(0, 8, 40)


def minus_log_likelihood(kernel, groups):
    matrix = covariance(X, X, kernel) + (0 if groups is None else within_groups(X, groups, kernel))
    return -multivariate_normal(cov=matrix + kernel.noise * np.eye(40)).logpdf(Y)


def gradient(kernel, groups):
    return Covariance(kernel, X, X, groups).gradient(Sites(Y[:, None], np.full(40, kernel.noise), np.ones(40)))


def differences(function, at):
    return [(function(at + step) - function(at - step)) / 2e-5 for step in 1e-5 * np.eye(len(at))]


@pytest.mark.parametrize("groups", [None, GROUPS])
def test_each_terms_gradient_is_that_of_the_marginal_likelihood(groups):
    def loss(logs):
        return minus_log_likelihood(Kernel(np.exp(logs[:3]), np.exp(logs[3:6]), *np.exp(logs[6:])), groups)

    expected = differences(loss, np.log(np.hstack(list(vars(KERNEL).values()))))
    assert_allclose(np.hstack(list(vars(gradient(KERNEL, groups)[0]).values())), expected, atol=1e-5)


def test_coordinates_that_share_a_term_add_up_their_gradients():
    terms = Terms.of([(np.array([0, 1, 1]), 1.5), (np.array([0, 1, 2]), 1.0)], np.full(3, 0.2))
    prior, theta = Prior(terms, terms, 3.0), np.random.default_rng(1).normal(0, 0.3, 17)
    expected = differences(lambda at: minus_log_likelihood(prior.kernel(at), GROUPS), theta)
    assert_allclose(prior.gradient(gradient(prior.kernel(theta), GROUPS)[0], True)[:13], expected[:13], atol=1e-5)


def test_a_blocks_cavity_is_the_process_refitted_without_each_row():
    expected = [posterior_mean(np.delete(X, i, 0), np.delete(Y, i), X[[i]], KERNEL)[0] for i in range(40)]
    assert_allclose(gradient(KERNEL, None)[1].mean[:, 0], expected, atol=1e-6)


@pytest.mark.parametrize(("smoothing", "tolerance"), [(0.03, 1e-5), (2.0, 1e-5), (30.0, 0.015)])
def test_the_activation_is_the_radial_term_and_ends_as_the_gaussian(smoothing, tolerance):
    kernel = Kernel(np.ones(3), np.zeros(3), 1, smoothing, 0)
    activation = Activation.of(X, smoothing)
    assert_allclose(activation(X), radial(X, X, kernel), atol=tolerance)
    assert_allclose(activation.among(X[None])[0], activation(X), atol=1e-5)
