"""Runs that fail, are cancelled or are started by hand, as MLflow's and Prefect's pages show them."""

import json
import re
import signal

import pytest
from playwright.sync_api import expect

from tests.browser.user import link_in, runs_on_screen
from tests.pipeline.helpers import mlflow_client, runs, wait_for, write_yaml

BROKEN = "own:AGradientBoostedClassifierWithAVeryLongName"
OWN = f"""
import time
from sklearn.dummy import DummyClassifier

class {BROKEN.removeprefix("own:")}(DummyClassifier):
    def fit(self, X, y):
        raise ValueError("the licence file is missing")

class Slow(DummyClassifier):
    def fit(self, X, y):
        time.sleep(600)
"""


@pytest.fixture(scope="module")
def failed(user):
    """The links to a comparison in which one of two methods failed, in MLflow and in Prefect."""
    (user.folder / "own.py").write_text(OWN)
    printed = user.nik("compare", "wine", "--methods", f"svm,{BROKEN}", "--folds", 3, "--experiment", "half", code=1)
    return link_in(printed), runs(user.workspace, "summary")[-1].data.tags["prefect.url"]


@pytest.fixture(scope="module")
def schedule(user):
    (user.folder / "own.py").write_text(OWN)
    entries = {
        "scores": {"predict": {"model": "models:/gone@champion", "data": "blobs.csv", "out": "scores.csv"}},
        "by-hand": {"compare": {"data": "blobs.csv", "methods": ["svm"], "folds": 2}},
        "grid": {"sweep": {"datasets": ["blobs.csv"], "methods": {"svm": {"C": [1, 2]}}, "folds": 2}},
        "slow": {"compare": {"data": "blobs.csv", "methods": ["own:Slow"], "folds": 2}},
    }
    entries = [{"name": name, "cron": "0 0 29 2 *"} | entry for name, entry in entries.items()]
    with user.start("schedule", write_yaml(user.folder / "by-hand.yaml", schedules=entries)) as command:
        wait_for(lambda: "Serving" in command.err.read_text(), command)
        yield command
        command.stop(signal.SIGINT)


def open_form(page, schedule, name):
    page.goto(re.search(rf"^{name}: .* (\S+)$", schedule.out.read_text(), re.MULTILINE)[1] + "/run")
    expect(page.get_by_role("button", name="Submit")).to_be_visible()


def submit(page, schedule, name):
    """What the command says of the run when it has ended."""
    with page.expect_request("**/create_flow_run"):
        page.get_by_role("button", name="Submit").click(delay=500)  # a click right after typing can be lost
    return wait_for(lambda: re.search(rf" {name} \(.*", schedule.err.read_text()), schedule)[0]


def test_a_failed_method_is_plain_in_the_headline_and_in_the_chart(page, failed):
    names = list(runs_on_screen(page, failed[0]).values())
    assert names[2].startswith("(failed) AGradient")
    expect(page.locator("p", has_text="Latest comparison")).to_contain_text(f"1 failed, of 2 methods: {BROKEN}.")
    expect(page.get_by_text(re.compile(r"^1 failed"))).to_be_in_viewport()
    chart = page.locator("[data-testid='experiment-view-compare-runs-card']").first
    expect(chart.get_by_text("(failed) AGradient")).to_be_in_viewport()


@pytest.mark.parametrize("width", [1280, 360])
def test_a_failed_flow_run_opens_with_its_reason(page, failed, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.goto(failed[1])
    expect(page.get_by_text(re.compile("^ValueError: the licence file is missing .* — wine")).first).to_be_in_viewport()
    page.get_by_role("tab", name="Artifacts").click()
    page.get_by_text("Why it failed").click()
    expect(page.locator("p", has_text="the licence file is missing")).to_be_in_viewport()


def test_the_results_table_stays_in_its_column_in_prefect(page, failed):
    page.goto(failed[1])
    page.get_by_role("tab", name="Artifacts").click()
    page.get_by_text("Results", exact=True).click()
    expect(verdict := page.locator("p", has_text="1 failed, of 2 methods")).to_be_in_viewport()
    expect(page.get_by_role("columnheader", name="Beats baseline")).to_be_visible()
    table, text = page.get_by_role("table").bounding_box(), verdict.bounding_box()
    assert table["x"] + table["width"] <= text["x"] + text["width"] + 1


def test_scoring_that_fails_has_a_failed_run_in_mlflow(user, page, schedule):
    open_form(page, schedule, "scores")
    assert "failed: There is no registered model" in submit(page, schedule, "scores")
    page.goto(wait_for(lambda: re.search(r" scores .*\n  In MLflow: (\S+)", schedule.err.read_text()), schedule)[1])
    expect(page.get_by_text("Failed", exact=True)).to_be_in_viewport()
    expect(page.get_by_text("There is no registered model 'gone'").first).to_be_visible()


def test_the_form_has_a_field_for_the_methods(user, page, schedule):
    open_form(page, schedule, "by-hand")
    expect(field := page.locator("textarea", has_text=re.compile("^svm$"))).to_be_in_viewport()
    field.fill("gp")
    assert "completed" in submit(page, schedule, "by-hand")
    assert runs(user.workspace, "method")[-1].data.tags["method"] == "gp"


def test_the_form_shows_a_grid_as_json_and_runs_it(user, page, schedule):
    open_form(page, schedule, "grid")
    expect(editor := page.locator(".cm-content", has_text="svm")).to_be_visible()
    editor.fill(json.dumps({"svm": {"C": [3, 4]}}))
    assert "completed" in submit(page, schedule, "grid")
    assert [run.data.params["C"] for run in runs(user.workspace, "method")[-2:]] == ["3", "4"]


def test_a_scheduled_run_can_be_cancelled(user, page, schedule):
    open_form(page, schedule, "slow")
    page.get_by_role("button", name="Submit").click()
    (run,) = wait_for(lambda: [run for run in runs(user.workspace, "method") if run.info.status == "RUNNING"], schedule)
    page.goto(run.data.tags["prefect.url"])
    page.get_by_role("button", name="Open menu").click()
    page.get_by_role("menuitem", name="Cancel").click()
    page.get_by_role("button", name=re.compile("Confirm|Cancel Flow Run", re.IGNORECASE)).click()

    expect(page.get_by_text("Cancelled", exact=True).first).to_be_visible()
    assert mlflow_client(user.workspace).get_run(run.info.run_id).info.status == "KILLED"
    wait_for(lambda: ") cancelled" in schedule.err.read_text(), schedule)
    assert "crashed" not in schedule.err.read_text()
