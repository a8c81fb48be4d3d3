"""What a format says beside its cells: merges, logs of deleted rows, links, indexes and declared date formats."""

import struct
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake

from nikflows.data.dataset import load_dataset
from nikflows.data.formats import lakes
from nikflows.data.options import ReadOptions
from nikflows.errors import InputError
from tests.data.formats.workbooks import ods, ods_cell, ods_row

ROWS = 30
REGIONS = np.repeat(["north", "south", "east"], ROWS // 3).tolist()


@pytest.fixture
def frame():
    amounts = np.random.default_rng(0).normal(size=ROWS).round(3)
    return pd.DataFrame({"region": REGIONS, "amount": amounts, "label": ["a", "b"] * (ROWS // 2)})


def test_merged_cells_cover_their_rows_and_a_merged_title_stays_a_title(frame, tmp_path):
    frame.insert(1, "plan", "basic")
    frame.insert(2, "upgrade", "gold")
    with pd.ExcelWriter(tmp_path / "t.xlsx", engine="openpyxl") as book:
        frame.to_excel(book, index=False, startrow=1)
        sheet = book.sheets["Sheet1"]
        sheet["A1"] = "Sales by region"
        for cells in ("A1:E1", "A3:A12", "A13:A22", "A23:A32", "B4:C4"):
            sheet.merge_cells(cells)
    features = load_dataset(tmp_path / "t.xlsx").features
    assert features["region"].tolist() == REGIONS
    assert features["upgrade"].tolist()[:3] == ["gold", "basic", "gold"]


def test_merged_cells_of_opendocument(frame, tmp_path):
    rows = [ods_row(*map(ods_cell, frame.columns))]
    for at, (region, *rest) in enumerate(frame.to_numpy()):
        first = "<table:covered-table-cell/>" if at % 10 else ods_cell(region, down=10)
        rows.append(ods_row(first, *map(ods_cell, rest)))
    assert load_dataset(ods(tmp_path / "t.ods", "".join(rows))).features["region"].tolist() == REGIONS


@pytest.mark.parametrize("name", ["t.ods", "t.xlsx"])
def test_the_merged_index_that_pandas_writes(frame, tmp_path, name):
    regions = ["north"] * 10 + ["south"] * 10 + ["west"] + ["east"] * 9
    frame.assign(region=regions, shop=["a", "b"] * 15).set_index(["region", "shop"]).to_excel(tmp_path / name)
    assert load_dataset(tmp_path / name).features["region"].tolist() == regions


def encrypted_excel():
    """An OLE container with the one stream that marks an encrypted workbook."""
    end, free = 0xFFFFFFFE, 0xFFFFFFFF
    header = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(16) + struct.pack("<5H6x", 0x3E, 3, 0xFFFE, 9, 6)
    header += struct.pack("<9I109I", 0, 1, 1, 0, 4096, end, 0, end, 0, 0, *[free] * 108)
    chain = struct.pack("<128I", 0xFFFFFFFD, end, *range(3, 10), end, *[free] * 118)

    def entry(name, kind, child, start, size):
        text = name.encode("utf-16-le") + bytes(2)
        return text.ljust(64, b"\0") + struct.pack("<HBB3I36xIQ", len(text), kind, 1, free, free, child, start, size)

    directory = entry("Root Entry", 5, 1, end, 0) + entry("EncryptedPackage", 2, free, 2, 4096)
    return header + chain + directory.ljust(512, b"\0") + bytes(4096)


def test_a_password_is_named(tmp_path):
    (tmp_path / "t.xlsx").write_bytes(encrypted_excel())
    lock = "<manifest:file-entry><manifest:encryption-data></manifest:encryption-data></manifest:file-entry>"
    for path in (tmp_path / "t.xlsx", ods(tmp_path / "t.ods", ods_row(), lock)):
        with pytest.raises(InputError, match="protected by a password"):
            load_dataset(path)


@pytest.mark.parametrize("compression", [zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
def test_zip_members_of_every_compression(frame, tmp_path, compression):
    with zipfile.ZipFile(tmp_path / "t.zip", "w", compression) as archive:
        archive.writestr("t.csv", frame.to_csv(index=False))
    assert load_dataset(tmp_path / "t.zip").fingerprint == load_dataset(frame).fingerprint


def test_far_years_in_int96(frame, tmp_path):
    frame.insert(0, "until", np.array(["1600-01-01", "2025-07-09", "9999-12-31"] * 10, "datetime64[us]"))
    table = pa.Table.from_pandas(frame)
    pq.write_table(table, tmp_path / "t.parquet", use_deprecated_int96_timestamps=True, store_schema=False)
    until = load_dataset(tmp_path / "t.parquet").features["until"]
    assert until.equals(load_dataset(frame).features["until"])
    assert until[1].year == 2025


@pytest.mark.parametrize("encoding", ["DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY", "PLAIN"])
def test_text_in_every_parquet_encoding(frame, tmp_path, encoding):
    frame.to_parquet(tmp_path / "t.parquet", use_dictionary=["label"], column_encoding={"region": encoding})
    assert load_dataset(tmp_path / "t.parquet").features["region"].tolist() == REGIONS


def test_delta_lake_gives_its_live_rows(frame, tmp_path, monkeypatch):
    frame["region"] = frame["region"].replace("east", "far east")
    write_deltalake(tmp_path / "my lake", frame, partition_by=["region"])
    DeltaTable(tmp_path / "my lake").delete("amount < -0.5")
    live = frame[frame.amount >= -0.5]
    north = live[live.region == "north"]
    for folder, rows in (("my lake", live), ("my lake/*/*.parquet", live), ("my lake/region=north", north)):
        assert sorted(load_dataset(tmp_path / folder, ReadOptions(label="label")).features["amount"]) == sorted(
            rows.amount
        )
    monkeypatch.setattr(lakes, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"Delta Lake.*nik\[delta\]"):
        load_dataset(tmp_path / "my lake")


def test_linked_partitions_are_read_once(frame, tmp_path):
    for folder in ("events/year=2024", "elsewhere"):
        (tmp_path / folder).mkdir(parents=True)
        frame.rename_axis("__null_dask_index__").to_parquet(tmp_path / folder / "part.parquet", index=True)
    for name, target in {"year=2025": "../elsewhere", "latest": "year=2024", "loop": ".", "up": ".."}.items():
        (tmp_path / "events" / name).symlink_to(target)
    dataset = load_dataset(tmp_path / "events", ReadOptions(label="label"))
    assert dataset.schema.columns == [*frame, "year"]
    assert dataset.features["year"].tolist() == [2024] * ROWS + [2025] * ROWS
    (tmp_path / "events" / "year=2026").symlink_to("gone")
    with pytest.raises(InputError, match="link to nothing"):
        load_dataset(tmp_path / "events")


@pytest.mark.parametrize(
    ("declared", "cell", "expected"),
    [
        ('"dd/MM/yyyy"', "01/02/2024", "2024-02-01"),
        ("'MM/dd/yy hh:mm a'", "01/02/24 01:30 PM", "2024-01-02 13:30"),
        ("'yyyy-dd-MM kk:mm z'", "2024-01-02 13:30 UTC", "2024-02-01 13:30"),
        ("yyMMdd", "480102", "1948-01-02"),
        ("yyyyMMdd", "20240102", "2024-01-02"),
        ("\"yyyy-MM-dd'T'HH:mm:ss\"", "2024-01-02T03:04:05", "2024-01-02 03:04:05"),
    ],
)
def test_arff_dates_follow_their_declared_format(read, declared, cell, expected):
    head = f"@relation r\n@attribute day date {declared}\n@attribute label {{a,b}}\n@data\n"
    assert read(head + f"'{cell}',a\n?,b\n", "t.arff").features["day"][0] == pd.Timestamp(expected)
    with pytest.raises(InputError, match="line 5: 'soon' is no date"):
        read(head + "soon,a\n?,b\n", "t.arff")


def test_comments_after_sparse_rows(read):
    head = "@relation r\n@attribute x {p,'5% {q}'}\n@attribute label {a,b}\n@data\n"
    dataset = read(head + "{0 '5% {q}', 1 b} % it's {odd}\n{} % none\n", "t.arff")
    assert (dataset.features["x"].tolist(), dataset.labels.tolist()) == (["5% {q}", "p"], ["b", "a"])


def test_a_delta_log_gives_the_columns_and_the_partitions(frame, tmp_path):
    frame = frame.assign(region=["007", "a/b%", None] * 10, since=pd.Timestamp("2024-05-01").date())
    frame = frame[["region", "since", "amount", "label"]]
    write_deltalake(tmp_path, frame[:9].drop(columns="amount"), partition_by=["since", "region"])
    write_deltalake(tmp_path, frame[9:], mode="append", schema_mode="merge")
    (tmp_path / "since=2024-05-01").rename(tmp_path / "k3")
    for log in (tmp_path / "_delta_log").glob("*.json"):
        log.write_text(log.read_text().replace('"since=2024-05-01/', '"k3/'))
    for data in (tmp_path, tmp_path / "**" / "*.parquet"):
        dataset = load_dataset(data, ReadOptions(label="label"))
        typed = dataset.as_typed()
        assert dataset.schema.columns == [field.name for field in DeltaTable(tmp_path).schema().fields]
        assert typed["region"].value_counts().to_dict() == {"007": 10, "a/b%": 10}
        assert set(typed["since"]) == {pd.Timestamp("2024-05-01")}
        assert sorted(typed["amount"].dropna()) == sorted(frame["amount"][9:])
