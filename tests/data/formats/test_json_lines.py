"""A record on each line."""

import gzip
import json

import pytest

from nikflows.data.dataset import load_dataset
from nikflows.errors import InputError
from tests.data.samples import customers, warned


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def test_it_is_the_table_that_its_frame_is(read):
    table = customers(60)
    text = table.to_json(orient="records", lines=True, date_format="iso")
    for content in (
        text,
        f"```json\n// exported today\n{text}```\n",
        "\ufeff\n" + text.replace("\n", "\r\n\r\n"),
        text.encode("utf-16"),
        gzip.compress(text.encode()),
    ):
        assert read(content, "export.json").fingerprint == load_dataset(table).fingerprint


def test_a_key_that_the_first_records_leave_out_is_not_the_label(read):
    dataset = read(lines({"a": 1.5, "y": "p"}, {"y": "q", "a": 2.5}, {"a": 0.5, "late": 7.5, "y": "q"}))
    assert dataset.schema.columns == ["a", "late", "y"]
    assert dataset.features.fillna(0).to_numpy().tolist() == [[1.5, 0], [2.5, 0], [0.5, 7.5]]


def test_inner_objects_and_lists_become_columns(read):
    records = [{"v": [at / 7, -at / 3], "y": "pq"[at % 2], "home": {"floor": at % 3}} for at in range(12)]
    dataset = read(lines({"v": [9.5, 8.5], "y": "p", "home": None}, *records), label="y")
    assert dataset.schema.columns == ["v", "y", "home.floor"]
    assert dataset.features.iloc[-1].tolist() == [11 / 7, -11 / 3, 2]


def test_values_keep_their_meaning(read):
    records = [
        {"code": 2**60 + at % 2, "zip": f"0{at % 2}067", "kg": 3.417, "y": "\ud800q"[at % 2] + "a"} for at in range(9)
    ]
    dataset = read(lines(*records, records[0] | {"kg": "heavy"}))
    assert dataset.as_typed().iloc[1].tolist() == [str(2**60 + 1), "01067", 3.417]
    assert warned(dataset, "line 10: 'heavy'")


@pytest.mark.parametrize(
    "line", ['{"a": 1, "y": "', "[1, 2]", '{"a": 1} {"a": 2}', '{"a":' * 100_000, lines({"k" * 999: {"b": 1}})]
)
def test_a_line_that_is_no_record_is_named(read, line):
    with pytest.raises(InputError, match=r"line 3: .* is not one whole JSON record"):
        read(lines({"a": 1, "y": "p"}, {"a": 2, "y": "q"}) + line)


def test_other_json_is_refused_with_the_way_out(read):
    for orient in ("columns", "records"):
        with pytest.raises(InputError, match="one record on each line"):
            read(customers(9).to_json(orient=orient, date_format="iso"))


def test_keys_that_are_left_out_count_towards_the_limit(read):
    with pytest.raises(InputError, match="--max-file-mb"):
        read(lines(dict.fromkeys(map(str, range(2000)), 1)) + "{}\n" * 100, max_file_mb=1)
