"""Lists of numbers, such as embeddings."""

import numpy as np
import pytest

from nikflows import InputError, load_model
from nikflows.data.dataset import load_dataset
from nikflows.data.description import describe
from tests.data.samples import DEPTHS, framed, warned
from tests.models.conftest import fitted


def test_lists_of_numbers_are_columns(through):
    vectors = np.random.default_rng(0).normal(size=(12, 30)).round(3)
    dataset = through([*vectors[:-1], None])
    vectors[-1] = np.nan
    assert list(dataset.features) == ["z", *(f"x[{at}]" for at in range(30))]
    np.testing.assert_array_equal(dataset.features.iloc[:, 1:], vectors)
    assert [column["name"] for column in describe(dataset)["columns"]] == [*dataset.features, "label"]


def test_pairs_in_brackets_are_lists_and_amounts_in_brackets_are_not(through):
    assert through([(depth, 2 * depth) for depth in DEPTHS]).features["x[0]"].tolist() == DEPTHS
    assert through([f"(1,{at:03}.50)" for at in range(9)]).features["x"].tolist() == [-1000.5 - at for at in range(9)]


@pytest.mark.parametrize("cells", [[list(range(n)) for n in range(1, 9)], [["a", word] for word in "bcdefghi"]])
def test_other_lists_are_named(through, cells):
    assert warned(through(cells), "'x'", "lists", "plain text")


@pytest.mark.parametrize("method", ["ws", "whitened"])
def test_a_model_takes_lists_or_their_columns(method, tmp_path):
    table = framed([[at % 2 + noise, noise, 0] for at, noise in enumerate(np.array(DEPTHS) / 100)])
    fitted(table, method).save(tmp_path / "m.nik")
    model = load_model(tmp_path / "m.nik")
    for rows in (table, table.astype({"x": str}), table.iloc[:, :2].to_numpy(), load_dataset(table).features):
        assert model.predict(rows).tolist() == [0, 1] * 20
    with pytest.raises(InputError, match="'x' should hold a list of 3 numbers"):
        model.predict(framed([[1, 2]]))
    with pytest.raises(InputError, match=r"lacks 1 column that the model needs: 'x'\."):
        model.predict(table[["z"]])
