import math

import numpy as np
import pytest
from sklearn.utils.estimator_checks import check_estimator

from nikcore import Realization, Skeleton, bounded_width, compositional_kernel, relu_width
from nikcore.compositional import realization

from .reference import SKELETONS

ROWS = np.random.default_rng(0).normal(size=(30, 12))


def kernel_errors(skeleton, X, width, seed):
    features = Realization(skeleton, width, random_state=seed).fit_transform(X)
    return features @ features.T - compositional_kernel(skeleton, X)


@pytest.mark.parametrize("name", ["dense", "conv2d", "mixed"])
def test_the_error_falls_as_the_root_of_the_width(name):
    widths = [32, 64, 128, 256, 512]
    errors = [
        math.sqrt(np.mean([kernel_errors(SKELETONS[name], ROWS, width, seed) ** 2 for seed in range(64)]))
        for width in widths
    ]
    assert -0.6 < np.polyfit(np.log(widths), np.log(errors), 1)[0] < -0.4


def test_an_all_zero_row_has_the_kernel_that_the_network_gives_it():
    X = np.vstack([ROWS[:3], np.zeros((2, 12))])
    assert np.abs(kernel_errors(Skeleton.fully_connected(1), X, 50_000, seed=0)).max() < 0.04


def test_weights_drawn_again_and_rows_in_blocks_give_the_same_features(monkeypatch):
    expected = Realization(SKELETONS["mixed"], 32, random_state=0).fit_transform(ROWS)
    monkeypatch.setattr(realization, "_STORED_WEIGHTS", 0)
    monkeypatch.setattr(realization, "_LIVE_ACTIVATIONS", 500)
    np.testing.assert_allclose(Realization(SKELETONS["mixed"], 32, random_state=0).fit_transform(ROWS), expected)
    assert not np.allclose(Realization(SKELETONS["mixed"], 32, random_state=1).fit_transform(ROWS), expected)


def test_it_is_a_scikit_learn_transformer():
    check_estimator(Realization(width=16), on_skip=None)


def test_the_bounds_are_the_theorems_formulas():
    assert relu_width(Skeleton.fully_connected(3), 0.1, 0.05, constant=2) == math.ceil(2 * 9 * math.log(60) / 0.01)
    sine = Skeleton.fully_connected(2, "sine")
    c = 1 / math.sqrt((1 - math.exp(-2)) / 2)
    assert bounded_width(sine, 0.1, 0.05) == pytest.approx((4 * c**4) ** 3 * math.log(320) / 0.01, rel=1e-4)
    assert bounded_width(sine, 0.1, 0.05, c=1) == math.ceil(64 * math.log(320) / 0.01)


@pytest.mark.parametrize("activation", ["relu", "step", "identity", "exponential", lambda x: np.clip(x, -1, 1)])
def test_theorem_2_refuses_activations_that_are_not_c_bounded(activation):
    with pytest.raises(ValueError, match="bounded, twice differentiable"):
        bounded_width(Skeleton.fully_connected(1, activation), 0.1, 0.05)


def test_theorem_3_refuses_other_activations_and_impossible_odds():
    with pytest.raises(ValueError, match="relu alone"):
        relu_width(SKELETONS["mixed"], 0.1, 0.05)
    with pytest.raises(ValueError, match="0 < delta < 1"):
        relu_width(SKELETONS["dense"], 0.1, 2)
