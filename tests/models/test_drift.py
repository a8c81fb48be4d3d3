import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import fisher_exact

from nikcore.columns.cells import TEXT
from nikflows.data.profile import Profile
from nikflows.models.drift import DriftCheck, _Shares, _Test
from tests.data.samples import as_text, customers


def typed_table(rows, seed):
    """Columns of every type and of awkward shapes. `benchmarks.scoring` draws them many more times."""
    random = np.random.default_rng(seed)

    def levels(codes, count):
        return pd.Categorical.from_codes(codes, [f"l{code}" for code in range(count)])

    return pd.DataFrame(
        {
            "centred": random.normal(0, 1, rows),
            "income": random.lognormal(8, 1, rows),
            "visits": random.poisson(3, rows).astype(float),
            "gain": random.exponential(500, rows) * (random.random(rows) < 0.1),
            "patchy": np.where(random.random(rows) < 0.3, np.nan, random.random(rows)),
            "active": pd.array(random.random(rows) < 0.7, dtype="boolean"),
            "joined": (random.integers(18_000, 19_000, rows) * 86_400).astype("datetime64[s]"),
            "plan": levels(random.choice(3, rows, p=[0.6, 0.3, 0.1]), 3),
            "mostly": levels((random.random(rows) < 0.05).astype(int), 2),
            "town": levels(random.integers(0, 400, rows), 400),
            "product": levels(np.minimum(random.zipf(1.5, rows), 299), 300),
        }
    )


