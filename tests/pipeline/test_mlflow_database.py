"""The workspace's mlflow.db when its folder moves, MLflow is upgraded, or the file is damaged."""

import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path
from urllib.parse import quote

import mlflow
import pytest
from alembic.operations import Operations
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from mlflow.models import Model
from mlflow.store import db_migrations
from sqlalchemy import create_engine

from nikflows.errors import WorkError
from nikflows.tracking import database
from nikflows.tracking.address import sqlite_uri
from nikflows.tracking.store import open_store
from nikflows.tracking.tracker import Tracker
from nikflows.workspace import Workspace
from tests.pipeline.helpers import results_of


def rows(path, query, *values):
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(query, values).fetchall()


def places_that_mention(path, text):
    found = set()
    for (table,) in rows(path, "SELECT name FROM sqlite_master WHERE type = 'table'"):
        for row in rows(path, f'SELECT * FROM "{table}"'):
            found |= {table for value in row if isinstance(value, str) and text in value}
    return found


@pytest.fixture(scope="module")
def trained(new_workspace, prefect_server, tmp_path_factory):
    """A workspace with a registered model, as it is after a move: the folder that it was made in has gone."""
    import nikflows

    first = new_workspace().rename(tmp_path_factory.mktemp("trained") / "first home é")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PREFECT_API_URL", prefect_server)
        nikflows.train("wine", method="ws", params={"max_layers": 1}, register="w", workspace=first)
    return first, first.rename(first.with_name("stored"))


@pytest.mark.parametrize(
    ("name", "manifest", "exported"),
    [("plain", False, False), ("données à 100%", True, True), ("a%20b", True, False), ("a%20b", False, True)],
)
def test_a_moved_workspace_keeps_its_models(trained, tmp_path, monkeypatch, name, manifest, exported):
    first, stored = trained
    moved = shutil.copytree(stored, tmp_path / name)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    if not manifest:
        (moved / "workspace.json").unlink()
    if exported:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{moved}/mlflow.db")
    assert places_that_mention(moved / "mlflow.db", quote(first.name)) == set(database.PATH_COLUMNS)

    tracker = Tracker(Workspace.open(moved))
    assert places_that_mention(moved / "mlflow.db", first.parent.name + "/first") == set()
    folder = mlflow.artifacts.download_artifacts(tracker.client.get_model_version_download_uri("w", "1"))
    assert "python_function" in Model.load(folder).flavors
    tracker.log_files(tracker.start_run(tracker.experiment("wine"), "later"), {"later.txt": "here"})
    assert [path.read_text() for path in moved.glob("artifacts/**/later.txt")] == ["here"]
    assert not first.exists()


def test_a_move_leaves_alone_the_files_that_are_elsewhere(new_workspace, tmp_path):
    first, own = new_workspace(), tmp_path / "own" / "artifacts" / "theirs"
    tracker = Tracker(Workspace.open(first))
    tracker.client.create_experiment("theirs", own.as_uri())
    experiment = tracker.experiment("ours")
    came, stayed = (tracker.start_run(experiment, name) for name in ("came", "stayed"))
    tracker.log_files(came, {"came.txt": ""})
    copy = shutil.copytree(first, tmp_path / "copy")
    tracker.log_files(stayed, {"stayed.txt": ""})

    client = open_store(Workspace.open(copy)).client
    assert client.get_experiment_by_name("theirs").artifact_location == own.as_uri()
    assert client.get_run(came).info.artifact_uri.startswith(copy.as_uri())
    assert client.get_run(stayed).info.artifact_uri.startswith(first.as_uri())


def test_a_process_goes_on_in_a_workspace_that_has_moved_since_it_was_last_there(nik, workspace, tmp_path):
    words = ("compare", "wine", "--methods", "svm", "--folds", 2, "--json")
    (before,) = results_of(nik(*words))
    moved = workspace.rename(tmp_path / "new home")
    (after,) = results_of(nik(*words, "--workspace", moved))
    assert after["run_id"] == before["run_id"]
    Tracker(Workspace.open(moved)).log_files(after["run_id"], {"later.txt": ""})
    (later,) = moved.glob("artifacts/**/later.txt")
    assert later.with_name("folds.csv").exists()
    assert not workspace.exists()


