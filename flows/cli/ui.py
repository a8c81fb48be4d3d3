"""`nik ui`."""

import sys
import time
from contextlib import ExitStack, suppress
from typing import Annotated

from cyclopts import Parameter, validators

from ..errors import InputError, WorkError
from .running import WorkspaceFlag

Port = Annotated[int | None, Parameter(validator=validators.Number(gte=1, lte=65535))]

START_TIMEOUT = 300.0


def ui(
    *, experiment: str | None = None, port: Port = None, no_browser: bool = False, workspace: WorkspaceFlag = None
) -> None:
    """Serve MLflow on the comparison of methods, and Prefect's UI beside it, on this machine only.

    Parameters
    ----------
    experiment
        The experiment to open (the latest).
    port
        MLflow's port (5000, or the one that this workspace used last).
    no_browser
        Only print the links.
    """
    with suppress(KeyboardInterrupt):
        _serve(experiment, port, not no_browser and sys.stdout.isatty(), workspace)


def _serve(experiment: str | None, port: int | None, browse: bool, workspace: WorkspaceFlag) -> None:
    import webbrowser

    from ..runtime.server import answers, listen
    from ..runtime.session import open_session
    from ..workspace import Workspace
    from .terminal import note

    root = Workspace.locate(workspace)
    if not root.exists():
        raise InputError(f"There is no workspace at {root}. Run `nik compare wine` first, or give --workspace.")
    note("Starting MLflow and Prefect")
    with open_session(workspace) as session, ExitStack() as cleanup:
        from ..tracking.store import open_store
        from ..tracking.ui import landing_url, log_file, mlflow_ui

        store, process = open_store(session.workspace), None
        landing_url(store, experiment)
        if not store.is_served:
            wanted = port or session.workspace.read_manifest()["mlflow_port"]
            with listen(wanted) as probe:
                free = probe.getsockname()[1]
            if port and free != port:
                raise InputError(f"Port {port} is in use. Choose another with --port.")
            if free != wanted:
                note(f"Port {wanted} is in use, so MLflow is on {free}. Links printed earlier need that number.")
            session.workspace.remember(mlflow_port=free)
            process = cleanup.enter_context(mlflow_ui(store, free))
        session.prepare()
        deadline = time.monotonic() + START_TIMEOUT
        while process and not answers(f"{store.ui_url}/health"):
            if process.poll() is not None or time.monotonic() > deadline:
                raise WorkError(f"MLflow's UI did not start. Its log is {log_file(store)}.")
            time.sleep(0.1)
        url = landing_url(store, experiment)
        print(f"MLflow:  {url}\nPrefect: {session.ui_url}/runs", flush=True)
        if browse:
            webbrowser.open(url)
        if process or session.server:
            note("Press Ctrl-C to stop.")
            while not process or process.poll() is None:
                time.sleep(0.5)
            raise WorkError(f"MLflow's UI has stopped. Its log is {log_file(store)}.")
