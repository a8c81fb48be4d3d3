"""A test file, read as its training table was."""

import pandas as pd
import pytest

from nikflows.data.dataset import load_dataset
from nikflows.data.given_test import with_test_rows
from nikflows.data.options import ReadOptions
from nikflows.errors import InputError
from tests.data.samples import as_text, customers
from tests.shared import shared_file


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
