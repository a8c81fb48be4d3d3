import io
import json
from functools import reduce

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from nikcore import WhitenedRegressor
from nikcore.columns.cells import as_frame
from nikcore.columns.coding import FrameCoding
from nikcore.columns.inference import infer_columns
from nikcore.columns.summaries import merge_summaries, summarize
from nikcore.storage.state import decode, encode

NAN = np.nan


def mixed(rows=6):
    frame = pd.DataFrame(
        {
            "number": [1.5, NAN, 3, 4, 5, 6],
            "flag": pd.array([True, False, None, True, True, False]),
            "town": ["b", "a", None, "b", "c", "a"],
            "code": pd.Categorical([10, 2, 2, None, 10, 7]),
            "size": pd.Categorical(list("SLMSLM"), categories=list("SML"), ordered=True),
            "wait": pd.to_timedelta([12, 24, None, 0, 6, 48], unit="h"),
            "day": pd.to_datetime(["1970-01-01 06:00", "1970-01-05 00:00", None, *["1970-01-11 00:00"] * 3]),
        }
    )
    return frame.iloc[np.arange(rows) % 6].reset_index(drop=True)


def coded(train, new=None):
    """The first coordinate of one column."""
    coding = FrameCoding.fit(pd.DataFrame({"x": train}), keep_rows=True)
    return coding(pd.DataFrame({"x": train if new is None else new}))[:, 0].tolist()


def test_each_kind_of_column_becomes_the_right_floats():
    coding = FrameCoding.fit(mixed(), keep_rows=True)
    expected = [
        [1.5, 1, 1, 2, 0, 0.5, 0.25, 0.25, 3],
        [NAN, 0, 0, 0, 2, 1.0, 4, 0, 0],
        [3, NAN, NAN, 0, 1, NAN, NAN, NAN, NAN],
        [4, 1, 1, NAN, 0, 0, 10, 0, 6],
    ]
    np.testing.assert_array_equal(coding(mixed())[:4], expected)
    np.testing.assert_array_equal([coding(mixed()[row : row + 1])[0] for row in range(4)], expected)
    assert coding(mixed()[:0]).shape == (0, 9)
    assert coding.levels.tolist() == [0, 0, 3, 3, 3, 0, 0, 0, 0]
    assert coding.sources.tolist() == [0, 1, 2, 3, 4, 5, 6, 6, 6]
    assert (np.flatnonzero(coding.dates).tolist(), coding.vectors.any()) == ([6], False)


def test_new_rows_may_come_in_other_types_and_a_stored_coding_reads_them():
    stored = json.dumps(encode(FrameCoding.fit(mixed(), keep_rows=True), arrays := {}))
    new = pd.DataFrame([[None, "True", "z", 10.0, "L", None, "1980-01-01"]] * 2).astype({2: "category"})
    np.testing.assert_array_equal(decode(json.loads(stored), arrays)(new)[0], [NAN, 1, -1, 2, 2, NAN, 3652, 0, 1])


def test_thousands_of_levels_are_all_kept():
    frame = pd.DataFrame({"code": np.arange(5000).astype(str), "written": np.linspace(0, 1, 5000).astype(str)})
    coding = FrameCoding.fit(frame, keep_rows=True)
    assert coding.levels.tolist() == [5000, 0]
    np.testing.assert_allclose(coding(frame), frame.astype(float))


@pytest.mark.parametrize(("column", "value"), [("number", np.inf), ("number", "many"), ("day", 5), ("day", "soon")])
def test_a_cell_that_cannot_be_used_names_its_column(column, value):
    with pytest.raises(ValueError, match=f"column '{column}' cannot be used"):
        FrameCoding.fit(mixed())(mixed().assign(**{column: value}))


@pytest.mark.parametrize("parts", [1, 7])
@pytest.mark.parametrize("copies", [1, 6])
def test_a_level_needs_five_distinct_rows_however_they_are_copied_and_split(copies, parts):
    teams = ["big"] * 51 + ["five"] * 5 + ["three"] * 3 + ["one"]
    frame = pd.concat([pd.DataFrame({"team": teams, "pay": np.arange(60) / 7, "age": np.arange(60) % 31})] * copies)
    columns = infer_columns(frame)
    summary = reduce(merge_summaries, (summarize(frame[start::parts], columns) for start in range(parts)))
    coding = FrameCoding.from_summary(summary)
    assert coding.columns[0].levels == ("big", "five")
    assert coding(frame)[55:60, 0].tolist() == [1, -1, -1, -1, -1]


def test_rows_that_are_equal_by_chance_each_count():
    trial = pd.DataFrame({"diet": ["a", "b", "c"] * 12, "dose": [0.5, 1.5] * 18})
    assert FrameCoding.fit(trial).levels.tolist() == [3, 0]
    assert FrameCoding.fit(trial[["diet"]]).levels.tolist() == [3]
    balanced = pd.DataFrame({"plan": ["basic", "gold"] * 50, "city": list("vwxyz") * 20})
    assert FrameCoding.fit(balanced).levels.tolist() == [2, 5]
    nested = pd.DataFrame({"town": np.arange(600) % 60, "county": np.arange(600) % 30}, dtype="category")
    assert FrameCoding.fit(nested).levels.tolist() == [60, 30]


