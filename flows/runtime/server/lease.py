"""The workspace's own Prefect server, as its users see it.

All commands in a workspace share one server. Each holds a lease, which is a shared lock on one file, and the first
starts the server. The server waits for that lock alone, and ends when it gets it. The system frees a lock however its
holder ends, so nothing is left behind.
"""

import atexit
import fcntl
import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path

import psutil

from ...errors import WorkError
from ...system.files import atomic_write
from ...workspace import Workspace
from .addresses import LOOPBACK, answers, listen

START_TIMEOUT = 300.0
STOP_TIMEOUT = 10.0
HURRIED_STOP_TIMEOUT = 2.0
PROGRAM = f"{__package__}.server_process"


class LocalServer:
    """A lease on the workspace's server. `join` returns at once, so that imports overlap the server's start."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.api_url = ""
        self.was_ready = False
        self.log = workspace.live / "prefect-server.log"
        self._record = workspace.live / "server.json"
        self._process: psutil.Process | None = None
        with workspace.writing():
            self._lease = workspace.server_leases.open("a")

    @property
    def ui_url(self) -> str:
        # Links outside /v2 open Prefect's old UI, under a banner that says it is going away.
        return f"{self.api_url.removesuffix('/api')}/v2"

    def join(self) -> None:
        with self.workspace.writing(), self.workspace.lock("server-start"):
            fcntl.flock(self._lease, fcntl.LOCK_SH)  # waits for a server that is still stopping
            if not (self.is_alive() or self._find()):
                self._spawn()

    def wait_until_ready(self) -> None:
        deadline = time.monotonic() + START_TIMEOUT
        while not answers(f"{self.api_url}/health"):
            if not self.is_alive() or time.monotonic() > deadline:
                raise WorkError(self._why_not_started())
            time.sleep(0.05)
        self.workspace.finish_database(self.workspace.prefect_db)
        self.was_ready = True

    def leave(self, patience: float = STOP_TIMEOUT) -> None:
        """Give up the lease. The last user stays until the server has gone."""
        with self._lease, suppress(psutil.NoSuchProcess):
            try:
                fcntl.flock(self._lease, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return
            if self._process is not None:
                self._process.terminate()
                deadline = time.monotonic() + patience
                while self.is_alive() and time.monotonic() < deadline:
                    time.sleep(0.02)
                self._process.kill()
                if isinstance(self._process, psutil.Popen):
                    self._process.wait()

    def is_alive(self) -> bool:
        try:
            process = self._process
            return process is not None and process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.Error:
            return False

    def serves(self, workspace: Workspace) -> bool:
        """A folder of the same name may have been deleted and made again."""
        leases = workspace.server_leases
        return workspace == self.workspace and leases.exists() and os.path.samefile(self._lease.fileno(), leases)

    def _why_not_started(self) -> str:
        lines = self.log.read_text(errors="replace").strip().splitlines()
        reason = next((line for line in reversed(lines) if "Error" in line), "no reason given").strip().rstrip(".")
        remedy = "Check that the disk has room and that prefect.db is writable"
        if re.search("malformed|not a database|locate revision", reason):
            remedy = (
                f"{self.workspace.prefect_db} is damaged, or from a later Prefect. Deleting it loses only the history"
            )
        return f"The local Prefect server did not start: {reason}. {remedy}. Its log is {self.log}."

    def _find(self) -> bool:
        with suppress(OSError, ValueError, psutil.Error):
            record = json.loads(self._record.read_text())
            process = psutil.Process(record["pid"])
            # The record may be of a dead server, or have come along in a copy of another workspace.
            if {PROGRAM, str(self.workspace.root)} <= set(process.cmdline()):
                self._process, self.api_url = process, record["api_url"]
        return self.is_alive()

    def _spawn(self) -> None:
        with listen(self.workspace.read_manifest()["prefect_port"]) as listener, self.log.open("wb") as log:
            self.api_url = f"http://{LOOPBACK}:{listener.getsockname()[1]}/api"
            self._process = psutil.Popen(
                [sys.executable, "-P", "-m", PROGRAM, str(self.workspace.root), str(listener.fileno())],
                env=self._environment(),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[listener.fileno()],
                # Ctrl-C must not reach the server before its users have recorded how they ended.
                start_new_session=True,
            )
        with atomic_write(self._record) as temporary:
            temporary.write_text(json.dumps({"pid": self._process.pid, "api_url": self.api_url}))

    def _environment(self) -> dict[str, str]:
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("PREFECT_LOGGING_")}
        defaults = {
            # A batch that fills up is written beside the timed ones, out of order, so it is as large as SQLite allows.
            "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "2500",
            # Prefect rounds this down to whole seconds, and at zero the recorder spins on a full core.
            "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL": "1",
            "PREFECT_SERVER_REGISTER_BLOCKS_ON_START": "false",
            "PREFECT_MEMOIZE_BLOCK_AUTO_REGISTRATION": "false",  # or it imports every integration, Dask included
            "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_BATCH_SIZE": "500",
            "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_FLUSH_INTERVAL": "1",
            "PREFECT_SERVER_DATABASE_TIMEOUT": "60",
            # Prefect's default lets any web page that the user has open call the API.
            "PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS": self.api_url.removesuffix("/api"),
            "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
        }
        installed = find_spec("prefect")
        if not (installed and installed.origin and os.access(Path(installed.origin).parent, os.W_OK)):
            defaults["PREFECT_SERVER_UI_STATIC_DIRECTORY"] = str(self.workspace.live / "prefect-ui")
        fixed = {
            "PREFECT_HOME": str(self.workspace.live / "prefect"),
            "PREFECT_API_URL": self.api_url,
            "PREFECT_SERVER_UI_API_URL": "/api",
        }
        return defaults | inherited | fixed


_kept: list[LocalServer] = []
"""The lease of the last call from Python, which spares the next one the server's start."""


@contextmanager
def leased(workspace: Workspace, *, keep: bool) -> Iterator[LocalServer]:
    """Hold a lease for the block or, with `keep`, until this process ends or turns to another workspace."""
    if _kept and not _kept[0].serves(workspace):
        _leave_kept()
    server, patience = _kept.pop() if _kept else LocalServer(workspace), HURRIED_STOP_TIMEOUT
    try:
        server.join()
        yield server
        patience = STOP_TIMEOUT
    finally:
        if keep:
            _leave_kept()
            _kept.append(server)
            # Python cannot exit while Prefect holds events for a server that died, so a new one takes them.
            if server.was_ready and not server.is_alive():
                with suppress(WorkError):
                    server.join()
        else:
            server.leave(patience)


@atexit.register
def _leave_kept() -> None:
    while _kept:
        _kept.pop().leave()
