import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from nikflows.data import table as tables
from nikflows.evaluation import significance
from nikflows.monitoring import assessment
from tests.data.samples import customers
from tests.models.conftest import fitted


@pytest.fixture
def report(nik, tmp_path, monkeypatch):
    monkeypatch.setattr(significance, "RESAMPLES", 40)
    monkeypatch.setattr(assessment, "VARIED_ROWS", 100)

    def call(model, frame, *flags):
        model.save(tmp_path / "m.nik")
        frame.to_csv(tmp_path / "new.csv", index=False)
        result = nik("report", "m.nik", "new.csv", "--out", "page.html", "--json", *flags)
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout), (tmp_path / "page.html").read_text(encoding="utf-8")

    return call


def known_causes(rows, seed):
    """a and b act only together. In the Far region the labels are drawn at random."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(rows, 3)), columns=["noise", "a", "b"])
    frame["region"] = random.choice(["Near", "Far"], rows, p=[0.8, 0.2])
    truth = np.where(frame["region"] == "Far", random.random(rows) < 0.5, frame["a"] * frame["b"] > 0)
    return frame.assign(y=np.where(truth, "yes", "no"))


def test_the_report_finds_the_causes_the_weak_segment_and_the_metrics(report):
    model, new = fitted(known_causes(600, 0), metric="roc_auc"), known_causes(500, 1)
    found, page = report(model, new)
    assert set(list(found["importances"])[:2]) == {"a", "b"}
    assert list(found["importances"])[-1] == "noise"
    assert sum(found["importances"].values()) == pytest.approx(1)
    right = model.predict(new) == new["y"]
    assert found["metrics"]["accuracy"] == right.mean()
    assert found["metrics"]["roc_auc"] == pytest.approx(roc_auc_score(new["y"], model.predict_proba(new)[:, 1]))
    low, high = found["intervals"]["accuracy"]
    assert (high - low) / 2 == pytest.approx(1.96 * right.std() / np.sqrt(500), rel=0.35)
    worst, far = found["segments"][0], new["region"] == "Far"
    assert (worst["column"], worst["condition"], worst["significant"]) == ("region", "is Far", True)
    assert (worst["rows"], worst["loss"]) == (far.sum(), pytest.approx(1 - right[far].mean()))
    assert [each["drifted"] for each in found["drift"]] == [False] * 4
    assert "ROC AUC is 0." in page
    assert not re.search(r"<script|<link|https?:", page)


def test_a_number_gets_its_own_metrics_and_pictures(report):
    def prices(rows, seed):
        frame = customers(rows, seed)[["age", "income", "plan"]]
        return frame.assign(price=0.5 + 10 * frame["age"] + 200 * (frame["plan"] == "gold"))

    model, new = fitted(prices(200, 0)), prices(100, 1)
    found, page = report(model, new)
    assert found["metrics"]["rmse"] == pytest.approx(np.sqrt(np.mean(np.square(model.predict(new) - new["price"]))))
    assert list(found["importances"]) == ["age", "plan", "income"]
    assert "Predicted against true values" in page


@pytest.mark.parametrize(("flags", "asked"), [((), 0.9), (("--coverage", 0.5), 0.5)])
def test_the_coverage_that_was_reached_is_given(report, flags, asked):
    def prices(seed, noise):
        x, errors = np.random.default_rng(seed).normal(size=(2, 200))
        return pd.DataFrame({"x": x, "price": 10 * x + noise * errors})

    model, new = fitted(prices(0, 1)), prices(1, 3)
    table = model.predict_table(new, coverage=asked)
    found, page = report(model, new, *flags)
    assert (found["coverage"], found["asked_coverage"]) == (
        new["price"].between(table["lower"], table["upper"]).mean(),
        asked,
    )
    assert '"caution">Coverage reached on the 200 labelled rows' in page


def test_a_model_with_too_few_rows_for_coverage_is_still_reported_on(report, nik):
    found, page = report(
        fitted(pd.DataFrame({"x": np.arange(6) / 7, "y": np.arange(6) * 1.5}), task="regression"),
        pd.DataFrame({"x": [0.1, 0.2], "y": [1, 2]}),
    )
    assert (found["coverage"], "Coverage" in page, "rmse" in found["metrics"]) == (None, False, True)
    assert nik("report", "m.nik", "new.csv", "--coverage", 0.9).returncode == 2


def test_without_labels_or_a_profile_the_report_says_so(report, model):
    found, page = report(replace(model, profile=None), customers(1, 1).drop(columns="status"))
    assert (found["metrics"], found["drift"]) == (None, [])
    assert "has no profile" in page
    assert "has no profile" in found["warnings"][-1]
    assert "no labels" in page


@pytest.mark.parametrize("settings", [{}, {"metric": "roc_auc"}, {"cost": {"churn": 5}}], ids=str)
@pytest.mark.parametrize("unknown", [40, 100])
def test_labels_that_the_model_does_not_know_count_as_wrong(report, settings, unknown):
    model, new = fitted(customers(100), "ws", **settings), customers(100, 1)
    new.loc[: unknown - 1, "status"] = "paused"
    found, page = report(model, new)
    wrong = model.predict(new.drop(columns="status")) != new["status"]
    assert (found["metrics"]["accuracy"], found["unknown_labels"]) == (pytest.approx(1 - wrong.mean()), unknown)
    assert found["baseline"]["accuracy"] <= 1 - unknown / 100
    if "cost" in settings:
        assert found["metrics"]["cost"] == pytest.approx(np.mean(wrong * np.where(new["status"] == "churn", 5, 1)))
    leading = "Cost" if "cost" in settings else "Accuracy"
    assert re.search(rf'"headline">{leading} is .* on 100 labelled rows.* counting as wrong {unknown} labels', page)


@pytest.mark.parametrize(("rows", "checked"), [(9, False), (10, True)])
def test_too_few_rows_are_not_said_to_be_free_of_drift(report, model, rows, checked):
    found, page = report(model, customers(rows, 1))
    assert ("No column has clearly drifted" in page, bool(found["drift"])) == (checked, checked)
    assert ("Drift cannot be checked on 9 rows" in page) != checked


def test_a_blanked_column_has_drifted_and_is_still_important(report, model):
    found, _ = report(model, customers(100, 1).assign(plan=None))
    assert found["drift"][0] == {"column": "plan", "distance": 1.0, "drifted": True}
    # The plan decides every row, and the age at most every row, so the plan has at least half.
    assert found["importances"]["plan"] >= found["importances"]["age"] - 0.01
    assert found["importances"]["plan"] > 0.49


def test_a_large_table_is_sampled_from_all_its_blocks(report, model, monkeypatch):
    monkeypatch.setattr(tables, "BLOCK_CELLS", 8 * 50)
    monkeypatch.setattr(assessment, "MOST_ROWS", 100)
    new = customers(600, 1).sort_values("city")
    new.iloc[:300, -1] = np.where(new["status"][:300] == "stay", "churn", "stay")
    found, _ = report(model, new)
    assert found["rows"] == 600
    assert found["metrics"]["accuracy"] == pytest.approx(0.5, abs=0.12)
    assert "a random 100 rows" in found["warnings"][-1]


def test_users_text_stays_text(report):
    tag = "<img src=x onerror=alert(1)>"
    notes = [f"{n} words about {'good' if n % 2 else 'poor'} service, told at length" for n in range(80)]
    frame = pd.DataFrame({tag: [tag, "{{ 7 * 7 }}"] * 40, "notes": notes, f"y{tag}": [tag, "</td>"] * 40})
    found, page = report(fitted(frame, "ws"), frame.assign(**{tag: tag}))
    assert "<img src=x" not in page
    assert page.count("&lt;img src=x") > 5
    assert "{{ 7 * 7 }}" in page
    assert found["importances"]["notes"] > 0


def test_the_page_never_replaces_an_input_or_hides_as_another_format(nik, model_file):
    for out in (model_file, "report.json"):
        assert nik("report", model_file, "wine", "--out", out).returncode == 2
