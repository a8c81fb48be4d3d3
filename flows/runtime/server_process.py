"""The process of the workspace's Prefect server: `python -m ... WORKSPACE SOCKET`. It ends when it has no users."""

import gc
import os
import signal
import socket
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from ..workspace import Workspace
from .server import has_users
from .server_retry import RetryWhenBusy

GRACE = 5.0


def end_when_unused(workspace: Workspace) -> None:
    while workspace.live.exists():
        try:
            with workspace.lock("server-users"):
                if not has_users(workspace):
                    (workspace.live / "server.json").unlink(missing_ok=True)
                    break
        except OSError:
            break
        time.sleep(0.25)
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(GRACE)
    os._exit(0)


def serve(workspace: Workspace, listener: socket.socket) -> None:
    threading.Thread(target=end_when_unused, args=(workspace,), daemon=True).start()
    # The lock also makes a new server wait for one that is still stopping.
    with workspace.lock("server"):
        # Importing the server makes millions of lasting objects, which the collector would scan again and again.
        gc.disable()
        from sqlalchemy import URL

        database = URL.create("sqlite+aiosqlite", database=str(workspace.prefect_db)).render_as_string()
        os.environ["PREFECT_SERVER_DATABASE_CONNECTION_URL"] = database
        import uvicorn
        from prefect.server.api.server import create_app

        class Server(uvicorn.Server):
            async def startup(self, sockets: list[socket.socket] | None = None) -> None:
                await super().startup(sockets)
                if self.started:
                    marker.unlink(missing_ok=True)

        marker = workspace.begin_database(workspace.prefect_db)
        if not workspace.prefect_db.exists():
            # This only saves time. If another version of Prefect cannot do it, the server makes the database itself.
            with suppress(Exception):
                from .server_database import create_database

                create_database(workspace.prefect_db)
        app = RetryWhenBusy(create_app(final=True))
        gc.freeze()
        gc.enable()
        config = uvicorn.Config(app, log_level="warning", lifespan="on", timeout_graceful_shutdown=1)
        Server(config).run(sockets=[listener])


if __name__ == "__main__":
    serve(Workspace(Path(sys.argv[1])), socket.socket(fileno=int(sys.argv[2])))