def drifted(profile, typed, time=None):
    check = DriftCheck(profile, list(typed), time)
    check.add(typed.iloc[: len(typed) // 3])
    check.add(typed.iloc[len(typed) // 3 :])
    return {each.column: each.finding for each in check.results() if each.drifted}


@pytest.fixture(scope="module")
def profile():
    return Profile.from_json(json.loads(json.dumps(Profile.of(typed_table(3000, 0)).to_json())))


def test_fresh_samples_seldom_raise_an_alarm():
    alarms = []
    for seed, training_rows in enumerate([60, 300, 3000, 20_000] * 2):
        profile = Profile.of(typed_table(training_rows, seed))
        for number, rows in enumerate([30, 300, 3000] * 6 + [30_000]):
            alarms.append(bool(drifted(profile, typed_table(rows, (seed, number + 1)))))
    assert np.mean(alarms) < 0.02


CHANGES = [
    ("centred", lambda cells: 1.5 * cells, "has moved"),
    ("income", lambda cells: 1.5 * cells, "has moved"),
    ("visits", lambda cells: 1.5 * cells, "has moved"),
    ("gain", lambda cells: 3 * cells, "other than 0 are"),
    ("income", lambda cells: np.nan, "is empty in 100% of the rows, against 0% in training"),
    ("income", lambda cells: cells.where(cells.index % 4 > 0), "is empty in 25%"),
    ("plan", lambda cells: cells.where(cells.isna()), "is empty in 100%"),
    ("plan", lambda cells: cells.where(cells.isna(), "l0"), "is constant: 100% of its values are 'l0'"),
    ("mostly", lambda cells: cells.where(cells.isna(), "l0"), "is constant"),
    ("visits", lambda cells: 3.0, "is constant"),
    ("plan", lambda cells: cells.cat.rename_categories({"l1": "new"}), "are rare or unseen, against 0%"),
    ("active", lambda cells: ~cells, "are false"),
    ("joined", lambda cells: cells - pd.Timedelta(days=3650), "are before"),
]


@pytest.mark.parametrize(("column", "change", "words"), CHANGES)
def test_a_changed_column_is_named_and_no_other(profile, column, change, words):
    typed = typed_table(1000, 1)
    found = drifted(profile, typed.assign(**{column: change(typed[column])}))
    assert list(found) == [column]
    assert words in found[column]


def test_a_slight_change_in_many_rows_and_later_dates_are_no_drift(profile):
    typed = typed_table(200_000, 1)
    slight = {"centred": typed["centred"] + 0.05, "income": typed["income"].where(typed.index % 50 > 0)}
    assert not drifted(profile, typed.assign(**slight, joined=np.datetime64("2030-01-01", "s")))
    assert not drifted(profile, typed.head(500).assign(visits=50.0), time="visits")


def test_values_that_another_file_rounds_differently_are_no_drift():
    thirds = pd.DataFrame({"x": np.arange(3000) % 3 / 3})
    assert not drifted(Profile.of(thirds), thirds.round(3))


@pytest.mark.parametrize(("then", "now"), [(0, 4), (100, 12), (300, 0), (500, 29), (990, 25)])
def test_significance_is_fishers(then, now):
    table = [[now, 30 - now], [then, 1000 - then]]
    p = 2 * min(fisher_exact(table, side).pvalue for side in ("less", "greater"))
    shares = _Shares(np.array([then]), 1000, np.array([now]), 30)
    assert not shares.significant(_Test(0.99 * p), np.array([True]))[0]
    assert shares.significant(_Test(1.01 * p), np.array([True]))[0]


def shops(seed, count=40, rows=25):
    random = np.random.default_rng(seed)
    shop = np.arange(count).repeat(rows)
    columns = {
        "price": random.normal(size=count)[shop] + 0.5 * random.normal(size=len(shop)),
        "chain": pd.Categorical(random.choice(list("abc"), count)[shop]),
        "rent": np.where(random.random(count) < 0.3, np.nan, random.random(count))[shop],
        "basket": random.normal(size=len(shop)),
    }
    return pd.DataFrame(columns), shop


def test_new_groups_of_one_population_are_no_drift_and_a_change_in_them_is():
    table, groups = shops(0)
    profile = Profile.of(table, groups=groups)
    correlations = [column.correlation for column in profile.columns.values()]
    assert correlations == pytest.approx([0.6, 1, 1, 0], abs=0.1)
    assert sum(bool(drifted(Profile.of(table), shops(seed)[0])) for seed in range(1, 11)) >= 8
    assert sum(bool(drifted(profile, shops(seed)[0])) for seed in range(1, 41)) <= 1
    new = shops(1)[0]
    assert set(drifted(profile, new.assign(price=new.price + 2, basket=new.basket + 0.5))) == {"price", "basket"}


def test_one_large_new_group_counts_as_one():
    table, groups = shops(0)
    check = DriftCheck(Profile.of(table, groups=groups), list(table))
    check.add(*shops(1, count=1, rows=2000))
    assert not any(each.drifted for each in check.results())


def test_columns_that_follow_the_calendar_are_no_drift_in_later_rows():
    days, random = pd.date_range("2020-01-01", periods=900), np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "a": days.year.astype(float),
            "b": pd.Categorical(days.month_name()),
            "c": (days.day_of_year + 10) % 366 // 92.0,
            "d": np.arange(900.0),
            "stock": random.poisson(3, 900) + 6.0 * (days > days[800]),
        }
    )
    assert set(drifted(Profile.of(table[:800]), table[840:])) == set(table)
    assert set(drifted(Profile.of(table[:800], times=days[:800].to_numpy()), table[840:])) == {"stock"}
    for known in (table.assign(sold=days), table.set_axis(["Year", "month", "season", "x", "stock"], axis=1)):
        assert set(drifted(Profile.of(known[:800]), known[840:])) - {"x"} == {"stock"}
    assert "b" in drifted(Profile.of(table[:800], times=days[:800].to_numpy()), table[840:].assign(b=table.b[:0]))


def test_text_of_other_words_is_drift():
    def notes(seed, first=0, rows=400):
        chosen = first + np.random.default_rng(seed).zipf(1.3, (rows, 8)) % 2000
        return pd.DataFrame({"note": [" ".join(f"w{word}" for word in row) for row in chosen]}, dtype=TEXT)

    profile = Profile.of(notes(0))
    assert not any(drifted(profile, notes(seed)) for seed in range(1, 11))
    assert "is worded differently" in drifted(profile, notes(1, first=30, rows=40))["note"]


@pytest.mark.parametrize("copies", [1, 5])
def test_a_profile_holds_no_value_of_a_single_row(copies):
    table = typed_table(200, 0).assign(note=pd.array([f"seen by doctor n{row}x" for row in range(200)], TEXT))
    table["bonus"] = np.where(table.index == 7, 4321.0, 0)
    columns = Profile.of(pd.concat([table] * copies)).columns
    for name in ("centred", "income", "patchy"):
        assert len(columns[name].values) > 20
        assert not np.isin(columns[name].values, table[name]).any()
    assert (columns["bonus"].values, columns["note"].words) == ([0], ["by", "doctor", "seen"])
    for name in ("town", "product"):
        assert (table[name].value_counts()[columns[name].values] >= 5).all()
    assert Profile.of(table, keep_rows=True).columns["income"].values[-1] == table["income"].max()


def test_the_command_warns_of_blanked_minor_columns_and_still_predicts(nik, model_file, tmp_path):
    (tmp_path / "good.csv").write_text(as_text(customers(100, 1)))
    (tmp_path / "bad.csv").write_text(as_text(customers(100, 1).assign(income="", city="")))
    assert "Drift" not in nik("predict", model_file, "good.csv").stderr
    result = nik("predict", model_file, "bad.csv")
    assert (result.returncode, result.stdout.count("\n")) == (0, 101)
    assert [line.split("'")[1::2] for line in result.stderr.splitlines() if "Drift" in line] == [["income", "city"]]
