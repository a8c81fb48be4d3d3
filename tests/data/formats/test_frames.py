"""Tables whose columns have types of their own."""

import decimal

import numpy as np
import pandas as pd
import polars
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from nikflows.data.dataset import load_dataset
from nikflows.data.formats.frames import as_pandas
from nikflows.data.formats.reader import open_table
from nikflows.data.options import ReadOptions
from nikflows.data.table import Known
from tests.data.samples import DEPTHS, customers, framed
from tests.models.conftest import fitted


def test_calendar_intervals_are_hours():
    waits = pa.array([pa.MonthDayNano([2, 1, 1800 * 10**9]), None, pa.MonthDayNano([0, 0, 0])])
    table = pa.table({"x": waits, "label": ["a", "b", "a"]})
    np.testing.assert_array_equal(load_dataset(table).features["x"], [1485.5, np.nan, 0])


def test_decimals_are_amounts_though_a_block_has_only_whole_ones(tmp_path):
    for part, cells in enumerate([["1", "20"], ["2.5", "7"]]):
        amounts = pa.array(map(decimal.Decimal, cells), pa.decimal128(38, 9))
        pq.write_table(pa.table({"x": amounts, "label": ["a", "b"]}), tmp_path / f"{part}.parquet")
    assert load_dataset(tmp_path).features["x"].tolist() == [1, 20, 2.5, 7]


def test_a_name_of_two_levels_may_leave_out_an_empty_one():
    frame = framed(DEPTHS).set_axis(pd.MultiIndex.from_tuples([("z", "sum"), ("x", ""), ("y", "first")]), axis=1)
    assert load_dataset(frame, ReadOptions(label="x")).labels.tolist() == DEPTHS


@pytest.mark.parametrize("length", ["M", "Q", "W", "D"])
def test_periods_are_their_first_days(through, length):
    periods = pd.period_range("2024-01-01", periods=6, freq=length)
    assert through(periods).features["x"].tolist() == periods.start_time.tolist()


def test_intervals_are_levels(through):
    bands = pd.IntervalIndex.from_breaks([0, 18, 65]).take([0, 1, 1, 0])
    assert through(bands).features["x"].tolist() == ["(0, 18]", "(18, 65]", "(18, 65]", "(0, 18]"]


def test_cut_ages_with_an_empty_cell():
    bands = load_dataset(framed(pd.cut([5, 30, np.nan, 7], [0, 18, 65]))).features["x"]
    assert bands.dropna().tolist() == ["(0, 18]", "(18, 65]", "(0, 18]"]


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_an_index_whose_numbers_repeat_is_no_feature(kind, tmp_path):
    joined = pd.concat([framed(DEPTHS[:20]), framed(DEPTHS[20:])]).sample(frac=1, random_state=0)
    getattr(joined, f"to_{kind}")(tmp_path / "t")
    assert list(load_dataset(tmp_path / "t").features) == ["z", "x"]


def test_polars_and_arrow_frames_are_predicted_by_column_name():
    table = customers(60)
    model, rows = fitted(table, "ws"), table.iloc[:, -2::-1]
    for frame in (pa.Table.from_pandas(rows), polars.from_pandas(rows)):
        np.testing.assert_array_equal(model.predict_proba(frame), model.predict_proba(table))


def test_polars_and_arrow_frames_read_as_those_of_pandas():
    cells = {"code": [2**60, None, 2**60 + 1, 2**60], "town": ["a", "b", None, "a"], "label": ["x", "y", "x", "y"]}
    expected = load_dataset(pd.DataFrame(cells | {"code": pd.array(cells["code"], "Int64")})).fingerprint
    for frame in (pa.table(cells), polars.DataFrame(cells), polars.DataFrame(cells).cast({"town": polars.Categorical})):
        assert load_dataset(as_pandas(frame)).fingerprint == expected


@pytest.mark.parametrize("stored", [False, True])
def test_a_released_model_gets_the_values_that_it_learnt(stored, tmp_path):
    table = pd.DataFrame({"month": pd.period_range("2020-01", periods=2, freq="M"), "band": pd.interval_range(0, 2)})
    table.to_parquet(tmp_path / "t.parquet")
    block = open_table(tmp_path / "t.parquet" if stored else table, ReadOptions(), Known(reading=1)).whole()
    assert [column[0].as_py() for column in block.columns] == [600, "{'left': 0, 'right': 1}"]
