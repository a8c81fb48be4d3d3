"""Where a workspace's runs are recorded. Quick to import: it needs no MLflow."""

import hashlib
import os
from pathlib import Path
from urllib.parse import unquote, urlsplit

from sqlalchemy import URL, make_url

from ..system.urls import without_credentials
from ..workspace import Workspace

_DATABASES = ("sqlite", "postgresql", "mysql", "mssql")


def sqlite_uri(path: Path) -> str:
    return URL.create("sqlite", database=str(path)).render_as_string()


def local_uri(workspace: Workspace) -> str:
    return sqlite_uri(workspace.mlflow_db)


def artifact_root(workspace: Workspace) -> Path:
    """The artifacts' folder as MLflow knows it.

    MLflow decodes a path twice as it loads a model, so a folder with a name like a%20b is reached through a link.
    """
    path = str(workspace.artifacts)
    if unquote(path) == path:
        return workspace.artifacts
    cache = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser()
    return cache / "nik" / "links" / hashlib.sha256(os.fsencode(path)).hexdigest()[:16] / workspace.artifacts.name


def tracking_uri(workspace: Workspace) -> str:
    """The user's MLFLOW_TRACKING_URI, unless it is some spelling of the workspace's own database."""
    uri = os.environ.get("MLFLOW_TRACKING_URI")
    if uri and uri.startswith("sqlite"):
        path = uri.partition(":///")[2]
        spellings = (path, unquote(path.partition("?")[0]))
        if any(Path(spelling).resolve() == workspace.mlflow_db.resolve() for spelling in spellings):
            uri = None
    return uri or local_uri(workspace)


def own_stores() -> dict[str, str]:
    """The tracking store and the registry that the user has named, by variable, as they are reached from any folder."""
    variables = ("MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI")
    return {name: _anchored(uri) for name in variables if (uri := os.environ.get(name))}


def _anchored(uri: str) -> str:
    if kind_of(uri) == "folder":
        return Path(unquote(urlsplit(uri).path) if uri.startswith("file:") else uri).absolute().as_uri()
    if not uri.startswith("sqlite") or (url := make_url(uri)).database in (None, "", ":memory:"):
        return uri
    database = str(url.database)
    if database.startswith("file:"):  # an address inside the address, which SQLite itself reads
        return url.set(database=_anchored(database)).render_as_string()
    return url.set(database=str(Path(database).absolute())).render_as_string()


def kind_of(uri: str) -> str:
    """`database`, `folder`, `databricks` or `server`. MLflow's plug-ins, with schemes of their own, are servers."""
    scheme = urlsplit(uri).scheme.partition("+")[0]
    if (scheme or uri) in ("databricks", "databricks-uc"):
        return "databricks"
    return "database" if scheme in _DATABASES else "folder" if scheme in ("", "file") else "server"


def store_id(workspace: Workspace) -> str:
    """Tells stores apart without holding their passwords, and stays the same when the workspace moves."""
    uri = tracking_uri(workspace)
    if uri == local_uri(workspace):
        return "local"
    return hashlib.sha256(without_credentials(uri).encode()).hexdigest()[:12]
