"""Where a workspace's runs are recorded. Quick to import: it needs no MLflow."""

import hashlib
import os

from sqlalchemy import URL

from ..system.urls import without_credentials
from ..workspace import Workspace


def local_uri(workspace: Workspace) -> str:
    return URL.create("sqlite", database=str(workspace.mlflow_db)).render_as_string()


def tracking_uri(workspace: Workspace) -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or local_uri(workspace)


def store_id(workspace: Workspace) -> str:
    """Tells stores apart without holding their passwords, and stays the same when the workspace moves."""
    uri = tracking_uri(workspace)
    if uri == local_uri(workspace):
        return "local"
    return hashlib.sha256(without_credentials(uri).encode()).hexdigest()[:12]
