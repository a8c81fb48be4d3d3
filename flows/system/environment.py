"""How nik is run, and the defaults that Prefect and MLflow read when they are imported. The user's own values win."""

import os
from contextvars import ContextVar
from pathlib import Path

from .urls import redact_logs

is_command = ContextVar("nik_is_command", default=False)
"""Whether `nik` is running a command, after which nothing may go on running, rather than a call from Python."""
is_request = ContextVar("nik_is_request", default=False)
"""Whether a served model is answering. It opens no path that the rows name, and keeps nothing of them on disk."""

NO_TELEMETRY = {
    "DO_NOT_TRACK": "true",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
}

QUIET = {
    "MLFLOW_LOGGING_LEVEL": "WARNING",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
}

# MLflow's own defaults retry a dead server for several minutes.
PROMPT_FAILURE = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "3", "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1"}


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "nik"


def set_library_defaults() -> None:
    for name, value in (NO_TELEMETRY | QUIET | PROMPT_FAILURE).items():
        os.environ.setdefault(name, value)
    redact_logs()


def quieten_prefect() -> None:
    """Keep Prefect's log lines and tracebacks off the terminal. Errors still reach its UI."""
    if "PREFECT_LOGGING_LEVEL" not in os.environ:
        os.environ["PREFECT_LOGGING_LEVEL"] = "WARNING"
        os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
        os.environ.setdefault("PREFECT_LOGGING_INTERNAL_LEVEL", "CRITICAL")
