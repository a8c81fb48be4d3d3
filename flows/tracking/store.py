"""Where MLflow keeps its data: the user's tracking server, or a SQLite database in the workspace."""

import logging
import os
import re
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from mlflow import MlflowClient
from mlflow.exceptions import MlflowException
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
from requests import RequestException
from sqlalchemy.exc import SQLAlchemyError

from ..errors import WorkError
from ..system.signals import uninterrupted
from ..system.urls import without_credentials
from ..workspace import Workspace
from .address import local_uri, tracking_uri
from .address import store_id as store_id
from .relocation import mend_after_move

Result = TypeVar("Result")

STORE_ERRORS = (MlflowException, OSError, RequestException, SQLAlchemyError, sqlite3.Error)

# MLflow prints a traceback for each database error, which `explained` puts in one sentence.
logging.getLogger("mlflow.store.db.utils").setLevel(logging.CRITICAL)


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
        """Make a call to MLflow, and explain its failure. MLflow itself waits for a locked database or a server."""
        # Stopped inside a query, SQLite would keep its lock, and no run could be closed.
        with explained(self.uri, self.workspace), nullcontext() if self.is_served else uninterrupted():
            return function(*args, **kwargs)

    def search(self, function: Callable[..., Any], *args: Any, **kwargs: Any) -> list[Any]:
        """Every page of one of the client's `search_` calls."""
        found = list(page := self.call(function, *args, **kwargs))
        while page.token:
            found += (page := self.call(function, *args, **kwargs, page_token=page.token))
        return found

    def log_artifacts(self, run_id: str, folder: Path) -> None:
        """The client's own call remembers a run's folder for the life of the process, even if the workspace moves."""
        location = self.call(self.client.get_run, run_id).info.artifact_uri
        self.call(get_artifact_repository(location, tracking_uri=self.uri).log_artifacts, str(folder))


def open_store(workspace: Workspace) -> Store:
    uri = tracking_uri(workspace)
    # Two processes that create the database at once crash in its migrations.
    with explained(uri, workspace), workspace.lock("mlflow"):
        if is_local := uri == local_uri(workspace):
            workspace.begin_database(workspace.mlflow_db)
            mend_after_move(workspace)
        client = MlflowClient(tracking_uri=uri, registry_uri=os.environ.get("MLFLOW_REGISTRY_URI") or uri)
        client.search_experiments(max_results=1)
        if is_local:
            workspace.finish_database(workspace.mlflow_db)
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
