import numpy as np
import pytest

from nikcore.hsic import Labels
from nikcore.layerwise.bandwidth import best_sigma, pair_histogram, pair_weights

from . import reference
from .tables import blobs


def histogram(z, y, objective="hsic"):
    labels = Labels(np.bincount(y), np.ones(y.max() + 1))
    return pair_histogram(reference.pair_distances(z, z), y, pair_weights(labels, objective))


@pytest.mark.parametrize("unit", [1e-4, 1, 1e5])
@pytest.mark.parametrize("objective", ["hsic", "separation"])
def test_sigma_is_the_top_of_the_dense_objective(objective, unit):
    z, y = blobs(90, shares=[0.6, 0.3, 0.1])
    z *= unit
    sigmas = unit * np.geomspace(0.3, 10, 300)
    dense = [getattr(reference, objective)(reference.kernel(z, z, sigma), y) for sigma in sigmas]
    assert best_sigma(histogram(z, y, objective)) == pytest.approx(sigmas[np.argmax(dense)], rel=0.02)


def test_the_slope_is_the_derivative_in_log_sigma():
    binned = histogram(*blobs(60))
    above, below = (binned.value_and_slope(0.2 + step)[0] for step in (1e-6, -1e-6))
    assert binned.value_and_slope(0.2)[1] == pytest.approx((above - below) / 2e-6, rel=1e-6)


def test_collapsed_classes_get_the_widest_sigma_that_separates_them():
    y = np.repeat([0, 1], [50, 5])
    assert 0.1 < best_sigma(histogram(y[:, None].astype(float), y)) < 0.3


def test_rows_that_all_coincide_get_a_usable_sigma():
    assert best_sigma(histogram(np.zeros((6, 2)), np.repeat([0, 1], 3))) == 1
