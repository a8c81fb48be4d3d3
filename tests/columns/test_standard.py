import json
from functools import reduce

import numpy as np
import pandas as pd
import pytest

from nikcore.columns.standard import LEVEL_BUDGET, MOST_COORDINATES, MOST_LEVELS
from nikcore.columns.summaries import merge_summaries, summarize
from nikflows.data.dataset import load_dataset
from nikflows.data.features.preprocess import Preprocessor
from tests.data.samples import customers


def encoded(train, test=None, dtype=None):
    train = pd.DataFrame({"x": pd.Series(train, dtype=dtype)})
    test = train if test is None else pd.DataFrame({"x": pd.Series(test, dtype=dtype)})
    return Preprocessor.fit(train, keep_rows=True).transform(test)


def every_type():
    frame = customers(300)
    frame.insert(1, "note", [f"parcel {n} was {'late and wet' if n % 3 else 'on time'}" for n in range(300)])
    frame["income"] += 1e9
    holes = np.random.default_rng(0).random(frame.shape) < 0.1
    holes[:, [0, -1]] = False
    return load_dataset(frame.astype(object).mask(holes)).features


def test_new_rows_are_scaled_and_imputed_by_the_training_rows_alone():
    assert encoded([1.0, 5.0], [3.0, 7.0, np.nan]).tolist() == [[0], [2], [0]]


def test_empty_cells_are_flagged_where_training_had_some():
    assert encoded([1.0, 5.0, np.nan, np.nan]).tolist() == [[-1, 0], [1, 0], [0, 1], [0, 1]]


def test_a_wild_number_is_capped():
    assert encoded([1.0, 5.0], [1e12, -1e12]).tolist() == [[4], [-4]]


def test_rare_flags_and_levels_are_not_inflated():
    assert encoded([0.0] * 99 + [1.0]).max() == encoded(["a"] * 99 + ["b"], dtype="category").max() == 1
    assert encoded([True, False, None], dtype="boolean").tolist() == [[1], [0], [0.5]]


def test_levels_of_the_test_rows_play_no_part():
    frame = pd.DataFrame({"x": pd.Categorical(["a", "b", "c", None])})
    assert Preprocessor.fit(frame[:2], keep_rows=True).transform(frame).tolist() == [[1, 0], [0, 1], [0, 0], [0, 0]]


def test_constant_numbers_keep_their_place_as_zeros():
    frame = pd.DataFrame({"a": [1.0, 3.0], "b": 0.1, "c": [2.0, 0.0]})
    assert Preprocessor.fit(frame).transform(frame.assign(b=9.0)).tolist() == [[-1, 0, 1], [1, 0, -1]]


def test_many_levels_and_free_text_stay_narrow():
    codes = [f"c{n % 3000}" for n in range(6000)]
    assert encoded(codes, ["unseen"], "category").tolist() == [[0] * MOST_LEVELS + [1]]
    assert (
        encoded([f"word{n % 3000} and word{n % 2999} too" for n in range(2000)], dtype="str").shape[1]
        == MOST_COORDINATES
    )
    wide = pd.DataFrame({f"x{column}": pd.Categorical(codes) for column in range(50)})
    assert len(Preprocessor.fit(wide, keep_rows=True).source_columns) <= LEVEL_BUDGET + 50


def test_later_dates_keep_their_weekday_and_season_but_do_not_drift():
    days = pd.date_range("2020-01-01", "2021-12-31")
    last, years_on = encoded(days, pd.to_datetime(["2021-12-31", "2027-12-31"]))  # both are Fridays
    np.testing.assert_allclose(last, years_on, atol=0.01)


def test_sums_over_parts_give_the_same_preprocessor():
    features = every_type()
    parts = [summarize(features[start:stop]) for start, stop in ((200, 300), (0, 1), (1, 1), (1, 200))]
    merged, whole = Preprocessor.from_summary(reduce(merge_summaries, parts)), Preprocessor.fit(features)
    assert merged.source_columns == whole.source_columns
    assert set(whole.source_columns) == set(features)
    assert merged.transform(features) == pytest.approx(whole.transform(features), abs=1e-8)


def test_it_survives_json_exactly():
    fitted = Preprocessor.fit(every_type())
    stored = json.dumps(fitted.to_json(arrays := {}), allow_nan=False)
    again = Preprocessor.from_json(json.loads(stored), arrays)
    np.testing.assert_array_equal(again.transform(every_type()), fitted.transform(every_type()))


@pytest.mark.parametrize("typed", [False, True])
def test_nothing_that_one_row_has_is_stored(typed):
    frame = pd.DataFrame(
        {
            "pay": [*np.linspace(10, 90, 99), 777.0],
            "born": pd.to_datetime([*range(5000, 5099), 4321], unit="D"),
            "bonus": [np.nan] * 99 + [6543.0],
            "team": pd.Categorical(["north", "south", "east"] * 33 + ["zanzibar"]),
        }
    )

    def found(keep_rows):
        fitted = Preprocessor.fit(frame, typed, keep_rows)
        pay, born, stored = fitted.columns["pay"], fitted.columns["born"], json.dumps(fitted.to_json({}))
        return [np.isclose(pay.high - 3 * pay.scale, 777), born.low == 4321, "6543" in stored, "zanzibar" in stored]

    assert (found(keep_rows=True), found(keep_rows=False)) == ([True] * 4, [False] * 4)


def test_rare_and_unseen_levels_share_a_column_and_no_training_value_is_capped():
    frame = pd.DataFrame({"x": np.arange(12.0) ** 3, "team": pd.Categorical(["a"] * 5 + ["b"] * 5 + ["c", None])})
    fitted = Preprocessor.fit(frame)
    np.testing.assert_allclose(fitted.transform(frame)[:, 0], (frame["x"] - frame["x"].mean()) / frame["x"].std(ddof=0))
    new = pd.DataFrame({"x": 0.0, "team": pd.Categorical(["a", "b", "c", "z", None])})
    assert fitted.transform(new)[:, 1:].argmax(axis=1).tolist() == [0, 1, 2, 2, 3]
