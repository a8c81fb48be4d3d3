"""Checkpoints and workspaces: their formats, and what happens when the disk or a server lets them down."""

import errno
import json
import shutil
import sqlite3
import threading
from contextlib import closing
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest
from mlflow import MlflowClient
from mlflow.store.artifact.local_artifact_repo import LocalArtifactRepository

from nikflows.errors import InputError
from nikflows.runtime import checkpoints
from nikflows.runtime.checkpoints import read_checkpoint, write_checkpoint
from nikflows.tracking.tracker import Tracker, safe_key
from nikflows.workspace import Workspace
from tests.pipeline.helpers import results_of, runs

FIXTURES = Path(__file__).with_name("fixtures")
QUICK = ("compare", "wine", "--methods", "svm", "--folds", 3, "--workers", 1, "--json")


def test_a_checkpoint_of_version_1_opens_whole():
    fold = read_checkpoint(FIXTURES / "checkpoint-v1.npz")
    assert (fold.index, fold.classes, fold.stop_reason) == (1, ["no", "sí"], "converged")
    assert (fold.metrics, fold.importances) == ({"test_accuracy": 0.5, "fit_seconds": 0.25}, {"âge": 1.0})
    assert (fold.rows.tolist(), fold.confusion.tolist()) == ([2, 5], [[1, 0], [1, 0]])
    assert fold.probabilities.tolist() == [[0.75, 0.25], [0.5, 0.5]]
    assert [(report.H, report.kept) for report in fold.history] == [(0.9, True), (0.8, False)]
    assert fold.views[0].kernel.tolist() == [[1, 0], [0, 1]]
    assert fold.weights[0]["weights"].tolist() == [[1, 2]]


def test_a_checkpoint_survives_being_written_again(tmp_path):
    fold = read_checkpoint(FIXTURES / "checkpoint-v1.npz")
    write_checkpoint(fold, tmp_path / "fold.npz")
    again = read_checkpoint(tmp_path / "fold.npz")
    assert all(repr(getattr(again, item.name)) == repr(getattr(fold, item.name)) for item in fields(fold))


def test_a_checkpoint_with_a_pickle_or_a_later_version_is_not_used(tmp_path):
    workspace = Workspace.open(tmp_path)
    path = workspace.checkpoints / "key" / "fold-1.npz"
    path.parent.mkdir(parents=True)
    arrays = dict(np.load(FIXTURES / "checkpoint-v1.npz"))
    later = json.dumps(json.loads(arrays["header"].tobytes()) | {"version": 2}).encode()
    found = []
    for change in ({}, {"rows": np.array([{}], dtype=object)}, {"header": np.frombuffer(later, np.uint8)}):
        np.savez(path, **arrays | change)
        found.append(checkpoints.Checkpoints(workspace, "key").load(1) is not None)
    assert found == [True, False, False]


def test_a_workspace_of_version_1_opens_and_a_later_one_is_refused(tmp_path):
    shutil.copy(FIXTURES / "workspace-v1.json", tmp_path / "workspace.json")
    workspace = Workspace.open(tmp_path)
    assert workspace.read_manifest() == json.loads((FIXTURES / "workspace-v1.json").read_text())
    workspace.remember(version=2)
    with pytest.raises(InputError, match="Upgrade nik"):
        Workspace.open(tmp_path)


def test_only_a_database_that_was_never_finished_is_made_again(tmp_path):
    workspace = Workspace.open(tmp_path)
    workspace.begin_database(workspace.mlflow_db)
    workspace.mlflow_db.write_text("killed among its migrations")
    workspace.begin_database(workspace.mlflow_db)
    assert not workspace.mlflow_db.exists()
    workspace.mlflow_db.write_text("whole")
    workspace.finish_database(workspace.mlflow_db)
    workspace.begin_database(workspace.mlflow_db)
    assert workspace.mlflow_db.read_text() == "whole"


def fail_from_call(monkeypatch, owner, name, number, error):
    original, calls = getattr(owner, name), []

    def failing(*args, **kwargs):
        calls.append(name)
        if len(calls) >= number:
            raise error
        return original(*args, **kwargs)

    monkeypatch.setattr(owner, name, failing)


@pytest.mark.parametrize(
    ("owner", "name", "call", "error"),
    [
        (np, "savez", 2, OSError(errno.ENOSPC, "No space left on device")),
        (LocalArtifactRepository, "log_artifacts", 2, OSError(errno.EROFS, "Read-only file system")),
        (MlflowClient, "log_batch", 3, sqlite3.OperationalError("database or disk is full")),
    ],
)
def test_a_failing_disk_is_explained_and_finished_folds_are_kept(nik, workspace, owner, name, call, error):
    with pytest.MonkeyPatch.context() as patch:
        fail_from_call(patch, owner, name, call, error)
        failed = nik(*QUICK)
    assert failed.returncode == 1
    for expected in (error.args[-1], str(workspace), "Finished folds are kept"):
        assert expected in failed.stderr
    assert json.loads(nik(*QUICK).stdout)["reused_folds"] >= 1
    assert [run.info.status for run in runs(workspace)] == ["FINISHED"] * 6  # with the baseline and the summary


def test_a_finished_comparison_needs_no_flow_unless_there_is_something_to_mend(nik, workspace, tmp_path):
    def needs_a_flow(root):
        finished = nik(*QUICK, "--workspace", root)
        assert results_of(finished) == first
        assert all(run.info.artifact_uri.startswith(root.as_uri()) for run in runs(root))
        return "Starting Prefect" in finished.stderr

    first = results_of(nik(*QUICK))
    assert not needs_a_flow(workspace)
    (workspace / "live" / "journal-killed.txt").write_text(f"mlflow-local {first[0]['run_id']}\n")
    assert [needs_a_flow(workspace) for _ in range(2)] == [True, False]
    moved = shutil.copytree(workspace, tmp_path / "moved")  # the files keep their times
    assert [needs_a_flow(moved) for _ in range(2)] == [True, False]


def test_a_workspace_that_cannot_be_made_is_explained(nik, tmp_path):
    (tmp_path / "file").touch()
    finished = nik(*QUICK, "--workspace", "file/runs")
    assert finished.returncode == 1
    assert "Cannot write to the workspace" in finished.stderr


def test_a_locked_database_is_waited_for(workspace):
    tracker = Tracker(Workspace.open(workspace))
    run_id = tracker.start_run(tracker.experiment("locked"), "run")
    with closing(sqlite3.connect(workspace / "mlflow.db", check_same_thread=False)) as writer:
        writer.execute("BEGIN IMMEDIATE")
        release = threading.Timer(0.5, writer.rollback)
        release.start()
        tracker.log(run_id, {"score": 1.0})
        release.join()
    assert tracker.client.get_run(run_id).data.metrics == {"score": 1.0}


def test_any_text_makes_a_valid_key_of_its_own(workspace):
    texts = ["a=b", "a+b", "a b", "a_b", "[red]", "../up", "", "é", "x" * 500, "x" * 501]
    with Tracker(Workspace.open(workspace)) as tracker:
        run_id = tracker.start_run(tracker.experiment("../.."), "keys", params={"long": "x" * 10_000})
        tracker.log(run_id, {f"share/{safe_key(text)}": 1.0 for text in texts} | {"missing": float("nan")})
    run = tracker.client.get_run(run_id)
    assert len(run.data.metrics) == len(texts)
    assert run.info.artifact_uri.startswith((workspace / "artifacts").as_uri())
