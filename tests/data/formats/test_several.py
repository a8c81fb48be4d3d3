"""The files of a folder or a pattern as one table."""

import gzip
import os

import numpy as np
import pandas as pd
import pytest

from nikflows.data.dataset import load_dataset
from nikflows.data.formats.parquet import folder_layout
from nikflows.data.formats.reader import open_table
from nikflows.data.options import ReadOptions
from nikflows.data.table import Known, NoRowsError
from nikflows.errors import InputError
from tests.data.samples import customers, warned

HEADER = "x,label\n"
ROWS = "".join(f"{row}.5,{'ab'[row % 2]}\n" for row in range(20))


@pytest.fixture
def days(tmp_path):
    """Saves files, given as name: text, and gives their folder."""

    def save(files):
        for name, text in files.items():
            (path := tmp_path / "days [2]" / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / "days [2]"

    return save


def test_messages_name_the_file_and_its_own_line(days):
    folder = days({"1.csv": HEADER + ROWS, "2.csv": f"Title\n\n{HEADER}about 5,a\n99.5,\n{ROWS}"})
    dataset = load_dataset(folder)
    assert warned(dataset, "line 4 of 2.csv: 'about 5'")
    assert warned(dataset, "no label: 1 row (line 5 of 2.csv)")
    assert warned(dataset, "20 duplicate rows (first on line 6 of 2.csv)")
    with pytest.raises(InputError, match=r"line 4 of 2\.csv: the time 'x' is 'about 5'"):
        load_dataset(folder, ReadOptions(time="x"))


def test_messages_name_a_parquet_file_too(days):
    table = pd.DataFrame({"x": [1.5, 2.5, 3.5], "label": list("aba")})
    folder = days({"1.parquet": table.to_parquet(), "2.parquet": table.assign(label=["a", "b", None]).to_parquet()})
    assert warned(load_dataset(folder), "no label: 1 row (row 3 of 2.parquet)")


def test_files_with_no_rows_are_passed_over_and_named(days):
    folder = days({"1.csv": "", "2.csv": HEADER})
    for nothing in (folder, folder / "*.tsv"):
        with pytest.raises(NoRowsError):
            load_dataset(nothing)
    dataset = load_dataset(days({"3.csv": HEADER + ROWS, "4.csv": HEADER}))
    assert len(dataset.labels) == 20
    assert warned(dataset, "no rows: '1.csv', '2.csv', '4.csv'")


def test_patterns_take_brackets_and_any_depth(days):
    folder = days(dict.fromkeys(("1.csv", "2.csv", "3.csv", "old/4.csv", "_SUCCESS"), HEADER + ROWS))
    assert [len(load_dataset(folder / pattern).labels) for pattern in ("[13].csv", "*", "**/*.csv")] == [40, 60, 80]


def test_partition_folders_are_columns(days):
    folder = days({f"shop={shop}/0.csv": HEADER + ROWS for shop in ("north", "south")})
    assert load_dataset(folder).features["shop"].tolist() == ["north"] * 20 + ["south"] * 20


@pytest.mark.parametrize(
    ("second", "problem"),
    [
        (ROWS, "has 2 columns with no header, and the first has 2 columns with a header"),
        ("y,label\n" + ROWS, "lacks 'x' and has 'y' too"),
    ],
)
def test_a_file_that_does_not_fit_is_named(days, second, problem):
    with pytest.raises(InputError, match=rf"2\.csv does not fit .*1\.csv: it {problem}"):
        load_dataset(days({"1.csv": HEADER + ROWS, "2.csv": second}))


def test_for_a_model_only_its_own_columns_must_be_in_every_file(days):
    folder = days({"1.csv": "x,label\n1.5,a\n", "2.csv": "note,X\nnew,2.5\n"})
    block = open_table(folder, ReadOptions(), Known(frozenset("x"))).whole()
    assert [column.to_pylist() for column in block.columns] == [["1.5", "2.5"], ["a", ""]]


def test_the_size_limit_holds_for_all_files_together(days):
    packed = gzip.compress((HEADER + ROWS * 1000).encode())
    with pytest.raises(InputError, match="--max-file-mb"):
        load_dataset(days({f"{day}.csv.gz": packed for day in range(9)}), ReadOptions(max_file_mb=1))


def test_arrays_go_to_a_model_by_position(tmp_path):
    np.savez(tmp_path / "new.npz", X=np.eye(2))
    for data in (tmp_path / "new.npz", np.eye(2), [[1, 0], [0, 1]]):
        assert not open_table(data, ReadOptions(), Known(frozenset({"age", "income"}))).has_header
        assert open_table(data, ReadOptions(), Known(frozenset("01"))).has_header


def test_each_file_has_its_own_decimal_mark_and_date_order(days):
    folder = days(
        {
            "1.csv": "kg,fee,day,label\n3.417,1.5,01/02/2024,a\n2.125,2.5,01/13/2024,b\n",
            "2.csv": "kg;fee;day;label\n3,417;1,5;01/02/2024;a\n2,125;2,5;13/01/2024;b\n",
            "3.csv": "kg;fee;day;label\n3.417;1.5;01/02/2024;a\n2.125;2.5;13/01/2024;b\n",
            "4.csv": "kg;fee;day;label\n3,417;1,5;01/02/2024;a\n",
        }
    )
    features = load_dataset(folder).features
    assert features["kg"].tolist() == [3.417, 2.125] * 3 + [3.417]
    assert features["day"].dt.strftime("%b %d").tolist() == ["Jan 02", "Jan 13", *["Feb 01", "Jan 13"] * 2, "Feb 01"]
    assert load_dataset(folder, ReadOptions(label="kg", task="regression")).labels.max() == 3.417


def test_a_file_learns_no_decimal_mark_from_one_with_another_separator(days):
    folder = days({"1.csv": HEADER + ROWS, "2.csv": "x;label\n3,417;a\n"})
    with pytest.raises(InputError, match=r"line 2 of 2\.csv: '3,417' .* --decimal"):
        load_dataset(folder)


def test_files_of_every_format_are_read_together(days):
    table = pd.DataFrame({"x": [1.125, 2.375], "label": list("ab")})
    records = table.to_json(orient="records", lines=True)
    files = {
        "1.parquet": table.to_parquet(),
        "2.CSV": table.to_csv(index=False),
        "3.ndjson": records,
        "part-4": records,
    }
    dataset = load_dataset(folder := days(files | {"metadata.json": '{"rows": 8}', "plot.pdf": "%PDF-"}))
    assert dataset.features["x"].tolist() == [1.125, 2.375] * 4
    assert warned(dataset, "no part of the table: 'metadata.json', 'plot.pdf'")
    with pytest.raises(InputError, match=r"reads only Parquet, .* has '2\.CSV'"):
        folder_layout(folder, ReadOptions())
    table.to_feather(folder / "5.feather")
    with pytest.raises(InputError, match=r"5\.feather is an Arrow file"):
        load_dataset(folder)


def test_the_partitions_that_pandas_wrote_go_back_to_their_place(tmp_path):
    pd.DataFrame({"shop": list("nnss"), "x": [1.5, 2.5] * 2, "y": list("abab")}).to_parquet(
        tmp_path, partition_cols=["shop"]
    )
    assert load_dataset(tmp_path).schema.columns == ["shop", "x", "y"]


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
