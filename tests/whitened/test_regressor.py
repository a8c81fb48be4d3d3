"""Numbers and their intervals, on generated tables whose truth is known."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import r2_score

from nikcore import WhitenedRegressor
from nikcore.storage.state import export_network, restore_network
from nikcore.whitened import training


def table(rows, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (rows, 4))
    return rng, X, np.sin(3 * X[:, 0]) + X[:, 1] * X[:, 2]


def fit(X, y, **params):
    return WhitenedRegressor(random_state=0, **params).fit(X, y)


@pytest.mark.parametrize("kind", ["plain", "skewed", "heavy tails", "counts with zeros", "nearly constant"])
def test_it_finds_the_mean_of_awkward_targets(kind):
    rng, X, signal = table(1500)
    noise = 0.3 * rng.normal(size=1500)
    y, mean = {
        "plain": (signal + noise, signal),
        "skewed": (np.exp(2 * signal + noise), np.exp(2 * signal + 0.045)),
        "heavy tails": (signal + 0.2 * rng.standard_t(2, 1500), signal),
        "counts with zeros": (rng.poisson(np.exp(2 * signal - 1)), np.exp(2 * signal - 1)),
        "nearly constant": (1e9 + 1e-3 * (signal + noise), 1e9 + 1e-3 * signal),
    }[kind]
    assert r2_score(mean[500:], fit(X[:500], y[:500]).predict(X[500:])) > 0.88


@pytest.mark.parametrize("width", [3000, 300])
def test_intervals_cover_as_asked_and_widen_with_the_noise(width):
    rng, X, signal = table(5000)
    noisy = X[:, 3] > 0
    y = signal + np.where(noisy, 1.0, 0.1) * rng.normal(size=5000)
    net = fit(X[:1000], y[:1000], width=width)
    for coverage in (0.5, 0.9):
        lower, upper = net.predict_interval(X[1000:], coverage)
        assert np.mean((lower <= y[1000:]) & (y[1000:] <= upper)) == pytest.approx(coverage, abs=0.04)
    widths = upper - lower
    assert widths[noisy[1000:]].mean() > 3 * widths[~noisy[1000:]].mean()


def test_intervals_stay_honest_where_a_metric_could_learn_the_noise():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(2150, 60)), rng.normal(size=2150)
    lower, upper = fit(X[:150], y[:150]).predict_interval(X[150:], 0.9)
    assert np.mean((lower <= y[150:]) & (y[150:] <= upper)) > 0.85


@pytest.mark.parametrize(
    ("y", "message"),
    [(np.full(30, 4.5), "4.5 on every row"), (np.r_[np.nan, np.arange(29)], "NaN"), (np.r_[np.inf, 1:30], "infinit")],
)
def test_a_target_that_cannot_be_learned_is_refused(y, message):
    with pytest.raises(ValueError, match=message):
        fit(table(30)[1], y)


@pytest.mark.parametrize(("coverage", "message"), [(1, "between 0 and 1"), (0.99, "at least 199 rows")])
def test_a_coverage_that_cannot_be_met_is_refused(coverage, message):
    _, X, y = table(30)
    with pytest.raises(ValueError, match=message):
        fit(X, y).predict_interval(X, coverage)


def test_a_restored_regressor_gives_the_same_numbers_and_intervals():
    rng, X, signal = table(300)
    frame = pd.DataFrame(X).mask(X > 0.9).rename(columns=str).assign(shop=rng.integers(0, 40, 300).astype(str))
    net = fit(frame, np.exp(2 * signal), width=60)
    header, arrays = export_network(net)
    restored = restore_network(json.loads(json.dumps(header, allow_nan=False)), arrays)
    assert_array_equal(restored.predict(frame), net.predict(frame))
    assert_array_equal(restored.predict_interval(frame), net.predict_interval(frame))


def test_rows_beyond_the_sample_help_in_memory_and_on_dask(monkeypatch):
    dd = pytest.importorskip("dask.dataframe")
    monkeypatch.setattr(training, "SAMPLE_ROWS", 500)
    rng, X, signal = table(12_000)
    shop = rng.integers(0, 30, 12_000)
    frame = pd.DataFrame(X).rename(columns=str).assign(shop=shop.astype(str))
    y = pd.Series(signal + (mean := shop % 2) + rng.normal(size=12_000))
    sources = [(frame[:500], y[:500]), (frame, y), (dd.from_pandas(frame, 3), dd.from_pandas(y, 3))]
    few, plain, chunked = (fit(*source, width=240).predict(frame[-1000:]) for source in sources)
    errors = [np.std(predicted - (signal + mean)[-1000:]) for predicted in (few, plain)]
    assert errors[1] < 0.75 * errors[0]
    assert_allclose(chunked, plain, atol=0.02)


@pytest.mark.filterwarnings("error", "ignore:The target is wild")
@pytest.mark.parametrize("sign", [1, -1])
def test_one_row_alone_on_its_side_of_the_mean_can_be_fitted(sign):
    _, X, y = table(1000)
    y[0] = sign * 1e9
    assert all(0 <= report.H <= 1 for report in fit(X, y, width=120, max_layers=3).history_)
