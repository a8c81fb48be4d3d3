"""Types of columns, and the value of each cell."""

import numpy as np
import pandas as pd
import pytest

from nikflows.data.dataset import load_dataset
from nikflows.errors import InputError
from tests.data.samples import column_file, warned

MANY = [f"{number}.5" for number in range(12)]


def kind(dataset):
    return dataset.schema.features[0].kind


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,234", "12,5", "7"], [1.234, 12.5, 7]),
        (["1,234", "1,234,567", "7"], [1234, 1234567, 7]),
        (["1,234", "0.5", "7"], [1234, 0.5, 7]),
        (["1.234", "0,5", "7"], [1234, 0.5, 7]),
        (["1.234", "1.234.567", "7"], [1234, 1234567, 7]),
        (["1,234", "0,123", "7"], [1.234, 0.123, 7]),
        (["1'234.5", "1 000", "12,34,567"], [1234.5, 1000, 1234567]),
        (["2,5", "2.5", "7"], [2.5, 2.5, 7]),
        (["45%", "7.5 %", "0.1"], [0.45, 0.075, 0.1]),
        (["€ 5", "-€7.25", "8 €"], [5, -7.25, 8]),
        (["1 year", "2 years", "9 years"], [1, 2, 9]),
        (["１２.５", "+.5", "5."], [12.5, 0.5, 5]),
        (["1,5E+03", "2e-1", "7"], [1500, 0.2, 7]),
        (["09:30", "1:15 pm", "23:00:00"], [9.5, 13.25, 23]),
    ],
)
def test_numbers(read, cells, values):
    assert read(column_file(cells)).features["x"].tolist() == pytest.approx(values, rel=1e-15)


def test_a_comma_that_could_mean_either_needs_a_flag(read):
    text = column_file(["1,234", "5,678", "7"])
    with pytest.raises(InputError, match=r"line 2: '1,234' in column 'x'.*--decimal"):
        read(text)
    assert read(text, decimal=",").features["x"][0] == 1.234
    assert read(text, decimal=".").features["x"][0] == 1234


def test_other_columns_settle_an_ambiguous_one_and_say_so(read):
    dataset = read("x;y;label\n1.234;0,5;a\n5.678;1,25;b\n7;3;a\n")
    assert dataset.features["x"].tolist() == [1234, 5678, 7]
    assert warned(dataset, "'1.234'", "decimal comma")


def test_between_commas_a_quoted_comma_groups_thousands(read):
    dataset = read('x,label\n"1,234",a\n"5,678",b\n7,a\n')
    assert dataset.features["x"].tolist() == [1234, 5678, 7]
    assert warned(dataset, "'1,234'", "--decimal")


@pytest.mark.parametrize("cells", [["2,5", "2.5", "1,234"], ["31/01/2024", "01/31/2024", "01/02/2024"]])
def test_a_column_that_mixes_conventions_is_refused_if_a_cell_depends_on_it(read, cells):
    with pytest.raises(InputError, match=r"line [23].* but .*line [23]"):
        read(column_file(cells))


def test_dates_that_could_be_either_need_a_flag(read):
    text = column_file(["01/02/2024", "03/04/2024", "05/05/2024"])
    with pytest.raises(InputError, match=r"line 2: '01/02/2024'.*--date-order"):
        read(text)
    assert read(text, date_order="dmy").features["x"][0] == pd.Timestamp("2024-02-01")
    assert read(text, date_order="mdy").features["x"][0] == pd.Timestamp("2024-01-02")


@pytest.mark.parametrize(
    "cell",
    [
        *("2024-01-31 14:30", "2024/1/31 2:30 PM", "31-Jan-24 14:30:00", "Wed, 31 Jan 2024 14:30:00 GMT"),
        *("January 31st, 2024 14:30", "2024-01-31T09:30:00.250-05:00", "2024年1月31日 14:30"),
    ],
)
def test_dates(read, cell):
    assert read(column_file([cell, "2023-05-06", "2023-05-07"])).features["x"][0] == pd.Timestamp("2024-01-31 14:30")


