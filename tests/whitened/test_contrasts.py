"""Differences and ratios of correlated columns."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import spearmanr

from nikcore import WhitenedNetwork
from nikcore.whitened.contrasts import Contrasts


def accounts(rows, seed=0):
    """Gross and net differ by a small fee, and both have a long tail. Two more columns are noise."""
    rng = np.random.default_rng(seed)
    gross, fee = rng.lognormal(3, 1.5, rows), rng.uniform(0, 0.2, rows)
    return np.column_stack([rng.normal(size=rows), gross, rng.normal(size=rows), gross - fee]), fee


def contrasts_of(x, y):
    return Contrasts.fit(x, np.eye(2)[y.astype(int)], np.ones(len(y)))


def test_the_network_learns_a_label_that_follows_a_small_difference():
    x, fee = accounts(2500)
    net = WhitenedNetwork(random_state=0).fit(x[:500], fee[:500] > 0.1)
    assert net.score(x[500:], fee[500:] > 0.1) > 0.9
    assert net.feature_importances_[[1, 3]] == pytest.approx([0.5, 0.5], abs=0.1)


def test_a_ratio_is_chosen_where_the_label_follows_it():
    rng = np.random.default_rng(0)
    rooms, share = rng.lognormal(3, 1.5, 1000), rng.uniform(0.2, 0.3, 1000)
    x = np.column_stack([rooms, rooms * share])
    found = contrasts_of(x, share > 0.28)
    assert found.is_ratio.tolist() == [True]
    assert abs(spearmanr(found(x)[:, 0], share).statistic) == pytest.approx(1)


def test_labels_that_ignore_the_difference_seldom_get_one():
    found = []
    for seed in range(40):
        x, _ = accounts(400, seed)
        found.append(contrasts_of(x, x[:, 0] + np.random.default_rng(seed + 100).normal(size=400) > 0))
    assert sum(each is not None for each in found) <= 4


def test_the_rounding_between_two_units_of_one_amount_is_no_contrast():
    metres = np.random.default_rng(0).lognormal(0, 2, 2000)
    assert contrasts_of(np.column_stack([metres, metres / 0.3048]), np.sin(3 * np.log(metres)) > 0) is None


@pytest.mark.parametrize("units", [[1, 1e-100, 1, 1e100], [1, -3, 1, 7]])
def test_units_change_nothing(units):
    x, fee = accounts(600)
    plain, scaled = contrasts_of(x, fee > 0.1), contrasts_of(x * units, fee > 0.1)
    assert_array_equal(plain.pairs, [[1], [3]])
    assert_array_equal(scaled.pairs, plain.pairs)
    assert_allclose(np.abs(scaled(x * units)), np.abs(plain(x)), atol=1)


def test_a_pattern_that_distances_see_gets_no_contrast():
    rng = np.random.default_rng(0)
    a = rng.normal(size=3000)
    b = a + 0.8 * rng.normal(size=3000)
    assert contrasts_of(np.column_stack([a, b]), (a - b) ** 2 + 0.5 * rng.normal(size=3000) > 0.6) is None
