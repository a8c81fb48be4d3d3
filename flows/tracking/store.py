"""Where MLflow keeps its data: the user's tracking server, or a SQLite database in the workspace."""

import hashlib
import logging
import os
import re
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from mlflow import MlflowClient
from mlflow.exceptions import MlflowException
from mlflow.tracking._tracking_service import utils as service_utils
from requests import RequestException
from sqlalchemy import URL
from sqlalchemy.exc import SQLAlchemyError

from ..errors import WorkError
from ..system.signals import uninterrupted
from ..system.urls import without_credentials
from ..workspace import Workspace

Result = TypeVar("Result")

STORE_ERRORS = (MlflowException, OSError, RequestException, SQLAlchemyError, sqlite3.Error)
LOCK_RETRIES = 5

# MLflow prints a traceback for each database error, which `explained` puts in one sentence.
logging.getLogger("mlflow.store.db.utils").setLevel(logging.CRITICAL)

# Every column in which MLflow stores an absolute artifact path.
PATH_COLUMNS = {
    "experiments": ["artifact_location"],
    "runs": ["artifact_uri"],
    "logged_models": ["artifact_location"],
    "model_versions": ["source", "storage_location"],
}


@dataclass(frozen=True)
class Store:
    workspace: Workspace
    uri: str
    client: MlflowClient

    @property
    def is_served(self) -> bool:
        """Whether a server stands behind the address, with a UI and a place for artifacts of its own."""
        return self.uri.startswith(("http://", "https://"))

    @property
    def ui_url(self) -> str:
        if self.is_served:
            return without_credentials(self.uri).rstrip("/")
        return f"http://127.0.0.1:{self.workspace.read_manifest()['mlflow_port']}"

    def call(self, function: Callable[..., Result], *args: Any, **kwargs: Any) -> Result:
        """Make a call to MLflow, again if the database was locked, and explain any other failure."""
        with explained(self.uri, self.workspace):
            for attempt in range(LOCK_RETRIES + 1):
                try:
                    # Stopped inside a query, SQLite would keep its lock, and no run could be closed.
                    with nullcontext() if self.is_served else uninterrupted():
                        return function(*args, **kwargs)
                except STORE_ERRORS as error:
                    if "database is locked" not in str(error) or attempt == LOCK_RETRIES:
                        raise
                time.sleep(0.2 * 2**attempt)
        raise AssertionError("unreachable")


def local_uri(workspace: Workspace) -> str:
    return URL.create("sqlite", database=str(workspace.mlflow_db)).render_as_string()


def store_id(workspace: Workspace) -> str:
    """Tells stores apart without holding their passwords, and stays the same when the workspace moves."""
    uri = os.environ.get("MLFLOW_TRACKING_URI") or local_uri(workspace)
    if uri == local_uri(workspace):
        return "local"
    return hashlib.sha256(without_credentials(uri).encode()).hexdigest()[:12]


def open_store(workspace: Workspace) -> Store:
    uri = os.environ.get("MLFLOW_TRACKING_URI") or local_uri(workspace)
    # Two processes that create the database at once crash in its migrations.
    with explained(uri, workspace), workspace.lock("mlflow"):
        marker = None
        if uri == local_uri(workspace):
            marker = workspace.begin_database(workspace.mlflow_db)
            _mend_after_move(workspace)
        client = MlflowClient(tracking_uri=uri, registry_uri=os.environ.get("MLFLOW_REGISTRY_URI") or uri)
        client.search_experiments(max_results=1)
        if marker:
            marker.unlink(missing_ok=True)
    return Store(workspace, uri, client)


@contextmanager
def explained(uri: str, workspace: Workspace) -> Iterator[None]:
    try:
        yield
    except STORE_ERRORS as error:
        reason = without_credentials(_innermost_reason(error))
        if uri == local_uri(workspace):
            problem = f"Cannot write MLflow's records in {workspace.root}: {reason}"
            remedy = "Check that the disk has room and that the folder is writable"
        else:
            problem = f"Cannot use the MLflow tracking server at {without_credentials(uri)}: {reason}"
            remedy = "Check that it is running, or unset MLFLOW_TRACKING_URI to track in the workspace"
        raise WorkError(f"{problem}. {remedy}. Finished folds are kept.") from error


def _innermost_reason(error: BaseException) -> str:
    seen = {id(error)}
    while isinstance(cause := error.__cause__ or error.__context__, Exception) and str(cause):
        if id(cause) in seen or isinstance(cause, WorkError):
            break
        seen.add(id(cause))
        error = cause
    return re.sub(r"^\[Errno \d+\] ", "", str(error).strip().partition("\n")[0]).rstrip(".")[:300]


def _mend_after_move(workspace: Workspace) -> None:
    """MLflow stores artifact paths whole, so a moved or copied workspace would silently list no artifacts."""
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
    # A long-lived process, such as a notebook, would go on using the paths that MLflow has cached.
    getattr(service_utils, "_artifact_repos_cache", {}).clear()
    workspace.remember(location=str(workspace.root))
