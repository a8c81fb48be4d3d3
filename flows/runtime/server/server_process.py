"""The process of the workspace's Prefect server: `python -m ... WORKSPACE SOCKET`. It ends when it has no users.

This is nik's one use of `create_app`, the function behind `prefect server start`, which Prefect does not promise to
keep. The command can neither take over an open socket, so that clients could queue while it starts, nor wrap the
application, which requests need in order to wait for SQLite. pyproject.toml bounds Prefect's version for it, and
tests/pipeline/test_server_retry.py fails if it changes.
"""

import fcntl
import gc
import os
import signal
import socket
import sys
import threading
import time
from pathlib import Path

from ...workspace import Workspace
from .addresses import answers
from .busy_database import RetryWhenBusy

GRACE = 5.0


def end() -> None:
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(GRACE)
    os._exit(0)


def end_when_unused(workspace: Workspace) -> None:
    with workspace.server_leases.open("a") as leases:
        fcntl.flock(leases, fcntl.LOCK_EX)
        end()


def end_when_moved(workspace: Workspace) -> None:
    while workspace.server_leases.exists():
        time.sleep(0.5)
    end()


def serve(workspace: Workspace, listener: socket.socket) -> None:
    for watch in (end_when_unused, end_when_moved):
        threading.Thread(target=watch, args=(workspace,), daemon=True).start()
    # Importing the server makes millions of lasting objects, which the collector would scan again and again.
    gc.disable()
    from sqlalchemy import URL

    database = URL.create("sqlite+aiosqlite", database=str(workspace.prefect_db)).render_as_string()
    os.environ["PREFECT_SERVER_DATABASE_CONNECTION_URL"] = database
    import uvicorn
    from prefect.server.api.server import create_app

    app = RetryWhenBusy(create_app())
    gc.freeze()
    gc.enable()
    # Routes are built at the first request that passes them, which need not be the command's.
    threading.Thread(target=answers, args=(f"{os.environ['PREFECT_API_URL']}/hello", 60), daemon=True).start()
    with workspace.lock("server"):
        workspace.begin_database(workspace.prefect_db)
        config = uvicorn.Config(
            app, log_level="warning", lifespan="on", timeout_graceful_shutdown=1, ws_per_message_deflate=False
        )
        uvicorn.Server(config).run(sockets=[listener])


if __name__ == "__main__":
    serve(Workspace(Path(sys.argv[1])), socket.socket(fileno=int(sys.argv[2])))
