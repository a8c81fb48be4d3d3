"""Follow each link that nik prints or stores, on the workspace's own servers, and see which runs are on the screen."""

import json
import re
import signal
import socket

import pytest
from playwright.sync_api import expect

from nikflows.workspace import Workspace
from tests.browser.user import link_in, new_user, runs_on_screen
from tests.pipeline.helpers import free_port, mlflow_client, runs, wait_for, write_blobs, write_yaml


def runs_of(document):
    return {document["summary_run_id"], *(cell["run_id"] for cell in [*document["results"], *document["baselines"]])}


def test_the_first_screen_has_the_best_method_on_top_and_the_deciding_metric_first(user, page):
    words = ("compare", "wine", "--methods", "ws,wstar,forest", "--folds", 3, "--metric", "log_loss")
    url, document = link_in(user.nik(*words)), json.loads(user.nik(*words, "--json"))
    ranked = sorted([*document["results"], *document["baselines"]], key=lambda cell: cell["log_loss"]["mean"])

    assert list(runs_on_screen(page, url).values()) == [*(cell["method"] for cell in ranked), "summary"]

    titles = page.locator("[data-testid='experiment-view-compare-runs-card'] h4")
    expect(titles.first).to_have_text("cv/log_loss")
    expect(titles.first).to_be_in_viewport(ratio=1)
    assert titles.first.evaluate("title => title.scrollWidth <= title.clientWidth")
    expect(page.get_by_text(f"{ranked[0]['method']} has the best log loss").first).to_be_in_viewport()
    bars = page.locator(".barlayer").first.locator("text")
    expect(bars).to_have_count(4)
    figures = bars.evaluate_all("texts => texts.map(t => [t.getBoundingClientRect().top, Number(t.textContent)])")
    assert [value for _, value in sorted(figures)] == pytest.approx([c["log_loss"]["mean"] for c in ranked], abs=0.01)
    assert max(top for top, _ in figures) < 800

    page.get_by_text("Layer by layer").evaluate("title => title.scrollIntoView({block: 'center'})")  # drawn once seen
    expect(titles.nth(1)).to_have_text("layer_mean/H")
    curves = page.locator(".js-plotly-plot:has(.scatterlayer .trace)").first
    drawn = curves.evaluate("plot => plot.data.map(trace => trace.y).filter(y => y?.length)")
    logged = [mlflow_client(user.workspace).get_metric_history(cell["run_id"], "layer_mean/H") for cell in ranked]
    assert set(map(tuple, drawn)) == {tuple(point.value for point in curve) for curve in logged if curve}


def test_each_link_shows_its_own_commands_runs(user, page):
    def compare(*words, code=0):
        return json.loads(user.nik("compare", "blobs.csv", "--folds", 2, "--json", *words, code=code))

    config = write_yaml(user.folder / "failing.yaml", methods={"svm": {"kernel": "precomputed"}, "gp": {}})
    first, again = compare("--methods", "svm,gp"), compare("--methods", "svm,gp", "--fresh")
    failing = compare("--config", config, code=1)
    assert failing["results"][1]["run_id"] == again["results"][1]["run_id"] != first["results"][1]["run_id"]

    for document in (first, again, failing):
        shown = runs_on_screen(page, document["mlflow_url"])
        assert set(shown) == runs_of(document)
    assert sorted(shown.values()) == ["(failed) svm kernel=precomputed", "baseline", "gp", "summary"]
    page.reload()
    expect(page.get_by_text("4 matching runs")).to_be_visible()


def test_methods_that_came_first_in_their_own_commands_differ_in_colour(user, page):
    for methods in ("svm", "gp", "gp,svm"):
        url = link_in(user.nik("compare", "blobs.csv", "--methods", methods, "--folds", 2, "--experiment", "colours"))
    runs_on_screen(page, url)
    bars = page.locator(".barlayer").first.locator("path")
    expect(bars).to_have_count(3)
    assert len(set(bars.evaluate_all("bars => bars.map(bar => bar.style.fill)"))) == 3


