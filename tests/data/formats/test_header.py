"""Whether the first row is names or data. Either mistake changes the rows silently."""

import pytest

from nikflows.errors import InputError
from tests.data.samples import warned

NUMBERS = "".join(f"{row * 7 % 11}.5,{row * 3 % 7}.25,{row % 5}.75,{'ab'[row % 2]}\n" for row in range(20))
WORDS = "".join(f"{['red', 'green', 'blue'][row % 3]},{'SML'[row // 7]},{'ab'[row % 2]}\n" for row in range(20))
PAIRS = "".join(f"{row * 7 % 11}.5,{'ab'[row % 2]}\n" for row in range(20))


@pytest.mark.parametrize(
    ("header", "body"),
    [
        ("x,y,z,kind", NUMBERS),
        ("x,y,z,a", NUMBERS),
        ("2019,2020,2021,result", NUMBERS),
        ("name,2020,2021,result", NUMBERS),
        ("400.5,513,777,class", NUMBERS),
        ("0,1,2,3", NUMBERS),
        ("1st,2nd,3rd,kind", NUMBERS),
        ("#x,y,z,kind", NUMBERS),
        ("na,k,cl,kind", NUMBERS),
        ("colour,size,kind", WORDS),
        ("x,kind", PAIRS),
    ],
)
def test_names_are_a_header(read, header, body):
    dataset = read(f"{header}\n{body}")
    assert ([*dataset.features, dataset.label], len(dataset.labels)) == (header.split(","), 20)


@pytest.mark.parametrize(
    ("first", "body"),
    [
        ("1.5,2,3,a", NUMBERS),
        ("?,NA,,a", NUMBERS),
        (",,,a", NUMBERS),
        ("1.5,,,a", NUMBERS),
        ("1.5,high,3,a", NUMBERS),
        ("1.5,9,3,rare", NUMBERS),
        ("red,S,a", WORDS),
        ("purple,S,rare", WORDS),
        ("?,b", PAIRS),
    ],
)
def test_an_unusual_first_row_is_still_data(read, first, body):
    dataset = read(f"{first}\n{body}")
    assert len(dataset.labels) == 21
    assert warned(dataset, "No header")


@pytest.mark.parametrize(
    "above",
    [
        "Source,CRM\nRows,20\n",
        "Exported,2024-01-31\n\n",
        "Report\n",
        "My report for the year\nby Ann Lee\n\n",
        '"A, B"\n',
        "Cats, dogs, and other pets\n",
    ],
)
def test_export_details_above_a_narrow_table_are_not_its_header(read, above):
    dataset = read(f"{above}weight,kind\n{PAIRS}")
    assert (list(dataset.features), dataset.label, len(dataset.labels)) == (["weight"], "kind", 20)


def test_flags_overrule_the_guess(read):
    assert read(f"1.5,9,3,rare\n{NUMBERS}", header=True).label == "rare"
    assert len(read(f"colour,size,kind\n{WORDS}", header=False).labels) == 21
    assert read(f"a,b,c,d\ne,f,g,h\n{NUMBERS}", skip_rows=1).label == "h"
    assert read(NUMBERS.replace(",", ":"), separator=":").features.shape == (20, 3)


def test_columns_without_a_header_are_addressed_by_number(read):
    body = "".join(f"{'ab'[row % 2]},{row * 7 % 11}.5,{row % 3}.5\n" for row in range(20))
    dataset = read(body, label="1", drop=["3"])
    assert (dataset.label, list(dataset.features)) == ("column_1", ["column_2"])
    with pytest.raises(InputError, match="number from 1 to 3"):
        read(body, label="kind")


def test_repeated_and_missing_names_become_distinct(read):
    dataset = read(f"x,x,,x_2\n{NUMBERS}")
    assert [*dataset.features, dataset.label] == ["x", "x_2_", "column_3", "x_2"]
    assert warned(dataset, "More than one column is named 'x'")


def test_row_names_from_r_and_pandas_are_ids(read):
    lines = list(enumerate(PAIRS.splitlines(), 1))
    from_r = '"x" "kind"\n' + "".join(f'"{n}" {line.replace(",", " ")}\n' for n, line in lines)
    from_pandas = ",x,kind\n" + "".join(f"{n},{line}\n" for n, line in lines)
    assert list(read(from_r).features) == list(read(from_pandas).features) == ["x"]


def test_a_space_inside_every_label_does_not_shift_the_columns(read):
    with pytest.raises(InputError, match="line 2: 3 cells"):
        read("x kind\n" + "".join(f"{row}.5 Iris {'ab'[row % 2]}\n" for row in range(20)))


def test_decimal_commas_between_spaces_or_semicolons_are_not_separators(read):
    for separator in (" ", ";", "\t"):
        dataset = read(NUMBERS.replace(",", separator).replace(".", ","))
        assert dataset.features.iloc[1].tolist() == [7.5, 3.25, 1.75]


def test_separators_inside_a_columns_text_do_not_win(read):
    dataset = read("".join(f"{row % 7}.5,a|b|c;{row % 3},{'ab'[row % 2]}\n" for row in range(20)))
    assert dataset.features.shape == (20, 2)


def test_a_category_named_total_is_not_a_totals_row(read):
    rows = "".join(f"{'total' if row % 2 else 'partial'},{row % 7}.5,{row % 3}\n" for row in range(20))
    assert len(read(f"cover,x,label\n{rows}").labels) == 20