def test_a_process_goes_on_in_a_workspace_that_was_deleted_and_made_again(new_workspace):
    root = new_workspace()
    Tracker(Workspace.open(root)).experiment("before")
    shutil.rmtree(root)
    Tracker(Workspace.open(new_workspace().rename(root))).experiment("after")
    assert sorted(rows(root / "mlflow.db", "SELECT name FROM experiments")) == [("Default",), ("after",)]


@pytest.fixture
def older(new_workspace, tmp_path):
    """A workspace with an experiment, in the schema before this MLflow's."""
    made = new_workspace()
    Tracker(Workspace.open(made)).experiment("kept")
    root = shutil.copytree(made, tmp_path / "older")
    scripts = ScriptDirectory(db_migrations.__path__[0])
    last = scripts.get_revision("head")
    with create_engine(sqlite_uri(root / "mlflow.db")).begin() as connection:
        context = MigrationContext.configure(connection)
        with Operations.context(context):
            last.module.downgrade()
        context.stamp(scripts, last.down_revision)
    return Workspace.open(root), last.down_revision


def test_an_older_schema_is_upgraded_with_a_backup(older, capsys):
    workspace, revision = older
    assert open_store(workspace).client.get_experiment_by_name("kept")
    (backup,) = workspace.root.glob("mlflow-backup-*.db")
    assert str(backup) in capsys.readouterr().err
    assert rows(backup, "SELECT * FROM alembic_version") == [(revision,)]
    assert ("kept",) in rows(backup, "SELECT name FROM experiments")
    assert rows(workspace.mlflow_db, "SELECT * FROM alembic_version") == [(database.revisions()[0],)]
    open_store(workspace)
    assert capsys.readouterr().err == ""


def test_an_upgrade_that_fails_half_way_changes_nothing(older, monkeypatch):
    workspace, _ = older
    before = workspace.mlflow_db.read_bytes()

    def fail(command, **options):
        rows(Path(command[-1].removeprefix("sqlite:///")), "DROP TABLE runs")
        return subprocess.CompletedProcess(command, 1, "", "OperationalError: disk I/O error\n(Background)")

    monkeypatch.setattr(subprocess, "run", fail)
    with pytest.raises(WorkError, match="is unchanged: OperationalError: disk I/O error"):
        open_store(workspace)
    assert workspace.mlflow_db.read_bytes() == before


def test_a_schema_of_a_later_mlflow_is_refused(new_workspace):
    workspace = Workspace.open(new_workspace())
    rows(workspace.mlflow_db, "UPDATE alembic_version SET version_num = 'of-next-year'")
    with pytest.raises(WorkError, match=r"later MLflow.*Upgrade nik"):
        open_store(workspace)


@pytest.mark.parametrize("length", [0, 50, 4096, 300_000, -4096])
def test_a_database_cut_short_is_called_damaged_and_left_as_it_is(new_workspace, length):
    workspace = Workspace.open(new_workspace())
    (workspace.artifacts / "wine").mkdir(parents=True)
    left = workspace.mlflow_db.read_bytes()[:length]
    workspace.mlflow_db.write_bytes(left)
    with pytest.raises(WorkError, match=r"mlflow.db is damaged or cut short.*Restore it from a backup"):
        open_store(workspace)
    assert workspace.mlflow_db.read_bytes() == left


def test_every_page_of_a_listing_is_read(new_workspace):
    store = open_store(Workspace.open(new_workspace()))
    for name in "abcd":
        store.client.create_experiment(name)
    found = store.search(store.client.search_experiments, max_results=2)
    assert sorted(experiment.name for experiment in found) == ["Default", *"abcd"]
