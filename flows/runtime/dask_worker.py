"""Loaded by each worker of a local Dask cluster."""

import signal
import threading
from typing import Any


def dask_setup(worker: Any) -> None:
    # Ctrl-C reaches the whole process group. The command that owns the workers decides how they end.
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGINT, signal.SIG_IGN)
