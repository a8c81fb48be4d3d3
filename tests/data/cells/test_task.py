"""Whether the label is a class or a number, and the columns that every row needs."""

import numpy as np
import pandas as pd
import pytest

from nikflows.data.dataset import load_dataset
from nikflows.data.options import ReadOptions
from nikflows.errors import InputError
from tests.data.samples import as_text, warned

RANDOM = np.random.default_rng(0)


PRICES = [f"{100 + 7.25 * row}" for row in range(30)]


def labelled(labels):
    return pd.DataFrame({"x": np.sin(np.arange(len(labels))), "y": labels})


def label_file(labels):
    return as_text(labelled(labels), ";")


@pytest.mark.parametrize(
    ("labels", "task"),
    [
        (RANDOM.integers(1, 11, 500), "classification"),
        (RANDOM.integers(1, 11, 500) / 2, "classification"),
        (RANDOM.integers(0, 100, 5000), "classification"),
        (RANDOM.choice(RANDOM.integers(1000, 9000, 60), 3000), "classification"),
        (pd.Categorical(RANDOM.integers(18, 80, 3000)), "classification"),
        (RANDOM.integers(18, 80, 3000), "regression"),
        (RANDOM.poisson(12, 3000), "regression"),
        (RANDOM.normal(300, 50, 1000).round(), "regression"),
        (RANDOM.normal(size=30), "regression"),
        (RANDOM.normal(92, 2, 2000).round(), "regression"),
        (RANDOM.integers(101, 116, 2000), "classification"),
    ],
)
def test_the_task_is_detected(labels, task):
    assert load_dataset(labelled(labels)).target.task == task


@pytest.mark.parametrize(("spelling", "scale"), [("${}", 1), ("{} €", 1), ("{}%", 0.01)])
def test_money_and_percent_signs_in_a_label(read, spelling, scale):
    dataset = read(label_file([spelling.format(price) for price in PRICES]))
    np.testing.assert_allclose(dataset.y, np.array(PRICES, float) * scale)


def test_rows_without_a_number_are_left_out_and_named(read):
    dataset = read(label_file(["NA", *PRICES, ""]))
    assert len(dataset.y) == 30
    assert warned(dataset, "no label: 2 rows (line 2, 33)")


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ([*PRICES, "inf"], "line 32: the label 'y' is 'inf', which is not a finite number"),
        ([*PRICES, "a lot"], "line 32: the label 'y' is 'a lot'"),
        (["2.5"] * 9, "is 2.5 on every row"),
        (["low", "high"] * 5, "holds 'low', which is no number"),
    ],
)
def test_labels_that_are_no_numbers_are_refused(read, labels, expected):
    with pytest.raises(InputError, match=expected):
        read(label_file(labels), task="regression")


@pytest.mark.parametrize(
    ("times", "expected"),
    [
        (["2024-01-01"] * 4, "has one value"),
        (list("abcd"), "no dates or numbers"),
        ([1, 2, None, 4], "row 3.*is empty"),
    ],
)
def test_a_time_column_must_order_every_row(times, expected):
    with pytest.raises(InputError, match=expected):
        load_dataset(labelled(list("abab")).assign(when=times), ReadOptions(time="when"))


@pytest.mark.parametrize(("name", "values"), [("order_id", RANDOM.integers(0, 10**9, 40)), ("n", np.arange(40) + 7)])
def test_an_id_in_the_last_column_is_no_number_to_predict(name, values):
    table = labelled(values).rename(columns={"y": name})
    with pytest.raises(InputError, match=r"looks like an id.*--label"):
        load_dataset(table)
    assert load_dataset(table, ReadOptions(task="regression")).y.tolist() == values.tolist()
