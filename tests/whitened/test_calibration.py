"""Quantiles, the label's range, far rows, and sets for a rare class."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from nikcore import WhitenedNetwork, WhitenedRegressor

RNG = np.random.default_rng(0)
X = RNG.normal(size=(4000, 3))


def fit(y, X=X):
    return WhitenedRegressor(max_layers=2, random_state=0).fit(X[:1000], y[:1000])


def test_quantiles_follow_a_skewed_label_and_never_cross():
    y, levels = X[:, 0] + np.random.default_rng(1).exponential(size=4000), [0.05, 0.25, 0.5, 0.75, 0.95]
    net = fit(y)
    found = net.predict_quantiles(X[1000:], levels)
    assert_allclose((y[1000:, None] <= found).mean(axis=0), levels, atol=0.035)
    assert (np.diff(net.predict_quantiles(np.r_[X, 50 * X], np.linspace(0.01, 0.99, 99))) >= 0).all()
    assert np.mean(found[:, 4] - found[:, 2]) > 2.5 * np.mean(found[:, 2] - found[:, 0])
    assert_array_equal(net.predict_quantiles(X[1000:], levels[::-1]), found[:, ::-1])
    assert_allclose(net.predict_interval(X[1000:], 0.9), found[:, [0, 4]].T)


@pytest.mark.parametrize(("y", "high"), [(X[:, 0].clip(0), np.inf), ((X[:, 0] + 0.5).clip(0, 1), 1)])
def test_a_label_that_is_never_negative_stays_so_and_a_share_stays_a_share(y, high):
    net, rows = fit(y), np.r_[X, 30 * X]
    answers = np.r_[net.predict(rows), *net.predict_interval(rows, 0.98)]
    assert answers.min() == 0
    assert answers.max() == 1 if high == 1 else answers.max() > y.max()


@pytest.mark.parametrize("shift", [[8, 0, 0], [-8, 0, 0], [-1e6, 0, 0], [0, 0, 20], [2, -2, 0]])
def test_intervals_are_wider_far_from_the_training_rows(shift):
    """The first two columns go together, and errors are small where they are low."""
    rows = np.c_[X[:, 0], X[:, 0] + 0.1 * X[:, 1], X[:, 2]]
    net = fit(rows[:, 0] + np.exp(0.6 * rows[:, 0]) * np.random.default_rng(1).normal(size=4000), rows)
    usual, far = (np.median(np.diff(net.predict_interval(rows[1000:] + each), axis=0)) for each in (0, shift))
    assert far > 1.3 * usual


def test_sets_cover_a_rare_class_and_keep_one_with_too_few_rows():
    y = (X[:, 0] + np.random.default_rng(1).normal(size=4000) > 2.1).astype(int)
    y[:3] = 2
    sets = WhitenedNetwork(max_layers=2, random_state=0).fit(X[:1400], y[:1400]).predict_set(X[1400:], 0.9)
    assert sets[y[1400:] == 1, 1].mean() == pytest.approx(0.9, abs=0.07)
    assert sets[y[1400:] == 0, 0].mean() > 0.88
    assert sets[y[1400:] == 0, 1].mean() < 0.45
    assert sets[:, 2].all()
