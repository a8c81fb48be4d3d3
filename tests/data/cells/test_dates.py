"""Columns of dates, however they were saved."""

import numpy as np
import pandas as pd
import pytest

from nikflows.data.dataset import load_dataset
from nikflows.data.options import ReadOptions
from tests.data.samples import column_file, framed, warned
from tests.models.conftest import fitted

DAYS = pd.date_range("2023-02-20", periods=24, freq="5D")


SECONDS = DAYS.as_unit("s").asi8


def test_iso_weeks_are_their_mondays(read):
    days = read(column_file(["2025-W01", "2024-W10", "2020-W53-7"])).features["x"]
    assert days.astype(str).tolist() == ["2024-12-30", "2024-03-04", "2021-01-03"]


@pytest.mark.parametrize("form", ["{d}.{m}.{y}", "{m}/{d}/{y}", "{y}-{m}-{d}T00:00:00Z"])
def test_an_open_end_is_a_date(read, form):
    days = ["2024-01-25", "2023-02-01", "9999-12-31", "0001-01-01"]
    cells = [form.format(y=day[:4], m=day[5:7], d=day[8:]) for day in days]
    np.testing.assert_array_equal(read(column_file(cells)).features["x"], np.array(days, "datetime64[s]"))


@pytest.mark.parametrize("as_text", [False, True])
def test_times_with_no_zone_take_that_of_training_and_a_new_zone_is_said(as_text):
    local = pd.Series(pd.date_range("2025-01-01 08:00", periods=30, freq="7h"))
    naive, zoned = (
        framed(times.astype(str) if as_text else times) for times in (local, local.dt.tz_localize("Asia/Tokyo"))
    )
    model = fitted(zoned, "ws")
    with pytest.warns(UserWarning, match="have no zone"):
        np.testing.assert_array_equal(model.predict_proba(naive), model.predict_proba(zoned))
    with pytest.warns(UserWarning, match="training had none"):
        np.testing.assert_array_equal(*map(fitted(naive, "ws").predict_proba, (naive, zoned)))


def test_numbers_that_could_be_dates_are_named(read):
    assert warned(read(column_file(range(45_000, 45_400, 20))), "'x'", "day counts")
    assert not warned(read(column_file(range(30_000, 60_000, 1500))), "day counts")


@pytest.mark.parametrize(
    ("name", "numbers"),
    [
        ("order_date", SECONDS // 86_400 + 25_569),
        ("x", DAYS.strftime("%Y%m%d").astype(int)),
        ("joined", SECONDS // 86_400 + 25_569),
        ("created_at", SECONDS),
        ("x", SECONDS * 1000),
    ],
)
def test_dates_saved_as_numbers_are_dates(name, numbers):
    table = framed(numbers).rename(columns={"x": name})
    dataset = load_dataset(table, ReadOptions(time=name))
    assert (dataset.features[name].tolist(), dataset.times.tolist()) == (DAYS.tolist(), SECONDS.tolist())
    assert load_dataset(table, ReadOptions(keep=[name])).features[name].tolist() == list(numbers)


@pytest.mark.parametrize(
    ("name", "numbers"),
    [("population", SECONDS), ("sales to date", range(40_000, 42_400, 100)), ("x", range(20230101, 20230150))],
)
def test_amounts_of_their_size_are_not(name, numbers):
    assert load_dataset(framed(numbers).rename(columns={"x": name})).features[name].dtype == float


def test_births_and_dotted_months_in_a_file(read):
    rows = "".join(f"23/05/{45 + at},{at % 12 + 1:02}.2023,{'ab'[at % 2]}\n" for at in range(30))
    features = read("born,month,label\n" + rows).features
    assert features["born"].dt.year.tolist() == list(range(1945, 1975))
    assert features["month"].tolist()[8:10] == [pd.Timestamp("2023-09-01"), pd.Timestamp("2023-10-01")]
