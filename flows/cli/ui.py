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
    """Serve MLflow on the latest result, and Prefect's UI beside it, on this machine only.

    Parameters
    ----------
    experiment
        The experiment whose latest result to open (any).
    port
        MLflow's port (5000, or the one that this workspace used last).
    no_browser
        Only print the links.
    """
    with suppress(KeyboardInterrupt):
        _serve(experiment, port, not no_browser and sys.stdout.isatty(), workspace)


def ui_lock(port: int | None) -> str:
    """The workspace's lock that is held while MLflow is served on that port."""
    return f"mlflow-ui-{port}"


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
        from ..runtime.links import mend_links
        from ..tracking.tracker import Tracker
        from ..tracking.ui import landing_url, log_file, mlflow_ui

        tracker, process = Tracker(session.workspace), None
        store, wanted = tracker.store, port or session.workspace.read_manifest()["mlflow_port"]
        landing_url(tracker, experiment)  # refuses an unknown experiment before MLflow starts
        if not store.is_served and not session.workspace.is_held(ui_lock(wanted)):
            with listen(wanted) as probe:
                free = probe.getsockname()[1]
            if port and free != port:
                raise InputError(f"Port {port} is in use. Choose another with --port.")
            if free != wanted:
                note(f"Port {wanted} is in use, so MLflow is on {free}. Links printed earlier need that number.")
            wanted = free
            cleanup.enter_context(session.workspace.lock(ui_lock(free)))
            process = cleanup.enter_context(mlflow_ui(store, free))
        session.workspace.remember(mlflow_port=wanted)
        session.prepare()
        mend_links(tracker, own_prefect=session.server is not None)
        deadline = time.monotonic() + START_TIMEOUT
        while not store.is_served and not answers(f"{store.ui_url}/health"):
            if (process and process.poll() is not None) or time.monotonic() > deadline:
                raise WorkError(f"MLflow's UI did not start. Its log is {log_file(store)}.")
            time.sleep(0.1)
        url = landing_url(tracker, experiment)
        print(f"MLflow:  {url}\nPrefect: {session.ui_url}/runs", flush=True)
        if browse:
            webbrowser.open(url)
        if process or session.server:
            note("Press Ctrl-C to stop.")
            while not process or process.poll() is None:
                time.sleep(0.5)
            raise WorkError(f"MLflow's UI has stopped. Its log is {log_file(store)}.")
