"""Numbers that are no amounts: fill values and codes."""

import decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from nikflows.data.dataset import load_dataset
from tests.data.samples import DEPTHS, column_file, framed, warned
from tests.models.conftest import fitted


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


def test_three_digits_with_a_leading_zero_are_a_code_and_two_are_an_hour(read):
    assert read(column_file(["007", "012", "120"] * 3)).as_typed()["x"].tolist()[:3] == ["007", "012", "120"]
    assert read(column_file(["07", "12", "23"] * 3)).features["x"].tolist()[:3] == [7, 12, 23]
