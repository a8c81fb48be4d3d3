"""New groups and later rows."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GroupKFold, cross_validate

from nikcore import WhitenedNetwork, WhitenedRegressor
from nikcore.blocks.rows import Rows
from nikcore.whitened import training
from nikcore.whitened.problem import Problem


def shops(count, size, seed):
    """Two columns describe a shop, and so name it. Its level is its own, and no column explains it."""
    rng, shop = np.random.default_rng(seed), np.arange(count).repeat(size)
    X = np.c_[rng.normal(size=len(shop)), rng.normal(size=(count, 2))[shop]]
    return X, X[:, 0] + rng.normal(size=count)[shop] + 0.2 * rng.normal(size=len(shop)), shop


def coverage(net, X, y):
    lower, upper = net.predict_interval(X, 0.9)
    return np.mean((lower <= y) & (y <= upper))


def problem_of(groups=None, times=None):
    context = np.column_stack([np.full(600, np.nan) if each is None else each for each in (groups, times)])
    rng = np.random.default_rng(0)
    rows = Rows.from_arrays(rng.normal(size=(600, 2)), rng.normal(size=600), 1, np.ones(600), context)
    rows = Rows(**vars(rows) | {"group_sizes": None if groups is None else np.bincount(groups)})
    return Problem.gather(rows, None, None, 3000, False, rng)


@pytest.mark.parametrize("with_groups", [False, True])
@pytest.mark.parametrize("with_times", [False, True])
def test_no_tested_row_shares_a_group_with_its_fit_or_comes_before_its_end(with_groups, with_times):
    problem = problem_of(np.arange(600) % 25 if with_groups else None, np.arange(600) // 20 if with_times else None)
    train, validation = problem.train, problem.validation
    assert bool(validation.splits) == (with_groups or with_times)
    parts = validation.parts(train.x, train.groups, train.times)
    sees = validation.parts.visible[np.ix_(parts, parts)] > 0
    assert not sees.diagonal().any()
    for left_out, tested, calibrates in validation.splits:
        assert left_out[tested].all()
        assert not with_groups or not set(train.groups[tested]) & set(train.groups[~left_out])
        assert not with_times or not set(train.times[tested]) & set(train.times[~left_out])
        assert not with_times or (train.times[tested].min() > train.times[~left_out].max()) == calibrates
    assert all(split.calibrates for split in problem.calibrating.validation.splits)
    assert not with_groups or not (sees & (train.groups[:, None] == train.groups)).any()
    assert not with_times or not (sees & (train.times[:, None] <= train.times)).any()


def test_intervals_and_errors_hold_for_new_groups():
    (new, truth, _), told = shops(2000, 1, 99), []
    for seed in range(5):
        X, y, shop = shops(60, 12, seed)
        told.append(WhitenedRegressor(max_layers=2, random_state=0).fit(X, y, groups=shop))
        assert np.std(told[-1].predict(new) - truth) < 1.1
    assert 0.88 < np.mean([coverage(net, new, truth) for net in told]) < 0.94
    assert coverage(WhitenedRegressor(max_layers=2, random_state=0).fit(X, y), new, truth) < 0.7


def test_a_label_that_belongs_to_the_group_gives_no_confidence():
    (X, _, shop), rng = shops(60, 10, 0), np.random.default_rng(0)
    frame = pd.DataFrame(X).rename(columns=str).assign(street=[f"s{code}" for code in shop])
    net = WhitenedNetwork(random_state=0).fit(frame, rng.integers(0, 2, 60)[shop], groups=shop)
    assert net.layers_[-1].held_out_accuracy < 0.68
    assert np.abs(net.predict_proba(frame) - 0.5).mean() < 0.15


def sales(days, trend, walk, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"price": rng.normal(size=days), "day": pd.date_range("2020-01-01", periods=days, tz="UTC")})
    return frame, frame["price"].to_numpy() + trend * np.arange(days) + np.cumsum(
        walk * rng.normal(size=days)
    ) + 0.3 * rng.normal(size=days)


def test_a_trend_that_has_held_goes_on_and_one_that_has_ended_does_not():
    X, y = sales(800, 0.01, 0)
    net = WhitenedRegressor(random_state=0).fit(X[:600], y[:600], times=X["day"][:600])
    assert abs(np.mean(net.predict(X[700:]) - y[700:])) < 0.3
    y -= 0.01 * np.arange(-200, 600).clip(0)
    net = WhitenedRegressor(random_state=0).fit(X[:600], y[:600], times=X["day"][:600])
    assert abs(np.mean(net.predict(X[700:]) - y[700:])) < 0.2


def test_a_straight_trend_is_not_bent_past_the_last_row():
    rng, day = np.random.default_rng(0), np.arange(900.0)
    X = np.column_stack([day, rng.normal(size=900)])
    y = day / 90 + X[:, 1] + 0.1 * rng.normal(size=900)
    net = WhitenedRegressor(max_layers=1, random_state=0).fit(X[:600], y[:600], times=day[:600])
    # The trend adds 3.3 over these rows.
    assert abs(np.mean(net.predict(X[850:]) - y[850:])) < 0.3


def test_intervals_widen_with_time_and_cover_a_wandering_level():
    covered = []
    for seed in range(6):
        X, y = sales(500, 0, 0.1, seed)
        net = WhitenedRegressor(max_layers=1, random_state=0).fit(X[:400], y[:400], times=X["day"][:400])
        covered.append(coverage(net, X[400:], y[400:]))
        assert (np.diff(np.diff(net.predict_interval(X[400:].assign(price=0.0)), axis=0)[0][::33]) > 0).all()
    assert np.mean(covered) > 0.8


def test_times_that_are_no_column_give_new_rows_the_latest_level():
    X, y = sales(600, 0, 0)
    y += 3 * (np.arange(600) > 250)
    net = WhitenedRegressor(random_state=0).fit(X[["price"]][:500], y[:500], times=X["day"][:500].astype(str))
    assert abs(np.mean(net.predict(X[["price"]][500:]) - y[500:])) < 0.3
    assert net.feature_importances_.tolist() == [1]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"groups": [1, 2]}, "groups must hold one value for each of the 30 rows"),
        ({"times": "day"}, "times must hold one value .* got 'day'"),
        ({"groups": ["a", "b", None] * 10}, "groups is empty .* 10 of 30 rows, first at position 2"),
        ({"times": pd.to_datetime(["2020-01-01", None] * 15)}, "times is empty .* position 1"),
        ({"times": [np.inf, *range(29)]}, "times is empty or infinite"),
        ({"times": ["soon", "late"] * 15}, "numbers or dates, .* 'soon'"),
        ({"groups": ["a"] * 30}, "a single group"),
        ({"groups": [0] * 29 + [1], "sample_weight": [1] * 29 + [0]}, "a single group"),
        ({"times": np.full(30, np.datetime64("2020-01-01"))}, "a single instant"),
    ],
)
def test_bad_groups_and_times_are_refused(given, message):
    with pytest.raises(ValueError, match=message):
        WhitenedRegressor().fit(*shops(10, 3, 0)[:2], **given)


@pytest.mark.parametrize("estimator", [WhitenedNetwork, WhitenedRegressor])
@pytest.mark.parametrize("names", [["groups"], ["times"], ["groups", "times"]])
def test_two_groups_or_two_instants_are_enough(estimator, names):
    X, y, half = shops(2, 20, 0)
    y = X[:, 0] > 0 if estimator is WhitenedNetwork else X[:, 0]
    assert (
        estimator(max_layers=2, random_state=0).fit(X[:, :1], y, **dict.fromkeys(names, half)).score(X[:, :1], y) > 0.8
    )


def test_scikit_learn_routes_groups_and_times():
    X, y, shop = shops(20, 6, 0)
    beside, folds = {"groups": shop, "times": np.arange(120) % 6}, GroupKFold(2)
    with sklearn.config_context(enable_metadata_routing=True):
        net = WhitenedRegressor(max_layers=1, random_state=0).set_fit_request(groups=True, times=True)
        routed = cross_validate(net, X, y, cv=folds, params=beside, return_estimator=True)["estimator"][0]
    rows = next(folds.split(X, y, shop))[0]
    direct = net.fit(X[rows], y[rows], **{name: values[rows] for name, values in beside.items()})
    assert_array_equal(routed.predict(X), direct.predict(X))


def test_groups_and_times_go_through_the_pass_over_all_rows_in_memory_and_on_dask(monkeypatch):
    da = pytest.importorskip("dask.array")
    monkeypatch.setattr(training, "SAMPLE_ROWS", 600)
    (X, y, shop), (new, truth, _) = shops(200, 15, 0), shops(500, 1, 1)
    arrays = (X, y, None, shop, np.arange(3000) % 15)
    chunked = [each if each is None else da.from_array(each, 750) for each in arrays]
    plain, on_dask = (
        WhitenedRegressor(width=60, max_layers=1, random_state=0).fit(*each) for each in (arrays, chunked)
    )
    assert np.std(plain.predict(new) - truth) < 1.1
    assert_allclose(on_dask.predict(new), plain.predict(new), atol=0.01)
