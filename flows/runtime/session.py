"""What a command needs around its flows: a workspace, and a Prefect server whose history is kept.

    with open_session(workspace) as session:   # starts the server and returns at once
        from .flow import train_flow           # slow imports overlap the server's start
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
from ..system.environment import is_command, quieten_prefect, set_library_defaults
from ..system.urls import redact_logs, redacted, safe_cause, with_quoted_password, without_credentials
from ..workspace import Workspace
from .server import LocalServer
from .server.addresses import LOOPBACK, configured_api_url
from .server.lease import leased
from .server.watch import ServerLost, watching

Result = TypeVar("Result")

HISTORY_TIMEOUT = 120.0
HURRIED_TIMEOUT = 2.0

_current: ContextVar["Session | None"] = ContextVar("nik_session", default=None)


class PrefectError(WorkError):
    """The Prefect server has failed, so nothing more can be stored in it."""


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
        self._ran_flows = True
        with self._explained():
            return flow(*args, **kwargs)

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
            with self._explained():
                self._connect()

    def keep_history(self, timeout: float) -> None:
        if self._ran_flows:
            from .history import close_abandoned_flow_runs, wait_until_stored
            from .server.events import send_events

            # The work is done or has failed with a reason of its own, which a lost server must not hide.
            with suppress(Exception):
                if self.server is None and not self.workspace.journals:
                    send_events(timeout)
                elif wait_until_stored(timeout):
                    close_abandoned_flow_runs(self.workspace)

    def _connect(self) -> None:
        """Point this process, and those that it starts, at the Prefect server."""
        from prefect import get_client, settings

        from .history import close_abandoned_flow_runs

        updates: dict[Any, Any] = {settings.PREFECT_API_URL: self.api_url}
        if settings.get_current_settings().api.url != self.api_url:
            updates[settings.PREFECT_UI_URL] = self.api_url.removesuffix("/api")
        if server := self.server:
            server.wait_until_ready()
            updates[settings.PREFECT_UI_URL] = server.ui_url
            self._cleanup.enter_context(watching(lambda: not server.is_alive(), ServerLost))
        # Prefect's default tries each request for a minute. Our server waits when it is busy, and never comes back.
        if "max_retries" not in settings.get_current_settings().client.model_fields_set:
            updates[settings.PREFECT_CLIENT_MAX_RETRIES] = 1 if self.server else 3
        self._cleanup.enter_context(settings.temporary_settings(updates))
        self._cleanup.enter_context(exported(PREFECT_API_URL=self.api_url))
        with get_client(sync_client=True) as client:
            client.hello()  # unlike the check of health, this needs the credentials
        close_abandoned_flow_runs(self.workspace, patience=HISTORY_TIMEOUT / 4)
        self._connected = True

    @contextmanager
    def _explained(self) -> Iterator[None]:
        import httpx
        from prefect.exceptions import Abort

        try:
            yield
        except Abort:
            raise WorkError(
                "The run was cancelled in Prefect. Finished folds are kept: run it again to go on."
            ) from None
        except (httpx.HTTPError, RuntimeError) as error:
            # Prefect's check of the server's version wraps the error.
            cause = error if isinstance(error, httpx.HTTPError | WorkError) else error.__cause__
            if not isinstance(cause, httpx.HTTPError):
                raise
            status = cause.response.status_code if isinstance(cause, httpx.HTTPStatusError) else None
            raise self.failure(str(cause).partition("\n")[0] or type(cause).__name__, status) from safe_cause(error)

    def failure(self, reason: str, status: int | None = None) -> PrefectError:
        credentials = "PREFECT_API_AUTH_STRING (user:password), or PREFECT_API_KEY for Prefect Cloud"
        if self.server:
            remedy = f"Its log is {self.server.log}. Check that memory and disk have room, and run the command again"
        elif status == 401:
            remedy = f"It wants credentials, or refuses those given: set {credentials}"
        elif status == 403:
            remedy = f"It denies permission: ask its owner for the right to run flows, and check {credentials}"
        else:
            remedy = (
                "Check that it is running, or unset PREFECT_API_URL (also in your Prefect profile) to let nik run one "
                "of its own"
            )
        message = f"Cannot use the Prefect server at {self.api_url}: {reason}. {remedy}. Finished folds are kept."
        return PrefectError(redacted(message))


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
    with ExitStack() as cleanup:
        server = None
        if (api_url := configured_api_url()) is None:
            server = cleanup.enter_context(leased(opened, keep=not is_command.get()))
            api_url = server.api_url
            direct = ",".join(filter(None, [os.environ.get("no_proxy") or os.environ.get("NO_PROXY"), LOOPBACK]))
            cleanup.enter_context(exported(no_proxy=direct, NO_PROXY=direct))
        redact_logs(api_url)
        session = Session(opened, with_quoted_password(api_url), server, cleanup)
        cleanup.callback(_current.reset, _current.set(session))
        try:
            with _history_kept(session):
                yield session
        except ServerLost:
            raise session.failure("its process has ended") from None


@contextmanager
def _history_kept(session: Session) -> Iterator[None]:
    try:
        yield
    except (ServerLost, PrefectError):
        raise
    except BaseException as error:
        session.keep_history(HISTORY_TIMEOUT / 4 if isinstance(error, Exception) else HURRIED_TIMEOUT)
        raise
    session.keep_history(HISTORY_TIMEOUT)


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
