"""Any bytes give a data set or an InputError, and any table comes back as it was written."""

import csv
import gzip
import io
import math
import random

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from nikflows.data.cells.dates import parse_date
from nikflows.data.cells.numbers import parse_number, read_numbers_one_by_one, read_plain_numbers
from nikflows.data.description import describe
from nikflows.data.features.preprocess import Preprocessor
from nikflows.errors import InputError
from tests.data.mutation import mutated
from tests.data.test_formats import SAME

seeded = settings(derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))
CELLS = st.sampled_from(
    [*"aA?-.,;'\"\t\n|#% ", "", "1", "1.5", "1,5", "1,234", "1e400", "-0", "007", "5 kg", "5%", "NA", "true", "é", "\0",
     "2024-01-31", "01/02/2024", "13.01.24", "9999-12-31", "12:30", "Total", "id", "label", "9" * 30, "٣", "²"]
)  # fmt: skip


def read_or_refuse(read, content):
    try:
        dataset = read(content)
    except InputError:
        return False
    matrix = Preprocessor.fit(dataset.features).transform(dataset.features)
    assert np.isfinite(matrix).all()
    assert len(matrix) == len(dataset.labels) == len(set(dataset.row_numbers)) == describe(dataset)["rows"]
    return True


@pytest.mark.parametrize("way", ["title", "spaces", "thousands points", "utf-16", "arff", "parquet", "workbook", "zip"])
def test_damaged_files_never_crash(read, way):
    content = SAME[way].encode() if isinstance(SAME[way], str) else SAME[way]
    source = random.Random(way)
    outcomes = [read_or_refuse(read, mutated(content, source)) for _ in range(50)]
    assert not all(outcomes)


@settings(seeded, max_examples=150)
@given(st.integers(1, 4).flatmap(lambda n: st.lists(st.lists(CELLS, min_size=n, max_size=n), max_size=8)), st.data())
def test_awkward_cells_never_crash(read, rows, data):
    separator = data.draw(st.sampled_from(",;\t "))
    text = "".join(separator.join([*row, "ab"[number % 2]]) + "\n" for number, row in enumerate(rows))
    read_or_refuse(read, text)


NAMES = st.text("abcxyz,;|\"' é猫=", min_size=1, max_size=8).map(lambda text: f"k{text}k")


@settings(seeded, max_examples=80)
@given(
    numbers=st.lists(st.floats(-1e9, 1e9).map(lambda x: round(x) + 0.25), min_size=6, max_size=30),
    labels=st.lists(NAMES, min_size=2, max_size=2, unique_by=lambda name: " ".join(name.split())),
    separator=st.sampled_from(",;\t|"),
    decimal=st.sampled_from(".,"),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    header=st.booleans(),
    pack=st.sampled_from([bytes, gzip.compress]),
)
def test_tables_come_back_as_written(read, numbers, labels, separator, decimal, line_end, encoding, header, pack):
    rows = [
        [str(number).replace(".", decimal), "uv"[row % 3 > 0], labels[row % 2]] for row, number in enumerate(numbers)
    ]
    stream = io.StringIO()
    csv.writer(stream, delimiter=separator, lineterminator=line_end).writerows([["x", "w", "y"]] * header + rows)
    dataset = read(pack(stream.getvalue().encode(encoding)))
    assert dataset.features.iloc[:, 0].tolist() == numbers
    assert dataset.labels.tolist() == [row[-1] for row in rows]


@settings(seeded, max_examples=300)
@given(st.text("0123456789.,-+eE%$ :/()TZ", max_size=24) | st.text(max_size=12))
def test_cell_parsers_take_any_text(text):
    assert all(isinstance(value, float) for value in (*parse_number(text)[:2], *parse_date(text)))


PARTS = (["", "-"], ["0", "7", "012", "123", "1234"], ["", ".5", ".234", ".000", ".2345"], ["", "", "e-3"])
PLAIN_NUMBERS = st.tuples(*map(st.sampled_from, PARTS)).map("".join)


@settings(seeded, max_examples=150)
@given(
    st.lists(PLAIN_NUMBERS, min_size=1, max_size=5),
    st.sampled_from(".,"),
)
def test_the_fast_number_reader_agrees_with_the_careful_one(cells, mark):
    column = pa.array([cell.replace(".", mark) for cell in cells], pa.large_string())
    fast, careful = read_plain_numbers(column), read_numbers_one_by_one(column)
    np.testing.assert_array_equal([fast.first, fast.second], [careful.first, careful.second])
    assert not any(map(math.isnan, fast.values(prefer_second=False)))
