"""Where servers listen, and whether they answer."""

import os
import socket
import sys
import urllib.request
from pathlib import Path

LOOPBACK = "127.0.0.1"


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