@pytest.mark.parametrize("blank", ["", "?", "NA", "n/a", "NaN", "null", "None", "-", ".", "#DIV/0!", "#N/A"])
def test_spellings_of_an_empty_number(read, blank):
    dataset = read(column_file(["1.5", blank, "2.5", blank]))
    assert (kind(dataset), dataset.missing_cells) == ("number", 2)


@pytest.mark.parametrize("odd", ["about 5", "inf", "1e999", "1e200", "5 kg", "<0.1"])
def test_an_odd_cell_among_numbers_is_empty_and_named(read, odd):
    dataset = read(column_file([*MANY, odd]))
    assert (kind(dataset), dataset.missing_cells) == ("number", 1)
    assert warned(dataset, "line 14", odd)


def test_mixed_units_are_refused(read):
    with pytest.raises(InputError, match=r"mixes units.*kg.*g'"):
        read(column_file([f"{cell} kg" for cell in MANY] + ["300 g", "450 g", "500 g"]))


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["2", "3", "4", "5more"] * 5, "category"),
        (["10-14", "15-19", "0-4"] * 3, "category"),
        (["1.2.10", "1.3.11", "2.1.12"] * 3, "category"),
        ([f"{row}{seat}" for row in range(1, 15) for seat in "ACF"] * 2, "category"),
        (["02134", "10001", "94105"] * 3, "category"),
        (["f", "n"] * 3, "category"),
        (["t", "f", "?"] * 3, "boolean"),
        (["TRUE", "false", "Yes"] * 3, "boolean"),
        ([f"the parcel number {n} came late again" for n in range(20)], "text"),
    ],
)
def test_types(read, cells, expected):
    assert kind(read(column_file(cells))) == expected


def test_codes_can_be_declared(read):
    text = column_file(["1", "2", "2.0", "3"])
    assert read(text, categorical=["x"]).features["x"].tolist() == ["1", "2", "2", "3"]
    assert kind(read(column_file(["02134", "10001"] * 3), keep=["x"])) == "number"


def test_none_is_a_level_and_na_can_be_a_place(read):
    assert read(column_file(["none", "own", "NA", "own"])).missing_cells == 1
    assert read(column_file(["NA", "EU", "APAC", ""])).features["x"].tolist()[:3] == ["na", "eu", "apac"]


def test_case_merges_levels_unless_it_is_the_difference(read):
    assert read(column_file(["Paris", "paris.", "Rome", "PARIS"])).features["x"].nunique() == 2
    assert read(column_file(["AA", "Aa", "aa"] * 5)).features["x"].nunique() == 3


def test_a_data_frames_types_are_respected():
    frame = pd.DataFrame(
        {
            "nullable": pd.array([1, None, 7, 1], dtype="Int64"),
            "code": pd.Categorical([1, 2, 1, None]),
            "mixed": [1, "b", None, "b"],
            "when": pd.to_datetime(["2024-01-01 01:00"] * 3 + [None]).tz_localize("Europe/Paris"),
            "lasted": pd.to_timedelta([1, 2, 3, 1], "h"),
            "lists": [[1], [2], [1], None],
            5: np.float32([0.5, np.inf, 1, 2]),
            "label": [1.0, 2.0, 1.0, 2.0],
        }
    )
    dataset = load_dataset(frame)
    kinds = ["number", "category", "category", "date", "number", "category", "number"]
    assert [column.kind for column in dataset.schema.features] == kinds
    assert dataset.features["when"][0] == pd.Timestamp("2024-01-01")
    assert (dataset.labels.tolist(), dataset.missing_cells) == (["1", "2", "1", "2"], 6)


def test_between_semicolons_a_point_before_three_digits_is_not_guessed(read):
    with pytest.raises(InputError, match=r"'45\.000' .* --decimal"):
        read("pay;label\n45.000;a\n980;b\n52.300;a\n")
