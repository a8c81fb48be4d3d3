"""One table, saved in the ways that people and programs save it, is one data set."""

import bz2
import csv
import gzip
import io
import lzma
import unicodedata
import zipfile

import pandas as pd
import pytest

from nikflows.data.dataset import load_dataset
from nikflows.data.options import ReadOptions
from nikflows.errors import InputError
from tests.data.samples import as_text, as_workbook, customers, rows_of, warned
from tests.shared import shared_file

TABLE = customers()
CLEAN = as_text(TABLE)
HEADER, BODY = CLEAN.split("\n", 1)


def zipped(text):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("export/table.csv", text)
        archive.writestr("__MACOSX/._table.csv", b"\0\5")
    return stream.getvalue()


def european(number, thousands):
    return f"{number:,.2f}".translate({ord(","): thousands, ord("."): ","})


def arff():
    declared = ["numeric", "INTEGER", "real", "date 'yyyy-MM-dd'", "{True, False}", "string", "{basic,gold}", "{a,b}"]
    attributes = "".join(f"@ATTRIBUTE '{name}'\t{kind}\n" for name, kind in zip(TABLE, declared, strict=True))
    return f"% about\n@relation customers\n{attributes}\n@data\n% rows\n" + BODY.replace('"', "'")


SAME = {
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "doubled cr": CLEAN.replace("\n", "\r\r\n"),
    "no final newline": CLEAN.rstrip(),
    "dos end mark": CLEAN + "\x1a",
    "empty rows": CLEAN.replace("\n1005", "\n\n  \n,,,,,,,\n1005") + "\n,,,,,,,\n",
    "semicolons": as_text(TABLE, ";"),
    "tabs": as_text(TABLE, "\t"),
    "pipes": as_text(TABLE, "|"),
    "spaces": as_text(TABLE, " ").replace(" True", "    True"),
    "all quoted": as_text(TABLE, quoting=csv.QUOTE_ALL),
    "single quotes": as_text(TABLE, quoting=csv.QUOTE_ALL).replace('"', "'"),
    "space after comma": as_text(TABLE, ";").replace("Paris, TX", '"Paris, TX"').replace(";", ", "),
    "stray spaces": as_text(TABLE, ";").replace(";", " ; "),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator in rows only": f"{HEADER}\n" + BODY.replace("\n", ",\n"),
    "separator line": "sep=;\n" + as_text(TABLE, ";"),
    "title": "Customers, as of March\n\n" + CLEAN,
    "padded title": "Customers,,,,,,,\nExported,2024-03-01,,,,,,\n,,,,,,,\n" + CLEAN,
    "comments": "# Source: CRM, table 4\n# Rows: 60\n" + CLEAN,
    "code fence": f"```csv\n{CLEAN}```\n",
    "group names": "Person,,Money,,,Place,,\n" + CLEAN,
    "merged header": "customer_id,Facts,,,,,,status\n,age,income,joined,active,city,plan,\n" + BODY,
    "units": f"{HEADER}\n,(years),EUR,,,,,\n{BODY}",
    "no units": f"{HEADER}\n-,-,-,-,-,-,-,-\n{BODY}",
    "totals": CLEAN + "Total,2970,192770.01,,,,,\n",
    "footnote": CLEAN + "\nSource: our own records\n",
    "joined files": CLEAN.replace("\n1031", f"\n\ufeff{HEADER}\n1031"),
    "decimal comma": as_text(TABLE, ";", income=lambda x: european(x, None)),
    "quoted decimal comma": as_text(TABLE, income=lambda x: european(x, None)),
    "thousands points": as_text(TABLE, ";", income=lambda x: european(x, ".")),
    "thousands spaces": as_text(TABLE, ";", income=lambda x: european(x, "\u202f")),
    "thousands commas": as_text(TABLE, income="{:,.2f}".format),
    "accountants": as_text(TABLE, income=lambda x: f"${x:,.2f}" if x > 0 else f"(${-x:,.2f})"),
    "typographic minus": as_text(TABLE, income=lambda x: str(x).replace("-", "−")),
    "trailing minus": as_text(TABLE, income=lambda x: str(x) if x > 0 else f"{-x}-"),
    "units in cells": as_text(TABLE, age="{} years".format),
    "exponents": as_text(TABLE, income="{:.6E}".format),
    "whole numbers with a point": as_text(TABLE, age="{:.1f}".format, customer_id="{:.1f}".format),
    "day first": as_text(TABLE, joined="{:%d/%m/%Y}".format),
    "month first": as_text(TABLE, joined="{:%m/%d/%y}".format),
    "dotted dates": as_text(TABLE, joined="{:%d.%m.%Y}".format),
    "month names": as_text(TABLE, joined="{:%B %d, %Y}".format),
    "midnight": as_text(TABLE, joined="{:%Y-%m-%d}T01:00:00+01:00".format),
    "yes and no": as_text(TABLE, active={True: "YES", False: "no"}),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "no-break spaces": CLEAN.replace("New York", "New\xa0York"),
    "mixed case": CLEAN.replace("gold", "Gold", 2).replace("stay", " STAY", 1),
    "nul padding": CLEAN.replace("gold", "gold\0\0"),
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")},
    **{name: CLEAN.encode(name) for name in ("cp1252", "mac_roman", "cp850")},
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode("cp1252")),
    "zip": zipped(CLEAN),
    "arff": arff(),
    "gzipped arff": gzip.compress(arff().encode()),
    "parquet": TABLE.to_parquet(),
    "parquet with an index": TABLE.set_index("customer_id").to_parquet(),
    "gzipped parquet": gzip.compress(TABLE.to_parquet()),
    "workbook": as_workbook({"Data": rows_of(TABLE)}),
    "workbook of text": as_workbook({"Data": list(csv.reader(io.StringIO(CLEAN)))}),
    "workbook with a cover": as_workbook(
        {"Notes": [["Read me"], ["by", "Ann"]], "Data": [["Title"], [], *([None, *row] for row in rows_of(TABLE))]}
    ),
}


