"""Damaged files are refused, or give what is left of their table, and any table comes back as it was written."""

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

from nikcore.dates import parse_date
from nikflows.data.cells.numbers import parse_number, read_numbers_one_by_one, read_plain_numbers
from nikflows.data.description import describe
from nikflows.data.features.preprocess import Preprocessor
from nikflows.errors import InputError
from tests.data.formats.test_reader import SAME, TABLE
from tests.data.mutation import mutated
from tests.data.samples import warned

seeded = settings(derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))
CELLS = st.sampled_from(
    [*"aA?-.,;'\"\t\n|#% ", "", "1", "1.5", "1,5", "1,234", "1e400", "-0", "007", "5 kg", "5%", "NA", "true", "é", "\0",
     "2024-01-31", "01/02/2024", "13.01.24", "9999-12-31", "12:30", "Total", "id", "label", "9" * 30, "٣", "²"]
)  # fmt: skip


def usable(dataset):
    matrix = Preprocessor.fit(dataset.features).transform(dataset.features)
    assert np.isfinite(matrix).all()
    assert len(matrix) == len(dataset.labels) == len(set(dataset.row_numbers)) == describe(dataset)["rows"]
    return dataset


def read_or_none(read, content):
    try:
        return usable(read(content))
    except InputError:
        return None


def rows_read(dataset):
    """Each row's income and status, wherever damage to the header has put them."""
    cells = dataset.features.select_dtypes("number").assign(label=dataset.labels).to_numpy().tolist()
    return {(number, row[-1]) for row in cells for number in row[:-1]}


@pytest.mark.parametrize("way", ["title", "spaces", "thousands points", "utf-16", "arff"])
def test_damage_to_a_text_file_is_refused_or_spares_its_whole_lines(read, way):
    encoding = "utf-16" if way == "utf-16" else "utf-8"
    content, source = SAME[way] if way == "utf-16" else SAME[way].encode(), random.Random(way)
    lines = content.decode(encoding).splitlines()[-len(TABLE) :]
    rows = dict(zip(lines, zip(TABLE["income"], TABLE["status"], strict=True), strict=True))
    compared = 0
    for damaged in (mutated(content, source) for _ in range(40)):
        if dataset := read_or_none(read, damaged):
            whole = {rows[line] for line in damaged.decode(encoding, "replace").splitlines() if line in rows}
            assert whole <= rows_read(dataset)
            compared += 1
    assert 4 <= compared < 40


@pytest.mark.parametrize("way", ["title", "spaces", "thousands points", "arff"])
def test_damage_inside_cells_and_lost_lines_are_read(read, way):
    lines, source = SAME[way].splitlines(keepends=True), random.Random(way)
    for lost in source.sample(range(len(TABLE)), 4):
        kept = [line for place, line in enumerate(lines, len(TABLE) - len(lines)) if place != lost]
        dataset = usable(read("".join(kept).replace("gold", "g" + source.choice("{}@#\0é7") + "ld", 2)))
        assert dataset.features["income"].tolist() == TABLE["income"].drop(lost).tolist()
        assert dataset.labels.tolist() == TABLE["status"].drop(lost).tolist()


@pytest.mark.parametrize("way", ["workbook", "zip", "gzip", "parquet"])
def test_damage_to_a_packed_file_is_refused_or_loses_no_row(read, way):
    whole, source = read(SAME[way]), random.Random(way)
    outcomes = [read_or_none(read, mutated(SAME[way], source)) for _ in range(30)]
    assert None in outcomes
    for dataset in filter(None, outcomes):
        # Parquet has no checksum by default, so a changed byte may be another valid value.
        assert len(dataset.labels) == len(TABLE) if way == "parquet" else dataset.fingerprint == whole.fingerprint


AWKWARD_ROWS = st.integers(1, 4).flatmap(lambda n: st.lists(st.lists(CELLS, min_size=n, max_size=n), max_size=8))


@settings(seeded, max_examples=80)
@given(AWKWARD_ROWS, st.sampled_from(",;\t"))
def test_awkward_cells_leave_their_rows_and_neighbours_as_written(read, rows, separator):
    rows = [*rows, *[["z"] * len(rows[0]) if rows else []] * 4]
    header = ["amount", *(f"odd {place}" for place in range(len(rows[0]))), "label"]
    sound = [(number + 0.25, "ab"[number % 2]) for number in range(len(rows))]
    stream = io.StringIO()
    csv.writer(stream, delimiter=separator).writerows(
        [header, *([x, *row, y] for (x, y), row in zip(sound, rows, strict=True))]
    )
    dataset = usable(read(stream.getvalue(), decimal=".", date_order="dmy"))
    assert list(zip(dataset.features["amount"], dataset.labels, strict=True)) == sound


@settings(seeded, max_examples=60)
@given(AWKWARD_ROWS, st.sampled_from(",;\t "))
def test_unquoted_awkward_cells_are_refused_or_read_with_every_loss_said(read, rows, separator):
    text = "".join(separator.join([*row, "ab"[number % 2]]) + "\n" for number, row in enumerate(rows))
    if (dataset := read_or_none(read, text)) and len(dataset.labels) < len(rows) - dataset.schema.has_header:
        assert warned(dataset, "Left out") or '"' in text or "'" in text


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
