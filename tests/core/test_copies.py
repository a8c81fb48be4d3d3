"""Copies share an id, and rows that are equal by chance do not."""

import numpy as np
import pandas as pd
import pytest

from nikcore.copies import copy_ids


def levels(rows, columns, each=3):
    random = np.random.default_rng(0)
    return random.integers(each, size=(rows, columns)).astype(float), random.integers(2, size=rows)


@pytest.mark.parametrize("times", [1, 2, 3, 20, np.arange(200) % 4 + 1, [450] + [1] * 199])
@pytest.mark.parametrize("with_labels", [True, False])
def test_copies_of_measured_rows_share_an_id(times, with_labels):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(200, 3)).round(2), random.integers(2, size=200)
    X[::3, 0] = np.nan
    rows = random.permutation(np.arange(200).repeat(times))
    assert copy_ids(X[rows], y[rows] if with_labels else None).tolist() == pd.factorize(rows)[0].tolist()


def test_one_fine_measurement_is_enough_and_a_rounded_one_is_not():
    X, rows = np.random.default_rng(0).normal(size=(600, 1)), np.r_[0:600, 0:100]
    assert copy_ids(X[rows]).tolist() == rows.tolist()
    assert copy_ids(X.round(2)).max() == 599


@pytest.mark.parametrize("columns", [1, 3, 5, 6, 7, 8])
def test_rows_of_a_few_categories_are_no_copies(columns):
    X, y = levels(1000, columns)
    assert len(np.unique(X, axis=0)) < 950
    assert copy_ids(X, y).tolist() == list(range(1000))


def test_columns_that_repeat_each_other_make_no_copies():
    X, y = levels(1000, 1, each=12)
    assert copy_ids(X.repeat(5, axis=1), y).max() == 999


@pytest.mark.parametrize("times", [2, 3])
@pytest.mark.parametrize("columns", [2, 5, 7])
def test_copies_are_found_among_rows_that_also_recur_by_chance(times, columns):
    X, y = levels(500, columns)
    rows = np.random.default_rng(1).permutation(np.arange(500).repeat(times))
    ids = copy_ids(X[rows], y[rows])
    assert np.bincount(ids).tolist() == [times] * 500
    assert len(np.unique(np.column_stack([ids, X[rows], y[rows]]), axis=0)) == 500


def test_no_row_is_alone_where_each_is_given_two_or_three_times():
    X, y = levels(500, 5)
    rows = np.arange(500).repeat(2 + np.arange(500) % 2)
    sizes = np.bincount(copy_ids(X[rows], y[rows]))
    assert sizes.min() == 2
    assert 400 < len(sizes) < 600


def test_a_measured_label_shows_the_copies_in_a_table_of_categories():
    X, y = levels(300, 2)[0], np.random.default_rng(0).normal(size=300)
    rows = np.r_[0:300, 0:40]
    assert copy_ids(X[rows], y[rows]).tolist() == rows.tolist()
