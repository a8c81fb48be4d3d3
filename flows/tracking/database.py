"""Upkeep of the workspace's mlflow.db: nik's one use of MLflow's SQL tables and of its folder of migrations.

MLflow has no call that changes a stored artifact path, and none that tells whether opening a database would migrate
it. pyproject.toml bounds MLflow's version for that, and tests/pipeline/test_mlflow_database.py fails if either changes.
"""

import sqlite3
import subprocess
import sys
from contextlib import closing
from functools import cache
from importlib.metadata import version
from pathlib import Path
from urllib.parse import unquote

from alembic.script import ScriptDirectory
from mlflow.store import db_migrations

from ..errors import WorkError
from ..system.files import atomic_write
from ..system.leftovers import scratch_folder
from ..workspace import Workspace
from .address import artifact_root, sqlite_uri

PATH_COLUMNS = {
    "experiments": ["artifact_location"],
    "runs": ["artifact_uri"],
    "logged_models": ["artifact_location"],
    "model_versions": ["source", "storage_location"],
}


def prepare_database(workspace: Workspace) -> None:
    """Bring an existing database up to this MLflow and this folder. Call it with the `mlflow` lock."""
    if workspace.mlflow_db.exists():
        with closing(sqlite3.connect(workspace.mlflow_db, timeout=60)) as database:
            if revision := _revision(database, workspace):
                _upgrade(database, revision, workspace)
                _mend_paths(database, workspace)
    if workspace.read_manifest()["location"] != str(workspace.root):
        workspace.remember(location=str(workspace.root))


@cache
def revisions() -> list[str]:
    """The schemas that the installed MLflow knows, its own first."""
    return [script.revision for script in ScriptDirectory(db_migrations.__path__[0]).walk_revisions()]


def _revision(database: sqlite3.Connection, workspace: Workspace) -> str | None:
    if database.execute("SELECT 1 FROM sqlite_master WHERE name = 'alembic_version'").fetchone():
        return next((row[0] for row in database.execute("SELECT version_num FROM alembic_version")), None)
    if any(workspace.artifacts.glob("*")):
        raise sqlite3.DatabaseError("file is not a database of the runs in artifacts/")
    return None


def _upgrade(database: sqlite3.Connection, revision: str, workspace: Workspace) -> None:
    """MLflow's migrations are not one transaction, so they run on a copy, which is then written back in one."""
    if revision not in revisions():
        raise WorkError(
            f"{workspace.mlflow_db} was written by a later MLflow than this one, {version('mlflow')}. Upgrade nik and "
            "MLflow, or name another folder with --workspace."
        )
    if revision == revisions()[0]:
        return
    backup = workspace.root / f"mlflow-backup-{revision}.db"
    print(f"Upgrading {workspace.mlflow_db} for MLflow {version('mlflow')}. Its backup is {backup}.", file=sys.stderr)
    with atomic_write(backup, like=workspace.mlflow_db) as temporary:
        _copy(database, temporary)
    with scratch_folder() as folder:
        _copy(database, copy := folder / "mlflow.db")
        command = [sys.executable, "-P", "-m", "mlflow", "db", "upgrade", sqlite_uri(copy)]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
        if done.returncode:
            reason = next((line for line in reversed(done.stderr.splitlines()) if "Error" in line), "no reason given")
            raise WorkError(
                f"MLflow could not upgrade {workspace.mlflow_db}, which is unchanged: {reason}. Install the MLflow "
                "that wrote it, or name another folder with --workspace."
            )
        with closing(sqlite3.connect(copy)) as upgraded:
            upgraded.backup(database)


def _copy(database: sqlite3.Connection, path: Path) -> None:
    with closing(sqlite3.connect(path)) as copy:
        database.backup(copy)


def _mend_paths(database: sqlite3.Connection, workspace: Workspace) -> None:
    """MLflow stores artifact paths whole, so a moved or copied workspace would silently list no artifacts."""
    new = f"{artifact_root(workspace).as_uri()}/"
    for old in _earlier_places(database, workspace) - {new}:

        def mended(uri: str, old: str = old) -> str:
            there, here = (_path(start + uri.removeprefix(old)) for start in (old, new))
            # Files that were written to the old place after the move are found only there.
            stayed = there.is_dir() and any(there.iterdir()) and not here.exists()
            return uri if stayed else new + uri.removeprefix(old)

        database.create_function("mended", 1, mended)
        with database:
            for table, columns in PATH_COLUMNS.items():
                for column in columns:
                    database.execute(
                        f"UPDATE {table} SET {column} = mended({column}) WHERE instr({column}, ?) = 1", [old]
                    )


def _earlier_places(database: sqlite3.Connection, workspace: Workspace) -> set[str]:
    """The manifest may be lost, so an experiment whose folder has come along also tells where the workspace was."""
    before = Workspace(Path(workspace.read_manifest()["location"]))
    places = {f"{folder.as_uri()}/" for folder in (before.artifacts, artifact_root(before))}
    for (uri,) in database.execute("SELECT artifact_location FROM experiments WHERE artifact_location LIKE 'file:%'"):
        parent, _, name = uri.rpartition("/")
        if parent.endswith(f"/{workspace.artifacts.name}") and (workspace.artifacts / unquote(name)).is_dir():
            places.add(f"{parent}/")
    return places


def _path(uri: str) -> Path:
    return Path(unquote(uri.removeprefix("file://")))
