"""Files that cannot be read get a message that names the cause, before memory is spent."""

import gzip
import io

import numpy as np
import pandas as pd
import pytest

from nikflows.data.dataset import load_dataset
from nikflows.errors import InputError
from tests.data.samples import as_text, as_workbook, customers, rows_of, warned
from tests.memory import traced_memory

TABLE = customers()
CLEAN = as_text(TABLE)
SIMPLE = "x,name,label\n" + "".join(f"{row}.5,n{row % 3},{'ab'[row % 2]}\n" for row in range(20))
ARFF = "@relation r\n@attribute x numeric\n@attribute y {a,b}\n@data\n1,a\n2,b\n"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b"\n \n\n", "no rows"),
        (gzip.compress(b""), "is empty"),
        ("a,b,label\n", "header but no rows"),
        ("label\na\nb\na\n", "only one column"),
        (np.random.default_rng(0).bytes(5000), "binary file"),
        (bytes(5000), "binary file"),
        (b"%PDF-1.7\n", "a PDF document"),
        ("<!DOCTYPE html>\n<p>Sign in, please</p>", "HTML"),
        ('[{"a": 1, "b": 2},\n{"a": 1, "b": 2}]', "JSON"),
        (gzip.compress(CLEAN.encode())[:-20], "truncated"),
        (TABLE.to_parquet()[:-20], "not a whole Parquet file"),
        (as_workbook({"S": rows_of(TABLE)})[:-40], "truncated"),
        (as_workbook({"S": []}), "no cells"),
        (b"\xd0\xcf\x11\xe0" + bytes(600), "not a whole workbook"),
        (CLEAN.encode("utf-16")[:-1], "line 61: this is not valid utf-16"),
        (CLEAN.encode() + "9,9,9,,,Köln,gold,stay\n".encode("cp1252"), "line 62: this is not valid utf-8"),
        (SIMPLE + "21.5,n", "line 22: 2 cells where the table has 3"),
        (SIMPLE + "21", "line 22: 1 cell where"),
        (SIMPLE.replace("4.5,n1,", "4.5,", 1), "line 6: 2 cells"),
        (SIMPLE.replace("4.5,n1,", "4.5,n,1,", 1), "line 6: 4 cells"),
        (SIMPLE.replace(".", ","), "line 1 has 3 cells, but the rows below it have 4|line 2: 4 cells"),
        (SIMPLE.replace("4.5,n1", '4.5,"n1', 1), "line 6: a quote"),
        (SIMPLE.replace("4.5,n1", '4.5,"n1', 1).replace("7.5,n1", '7.5,n1"', 1), "line 6: a quote"),
        (ARFF[:40], "before its @data|expected @attribute"),
        (ARFF + "3\n", "line 7: 1 value"),
        (ARFF + "3,'a\n", "line 7: an unclosed quote"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) and "\n" not in value else "",
)
def test_the_message_names_the_file_and_the_cause(read, content, message):
    with pytest.raises(InputError, match=message) as refusal:
        read(content)
    assert "table.csv" in str(refusal.value)


def test_a_file_cut_inside_its_last_label_is_suspected(read):
    assert warned(read(CLEAN.rstrip()[:-2]), "cut short")


def test_a_misspelt_path_or_name_gets_the_nearest(tmp_path):
    (tmp_path / "sales.csv").touch()
    with pytest.raises(InputError, match=r"Did you mean .*sales\.csv"):
        load_dataset(tmp_path / "sale.csv")
    with pytest.raises(InputError, match="Did you mean wine"):
        load_dataset("wien")
    (tmp_path / "sales.csv").unlink()
    with pytest.raises(InputError, match="no table files"):
        load_dataset(tmp_path)


@pytest.mark.parametrize(
    ("content", "limit", "flag"),
    [
        (CLEAN, {"max_columns": 7}, "--max-columns"),
        (TABLE.to_parquet(), {"max_columns": 7}, "--max-columns"),
        (as_workbook({"S": rows_of(TABLE)}), {"max_columns": 7}, "--max-columns"),
        (CLEAN, {"max_classes": 2}, "--max-classes"),
        (SIMPLE * 6000, {"max_file_mb": 1}, "--max-file-mb"),
        (gzip.compress(SIMPLE.encode() * 6000), {"max_file_mb": 1}, "--max-file-mb"),
        (pd.DataFrame({"x": np.zeros(200_000), "y": 0}).to_parquet(), {"max_file_mb": 1}, "--max-file-mb"),
    ],
    ids=lambda value: value if isinstance(value, str) and value.startswith("--") else "",
)
def test_limits_name_their_flag(read, content, limit, flag):
    with pytest.raises(InputError, match=flag):
        read(content, **limit)


def test_a_small_file_that_unpacks_enormously_is_refused_in_little_memory(read):
    bomb = gzip.compress(b"0,0,0,0\n" * 2**20) * 200
    with traced_memory() as memory, pytest.raises(InputError, match="unpacks to over"):
        read(bomb)
    assert memory.peak < 20 * 2**20


def test_a_stray_cell_in_a_sheets_far_corner_is_refused_before_the_sheet_is_allocated(read):
    from openpyxl import Workbook

    book, stream = Workbook(), io.BytesIO()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(stream)
    with pytest.raises(InputError, match="column XFD and row 1,048,576"):
        read(stream.getvalue())
