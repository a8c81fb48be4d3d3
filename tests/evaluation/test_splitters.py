"""What each splitter keeps apart."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nikflows.data.dataset import load_dataset
from nikflows.data.given_test import with_test_rows
from nikflows.data.options import ReadOptions
from nikflows.errors import InputError
from nikflows.evaluation.splitters import folds_of, inner_folds, splitter_for


def table(days, **options):
    random = np.random.default_rng(0)
    days = random.permutation(days)
    frame = pd.DataFrame({"x": random.normal(size=len(days)), "customer": random.integers(0, 12, len(days))})
    frame["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D")
    frame["label"] = np.where(pd.Series(days).groupby(days).cumcount() % 2, "a", "b")
    return load_dataset(frame, ReadOptions(**options))


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.lists(st.integers(2, 60), min_size=5, max_size=12))
def test_time_trains_on_the_past_and_cuts_no_instant(sizes):
    dataset = table(np.repeat(np.arange(len(sizes)), sizes), time="day")
    folds, times = folds_of(dataset, 4, 0), dataset.times
    for fold in folds:
        assert fold.train.tolist() == np.flatnonzero(times < times[fold.test].min()).tolist()
        assert np.isin(times, times[fold.test]).sum() == len(fold.test)
    assert sorted(np.concatenate([folds[0].train, *(fold.test for fold in folds)])) == list(range(len(times)))


def test_periods_are_even():
    assert [len(fold.test) for fold in folds_of(table(np.arange(200) // 2, time="day"), 4, 0)] == [40] * 4


def test_time_and_groups_together_keep_both_apart():
    dataset = table(np.arange(400) // 2, time="day", group="customer")
    splitter = splitter_for(dataset, 3, 0)
    outer = splitter.split(dataset)
    inner = inner_folds(dataset, outer[-1], 0)
    for fold in [*outer, *inner]:
        assert dataset.times[fold.train].max() < dataset.times[fold.test].min()
        assert set(dataset.groups[fold.train]).isdisjoint(dataset.groups[fold.test])
    assert set(np.concatenate([[*fold.train, *fold.test] for fold in inner])) <= set(outer[-1].train)
    assert "half of those groups" in splitter.warnings(dataset)[0]


def test_too_few_times_are_refused():
    with pytest.raises(InputError, match="Use --folds 3 or fewer"):
        splitter_for(table(np.arange(40) % 4, time="day"), 4, 0)


def test_a_test_file_is_one_fold():
    frame = pd.DataFrame({"x": np.sin(np.arange(30.0)), "label": ["a", "b"] * 15})
    dataset = with_test_rows(load_dataset(frame[:20]), frame[20:], ReadOptions())
    (fold,) = folds_of(dataset, 10, 0)
    assert (fold.train.tolist(), fold.test.tolist()) == (list(range(20)), list(range(20, 30)))
