"""The workspace's own Prefect server, as its users see it.

All commands in a workspace share one server. Each holds a lease (a locked file) while it needs the server, the first
starts it, and it ends by itself when no lease is held. So nothing is left behind, however the commands end.
"""

import json
import os
import socket
import subprocess
import sys
import time
import urllib.request
import uuid
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import psutil

from ..errors import WorkError
from ..system.files import atomic_write
from ..workspace import Workspace

LOOPBACK = "127.0.0.1"
START_TIMEOUT = 300.0
STOP_TIMEOUT = 10.0


def configured_api_url() -> str | None:
    """The Prefect API that the user has set up, if any. Prefect is slow to import, so it is asked only in doubt."""
    if url := os.environ.get("PREFECT_API_URL"):
        return url
    home = Path(os.environ.get("PREFECT_HOME", "~/.prefect")).expanduser()
    profiles = Path(os.environ.get("PREFECT_PROFILES_PATH", home / "profiles.toml"))
    hints = {profiles: b"api_url", Path(".env"): b"prefect_", Path("prefect.toml"): b"url"}
    hints[Path("pyproject.toml")] = b"[tool.prefect"
    if "prefect" in sys.modules or any(
        path.is_file() and hint in path.read_bytes().lower() for path, hint in hints.items()
    ):
        from prefect.settings import get_current_settings

        return get_current_settings().api.url
    return None


def listen(port: int) -> socket.socket:
    """A loopback socket on that port, or on any free one if it is taken."""
    try:
        return socket.create_server((LOOPBACK, port), backlog=512)
    except OSError:
        return socket.create_server((LOOPBACK, 0), backlog=512)


def answers(url: str, timeout: float = 1.0) -> bool:
    """Whether a server of ours on loopback replies, whatever proxy is set."""
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=timeout):
            return True
    except OSError:
        return False


def has_users(workspace: Workspace) -> bool:
    """Whether any lease is held, dropping those of dead processes. Call it with the `server-users` lock."""
    held = False
    for path in workspace.live.glob("user-*.lock"):
        if workspace.is_held(path.stem):
            held = True
        else:
            path.unlink(missing_ok=True)
    return held


class LocalServer:
    """A lease on the workspace's server. `join` returns at once, so that imports overlap the server's start."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.api_url = ""
        self._lease = workspace.lock(f"user-{uuid.uuid4().hex}")
        self._record = workspace.live / "server.json"
        self._log = workspace.live / "prefect-server.log"
        self._process: psutil.Process | None = None

    @property
    def ui_url(self) -> str:
        # Links outside /v2 open Prefect's old UI, under a banner that says it is going away.
        return f"{self.api_url.removesuffix('/api')}/v2"

    def join(self) -> None:
        with self.workspace.writing(), self.workspace.lock("server-users"):
            self._lease.acquire()
            if not self._find():
                self._spawn()

    def wait_until_ready(self) -> None:
        deadline = time.monotonic() + START_TIMEOUT
        while not answers(f"{self.api_url}/health"):
            if not self._is_alive() or time.monotonic() > deadline:
                last_lines = self._log.read_text(errors="replace").strip().splitlines()[-1:]
                raise WorkError(
                    f"The local Prefect server did not start: {''.join(last_lines) or 'no reason given'}. "
                    f"Its log is {self._log}. Check that the disk has room and that prefect.db is writable."
                )
            time.sleep(0.05)

    def leave(self, patience: float = STOP_TIMEOUT) -> None:
        """Give up the lease. The last user stays until the server has gone."""
        with suppress(OSError), self.workspace.lock("server-users"):
            self._lease.release()
            if has_users(self.workspace) or not self._is_alive():
                return
            assert self._process is not None
            self._record.unlink(missing_ok=True)
            with suppress(psutil.NoSuchProcess):
                self._process.terminate()
                deadline = time.monotonic() + patience
                while self._is_alive() and time.monotonic() < deadline:
                    time.sleep(0.02)
                self._process.kill()
                if isinstance(self._process, psutil.Popen):
                    self._process.wait()

    def _is_alive(self) -> bool:
        try:
            process = self._process
            return process is not None and process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.Error:
            return False

    def _find(self) -> bool:
        # A copy of a workspace in use carries the record of the original's server, but not its lock.
        if not self.workspace.is_held("server") and not self._is_starting():
            return False
        try:
            record = json.loads(self._record.read_text())
            self._process = psutil.Process(record["pid"])
        except (OSError, ValueError, psutil.Error):
            return False
        self.api_url = record["api_url"]
        return self._is_alive()

    def _is_starting(self) -> bool:
        """Whether the recorded process is this workspace's server, too young to hold its lock."""
        try:
            command = psutil.Process(json.loads(self._record.read_text())["pid"]).cmdline()
        except (OSError, ValueError, psutil.Error):
            return False
        return str(self.workspace.root) in command and f"{__package__}.server_process" in command

    def _spawn(self) -> None:
        with listen(self.workspace.read_manifest()["prefect_port"]) as listener, self._log.open("wb") as log:
            self.api_url = f"http://{LOOPBACK}:{listener.getsockname()[1]}/api"
            module = f"{__package__}.server_process"
            self._process = psutil.Popen(
                [sys.executable, "-P", "-m", module, str(self.workspace.root), str(listener.fileno())],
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
