"""Categories, empty cells, repeated rows and weights."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import log_loss, roc_auc_score

from nikcore import WhitenedNetwork
from nikcore.blocks.rows import Rows
from nikcore.whitened.expansion import CrossFitted
from nikcore.whitened.training import TrainingSet


def test_a_column_of_a_thousand_levels_is_used_whole():
    rng = np.random.default_rng(0)
    shop, effects = rng.integers(0, 1000, 7000), rng.normal(size=1000)
    frame = pd.DataFrame({"shop": [f"s{code}" for code in shop], "noise": rng.normal(size=7000)})
    y = effects[shop] + 0.3 * rng.normal(size=7000) > 0
    net = WhitenedNetwork(width=300, random_state=0).fit(frame[:6000], y[:6000])
    assert roc_auc_score(y[6000:], net.predict_proba(frame[6000:])[:, 1]) > 0.9
    assert net.feature_importances_[0] > 0.9


def test_levels_that_say_nothing_give_no_confidence():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"shop": rng.integers(0, 300, 1200).astype(str), "noise": rng.normal(size=1200)})
    y = rng.integers(0, 2, 1200)
    net = WhitenedNetwork(random_state=0).fit(frame[:600], y[:600])
    assert log_loss(y[600:], net.predict_proba(frame[600:])) < np.log(2) + 0.02


def test_no_row_sees_its_own_label_in_its_levels_statistics():
    rng = np.random.default_rng(0)
    x, y = np.c_[rng.integers(0, 50, 400), rng.normal(size=400)], rng.integers(0, 2, 400)

    def expanded(y, training):
        train = TrainingSet.sample(Rows.from_arrays(x, y, 2), np.arange(2), None, rng)
        parts, own = (train.x[:, 1] > 0).astype(int), (x[:1, 1] > 0).astype(int)
        fitted = CrossFitted.fit(train, np.array([50, 0]), np.zeros(2, bool), parts, 1 - np.eye(2))
        return fitted(x[:1], own) if training else fitted.expansion(x[:1])

    flipped = np.r_[1 - y[0], y[1:]]
    # The label still moves the overall mean, by 1 in 400.
    assert_allclose(expanded(y, True), expanded(flipped, True), atol=1e-3)
    assert not np.allclose(expanded(y, False), expanded(flipped, False), atol=0.03)


@pytest.mark.parametrize("values", [np.linspace(0, 1, 300), np.tile(["a", "b", "c"], 100)], ids=["number", "category"])
def test_an_empty_cell_is_information(values):
    y = np.random.default_rng(0).random(300) < 0.4
    frame = pd.DataFrame({"answer": pd.Series(values).mask(y)})
    assert WhitenedNetwork(random_state=0).fit(frame[::2], y[::2]).score(frame[1::2], y[1::2]) == 1


def test_a_category_counts_by_its_names_and_an_unseen_level_falls_between_the_others():
    frame = pd.DataFrame({"plan": np.tile(["basic", "gold"], 50), "city": np.tile(list("vwxyz"), 20)})
    net = WhitenedNetwork(random_state=0).fit(frame, frame["city"] > "w")
    reordered = frame.astype({"city": pd.CategoricalDtype(list("zqyxwv"))})
    assert_array_equal(net.predict_proba(reordered), net.predict_proba(frame))
    low, unseen, high = net.predict_proba(pd.DataFrame({"plan": "gold", "city": ["v", "new", "z"]}))[:, 1]
    assert low < unseen < high


def test_kept_rows_that_repeat_are_recalled_where_their_labels_follow_no_rule():
    rng, losses = np.random.default_rng(0), []
    # One draw of 200 labels can hold a pattern by chance.
    for _ in range(3):
        x, y = rng.normal(size=(200, 4)), rng.integers(0, 2, 200)
        again = rng.integers(0, 200, 900)
        net = WhitenedNetwork(keep_rows=True, random_state=0).fit(x[again], y[again])
        assert net.score(x[again], y[again]) > 0.99
        losses.append(log_loss(np.arange(2000) % 2, net.predict_proba(rng.normal(size=(2000, 4)))))
    assert np.mean(losses) < np.log(2) + 0.06


def test_heavy_rows_decide():
    rng = np.random.default_rng(0)
    x, heavy = rng.normal(size=(400, 2)), np.arange(400) % 2 == 0
    y = (x[:, 0] > 0) == heavy
    net = WhitenedNetwork(random_state=0).fit(x, y, sample_weight=np.where(heavy, 20, 1))
    new = rng.normal(size=(300, 2))
    assert net.score(new, new[:, 0] > 0) > 0.93


def test_a_number_with_few_values_also_gets_a_flag_for_each():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=90), rng.choice([2, 5, 9, np.nan], 90), rng.integers(0, 2, 90)])
    expansion = WhitenedNetwork(max_layers=1, random_state=0).fit(X, X[:, 0] > 0).stack_.coordinates.expansion
    assert expansion.sources[0].tolist() == [0, 1, 2, 1, 1, 1, 1]
    rows = expansion(np.array([[0.0, 9, 1], [0, 7, 1], [0, np.nan, 1]]))
    assert rows[:, 3:].tolist() == [[0, 0, 0, 1], [0, 0, 0, 0], [1, 0, 0, 0]]
