"""Rows at a table's ends: which are data, and which are titles and notes."""

import pytest

from nikflows.data.formats.reader import open_table
from nikflows.data.options import ReadOptions


def first_column(tmp_path, lines):
    (path := tmp_path / "t.csv").write_text("\n".join(lines) + "\n")
    return open_table(path, ReadOptions()).whole().columns[0].to_pylist()


@pytest.mark.parametrize(
    "form", ["C-10{}", "urn:shop:{}", "Order no. {}", "{}@example.org", "Anna van der B{}", "it broke on day {} here"]
)
@pytest.mark.parametrize("gap", [[], [""]])
def test_a_row_that_has_only_an_id_is_a_row(tmp_path, form, gap):
    ids = [form.format(number) for number in range(24)]
    bare, full = (
        [f"{each},,," for each in ids],
        [f"{each},{at}.5,{at % 7},{'ab'[at % 2]}" for at, each in enumerate(ids)],
    )
    assert first_column(tmp_path, ["id,x,z,y", bare[0], *full[1:20], *gap, *bare[20:]]) == ids


def test_names_with_no_digit_are_ids_too_and_notes_below_them_are_not(tmp_path):
    people = [f"{first} {last}" for first in ("Ann", "Bo", "Cy", "Di") for last in ("Orr", "Poe", "Roy")]
    lines = [f"{name},{at}.5,{at % 3},{'ab'[at % 2]}" if at < 9 else f"{name},,," for at, name in enumerate(people)]
    assert first_column(tmp_path, ["name,x,z,y", *lines, "", "Source: our survey,,,", "Confidential,,,"]) == people


def test_with_no_header_the_first_rows_may_have_only_an_id(tmp_path):
    lines = [f"C-{at},{at}.5,{at % 3},{'ab'[at % 2]}" if at > 1 else f"C-{at},,," for at in range(20)]
    assert first_column(tmp_path, ["Customers,,,", *lines]) == [f"C-{at}" for at in range(20)]


def test_months_name_columns_of_numbers(read):
    rows = "".join(f"{at}.5,{at % 7},{at % 2}\n" for at in range(20))
    assert read("Jan-23,Feb-23,Mar-23\n" + rows).schema.columns == ["Jan-23", "Feb-23", "Mar-23"]


@pytest.mark.parametrize("town", ["Oslo\0", "Oslo" + "\0" * 40, "Zürich\0\0"])
def test_padding_is_no_encoding(read, town):
    dataset = read("town,x,y\n" + "".join(f"{town},{at}.5,{'ab'[at % 2]}\n" for at in range(20)))
    assert (dataset.format["encoding"], dataset.as_typed()["town"][0]) == ("utf-8", town.strip("\0"))
