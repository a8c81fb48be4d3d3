"""What a comparison leaves in MLflow and in Prefect, and the links to it."""

import json
import re
from pathlib import Path
from urllib.parse import parse_qs

import numpy as np
import pandas as pd
import pytest
from prefect.settings import PREFECT_UI_URL, temporary_settings
from sklearn import metrics

from nikflows.cli.results import link_lines
from nikflows.cli.ui import ui_lock
from nikflows.errors import InputError
from nikflows.runtime.links import mend_links
from nikflows.runtime.session import open_session
from nikflows.tracking import views
from nikflows.tracking.tracker import Tracker
from nikflows.tracking.ui import landing_url
from nikflows.workspace import Workspace
from tests.pipeline.helpers import ask_prefect, mlflow_client, of_flow_run, runs, write_blobs, write_yaml


@pytest.fixture
def compare(nik, workspace, tmp_path):
    write_blobs(tmp_path / "blobs.csv", rows=61)
    return lambda *words: json.loads(nik("compare", "blobs.csv", "--folds", 2, "--json", *words).stdout)


def viewed(workspace, document):
    """The names of the runs that the link's saved view selects, in its order."""
    client, url = mlflow_client(workspace), document["mlflow_url"]
    experiment, (key,) = re.search(r"experiments/(\d+)", url)[1], parse_qs(url)["viewStateShareKey"]
    state = json.loads(json.loads(client.get_experiment(experiment).tags[views.VIEW_TAG + key])["state"])
    order = f"{state['orderByKey']} {'ASC' if state['orderByAsc'] else 'DESC'}"
    return [run.info.run_name for run in client.search_runs([experiment], state["searchFilter"], order_by=[order])]


def artifacts(run):
    return Path(run.info.artifact_uri.removeprefix("file://"))


def test_a_link_selects_its_own_runs_and_a_repeat_writes_nothing(compare, workspace, tmp_path, monkeypatch):
    first = compare("--methods", "svm")
    config = write_yaml(tmp_path / "c.yaml", methods={"svm": {"kernel": "precomputed"}})
    monkeypatch.setattr(views, "MOST_LISTED_RUNS", 2)
    failing = compare("--config", config)
    assert viewed(workspace, first) == ["svm", "baseline", "summary"]
    assert viewed(workspace, failing) == ["baseline", "(failed) svm kernel=precomputed", "summary"]
    (failed,) = [run for run in runs(workspace) if run.info.status == "FAILED"]
    assert "Precomputed matrix" in (artifacts(failed) / "traceback.txt").read_text()

    stored = [repr(run.to_dictionary()) for run in runs(workspace)]
    assert compare("--methods", "svm") == first | {"reused_folds": 2}
    assert [repr(run.to_dictionary()) for run in runs(workspace)] == stored
    assert "precomputed" not in Path(first["report"]).read_text()


def test_every_metric_follows_from_the_stored_predictions(compare, workspace):
    compare("--methods", "svm,gp", "--cost", "a=1,b=3")
    for run in runs(workspace, "fold"):
        table = pd.read_csv(artifacts(run) / "predictions.csv")
        is_b, has_probabilities = table.label == "b", run.data.tags["method"] == "gp"
        ranking = table["p(b)" if has_probabilities else "score(b)"]
        expected = {
            "roc_auc": metrics.roc_auc_score(is_b, ranking),
            "average_precision": metrics.average_precision_score(is_b, ranking),
            "f1": metrics.f1_score(is_b, table.prediction == "b"),
            "cost": np.mean(np.where(is_b, 3, 1) * (table.label != table.prediction)),
        } | ({"brier": metrics.brier_score_loss(is_b, ranking)} if has_probabilities else {})
        assert {name: run.data.metrics[name] for name in expected} == pytest.approx(expected)
    pictures = [{path.stem for path in artifacts(run).glob("*.png")} for run in runs(workspace, "method")]
    ranked = {"confusion", "roc", "precision_recall"}
    assert pictures == [ranked, ranked | {"calibration", "cost"}]


def test_a_tuned_number_is_recorded_and_repeated_by_its_settings(nik, workspace, tmp_path):
    table = {"data": str(write_blobs(tmp_path / "blobs.csv")), "label": "x"}
    file = write_yaml(tmp_path / "s.yaml", datasets=[table], methods={"svm": {"C": [0.01, 1]}}, tune=True, folds=2)
    (cell,) = json.loads(nik("sweep", file, "--json").stdout)["results"]
    (run,), folds = runs(workspace, "method"), sorted(runs(workspace, "fold"), key=lambda run: run.data.tags["fold"])
    assert {path.stem for path in artifacts(run).glob("*.png")} == {"predicted", "residuals"}
    assert [{"C": json.loads(fold.data.params["C"])} for fold in folds] == cell["chosen"]
    stored = [pd.read_csv(artifacts(fold) / "predictions.csv") for fold in folds]
    errors = [metrics.root_mean_squared_error(table.label, table.prediction) for table in stored]
    assert run.data.metrics["cv/rmse"] == pytest.approx(np.mean(errors))
    (again,) = json.loads(nik("sweep", artifacts(run) / "settings.yaml", "--json").stdout)["results"]
    assert again["fold_scores"] == cell["fold_scores"]


def test_links_are_mended_both_ways_and_only_this_workspaces(compare, workspace, new_workspace, prefect_server):
    other = new_workspace()
    url = compare("--methods", "svm")["mlflow_url"]
    compare("--methods", "svm", "--workspace", other)
    Workspace.open(workspace).remember(mlflow_port=5999)

    with open_session(workspace) as session:
        session.prepare()
        with temporary_settings({PREFECT_UI_URL: "http://127.0.0.1:4999"}):
            mend_links(Tracker(session.workspace), own_prefect=False)

    for tags in (run.data.tags for run in runs(workspace)):
        assert tags["prefect.url"] == f"http://127.0.0.1:4999/runs/flow-run/{tags['prefect.flow_run_id']}"
        assert tags["mlflow.note.content"].endswith(f" {tags['prefect.url']}")
    ours, theirs = (
        ask_prefect(prefect_server, "artifacts", **of_flow_run(runs(root)[0])) for root in (workspace, other)
    )
    assert [url.replace(":5000/", ":5999/") in artifact["data"] for artifact in ours] == [True, True]
    assert [":5000/" in artifact["data"] for artifact in theirs] == [True, True]


def test_the_ui_opens_the_latest_result_of_an_experiment(workspace):
    tracker = Tracker(Workspace.open(workspace))
    trained, released = tracker.experiment("trained"), tracker.experiment("released")
    run = tracker.start_run(trained, "train", {"level": "train"}, started=1)
    tracker.start_run(released, "summary", {"level": "summary"}, started=2)
    assert landing_url(tracker, "trained") == tracker.run_url(trained, run)
    assert f"experiments/{released}/runs?" in landing_url(tracker, None)
    assert parse_qs(landing_url(tracker, None))["searchFilter"] == ["tags.level = 'method'"]
    with pytest.raises(InputError, match="Did you mean 'trained'"):
        landing_url(tracker, "traned")


def test_starting_the_ui_is_advised_only_if_it_is_not_running(tmp_path):
    workspace, url = Workspace.open(tmp_path), "http://127.0.0.1:5000/#/experiments"
    assert "first run" in link_lines(url, tmp_path)[1]
    with workspace.lock(ui_lock(5000)):
        assert link_lines(url, tmp_path) == [f"In MLflow: {url}"]
        assert len(link_lines(url.replace("5000", "5001"), tmp_path)) == 2