def test_the_verdict_outlasts_a_visit_to_a_run_and_leads_back_to_the_charts(user, page):
    runs_on_screen(page, link_in(user.nik("compare", "blobs.csv", "--methods", "svm", "--folds", 2)))
    page.get_by_role("link", name="svm", exact=True).click()
    expect(page.get_by_text("About this run")).to_be_visible()
    page.go_back()

    expect(page.locator("p", has_text="Latest comparison")).to_contain_text("svm is ahead of it in every fold")
    with page.context.expect_page() as opened:
        page.get_by_role("link", name="Latest comparison").click()
    page = opened.value
    expect(page.locator("[data-testid='experiment-view-compare-runs-card'] h4").first).to_have_text("cv/test_accuracy")
    expect(page.get_by_text("Model training")).to_be_visible()
    expect(page.get_by_role("link", name="Models", exact=True)).to_be_visible()


def test_a_sweep_opens_on_the_mean_ranks(user, page):
    write_blobs(user.folder / "more.csv", seed=1)
    grids = {"svm": {"C": [0.01, 1, 10]}, "gp": {}, "ntk": {}}
    file = write_yaml(user.folder / "grid.yaml", datasets=["blobs.csv", "more.csv"], methods=grids, folds=2)
    document = json.loads(user.nik("sweep", file, "--json"))

    shown = runs_on_screen(page, document["mlflow_url"])

    ranks = {run.info.run_id: run.data.metrics["mean_rank/accuracy"] for run in runs(user.workspace, "rank")}
    assert set(shown) == runs_of(document) | set(ranks)
    assert [ranks[run_id] for run_id in list(shown)[:3]] == [method["mean_rank"] for method in document["methods"]]
    assert {"svm on 2 sets", "svm C=0.01 on more", "baseline on blobs"} <= set(shown.values())
    expect(page.locator(".barlayer").first.locator("text")).to_have_count(3)
    expect(page.get_by_text(document["verdict"][:40]).first).to_be_in_viewport()


def test_a_training_run_is_linked_to_and_opened_by_its_experiment(user, page):
    url = link_in(user.nik("train", "blobs.csv", "--method", "ws", "--experiment", "trained", "--out", "model.nik"))
    (run,) = runs(user.workspace, "train")
    with user.ui("--experiment", "trained") as (landing, _):
        assert landing == url
    page.goto(url)
    expect(page.get_by_text(run.info.run_id).first).to_be_visible()
    expect(page.get_by_role("heading", name=run.info.run_name)).to_be_visible()


def test_each_firing_of_a_schedule_prints_a_link_to_its_runs(user, page):
    write_blobs(user.folder / "daily.csv")
    entry = {"name": "often", "interval": 20, "compare": {"data": "daily.csv", "methods": ["svm"], "folds": 2}}
    with user.start("schedule", write_yaml(user.folder / "schedule.yaml", schedules=[entry])) as schedule:

        def links():
            return list(
                dict.fromkeys(re.findall(r"In MLflow: (\S+)", schedule.out.read_text() + schedule.err.read_text()))
            )

        wait_for(lambda: len(links()) > 1, schedule)
        schedule.stop(signal.SIGINT)
    first, second = (runs_on_screen(page, url) for url in links()[:2])
    assert sorted(first.values()) == sorted(second.values()) == ["baseline", "summary", "svm"]
    assert [name for run_id, name in first.items() if run_id in second] == ["baseline"]


def test_links_both_ways_survive_a_change_of_both_ports(tmp_path_factory, new_workspace, page):
    user = new_user(tmp_path_factory, new_workspace)
    printed = user.nik("compare", "blobs.csv", "--methods", "svm", "--folds", 2)
    assert "first run" in printed
    (run,) = runs(user.workspace, "method")
    port, old = free_port(), Workspace.open(user.workspace).read_manifest()["prefect_port"]

    with socket.create_server(("127.0.0.1", old)), user.ui("--port", port) as (mlflow, prefect):
        assert f":{old}/" in run.data.tags["prefect.url"]
        assert f":{old}/" not in prefect
        shown = runs_on_screen(page, mlflow)
        page.get_by_role("link", name="svm", exact=True).click()
        page.goto(page.get_by_role("link", name="flow-run").first.get_attribute("href"))
        page.get_by_role("tab", name="Artifacts").click()
        page.get_by_text("Results", exact=True).click()
        expect(page.get_by_text("beats the baseline").first).to_be_visible()
        back = page.get_by_role("link", name="Open in MLflow").get_attribute("href")
        assert f":{port}/" in back
        assert runs_on_screen(page, back) == shown
        assert run.info.run_id in shown
