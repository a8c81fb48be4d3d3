"""MLflow's stores: their version, their drivers, their addresses on a worker, and what their pages show."""

import sqlite3
import sys
from contextlib import closing

import pytest
from sqlalchemy import create_engine, text

from nikflows.errors import WorkError
from nikflows.pipelines.schedules.deployments import places
from nikflows.reports.summary import Summary
from nikflows.tracking import views
from nikflows.tracking.colours import colour_tags
from nikflows.tracking.tracker import COLOUR, DESCRIPTION, Tracker
from nikflows.workspace import Workspace
from tests.pipeline.helpers import free_port, made_up_cell
from tests.pipeline.test_outages import answering


@pytest.mark.parametrize("variable", ["MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI"])
@pytest.mark.parametrize(
    "address", ["sqlite:///team.db", "sqlite+pysqlite:///./team.db?timeout=9", "sqlite:///file:team.db?uri=true"]
)
def test_a_worker_in_another_folder_reaches_the_same_database(tmp_path, monkeypatch, variable, address):
    (here := tmp_path / "100% mine").mkdir()
    with closing(sqlite3.connect(here / "team.db")) as database:
        database.execute("CREATE TABLE runs AS SELECT 7")
    monkeypatch.chdir(here)
    monkeypatch.setenv(variable, address)
    monkeypatch.setenv("NIK_DATA_DIR", "sets")
    given = places(Workspace(here / "mlruns"))

    monkeypatch.chdir(tmp_path)
    with create_engine(given[variable]).connect() as connection:
        assert connection.scalar(text("SELECT * FROM runs")) == 7
    assert given["NIK_DATA_DIR"] == str(here / "sets")


@pytest.mark.parametrize("variable", ["MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI"])
@pytest.mark.parametrize("version", ["2.22.1", "3.9.0", "3.15.0rc1"])
def test_an_old_server_is_refused_before_any_fit(nik, workspace, monkeypatch, variable, version):
    with answering(200, "{}", version) as url:
        monkeypatch.setenv(variable, url)
        refused = nik("train", "wine", "--method", "ws", "--out", "model.nik")
    assert refused.returncode == 1
    assert f"runs MLflow {version}, and nik needs MLflow 3.16 or later" in refused.stderr
    assert "Fitting" not in refused.stderr


@pytest.mark.parametrize("version", ["3.16.0", "4.0.0", "<html>Sign in</html>"])
def test_a_later_server_or_one_that_does_not_tell_is_used(new_workspace, monkeypatch, version):
    with answering(200, "{}", version) as url:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", url)
        assert Tracker(Workspace.open(new_workspace())).store.ui_url == url


@pytest.mark.parametrize(
    ("scheme", "module", "remedy"),
    [
        ("postgresql+psycopg2", "psycopg2", "pip install 'psycopg2-binary'"),
        ("postgresql", "psycopg", "pip install 'psycopg"),
        ("mysql+pymysql", "pymysql", "pip install 'pymysql'"),
        ("postgres", "psycopg", "Write postgresql:// in place of postgres://"),
    ],
)
def test_a_missing_driver_gets_its_install_line(new_workspace, monkeypatch, scheme, module, remedy):
    for name in (module, "psycopg2"):
        monkeypatch.setitem(sys.modules, name, None)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"{scheme}://me@127.0.0.1:{free_port()}/runs")
    with pytest.raises(WorkError) as refusal:
        Tracker(Workspace.open(new_workspace()))
    assert remedy in str(refusal.value)


def test_methods_keep_their_colours_in_an_experiment_and_share_none(new_workspace):
    tracker = Tracker(Workspace.open(new_workspace()))
    experiment, colours = tracker.experiment("colours"), []
    for series in [*(f"svm C='{number}'" for number in range(12)), "svm C='3'"]:
        tracker.start_run(experiment, series, tags := colour_tags(tracker, experiment, series))
        colours.append(tags[COLOUR])
    assert len(set(colours)) == 12
    assert colours[-1] == colours[3]


def test_the_experiments_description_has_the_latest_verdict_as_text_and_keeps_the_users_words(new_workspace):
    tracker = Tracker(Workspace.open(new_workspace()))
    experiment = tracker.experiment("described")

    def described(method, before=None):
        if before:
            tracker.client.set_experiment_tag(experiment, DESCRIPTION, before)
        views.show_headline(tracker, experiment, "1f", Summary([made_up_cell("a", method, [0.8, 0.9])]))
        return tracker.client.get_experiment(experiment).tags[DESCRIPTION]

    first = described("<b>[my_own](x)")
    assert first.endswith("viewStateShareKey=1f): The accuracy of &#60;b&#62;&#91;my_own&#93;(x) is 0.850.")
    assert described("svm", f"{first}\nAsk Ann.").endswith("The accuracy of svm is 0.850.\nAsk Ann.")
    assert described("ws", "Our churn models.") == "Our churn models."


def test_the_oldest_views_make_room_and_the_users_own_stay(new_workspace, monkeypatch):
    monkeypatch.setattr(views, "MOST_VIEWS", 4)
    tracker = Tracker(Workspace.open(new_workspace()))
    experiment, summaries = tracker.experiment("views"), []
    tracker.client.set_experiment_tag(experiment, f"{views.VIEW_TAG}{'0' * 32}", "{}")
    for moment in range(1, 7):
        summaries.append(tracker.start_run(experiment, "summary", {"level": "summary"}))
        views.save_view(tracker, experiment, summaries[-1], Summary([made_up_cell("a", "svm", [0.8, 0.9])]))
        tracker.end_run(summaries[-1], ended=moment)
        if moment == 2:
            tracker.delete_run(summaries[-1])
    kept = {key for key in tracker.client.get_experiment(experiment).tags if key.startswith(views.VIEW_TAG)}
    assert kept == {views.VIEW_TAG + key for key in ("0" * 32, *summaries[-3:])}
