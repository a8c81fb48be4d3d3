from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest

from nikflows import InputError
from nikflows.data.profile import Profile
from nikflows.data.target import Target
from nikflows.models.reasons import Explainer
from tests.data.samples import as_text, customers
from tests.models.conftest import fitted


class Formula:
    """Stands in for a model, so that the true effects are known."""

    target = Target("regression")

    def __init__(self, function, training):
        self.function, self.features, self.profile = function, list(training), Profile.of(training)
        self.rows_asked = 0

    def scores(self, typed):
        self.rows_asked += len(typed)
        return np.asarray(self.function(typed), dtype=float)[:, None]

    def effects(self, typed):
        return pd.DataFrame(Explainer(self).effects(typed, self.scores(typed)), columns=self.features)


def normal_table(rows, seed):
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(rows, 20))).add_prefix("x")


def test_effects_are_shapley_values_when_columns_act_in_pairs():
    rows = pd.DataFrame(product([0.0, 1.0], repeat=3), columns=list("abc"))
    effects = Formula(lambda t: 4 * t.a * t.b + 3 * t.c, rows).effects(rows)
    # a adds 4 (a - ½) E b when it joins before b, and 4 (a - ½) b when it joins after.
    expected = {"a": (rows.a - 0.5) * (1 + 2 * rows.b), "b": (rows.b - 0.5) * (1 + 2 * rows.a), "c": 3 * rows.c - 1.5}
    pd.testing.assert_frame_equal(effects, pd.DataFrame(expected), atol=0.13)


@pytest.mark.parametrize(
    ("function", "causes"),
    [
        (lambda t: (t.x3 > 0) ^ (t.x7 > 0), {"x3", "x7"}),
        (lambda t: (t.x3 > 0) ^ (t.x7 > 0) ^ (t.x9 > 0), {"x3", "x7", "x9"}),
        (lambda t: (t.x3 > 0.5) & (t.x7 > 0.5) & (t.x9 < 0), {"x3", "x7", "x9"}),
    ],
    ids=["exclusive or", "parity", "all three"],
)
def test_causes_that_act_only_together_are_found_within_the_budget(function, causes):
    formula, rows = Formula(lambda t: function(t) + 0.01 * t.sum(axis=1), normal_table(2000, 0)), normal_table(1000, 1)
    effects = formula.effects(rows)[function(rows)]
    assert np.mean([set(row.nlargest(len(causes)).index) == causes for _, row in effects.iterrows()]) > 0.95
    assert formula.rows_asked < 45 * len(rows)


def test_causes_that_each_suffice_are_both_found():
    formula = Formula(lambda t: (t.x3 > 0) | (t.x7 > 0), normal_table(2000, 0))
    effects = formula.effects(normal_table(20, 1).assign(x3=1.0, x7=1.0))
    assert (effects[["x3", "x7"]] > 0.08).all(axis=None)
    np.testing.assert_allclose(effects.drop(columns=["x3", "x7"]), 0, atol=1e-12)


@pytest.mark.parametrize("method", ["whitened", "wstar", "ws"])
def test_every_method_gives_reasons_in_the_users_columns(method):
    table = customers(300).drop(columns=["joined", "city", "active"])
    model, new = fitted(table, method), customers(40, seed=1)
    for each in (model, replace(model, profile=None)):
        output = each.predict_table(new, explain=2)
        assert list(output)[-2:] == ["reason_1", "reason_2"]
        stays = (new["status"] == "stay") & (output["prediction"] == "stay")
        assert output["reason_1"][stays].str.fullmatch(r"plan = gold \(\+0\.\d+ for stay\)").mean() > 0.9
        named = output.loc[~stays, ["reason_1", "reason_2"]].map(lambda reason: reason.split()[0])
        assert named.isin(["age", "plan"]).mean(axis=None) > 0.85


def test_reasons_are_about_the_positive_class_and_name_words():
    random = np.random.default_rng(0)
    is_late = random.random(240) < 0.3
    filler = random.choice(["parcel", "box", "driver", "monday", "door", "again", "order", "street"], (240, 4))
    notes = [f"{a} {b} {'Soaked!' if late else c} {d}" for (a, b, c, d), late in zip(filler, is_late, strict=True)]
    table = pd.DataFrame({"note": notes, "kg": random.random(240), "y": np.where(is_late, "refund", "fine")})
    reasons = fitted(table, "whitened").predict_table(table.head(40), explain=1)["reason_1"]
    assert reasons.str.contains(" for refund").all()
    assert reasons[is_late[:40]].str.fullmatch(r"note = .* \(\+[\d.]+ for refund; words: soaked\)").all()


@pytest.mark.parametrize(("method", "capped"), [("ws", True), ("whitened", False)])
def test_far_numbers_are_said_to_be_capped_only_where_they_are(method, capped):
    model = fitted(customers(100), method)
    with pytest.warns(UserWarning, match="far outside the training range") as said:
        near, far = model.predict_proba(customers(1).loc[[0, 0]].assign(age=[1e3, 1e8]))
    assert any("capped" in str(each.message) for each in said) == capped
    assert not capped or np.array_equal(near, far)


def test_a_rows_reasons_do_not_depend_on_other_rows(model):
    new = customers(30, seed=1)
    together, alone = (model.predict_table(rows, explain=9).filter(like="reason") for rows in (new, new.tail(1)))
    assert together.shape == (30, 6)
    pd.testing.assert_frame_equal(alone, together.tail(1))
    assert list(model.predict_table(new.head(0), explain=1))[-1] == "reason_1"


def test_names_and_values_stay_text(nik, tmp_path):
    table = pd.DataFrame({"=kind": ["@Big, A", "small", ""] * 20, "y": list("abc") * 20})
    fitted(table, "ws").save(tmp_path / "m")
    (tmp_path / "new.csv").write_text(as_text(table.head(3)))
    assert nik("predict", "m", "new.csv", "--explain", 1, "--out", "out.csv").returncode == 0
    reasons = pd.read_csv(tmp_path / "out.csv")["reason_1"].str.partition(" (+0.")[0]
    assert reasons.tolist() == ["'=kind = @Big, A", "'=kind = small", "'=kind is empty"]


@pytest.mark.parametrize("count", [0, -1, 1.5, True, "2"])
def test_the_number_of_reasons_is_a_whole_number(model, count):
    with pytest.raises(InputError, match="number of reasons"):
        model.predict_table(customers(3), explain=count)
