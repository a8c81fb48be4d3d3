"""Mend the artifact paths of a moved workspace: nik's one use of MLflow's SQL tables.

MLflow stores these paths whole and has no call that changes them, so a moved or copied workspace would silently list
no artifacts. pyproject.toml bounds MLflow's version for it, and tests/pipeline/test_storage.py fails if a path turns up
in another column.
"""

import sqlite3
from contextlib import closing
from pathlib import Path

from ..workspace import Workspace

PATH_COLUMNS = {
    "experiments": ["artifact_location"],
    "runs": ["artifact_uri"],
    "logged_models": ["artifact_location"],
    "model_versions": ["source", "storage_location"],
}


def mend_after_move(workspace: Workspace) -> None:
    before = workspace.read_manifest()["location"]
    if before == str(workspace.root):
        return
    if workspace.mlflow_db.exists():
        old, new = f"{(Path(before) / workspace.artifacts.name).as_uri()}/", f"{workspace.artifacts.as_uri()}/"
        with closing(sqlite3.connect(workspace.mlflow_db, timeout=60)) as database, database:
            for table, columns in PATH_COLUMNS.items():
                for column in columns:
                    database.execute(
                        f"UPDATE {table} SET {column} = :new || substr({column}, length(:old) + 1) "
                        f"WHERE substr({column}, 1, length(:old)) = :old",
                        {"old": old, "new": new},
                    )
    workspace.remember(location=str(workspace.root))