@pytest.mark.parametrize("way", SAME)
def test_every_way_of_saving_gives_the_same_data_whatever_the_extension(read, way):
    dataset = read(SAME[way], "table.txt")
    assert list(dataset.features) == ["age", "income", "joined", "active", "city", "plan"]
    assert dataset.features["income"].tolist() == TABLE["income"].tolist()
    assert dataset.features["joined"].tolist() == TABLE["joined"].tolist()
    assert dataset.labels.tolist() == TABLE["status"].tolist()
    assert dataset.fingerprint == load_dataset(TABLE).fingerprint


def test_the_fingerprint_follows_every_cell(read):
    changed = [
        CLEAN,
        CLEAN.replace("gold", "basic", 1),
        CLEAN.replace("stay", "churn", 1),
        CLEAN.replace("2022", "2021", 1),
    ]
    assert len({read(text).fingerprint for text in changed}) == 4


@pytest.mark.parametrize(
    ("way", "words"),
    [
        ("title", "line 1 ('Customers as of March')"),
        ("units", "line 2"),
        ("totals", "line 62"),
        ("joined files", "line 32"),
        ("cp1252", "cp1252"),
        ("workbook with a cover", "not 'Notes'"),
    ],
)
def test_what_is_left_out_or_guessed_is_said(read, way, words):
    assert warned(read(SAME[way]), words)


def test_row_numbers_are_the_files_lines(read):
    dataset = read('Title\n\nx,y,label\n1.5,"two\nlines",a\n\n2.5,b,b\n3.5,b,a\n')
    assert dataset.row_numbers.tolist() == [4, 7, 8]


@pytest.mark.parametrize(
    ("encoding", "labels"),
    [
        ("cp1252", ["café", "crème brûlée"]),
        ("cp1252", ["5 €", "Größe"]),
        ("cp1250", ["Łódź", "Wrocław"]),
        ("cp1251", ["хороший", "плохой"]),
        ("cp1253", ["Ικανοποιημένος πελάτης", "Δυσαρεστημένος πελάτης"]),
        ("shift_jis", ["りんご", "みかん"]),
        ("gbk", ["正常用户", "流失客户"]),
        ("euc_kr", ["정상입니다", "비정상입니다"]),
    ],
)
def test_older_encodings_are_recognised(read, encoding, labels):
    text = "x,label\n" + "".join(f"{row}.5,{labels[row % 2]}\n" for row in range(12))
    assert read(text.encode(encoding)).labels[:2].tolist() == labels


def test_a_guessed_encoding_shows_its_words_and_can_be_overruled(read):
    content = "x,label\n1.5,café\n2.5,naïve\n3.5,café\n".encode("cp1252")
    assert warned(read(content), "'café'", "--encoding")
    assert read(content, encoding="cp1252").labels.tolist() == ["café", "naïve", "café"]


def test_an_accent_late_in_a_large_file_decides_the_encoding(read):
    text = "x,label\n" + "1.5,a\n2.5,b\n" * 100_000 + "3.5,café\n"
    assert read(text.encode("cp1252")).labels[-1] == "café"


