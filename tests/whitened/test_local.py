"""The local layer finds what near rows share, and stays out where they share nothing."""

import numpy as np
import pytest
from sklearn.metrics import r2_score

from nikcore import WhitenedNetwork, WhitenedRegressor
from nikcore.whitened import training
from nikcore.whitened.cells import Partition


def days(rows, level):
    """Each of 200 days has a level of its own, beside a smooth trend in another column."""
    rng = np.random.default_rng(0)
    day, others = rng.integers(0, 200, rows), rng.normal(size=(rows, 3))
    mean = others[:, 0] + level * rng.normal(size=200)[day]
    return np.column_stack([others, day]), mean, mean + 0.3 * rng.normal(size=rows)


def test_a_partition_shares_the_rows_out_equally():
    z = np.random.default_rng(0).normal(size=(800, 3))
    assert np.bincount(Partition.fit(z, 150)(z)).tolist() == [100] * 8


@pytest.mark.parametrize("estimator", [WhitenedRegressor, WhitenedNetwork])
@pytest.mark.parametrize("pool_rows", [3000, 2000])
def test_it_finds_each_days_level_and_its_estimate_is_honest(estimator, pool_rows, monkeypatch):
    monkeypatch.setattr(training, "SAMPLE_ROWS", pool_rows)
    X, mean, y = days(5000, 0.4)
    is_number = estimator is WhitenedRegressor
    best = r2_score(y[3000:], mean[3000:]) if is_number else np.mean(((y > 0) == (mean > 0))[3000:])
    y = y if is_number else y > 0
    net = estimator(width=300, max_layers=1, random_state=0).fit(X[:3000], y[:3000])
    score, last = net.score(X[3000:], y[3000:]), net.layers_[-1]
    assert (last.held_out_accuracy or 1 - last.blend_error) == pytest.approx(score, abs=0.04)
    net.stack_ = net.stack_[:-1]
    assert best - score < 0.7 * (best - net.score(X[3000:], y[3000:]))


def test_it_is_refused_where_near_rows_share_nothing():
    X, _, y = days(3000, 0)
    net = WhitenedRegressor(width=300, max_layers=3, random_state=0).fit(X, y)
    assert [report.kept for report in net.history_ if report.kind == "local"] == [False]
