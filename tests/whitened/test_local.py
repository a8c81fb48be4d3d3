"""The local layer finds what near rows share, and stays out where they share nothing."""

import numpy as np
import pytest

from nikcore import WhitenedNetwork, WhitenedRegressor
from nikcore.whitened import problem
from nikcore.whitened.evidence.local import persistent_columns
from nikcore.whitened.recipe import Recipe


def days(rows, level):
    """Each of 200 days has a level of its own, beside a smooth trend in another column."""
    rng = np.random.default_rng(0)
    day, others = rng.integers(0, 200, rows), rng.normal(size=(rows, 3))
    mean = others[:, 0] + level * rng.normal(size=200)[day]
    return np.column_stack([others, day]), mean, mean + 0.3 * rng.normal(size=rows)


def test_only_the_column_along_which_residuals_persist_is_marked():
    X, _, y = days(3000, 0.3)
    assert persistent_columns(X, (y - X[:, 0])[:, None]).tolist() == [False, False, False, True]


@pytest.mark.parametrize(("estimator", "level"), [(WhitenedRegressor, 0.4), (WhitenedNetwork, 1)])
@pytest.mark.parametrize("pool_rows", [3000, 2000])
def test_it_finds_each_days_level_and_its_estimate_is_honest(estimator, level, pool_rows, monkeypatch):
    monkeypatch.setattr(problem, "POOL_ROWS", pool_rows)
    X, _, y = days(5000, level)
    y = y if estimator is WhitenedRegressor else y > 0
    net, without = (estimator(width=300, max_layers=4, random_state=0) for _ in range(2))
    without._recipe = Recipe(local_layer=False)
    score, plain = (each.fit(X[:3000], y[:3000]).score(X[3000:], y[3000:]) for each in (net, without))
    assert 1 - score < 0.7 * (1 - plain)
    last = net.layers_[-1]
    assert (last.held_out_accuracy or 1 - 2 * last.blend_error) == pytest.approx(score, abs=0.04)


def test_it_is_refused_where_near_rows_share_nothing():
    X, _, y = days(3000, 0)
    net = WhitenedRegressor(width=300, max_layers=3, random_state=0).fit(X, y)
    assert [report.kept for report in net.history_ if report.kind == "local"] == [False]
