"""Cells that look like one thing and are another."""

import decimal

import numpy as np
import pandas as pd
import polars
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from nikcore.dates import local_to_utc
from nikflows import InputError, load_model
from nikflows.data.dataset import load_dataset
from nikflows.data.description import describe
from nikflows.data.formats.frames import as_pandas
from nikflows.data.formats.reader import open_table
from nikflows.data.options import ReadOptions
from nikflows.data.table import Known
from tests.data.samples import column_file, customers, warned
from tests.models.conftest import fitted

DEPTHS = np.random.default_rng(0).uniform(1, 9, 40).round(2).tolist()


def framed(cells):
    return pd.DataFrame({"z": np.sin(np.arange(len(cells))), "x": cells, "label": np.arange(len(cells)) % 2})


@pytest.fixture(params=["frame", "csv", "parquet"])
def through(request, tmp_path):
    def read(cells):
        frame, path = framed(cells), tmp_path / f"t.{request.param}"
        if request.param != "frame":
            getattr(frame, f"to_{request.param}")(path, index=False)
        return load_dataset(frame if request.param == "frame" else path)

    return read


def test_durations_are_hours(through):
    hours = [149.5, -1.25, 0.5, np.nan, 2000.0]
    np.testing.assert_array_equal(through(pd.to_timedelta(hours, "h")).features["x"], hours)


def test_calendar_intervals_are_hours():
    waits = pa.array([pa.MonthDayNano([2, 1, 1800 * 10**9]), None, pa.MonthDayNano([0, 0, 0])])
    table = pa.table({"x": waits, "label": ["a", "b", "a"]})
    np.testing.assert_array_equal(load_dataset(table).features["x"], [1485.5, np.nan, 0])


def test_durations_as_others_write_them(read):
    cells = ["1 day, 2:30:00", "3:15:00", "PT1H30M", "P1DT6H", "2h 45m", "P2D", "30m", "3 days", "1200:30:00", "-01:30"]
    assert read(column_file(cells)).features["x"].tolist() == [26.5, 3.25, 1.5, 30, 2.75, 48, 0.5, 72, 1200.5, -1.5]


def test_durations_in_several_units(read):
    cells = ["2 hours, 30 minutes", "1 year 2 mons", "1h15m0.0s", "-2.01:15:00", "1 week and 2 days", "3d5d", "3 mons"]
    np.testing.assert_array_equal(
        read(column_file(cells)).features["x"], [2.5, 10227, 1.25, -49.25, 216, np.nan, 2191.5]
    )


def test_iso_weeks_are_their_mondays(read):
    days = read(column_file(["2025-W01", "2024-W10", "2020-W53-7"])).features["x"]
    assert days.astype(str).tolist() == ["2024-12-30", "2024-03-04", "2021-01-03"]


def test_decimals_are_amounts_though_a_block_has_only_whole_ones(tmp_path):
    for part, cells in enumerate([["1", "20"], ["2.5", "7"]]):
        amounts = pa.array(map(decimal.Decimal, cells), pa.decimal128(38, 9))
        pq.write_table(pa.table({"x": amounts, "label": ["a", "b"]}), tmp_path / f"{part}.parquet")
    assert load_dataset(tmp_path).features["x"].tolist() == [1, 20, 2.5, 7]


@pytest.mark.parametrize("form", ["{d}.{m}.{y}", "{m}/{d}/{y}", "{y}-{m}-{d}T00:00:00Z"])
def test_an_open_end_is_a_date(read, form):
    days = ["2024-01-25", "2023-02-01", "9999-12-31", "0001-01-01"]
    cells = [form.format(y=day[:4], m=day[5:7], d=day[8:]) for day in days]
    np.testing.assert_array_equal(read(column_file(cells)).features["x"], np.array(days, "datetime64[s]"))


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


def test_lists_of_numbers_are_columns(through):
    vectors = np.random.default_rng(0).normal(size=(12, 30)).round(3)
    dataset = through([*vectors[:-1], None])
    vectors[-1] = np.nan
    assert list(dataset.features) == ["z", *(f"x[{at}]" for at in range(30))]
    np.testing.assert_array_equal(dataset.features.iloc[:, 1:], vectors)
    assert [column["name"] for column in describe(dataset)["columns"]] == [*dataset.features, "label"]


def test_pairs_in_brackets_are_lists_and_amounts_in_brackets_are_not(through):
    assert through([(depth, 2 * depth) for depth in DEPTHS]).features["x[0]"].tolist() == DEPTHS
    assert through([f"(1,{at:03}.50)" for at in range(9)]).features["x"].tolist() == [-1000.5 - at for at in range(9)]


@pytest.mark.parametrize("cells", [[list(range(n)) for n in range(1, 9)], [["a", word] for word in "bcdefghi"]])
def test_other_lists_are_named(through, cells):
    assert warned(through(cells), "'x'", "lists", "plain text")


@pytest.mark.parametrize("method", ["ws", "whitened"])
def test_a_model_takes_lists_or_their_columns(method, tmp_path):
    table = framed([[at % 2 + noise, noise, 0] for at, noise in enumerate(np.array(DEPTHS) / 100)])
    fitted(table, method).save(tmp_path / "m.nik")
    model = load_model(tmp_path / "m.nik")
    for rows in (table, table.astype({"x": str}), table.iloc[:, :2].to_numpy(), load_dataset(table).features):
        assert model.predict(rows).tolist() == [0, 1] * 20
    with pytest.raises(InputError, match="'x' should hold a list of 3 numbers"):
        model.predict(framed([[1, 2]]))
    with pytest.raises(InputError, match=r"lacks 1 column that the model needs: 'x'\."):
        model.predict(table[["z"]])


