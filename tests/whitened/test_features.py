"""What a model's centres are, and that they are no training rows."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

from nikcore import WhitenedNetwork, WhitenedRegressor
from nikcore.storage.state import export_network
from nikcore.whitened.features import choose_centres


def test_each_centre_is_the_mean_of_five_rows_that_are_in_no_other():
    centres = choose_centres(
        np.eye(63, dtype=np.float32), np.arange(63), np.ones(63), 12, False, np.random.default_rng(0)
    )
    assert (np.count_nonzero(centres, axis=1) == 5).all()
    assert np.allclose(centres.max(axis=1), 0.2)
    assert np.count_nonzero(centres, axis=0).max() == 1


def test_the_five_are_near_each_other():
    z = (np.arange(20).repeat(5)[:, None] * 10 + np.random.default_rng(0).random((100, 2))).astype(np.float32)
    centres = choose_centres(z, np.arange(100), np.ones(100), 20, False, np.random.default_rng(0))
    assert np.allclose(np.sort(centres, axis=0), z.reshape(20, 5, 2).mean(axis=1))


@pytest.mark.parametrize("estimator", [WhitenedNetwork, WhitenedRegressor])
@pytest.mark.parametrize(("rows", "copies"), [(4, 1), (150, 1), (60, 5)])
def test_no_centre_is_a_training_row_unless_rows_may_be_kept(estimator, rows, copies):
    X = np.random.default_rng(0).normal(size=(rows, 4)).repeat(copies, axis=0)
    y = X[:, 0] > np.median(X[:, 0]) if estimator is WhitenedNetwork else np.sin(3 * X[:, 0]) * X[:, 1]
    for keep_rows in (False, True):
        net = estimator(keep_rows=keep_rows, max_layers=2, random_state=0).fit(X, y)
        for (z, _), weights in zip(net.layer_views(X), net.layer_weights(), strict=True):
            is_row = cdist(weights["centres"], z).min(axis=1) < 1e-5 * z.std()
            assert is_row.all() if keep_rows else not is_row.any()


def test_the_model_keeps_no_rare_level_no_group_and_no_single_value():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"town": ["zyxw"] * 4 + ["a", "b"] * 98, "pay": rng.lognormal(8, 1, 200)})
    groups = [f"clinic{code}" for code in rng.integers(0, 12, 200)]
    header, arrays = export_network(WhitenedRegressor(random_state=0).fit(frame, np.log(frame["pay"]), groups=groups))
    assert "zyxw" not in str(header)
    assert "clinic" not in str(header)
    assert not any(np.isin(frame["pay"], array).any() for array in arrays.values())


def test_a_fit_says_what_keeping_rows_would_gain():
    rng = np.random.default_rng(0)
    x, again = rng.normal(size=(150, 4)), rng.integers(0, 150, 600)
    assert WhitenedNetwork(random_state=0).fit(x[again], rng.integers(0, 2, 150)[again]).rows_gain_ > 0.5
    assert WhitenedRegressor(random_state=0).fit(x, x[:, 0] + rng.normal(size=150)).rows_gain_ < 0.03
