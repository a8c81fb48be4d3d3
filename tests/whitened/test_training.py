"""Wild labels, extreme weights and copies."""

import numpy as np
import pytest

from nikcore import WhitenedNetwork, WhitenedRegressor
from nikcore.whitened.training import Targets, weight_cap

RNG = np.random.default_rng(3)
X = RNG.normal(size=(1300, 3))
Y = 50 + X[:, 0] + np.cos(2 * X[:, 1]) + 0.3 * RNG.normal(size=1300)


def fit(estimator, *arguments):
    return estimator(max_layers=2, random_state=0).fit(*arguments)


@pytest.mark.parametrize("slip", [500, -1e12, 1e200])
def test_one_wild_label_is_named_and_spoils_nothing(slip):
    with pytest.warns(UserWarning, match="wild in 1 of 300 rows"):
        net = fit(WhitenedRegressor, X[:300], np.r_[slip, Y[1:300]])
    assert np.std(net.predict(X[300:]) - Y[300:]) < 0.42
    assert np.median(np.diff(net.predict_interval(X[300:]), axis=0)) < 1.6


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(10))
def test_a_long_tail_is_not_wild(seed):
    rng = np.random.default_rng(seed)
    for y in (rng.lognormal(0, 1.5, 2000), rng.lognormal(0, 1, 2000) * (rng.random(2000) < 0.03)):
        assert Targets.of_numbers(y, np.ones(2000), 1).centre == pytest.approx(y.mean())


@pytest.mark.parametrize("weight", [1e-300, 1e-30, 1e8, 1e300])
@pytest.mark.parametrize(("estimator", "y"), [(WhitenedNetwork, Y > 50), (WhitenedRegressor, Y)])
def test_one_extreme_weight_spoils_nothing(estimator, y, weight):
    assert fit(estimator, X[:300], y[:300], np.r_[weight, np.ones(299)]).score(X[300:], y[300:]) > 0.85


def test_only_a_weight_that_outweighs_the_others_is_capped():
    assert weight_cap(np.r_[np.full(30, 50.0), np.ones(70)]) >= 50
    capped = np.minimum(weights := np.r_[1e9, 1e6, np.ones(98)], weight_cap(weights))
    assert capped[0] == capped[1] == pytest.approx(10 * capped.mean())


@pytest.mark.parametrize("copies", [2, 5])
def test_copies_do_not_narrow_the_intervals(copies):
    net = fit(WhitenedRegressor, X[:300].repeat(copies, axis=0), Y[:300].repeat(copies))
    lower, upper = net.predict_interval(X[300:], 0.9)
    assert np.mean((lower <= Y[300:]) & (Y[300:] <= upper)) == pytest.approx(0.9, abs=0.04)