def test_a_sheet_can_be_chosen_by_name_or_number(read):
    book = as_workbook({"2023": rows_of(TABLE), "2024": rows_of(TABLE.head(40))})
    assert [len(read(book, sheet=sheet).labels) for sheet in (None, "2024", "2")] == [60, 40, 40]
    with pytest.raises(InputError, match="'2023', '2024'"):
        read(book, sheet="2025")


def test_a_workbooks_numbers_are_not_reread_with_its_texts_decimal_mark(read):
    dataset = read(as_workbook({"S": [["a", "b", "label"], [1.234, "1,5", 1], [2.345, "2,25", 2], [1.234, "3", 1]]}))
    assert dataset.features.to_dict("list") == {"a": [1.234, 2.345, 1.234], "b": [1.5, 2.25, 3]}
    assert dataset.labels.tolist() == ["1", "2", "1"]


def test_arff_keeps_declared_categories_and_reads_sparse_rows(read):
    dataset = read(
        "@relation r\n@attribute n numeric\n@attribute code {1,2,3}\n@attribute 'the class' {'it\\'s',\"b, c\",'?'}\n"
        '@data\n1.5, 2, \'it\\\'s\' % first\n?,3,"b, c"\n{0 4, 2 "b, c"}\n{1 3}\n7,1,?\n'
    )
    assert dataset.features["n"].fillna(-1).tolist() == [1.5, -1, 4, 0]
    assert dataset.features["code"].tolist() == ["2", "3", "1", "3"]
    assert dataset.labels.tolist() == ["it's", "b, c", "b, c", "it's"]


def test_a_parquet_folder_is_read_in_order_with_its_partition_columns(tmp_path):
    for number, year in ((2, 2023), (10, 2024)):
        (tmp_path / f"part={number}").mkdir()
        columns = ["x", "label"] if year == 2023 else ["label", "x"]
        pd.DataFrame({"x": [year + 0.5] * 3, "label": list("aba")})[columns].to_parquet(
            tmp_path / f"part={number}/0.parquet"
        )
    (tmp_path / "_SUCCESS").touch()
    dataset = load_dataset(tmp_path, ReadOptions(label="label"))
    assert dataset.features.to_dict("list") == {"x": [2023.5] * 3 + [2024.5] * 3, "part": [2] * 3 + [10] * 3}


@pytest.mark.parametrize(
    ("name", "rows", "features", "classes", "missing"),
    [
        ("glass.data", 214, 9, 6, 0),
        ("ecoli.data", 336, 7, 8, 0),
        ("yeast.data", 1484, 8, 10, 0),
        ("adult-train.csv", 32561, 14, 2, 4262),
        ("adult-test.csv", 16281, 14, 2, 2203),
        ("breast-cancer.csv", 286, 9, 2, 9),
        ("banknote_authentication.csv", 1372, 4, 2, 0),
        ("credit-g.arff", 1000, 20, 2, 0),
        ("hypothyroid.arff", 3772, 29, 4, 6064),
        ("soybean.arff", 683, 35, 19, 2337),
    ],
)
def test_public_files_give_their_published_counts(name, rows, features, classes, missing):
    dataset = load_dataset(shared_file(f"raw/{name}"))
    assert (*dataset.features.shape, len(dataset.class_counts), dataset.missing_cells) == (
        rows,
        features,
        classes,
        missing,
    )


@pytest.mark.parametrize("separator", [",", ";", "\t", " "])
@pytest.mark.parametrize("lines", [3, 60])
def test_a_quoted_cell_may_hold_lines_that_are_split_like_rows(read, separator, lines):
    middle = [separator.join(("upstairs", "left", "lift"))] * (lines - 2)
    notes = ["\n".join([f"Flat{row}{separator}Mill", *middle, f"ring{separator}twice"]) for row in range(20)]
    table = pd.DataFrame({"amount": [row + 0.5 for row in range(20)], "note": notes, "label": ["a", "b"] * 10})
    dataset = read(as_text(table, separator), keep=["note"])
    assert dataset.features["amount"].tolist() == table["amount"].tolist()
    assert dataset.as_typed()["note"][7].split() == notes[7].split()


def test_a_quoted_cell_may_hold_a_table_with_another_separator(read):
    notes = [f"item {row}\n" + "k\tv\tw\n" * 300 for row in range(120)]
    table = pd.DataFrame({"amount": [row + 0.5 for row in range(120)], "note": notes, "label": ["a", "b"] * 60})
    assert read(as_text(table, ","), keep=["note"]).features["amount"].tolist() == table["amount"].tolist()