@pytest.mark.parametrize(
    "fills",
    [[-9999], [-8888], [9999, 9999], [-999.9, -999.9], [-3.4e38, -3.4028235e38], [9.96921e36], [-9999, -999, -999]],
)
def test_fill_values_are_empty(through, fills):
    dataset = through([*DEPTHS, *fills])
    np.testing.assert_array_equal(dataset.features["x"], [*DEPTHS, *[np.nan] * len(fills)])
    assert warned(dataset, "'x'", "fill value")


@pytest.mark.parametrize(
    "cells",
    [
        [*DEPTHS, 9999],
        [-999, -999, -850.5, *DEPTHS],
        [-99, -99, -87, -80, -74],
        [-999999899.75, *DEPTHS],
        [1e21, 3e22, 5e24, 2e23],
    ],
)
def test_real_extremes_stay(read, cells):
    dataset = read(column_file(cells))
    assert (dataset.features["x"].tolist(), warned(dataset, "far from the rest")) == (cells, False)


def test_a_recurring_fill_is_found_below_widely_spread_values(read):
    heights = np.linspace(-3000, 8000, 30).round(2).tolist()
    np.testing.assert_array_equal(read(column_file([*heights, -9999, -9999])).features["x"], [*heights, np.nan, np.nan])


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_an_index_whose_numbers_repeat_is_no_feature(kind, tmp_path):
    joined = pd.concat([framed(DEPTHS[:20]), framed(DEPTHS[20:])]).sample(frac=1, random_state=0)
    getattr(joined, f"to_{kind}")(tmp_path / "t")
    assert list(load_dataset(tmp_path / "t").features) == ["z", "x"]


def test_a_model_empties_the_fills_of_training_and_keep_does_not(read):
    model = fitted(framed([*DEPTHS, -9999, -9999]), "ws")
    np.testing.assert_array_equal(*(model.predict_proba(framed([cell])) for cell in (-9999.0, np.nan)))
    assert read(column_file([*DEPTHS, -9999]), keep=["x"]).features["x"].min() == -9999


@pytest.mark.parametrize("first", [2**53, 10**18])
def test_long_codes_stay_apart(through, first):
    codes = [first + at % 4 for at in range(20)]
    assert through(codes).features["x"].tolist() == list(map(str, codes))


@pytest.mark.parametrize(("first", "scale"), [(10**30, 0), (10**18, 9), (10**25, 9)])
def test_long_decimal_codes_stay_apart(tmp_path, first, scale):
    codes = [first + at % 4 for at in range(20)]
    table = pa.table({"x": pa.array(map(decimal.Decimal, codes), pa.decimal128(38, scale)), "label": [0, 1] * 10})
    pq.write_table(table, tmp_path / "t.parquet")
    assert load_dataset(tmp_path / "t.parquet").features["x"].tolist() == list(map(str, codes))


@pytest.mark.parametrize(
    ("others", "kind"),
    [
        (list("ABCD"), "category"),
        (["K", "K"], "category"),
        (["12A", "3B"], "category"),
        (["NK", "NK"], "number"),
        (["refused"] * 3, "number"),
    ],
)
def test_letters_among_whole_numbers(read, others, kind):
    dataset = read(column_file([*range(1, 17)] * 3 + others))
    assert dataset.schema.features[0].kind == kind
    assert dataset.missing_cells == (len(others) if kind == "number" else 0)


def test_letters_among_fractions_are_codes_only_where_the_fractions_recur(read):
    codes = ["V45", "E880", "V58.6"]
    assert read(column_file([250.83, 276, 428.1, 401.9] * 9 + codes)).features["x"].tolist()[-1] == "v58.6"
    assert read(column_file(DEPTHS + codes)).schema.features[0].kind == "number"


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


@pytest.mark.parametrize(
    ("zone", "clock", "utc"),
    [
        ("Europe/Berlin", "2025-07-01T12:00", "2025-07-01T10:00"),
        ("Europe/Berlin", "2025-10-26T02:30", "2025-10-26T01:30"),
        ("Europe/Berlin", "2025-03-30T02:30", "2025-03-30T01:30"),
        ("-0330", "2025-01-01T00:00", "2025-01-01T03:30"),
        ("+09", "9999-12-31T23:00", "9999-12-31T14:00"),
    ],
)
def test_local_times_follow_their_zones_rules(zone, clock, utc):
    clock, utc = (np.array([time], "datetime64[s]").astype(float) for time in (clock, utc))
    assert local_to_utc(clock, zone) == utc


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


def test_numbers_that_could_be_dates_are_named(read):
    assert warned(read(column_file(range(45_000, 45_400, 20))), "'x'", "day counts")
    assert not warned(read(column_file(range(30_000, 60_000, 1500))), "day counts")


DAYS = pd.date_range("2023-02-20", periods=24, freq="5D")
SECONDS = DAYS.as_unit("s").asi8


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


def test_a_percent_sign_that_comes_or_goes_changes_no_prediction():
    points = [10 * depth for depth in DEPTHS]
    bare, signed, shares = (framed(cells) for cells in (points, [f"{p}%" for p in points], [p / 100 for p in points]))
    for training, later in ((bare, signed), (signed, bare), (shares, signed)):
        model = fitted(training, "ws")
        with pytest.warns(UserWarning, match="%"):
            np.testing.assert_allclose(model.predict_proba(later), model.predict_proba(training), atol=1e-6)
