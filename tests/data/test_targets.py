"""Labels that are numbers, times, test files, arrays, and several files as one table."""

import os

import numpy as np
import pandas as pd
import pytest

from nikflows.data.dataset import load_dataset
from nikflows.data.formats.reader import open_table
from nikflows.data.given_test import with_test_rows
from nikflows.data.options import ReadOptions
from nikflows.errors import InputError
from tests.data.samples import as_text, customers, warned
from tests.shared import shared_file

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


def test_a_test_file_is_read_with_the_types_of_training(read, tmp_path):
    table = customers(90)
    other = table[60:].iloc[:, ::-1].rename(columns=str.upper).assign(STATUS=lambda rows: rows.STATUS + ".")
    (tmp_path / "test.csv").write_text(as_text(other, ";", INCOME=lambda cell: f"{cell}".replace(".", ",")))
    both, whole = with_test_rows(read(as_text(table[:60])), tmp_path / "test.csv", ReadOptions()), load_dataset(table)
    pd.testing.assert_frame_equal(both.features, whole.features)
    assert (both.labels.tolist(), both.test_rows, sum(both.class_counts.values())) == (whole.labels.tolist(), 30, 60)
    with pytest.raises(InputError, match="lacks 'age'"):
        with_test_rows(whole, table.drop(columns="age"), ReadOptions())


def test_the_adult_test_file_matches_its_training_file():
    both = with_test_rows(
        load_dataset(shared_file("raw/adult-train.csv")), shared_file("raw/adult-test.csv"), ReadOptions()
    )
    assert (both.target.classes, both.test_rows) == (("<=50K", ">50K"), 16_281)


def test_arrays_and_archives(tmp_path):
    X, y = RANDOM.normal(size=(20, 3)), np.arange(20) % 2
    np.savez(tmp_path / "named.npz", y=y, X=X)
    np.savez_compressed(tmp_path / "plain.npz", X, y)
    some_rows = (pd.DataFrame(X, index=3 * RANDOM.permutation(20)), pd.Series(y))
    for data in ((X, y), (X.tolist(), y[:, None]), some_rows, tmp_path / "named.npz", tmp_path / "plain.npz"):
        dataset = load_dataset(data)
        assert (dataset.features.to_numpy().tolist(), dataset.y.tolist()) == (X.tolist(), y.tolist())
    with pytest.raises(InputError, match="X has 20 rows"):
        load_dataset((X, y[:5]))
    np.savez(tmp_path / "objects.npz", X=X, y=y.astype(object))
    with pytest.raises(InputError, match="Python objects"):
        load_dataset(tmp_path / "objects.npz")


def test_a_folder_or_a_pattern_is_one_table_in_the_order_of_its_names(tmp_path):
    table, days = customers(90), tmp_path / "days"
    days.mkdir()
    table[:30].to_csv(days / "day-2.csv", index=False)
    table[30:60].iloc[:, ::-1].to_csv(days / "day-10.csv.gz", index=False, sep=";")
    table[60:].rename(columns=str.title).to_excel(days / "day-11.xlsx", index=False)
    (days / "README.txt").write_text("One file for each day.")
    for data in (days, days / "day-*"):
        dataset = load_dataset(data)
        assert (dataset.name, dataset.fingerprint) == ("days", load_dataset(table).fingerprint)
        assert warned(dataset, "in this order: day-2.csv, day-10.csv.gz, day-11.xlsx")
    table.drop(columns="age").to_csv(days / "day-12.csv", index=False)
    with pytest.raises(InputError, match=r"day-12.csv does not fit .*day-2.csv: it lacks 'age'"):
        load_dataset(days)


def test_a_file_that_is_cut_while_it_is_read_is_noticed(tmp_path):
    (path := tmp_path / "t.csv").write_text("x,label\n" + "1,a\n2,b\n" * 50_000)
    table = open_table(path, ReadOptions())
    os.truncate(path, 8 * 30_000)
    with pytest.raises(InputError, match="changed while it was read"):
        table.whole()


@pytest.mark.parametrize(("name", "values"), [("order_id", RANDOM.integers(0, 10**9, 40)), ("n", np.arange(40) + 7)])
def test_an_id_in_the_last_column_is_no_number_to_predict(name, values):
    table = labelled(values).rename(columns={"y": name})
    with pytest.raises(InputError, match=r"looks like an id.*--label"):
        load_dataset(table)
    assert load_dataset(table, ReadOptions(task="regression")).y.tolist() == values.tolist()


def test_labels_follow_their_index():
    X = pd.DataFrame({"x": np.arange(20) / 7}, index=np.arange(20) + 100)
    y = 3 * X["x"].rename("y")
    dataset = load_dataset((X.sample(frac=1, random_state=0), y[::-1]))
    assert dataset.labels.tolist() == (3 * dataset.features["x"]).tolist()
    fresh = X.reset_index(drop=True)
    for pair in ((fresh[::-1], y.reset_index(drop=True)), (X, y.set_axis(y.index + 5))):
        with pytest.raises(InputError, match=r"y\.loc\[X\.index\]"):
            load_dataset(pair)
