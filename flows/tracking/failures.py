"""MLflow's errors as one sentence, with the remedy that fits the cause."""

import logging
import re
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

from mlflow.exceptions import MlflowException, RestException
from requests import RequestException
from sqlalchemy.exc import SQLAlchemyError

from ..errors import WorkError
from ..system.urls import redacted, safe_cause
from ..workspace import Workspace
from .address import kind_of, local_uri

STORE_ERRORS = (MlflowException, OSError, RequestException, SQLAlchemyError, sqlite3.Error)

# MLflow prints a traceback for each database error.
logging.getLogger("mlflow.store.db.utils").setLevel(logging.CRITICAL)

_CREDENTIALS = "MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD, or MLFLOW_TRACKING_TOKEN"
_DATABRICKS_CREDENTIALS = "DATABRICKS_HOST and DATABRICKS_TOKEN, or your Databricks profile"
_OR_LOCAL = "or unset MLFLOW_TRACKING_URI to track in the workspace"
_DRIVERS = {
    "psycopg": "psycopg[binary]",
    "psycopg2": "psycopg2-binary",
    "pg8000": "pg8000",
    "MySQLdb": "mysqlclient",
    "pymysql": "pymysql",
    "mysql": "mysql-connector-python",
    "pyodbc": "pyodbc",
    "pymssql": "pymssql",
    "boto3": "boto3",
    "botocore": "boto3",
    "azure": "mlflow[azure]",
    "google": "google-cloud-storage",
}
"""By module, the packages that MLflow leaves to the user, for databases and for stores of artifacts."""


@contextmanager
def explained(uri: str, workspace: Workspace) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        if (package := _DRIVERS.get(str(error.name).partition(".")[0])) is None:
            raise
        raise WorkError(
            f"MLflow needs {error.name} for this address, and it is not installed. Run: pip install '{package}'"
        ) from error
    except STORE_ERRORS as error:
        causes = list(_causes(error))
        first_line = redacted(str(causes[-1])).strip().partition("\n")[0]
        reason = re.sub(r"^\[Errno \d+\] ", "", first_line).rstrip(".")[:300]
        if uri == local_uri(workspace):
            message = _local_message(workspace, reason)
        else:
            message = f"Cannot use MLflow at {uri}: {reason}. {_remedy(uri, causes, reason)}"
        raise WorkError(f"{redacted(message)}. Finished folds are kept.") from safe_cause(error)


def _local_message(workspace: Workspace, reason: str) -> str:
    if re.search("malformed|not a database", reason):
        return (
            f"{workspace.mlflow_db} is damaged or cut short: {reason}. Restore it from a backup, or move it away: nik "
            "then starts a new one, without the earlier runs and registered models"
        )
    remedy = "Check that the disk has room and that the folder is writable"
    if "database is locked" in reason:
        remedy = "Close the program that is holding mlflow.db"
    return f"Cannot write MLflow's records in {workspace.root}: {reason}. {remedy}"


def _remedy(uri: str, causes: list[BaseException], reason: str) -> str:
    kind, status = kind_of(uri), _status(causes)
    credentials = _DATABRICKS_CREDENTIALS if kind == "databricks" else _CREDENTIALS
    if status == 401:
        return f"It wants credentials, or refuses those given: set {credentials}"
    if status == 403 and "Host header" in reason:
        return "Ask its owner to add this host name to its --allowed-hosts"
    if status == 403:
        return f"It denies permission: ask its owner for the right to write there, and check {credentials}"
    if uri.startswith("postgres://"):
        return "Write postgresql:// in place of postgres://"
    if "out-of-date database schema" in reason:
        return "Back that database up, and run `mlflow db upgrade` on it"
    if kind == "server" and any(isinstance(error, RestException) for error in causes):  # MLflow drops their status
        return f"It answered with this refusal: see its log and, if it wants credentials, set {credentials}"
    return {
        "databricks": f"Check {credentials}, and give --experiment a path such as /Users/you/wine, {_OR_LOCAL}",
        "folder": f"MLflow needs a server or a database, such as sqlite:///mlflow.db. Name one, {_OR_LOCAL}",
        "database": f"Check that database and its password, {_OR_LOCAL}",
        "server": f"Check that it is running, {_OR_LOCAL}",
    }[kind]


def _status(causes: list[BaseException]) -> int | None:
    for error in causes:
        if isinstance(error, RequestException) and error.response is not None:
            return error.response.status_code
        if isinstance(error, MlflowException) and (status := error.get_http_status_code()) in (401, 403):
            return int(status)
    return None


def _causes(error: BaseException) -> Iterator[BaseException]:
    """From the error to its innermost cause that says something."""
    seen: set[int] = set()
    cause: BaseException | None = error
    while isinstance(cause, Exception) and not isinstance(cause, WorkError) and id(cause) not in seen:
        if seen and not str(cause):
            break
        seen.add(id(cause))
        yield cause
        cause = cause.__cause__ or cause.__context__
