"""One real Prefect server for the whole test run, and ways to run `nik` against it."""

import gc
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from nikflows.system.environment import quieten_prefect, set_library_defaults

# The developer's own servers, profiles and workspace must play no part.
for name in list(os.environ):
    if name.startswith(("PREFECT_", "MLFLOW_", "NIK_WORKSPACE")):
        del os.environ[name]
_prefect_home = tempfile.TemporaryDirectory(prefix="nik-prefect-home-")
os.environ["PREFECT_HOME"] = _prefect_home.name
set_library_defaults()
quieten_prefect()
gc.set_threshold(50_000)  # as in `nik`: the collector would keep scanning the objects of Prefect and MLflow

NIK = [sys.executable, "-c", "from nikflows.cli.app import main; main()"]


def pytest_collection_modifyitems(items):
    """Slow files go first, so that parallel processes end together."""
    items.sort(key=lambda item: item.get_closest_marker("slow") is None)


@pytest.fixture(scope="session")
def prefect_workspace(tmp_path_factory):
    from nikflows.workspace import Workspace

    folder = tmp_path_factory.getbasetemp()
    # The folders of parallel test processes lie side by side. With one workspace they share its server.
    return Workspace.open((folder.parent if "PYTEST_XDIST_WORKER" in os.environ else folder) / "prefect")


@pytest.fixture(scope="session")
def prefect_server(prefect_workspace):
    """The API address of the shared server. NIK_TEST_PREFECT_URL lends a running one, which spares its start."""
    if lent := os.environ.get("NIK_TEST_PREFECT_URL"):
        yield lent
        return

    from nikflows.runtime.server import LocalServer

    server = LocalServer(prefect_workspace)
    server.join()
    try:
        server.wait_until_ready()
        yield server.api_url
    finally:
        server.leave()


@pytest.fixture(scope="session")
def empty_mlflow_db(tmp_path_factory):
    """MLflow's migrations take seconds, so tests start from a copy of one new database."""
    from nikflows.tracking.store import open_store
    from nikflows.workspace import Workspace

    template = Workspace.open(tmp_path_factory.mktemp("mlflow"))
    open_store(template)
    return template.mlflow_db.read_bytes()


@pytest.fixture(scope="session")
def new_workspace(tmp_path_factory, empty_mlflow_db):
    def make() -> Path:
        root = tmp_path_factory.mktemp("workspace")
        (root / "mlflow.db").write_bytes(empty_mlflow_db)
        return root

    return make


@pytest.fixture
def workspace(new_workspace, prefect_server, monkeypatch):
    """A new workspace on the shared server, used by default by flows in this process and by `nik`."""
    root = new_workspace()
    monkeypatch.setenv("NIK_WORKSPACE", str(root))
    monkeypatch.setenv("PREFECT_API_URL", prefect_server)
    return root


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    """A new folder for embeddings."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache" / "nik" / "embeddings"


@pytest.fixture
def nik(capsys, tmp_path, monkeypatch):
    """Run a command in this process, which spares the imports. Commands with flows also need `workspace`."""
    from nikflows.cli.app import run

    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        capsys.readouterr()
        words = [str(argument) for argument in arguments]
        code = run(words)
        return subprocess.CompletedProcess(words, code, *capsys.readouterr())

    return call


@pytest.fixture
def nik_process(tmp_path):
    """Run a command in a new process, as users do."""

    def call(*arguments, env=None, timeout=600):
        return subprocess.run(
            [*NIK, *map(str, arguments)],
            cwd=tmp_path,
            env=os.environ | (env or {}),
            capture_output=True,
            text=True,
            timeout=timeout,
        )

    return call
