import numpy as np
from numpy.testing import assert_allclose
from scipy.linalg import fractional_matrix_power

from nikcore.whitened.metric import Metric

GRADIENTS = np.random.default_rng(0).normal(size=(50, 5)) @ np.triu(np.ones((5, 5)))


def test_the_metric_is_a_power_of_the_gradient_outer_product():
    outer, linear = GRADIENTS.T @ GRADIENTS, Metric.of_directions(GRADIENTS)(np.eye(5))
    assert_allclose(linear @ linear.T, fractional_matrix_power(outer / np.linalg.norm(outer, 2), 0.7), atol=1e-5)


def test_rescaling_weighs_the_outputs_and_drops_those_without_weight():
    factors = np.array([2.0, 0, 1, 0, 3])
    for metric in (Metric.of_directions(GRADIENTS), Metric.of_columns(GRADIENTS)):
        assert_allclose(metric.rescaled(factors)(GRADIENTS), (metric(GRADIENTS) * factors)[:, [0, 2, 4]], atol=1e-5)
