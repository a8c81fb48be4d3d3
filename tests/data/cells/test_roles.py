"""Labels, ids, groups, and the warnings about them."""

import numpy as np
import pandas as pd
import pytest

from nikflows.data.dataset import load_dataset
from nikflows.data.options import ReadOptions
from nikflows.errors import InputError
from nikflows.evaluation.splitters import fold_warnings, folds_of
from tests.data.samples import customers, warned
from tests.shared import shared_file

ROWS = 60
RANDOM = np.random.default_rng(0)


def labelled(labels):
    return "x,label\n" + "".join(f"{row * 7 % 13}.5,{label}\n" for row, label in enumerate(labels))


def with_column(name, values, **options):
    frame = pd.DataFrame({name: values, "x": np.sin(np.arange(ROWS)), "label": np.arange(ROWS) * 7 % 11 % 3})
    return load_dataset(frame, ReadOptions(**options))


@pytest.mark.parametrize(
    "labels",
    [["NA", "None", "nan", "null"], ["007", "7", "07"], ["<=50K", ">50K"], ["é", "e", "猫"],
     ["1", "two", "1.10", "1.1"], ["1.0", "2.0"], ["-1", "+1"], ["0.5", "1.5"],
     ["=1+1", "<b>x</b>", "$a_b$", "[red]"], ["True", "False"]],
)  # fmt: skip
def test_labels_are_kept_as_typed(read, labels):
    assert read(labelled(labels * 3)).labels.tolist() == labels * 3


def test_spellings_of_one_label_take_the_commonest_with_a_note(read):
    dataset = read(labelled(["yes", "Not  now", "YES", " yes", "not now", "not now", "1", "1", "1.0"]))
    assert dataset.class_counts == {"1": 3, "not now": 3, "yes": 3}
    assert warned(dataset, "'yes' / 'YES'")


def test_rows_without_a_label_are_counted_and_left_out(read):
    dataset = read(labelled(["a", "", "b", "?", "a"]))
    assert dataset.row_numbers.tolist() == [2, 4, 6]
    assert dataset.features["x"].tolist() == [0.5, 1.5, 2.5]
    assert warned(dataset, "no label: 2 rows (line 3, 5)")


@pytest.mark.parametrize(
    "labels", [np.sin(np.arange(100)).round(3), np.arange(100) * 1370 + 90_000, [f"${n},000.50" for n in range(1, 99)]]
)
def test_a_continuous_target_is_a_number_unless_it_is_said_to_be_classes(labels):
    frame = pd.DataFrame({"x": np.cos(np.arange(len(labels))), "price": labels})
    assert load_dataset(frame).target.is_number
    assert warned(load_dataset(frame), "'price'", "predicted as a number")
    assert len(load_dataset(frame, ReadOptions(task="classification")).class_counts) > 90
    assert len(load_dataset(frame, ReadOptions(max_classes=100)).class_counts) > 90


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["a"] * 5, "only one class"),
        (["2.5"] * 5, "is constant"),
        ([""] * 5, "is empty"),
        ([f"n{n}" for n in range(30)], "looks like an id"),
    ],
)
def test_other_unfit_labels(read, labels, message):
    with pytest.raises(InputError, match=message):
        read(labelled(labels))


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("a", np.arange(ROWS)),
        ("a", RANDOM.permutation(ROWS) + 500),
        ("a", [f"K-{n % 58}" for n in range(ROWS)]),
        ("PassengerId", RANDOM.integers(0, 10**9, ROWS)),
        ("account no", RANDOM.integers(0, 10**9, ROWS)),
        ("Unnamed: 0", RANDOM.choice(1000, ROWS, replace=False)),
    ],
)
def test_ids_are_left_out_unless_kept(name, values):
    dataset = with_column(name, values)
    assert (list(dataset.features), dataset.schema.ids) == (["x"], [name])
    assert warned(dataset, name, "--keep")
    assert name in with_column(name, values, keep=[name]).features


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("income", RANDOM.integers(0, 10**6, ROWS)),
        ("income", np.sort(RANDOM.integers(0, 10**6, ROWS))),
        ("amount paid", RANDOM.integers(0, 10**6, ROWS)),
        ("number of visits", RANDOM.integers(0, 10**6, ROWS)),
        ("index", RANDOM.random(ROWS)),
        ("day", pd.date_range("2024-01-01", periods=ROWS)),
    ],
)
def test_measurements_that_all_differ_are_not_ids(name, values):
    assert name in with_column(name, values).features


def test_a_repeating_id_is_a_category():
    assert with_column("store_id", np.arange(ROWS) % 4).schema.features[0].kind == "category"


def test_the_id_of_glass_would_give_the_label_away():
    path = shared_file("raw/glass.data")
    assert "column_1" not in load_dataset(path).features
    assert warned(load_dataset(path, ReadOptions(keep=["1"])), "given away by 'column_1'")


