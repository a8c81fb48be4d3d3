"""What a command needs around its flows: a workspace, and a Prefect server whose history is kept.

    with open_session(workspace) as session:   # starts the server and returns at once
        from ..pipelines.train.flow import train_flow          # slow imports overlap the server's start
        result = session.run(train_flow, settings)

This module is quick to import: Prefect and MLflow are imported only when they are needed.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TypeVar

from ..errors import WorkError
from ..system.environment import quieten_prefect, set_library_defaults
from ..system.urls import without_credentials
from ..workspace import Workspace
from .server import LocalServer
from .server.addresses import LOOPBACK, configured_api_url

Result = TypeVar("Result")

HISTORY_TIMEOUT = 120.0
HURRIED_TIMEOUT = 2.0

_current: ContextVar["Session | None"] = ContextVar("nik_session", default=None)


class Session:
    def __init__(self, workspace: Workspace, api_url: str, server: LocalServer | None, cleanup: ExitStack) -> None:
        self.workspace = workspace
        self.api_url = api_url
        self.server = server
        self._cleanup = cleanup
        self._connected = False
        self._ran_flows = False

    def run(self, flow: Callable[..., Result], *args: Any, **kwargs: Any) -> Result:
        """Call a flow, once MLflow and Prefect are ready."""
        self.prepare()
        import httpx

        self._ran_flows = True
        try:
            return flow(*args, **kwargs)
        except httpx.HTTPError as error:
            reason = without_credentials(str(error)).partition("\n")[0] or type(error).__name__
            raise WorkError(
                f"The Prefect server at {without_credentials(self.api_url)} failed: {reason}. Check that it is running "
                "and that its disk has room. Finished folds are kept."
            ) from error

    @property
    def ui_url(self) -> str:
        from prefect.settings import get_current_settings

        return without_credentials(get_current_settings().ui_url or "").rstrip("/")

    def prepare(self) -> None:
        """Reach MLflow and Prefect, and close in both the runs that killed commands left open."""
        if not self._connected:
            from ..tracking.tracker import Tracker
            from .journal import close_abandoned_runs

            close_abandoned_runs(Tracker(self.workspace))
            self._connect()

    def _connect(self) -> None:
        """Point this process, and those that it starts, at the Prefect server."""
        from prefect import get_client
        from prefect.settings import PREFECT_API_URL, PREFECT_UI_URL, get_current_settings, temporary_settings

        from .history import close_abandoned_flow_runs

        updates: dict[Any, Any] = {PREFECT_API_URL: self.api_url}
        if get_current_settings().api.url != self.api_url:
            updates[PREFECT_UI_URL] = self.api_url.removesuffix("/api")
        if self.server:
            self.server.wait_until_ready()
            updates[PREFECT_UI_URL] = self.server.ui_url
        self._cleanup.enter_context(temporary_settings(updates))
        self._cleanup.enter_context(exported(PREFECT_API_URL=self.api_url))
        with get_client(sync_client=True) as client:
            if error := client.api_healthcheck():
                raise WorkError(
                    f"Cannot reach the Prefect server at {without_credentials(self.api_url)}: {error}. Start it, or "
                    "unset PREFECT_API_URL (also in your Prefect profile) to let nik run one of its own."
                )
        close_abandoned_flow_runs(self.workspace, patience=HISTORY_TIMEOUT / 4)
        self._connected = True

    def keep_history(self, timeout: float) -> None:
        if self._ran_flows:
            from .events import send_events
            from .history import close_abandoned_flow_runs, wait_until_stored

            # The work is done or has failed with a reason of its own, which a lost server must not hide.
            with suppress(Exception):
                if self.server is None and not any(self.workspace.live.glob("journal-*.txt")):
                    send_events(timeout)
                elif wait_until_stored(timeout):
                    close_abandoned_flow_runs(self.workspace)


@contextmanager
def open_session(workspace: str | Path | None = None) -> Iterator[Session]:
    """Use the configured Prefect server, or else the workspace's own. Inside another session, join that one."""
    outer = _current.get()
    if outer is not None and (workspace is None or Workspace.locate(workspace) == outer.workspace.root):
        yield outer
        return
    set_library_defaults()
    quieten_prefect()
    opened = Workspace.open(workspace)
    patience = HURRIED_TIMEOUT
    with ExitStack() as cleanup:
        server = None
        if (api_url := configured_api_url()) is None:
            server = local = LocalServer(opened)
            cleanup.callback(lambda: local.leave(min(patience, 10.0)))
            server.join()
            api_url = server.api_url
            direct = ",".join(filter(None, [os.environ.get("no_proxy") or os.environ.get("NO_PROXY"), LOOPBACK]))
            cleanup.enter_context(exported(no_proxy=direct, NO_PROXY=direct))
        session = Session(opened, api_url, server, cleanup)
        session_token = _current.set(session)
        cleanup.callback(_current.reset, session_token)
        try:
            yield session
            patience = HISTORY_TIMEOUT
        except Exception:
            patience = HISTORY_TIMEOUT / 4
            raise
        finally:
            session.keep_history(patience)


def current_workspace() -> Workspace:
    """The open session's workspace. A scheduled run has no session, and is told by NIK_WORKSPACE."""
    session = _current.get()
    return session.workspace if session else Workspace.open()


@contextmanager
def exported(**values: str) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