@pytest.mark.parametrize("spelling", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y %H:%M", "%d %b %Y", "%B %d, %Y"])
def test_dates_as_strings_are_dates(spelling):
    days = np.arange(18_000, 18_400, 7)
    texts = [*pd.to_datetime(days, unit="D").strftime(spelling), "?"]
    np.testing.assert_array_equal(coded(texts), [*days, NAN])
    assert coded(texts, [pd.Timestamp("2021-03-04").strftime(spelling)]) == [18_690]


def test_an_order_of_day_and_month_is_never_guessed():
    with pytest.raises(ValueError, match=r"'x' cannot be used: '01/02/2021' could have the day or the month first"):
        coded(["01/02/2021", "01/03/2021"])
    with pytest.raises(ValueError, match="'02/25/2021' is no date with the day first"):
        coded(["25/02/2021", "01/03/2021"], ["02/25/2021"])


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["2.1", "2.10", "3.2"], [0, 1, 2]),
        (["2.9", "2.10", "2.11"], [2, 0, 1]),
        (["01.5", "02.5"], [0, 1]),
        (["2.10", "2.25", "3"], [2.1, 2.25, 3]),
        (["2.0", "2.25", "n/a"], [2, 2.25, NAN]),
        ([*map(str, range(20, 40)), "?"], [*range(20, 40), NAN]),
    ],
)
def test_strings_of_digits_are_amounts_or_codes(texts, expected):
    np.testing.assert_array_equal(coded(texts), expected)


@pytest.mark.parametrize("levels", [["01067", "04109", "20095"], ["False", "True"], ["1.0", "2.0"], ["1", "2", None]])
def test_levels_match_after_a_reader_has_changed_their_type(levels):
    again = pd.read_csv(io.StringIO(pd.DataFrame({"x": levels, "y": 1}).to_csv()))["x"]
    assert again.dtype.kind in "bif"
    np.testing.assert_array_equal(coded(levels, again), coded(levels))
    np.testing.assert_array_equal(coded(again.astype("category"), levels), coded(levels))


def test_levels_that_differ_on_purpose_stay_apart():
    assert coded(["AA", "aa", "b"], ["aa", "Aa", "B"]) == [1, -1, -1]
    assert coded(["Oslo", "Rome"], ["ROME ", "Bern"]) == [1, -1]
    assert coded(["12345678901234567890", "x"], ["12345678901234567891"]) == [-1]
    with pytest.raises(ValueError, match=r"2\.1 could be the level '2\.1' or '2\.10'"):
        coded(["2.1", "2.10"], [2.1])


@pytest.mark.parametrize("zone", ["Asia/Tokyo", "Europe/Berlin", "-03:30"])
def test_times_that_lose_their_zone_keep_their_moment(zone):
    clock = pd.Series(pd.date_range("2023-01-01 09:00", periods=9, freq="40D"))
    zoned = clock.dt.tz_localize(zone)
    arrow = zoned.astype(pd.ArrowDtype(pa.timestamp("s", zone)))
    for new in (clock, clock.astype(str), zoned.dt.tz_convert("UTC"), zoned.astype(str), arrow):
        assert coded(zoned, new) == coded(zoned)
    assert coded(arrow, clock) == coded(zoned.astype(object), clock) == coded(zoned)
    with pytest.raises(ValueError, match="had none in training"):
        coded(clock, zoned)


def test_arrow_views_of_strings_are_strings():
    views = pa.array(["b", None, "a"], pa.string_view())
    table = pa.table(
        {
            "x": views,
            "y": pa.DictionaryArray.from_arrays(pa.array([0, None, 2]), pa.array(list("bca"), pa.string_view())),
        }
    )
    for frame in (table, table.to_pandas(types_mapper=pd.ArrowDtype)):
        frame = as_frame(frame).iloc[[2, 1, 0]]
        np.testing.assert_array_equal(FrameCoding.fit(frame, keep_rows=True)(frame), [[0, 0], [NAN, NAN], [1, 1]])


@pytest.mark.parametrize("dtype", [object, pd.ArrowDtype(pa.list_(pa.float32(), 3))])
def test_an_embedding_is_centred_and_scaled_as_one_block(dtype):
    vectors = np.random.default_rng(0).normal(5, [1, 10, 0.1], (20, 3)).astype(np.float32)
    frame = pd.DataFrame({"n": 1.0, "e": pd.Series([*vectors, None], dtype=dtype)})
    coding, centred = FrameCoding.fit(frame), vectors - vectors.mean(axis=0)
    assert coding.vectors.tolist() == [False, True, True, True]
    expected = [*centred / np.sqrt(np.square(centred).sum(axis=1).mean()), [0, 0, 0]]
    np.testing.assert_allclose(coding(frame)[:, 1:], expected, atol=1e-5)
    with pytest.raises(ValueError, match="column 'e' cannot be used"):
        coding(pd.DataFrame({"n": 1.0, "e": [[1.0, 2.0]]}))


def test_a_column_that_was_empty_may_later_hold_anything_to_no_effect():
    X = pd.DataFrame({"x": np.random.default_rng(0).normal(size=60), "coupon": np.nan})
    net = WhitenedRegressor(max_layers=1, random_state=0).fit(X, 2 * X["x"])
    for later in ("spring", 3.5):
        np.testing.assert_allclose(net.predict(X.assign(coupon=later)), net.predict(X), atol=1e-6)