def test_columns_are_named_loosely_and_in_lists():
    dataset = load_dataset(customers(), ReadOptions(label="PLAN", drop=["Age, joined", "8"]))
    assert (dataset.label, list(dataset.features)) == ("plan", ["income", "active", "city"])
    with pytest.raises(InputError, match=r"no column 'incme' for --drop\. Did you mean 'income'"):
        load_dataset(customers(), ReadOptions(drop=["incme"]))


@pytest.mark.parametrize(
    "leak",
    [
        lambda y: y.map({"stay": "S", "pause": "P", "churn": "C"}),
        lambda y: y.map(len) * 10 + (y == "churn") * 5 + RANDOM.random(len(y)),
    ],
)
def test_a_column_that_gives_the_label_away_is_named(leak):
    frame = customers(200)
    assert not warned(load_dataset(frame), "given away")
    frame.insert(1, "outcome code", leak(frame["status"]))
    assert warned(load_dataset(frame), "given away by 'outcome code' alone")


def test_a_rare_class_or_sorted_rows_raise_no_false_alarm():
    frame = pd.DataFrame({"flag": np.arange(2000) % 2, "one": 1.0, "label": ["a"] * 1990 + ["b"] * 10})
    assert not warned(load_dataset(frame), "given away")


def test_duplicates_are_kept_with_a_note():
    frame = pd.concat([customers(), customers().head(3)])
    dataset = load_dataset(frame)
    assert len(dataset.labels) == 63
    assert warned(dataset, "3 duplicate rows", "row 61")
    assert dataset.copies.tolist() == [*range(60), 0, 1, 2]


@pytest.mark.parametrize("group", [None, "household"])
def test_folds_test_each_row_once_and_keep_groups_whole(group):
    frame = customers(120)
    frame.insert(0, "household", [f"h{row // 4}" for row in range(120)])
    dataset = load_dataset(frame, ReadOptions(group=group, shuffle=group is None))
    folds = folds_of(dataset, 5, seed=1)
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(120))
    assert ("household" in dataset.features) == (group is None)
    for fold in folds:
        assert sorted([*fold.train, *fold.test]) == list(range(120))
        assert set(dataset.labels[fold.test]) == {"stay", "pause", "churn"}
        assert bool(set(fold.train // 4) & set(fold.test // 4)) == (group is None)
    assert folds_of(dataset, 5, seed=1)[0].test.tolist() == folds[0].test.tolist()
    assert folds_of(dataset, 5, seed=2)[0].test.tolist() != folds[0].test.tolist()


def test_classes_smaller_than_the_folds_warn_and_still_split(read):
    dataset = read(labelled(list("aaaabbbbcc")))
    assert [len(fold.test) for fold in folds_of(dataset, 5, 0)] == [2] * 5
    assert "'c' (2)" in fold_warnings(dataset, 3)[0]
    assert fold_warnings(dataset, 2) == []
    with pytest.raises(InputError, match="10 rows, too few for 11 folds"):
        folds_of(dataset, 11, 0)


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (["0", "1", "NA"] * 4, ["0", "1"]),
        (["yes", "no", "null"] * 4, ["no", "yes"]),
        (["cat", "dog", "#N/A"] * 4, ["cat", "dog"]),
        (["cat", "dog"] * 5 + ["NA"], ["cat", "dog"]),
        (["EU", "APAC"] * 5 + ["NA"], ["APAC", "EU", "NA"]),
        (["low", "high", "low", "high", "low.", "high."], ["high", "low"]),
        (["setosa", "virginica"] * 3 + ["virg"], ["setosa", "virginica"]),
        (["A+", "B"] * 3 + ["A"], ["A", "A+", "B"]),
    ],
)
def test_no_class_is_made_of_an_empty_a_dotted_or_a_cut_label(read, labels, classes):
    assert list(read(labelled(labels)).class_counts) == classes


def test_a_fill_value_is_no_label(read):
    text = labelled([*(f"{n}.25" for n in range(30)), -9999, -9999])
    assert (read(text).labels.min(), read(text, label="label", keep=["label"]).labels.min()) == (0.25, -9999)


@pytest.mark.parametrize(
    ("columns", "label"),
    [
        ("target,a,b", "target"),
        ("a,Label,b", "Label"),
        ("class,a,b", "class"),
        ("a,class,b", "b"),
        ("source,target,b", "b"),
    ],
)
def test_a_column_that_is_named_as_the_label_is_the_label(read, columns, label):
    assert read(columns + "\n" + "p,q,r\ns,t,u\n" * 4).label == label


@pytest.mark.parametrize(
    ("name", "values", "is_number"),
    [
        ("y", ["4.99", "9.99", "14.99"], True),
        ("y", ["$5", "$10", "$20"], True),
        ("unit price", ["10", "20", "50"], True),
        ("y", ["0.1", "0.2", "0.4", "0.8", "1.6", "3.2"], True),
        ("price", ["1", "2", "3", "4"], False),
        ("y", ["200", "404", "500"], False),
        ("version", ["2.11", "2.12", "3.05"], False),
        ("y", ["3G", "4G", "5G"], False),
    ],
)
def test_a_few_prices_are_a_number_and_a_few_codes_are_not(read, name, values, is_number):
    assert read(labelled(values * 20).replace("label", name)).target.is_number == is_number
