"""A random typed table, written in every format that can be written, comes back with the same values."""

import bz2
import csv
import gzip
import lzma
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from nikflows.data.dataset import load_dataset
from nikflows.data.options import ReadOptions

ROWS = 30
WORDS = ["red", "Zürich", "猫", "a,b", "semi;colon", 'say "hi"', "it's", "50% off", "x|y", "{1}", "=sum", "back\\slash"]


def sentences(random):
    parts = random.choice([*WORDS, "and\nthen,", "one, two, three\n", "a;b;c\n"], (ROWS, 5))
    return [f"note {row} {' '.join(words)} end" for row, words in enumerate(parts)]


def days(random):
    return pd.Timestamp("1950-01-01") + pd.to_timedelta(random.integers(0, 40_000, ROWS), "D")


COLUMNS = {
    "whole": lambda random: random.integers(-(10 ** random.integers(1, 15)), 10**4, ROWS),
    "fraction": lambda random: np.array(
        [float(f"{x:.12g}") for x in random.normal(0, 10.0 ** random.integers(-8, 9), ROWS)]
    ),
    "money": lambda random: random.normal(0, 2000, ROWS).round(random.integers(2, 4)),
    "flag": lambda random: pd.array(random.random(ROWS) < 0.5),
    "day": days,
    "moment": lambda random: days(random) + pd.to_timedelta(random.integers(0, 86_400, ROWS), "s"),
    "level": lambda random: random.choice(random.choice(WORDS, 4, replace=False), ROWS),
    "note": sentences,
}


def random_table(seed):
    random = np.random.default_rng(seed)
    kinds = random.choice(list(COLUMNS), random.integers(2, 7))
    table = pd.DataFrame({f"{kind}_{place}": COLUMNS[kind](random) for place, kind in enumerate(kinds)})
    table = table.mask(random.random(table.shape) < random.choice([0, 0.1]))
    labels = COLUMNS[random.choice(["level", "money"])](random)
    return table.assign(label=labels)


def delimited(separator, pack=bytes, encoding="utf-8", **how):
    def write(table, path):
        path.write_bytes(pack(table.to_csv(index=False, sep=separator, **how).encode(encoding)))

    return write


def zipped(table, path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("table.csv", table.to_csv(index=False))


def workbook(engine):
    def write(table, path):
        with path.open("wb") as stream:
            table.to_excel(stream, index=False, engine=engine)

    return write


def arff(table, path):
    def cell(value):
        if isinstance(value, str):
            return "'" + value.replace("\\", "\\\\").replace("'", "\\'").replace("\n", "\\n") + "'"
        return "?" if pd.isna(value) else value.isoformat() if isinstance(value, pd.Timestamp) else str(value)

    declared = {"i": "integer", "f": "numeric", "M": "date"}
    lines = [f"@attribute {name} {declared.get(column.dtype.kind, 'string')}" for name, column in table.items()]
    rows = (",".join(map(cell, row)) for row in table.astype(object).to_numpy())
    path.write_text("\n".join(["@relation r", *lines, "@data", *rows]), encoding="utf-8")


def archive(table, path):
    plain = {name: column.to_numpy() for name, column in table.items()}
    texts = {name: table[name].astype(object).fillna("").to_numpy(str) for name in table if plain[name].dtype == object}
    np.savez(path, **(plain | texts))
    return path.with_suffix(".npz")


def folder(*writers):
    def write(table, path):
        path.mkdir()
        for part, (suffix, writer) in enumerate(writers):
            writer(table[ROWS * part // len(writers) : ROWS * (part + 1) // len(writers)], path / f"{part}.{suffix}")
        return path if len({suffix for suffix, _ in writers}) == 1 else path / "*"

    return write


def parquet(table, path):
    table.to_parquet(path, index=False)


def delta_lake(table, path):
    pytest.importorskip("deltalake").write_deltalake(path, pa.Table.from_pandas(table))


WRITERS = {
    "csv": delimited(","),
    "tabs in utf-16": delimited("\t", encoding="utf-16", lineterminator="\r\n"),
    "semicolons and decimal commas": delimited(";", encoding="utf-8-sig", decimal=","),
    "quoted pipes": delimited("|", quoting=csv.QUOTE_ALL),
    "spaces": delimited(" ", na_rep="NA"),
    "gzip": delimited(",", gzip.compress),
    "bzip2": delimited(";", bz2.compress),
    "xz": delimited("\t", lzma.compress),
    "zip": zipped,
    "arff": arff,
    "xlsx": workbook("openpyxl"),
    "ods": workbook("odf"),
    "parquet": parquet,
    "npz": archive,
    "delta lake": delta_lake,
    "folder of csv": folder(*[("csv", delimited(","))] * 2),
    "folder of parquet": folder(*[("parquet", parquet)] * 2),
    "pattern of mixed formats": folder(("csv", delimited("\t")), ("parquet", parquet), ("arff", arff)),
    "pandas": lambda table, path: table,
    "arrow": lambda table, path: pa.Table.from_pandas(table),
    "polars": lambda table, path: pytest.importorskip("polars").from_pandas(table),
}


def values(column):
    """Runs of spaces and line ends in a text count as one space."""
    return [None if pd.isna(cell) else " ".join(cell.split()) if isinstance(cell, str) else cell for cell in column]


def check_round_trip(way, seed, path):
    table = random_table(seed)
    if way in ("xlsx", "ods"):  # a sheet would hold it as a formula, with no stored value
        table = table.replace("=sum", "sum")
    written = WRITERS[way](table, path)
    # A column of three decimals alone could as well be one of thousands, which is refused.
    options = ReadOptions(decimal="," if "decimal commas" in way else None)
    dataset = load_dataset(path if written is None else written, options)
    read = dataset.as_typed().assign(label=dataset.labels)
    assert {name: values(read[name]) for name in read} == {name: values(table[name]) for name in table}, seed


@pytest.mark.parametrize("way", WRITERS)
def test_a_typed_table_comes_back_with_the_same_values(way, tmp_path):
    first = 10 * list(WRITERS).index(way)
    for seed in range(first, first + (3 if way in ("xlsx", "ods") else 6)):
        check_round_trip(way, seed, tmp_path / f"table{seed}")
