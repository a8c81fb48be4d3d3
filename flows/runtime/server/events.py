"""nik's one use of Prefect's event worker, which Prefect does not promise to keep.

A process sends its task states through one worker, which stays bound to the first server that it met. Prefect has no
public call that empties and unbinds it, so a second workspace in a notebook, or a second command on a Dask cluster,
would lose its history. pyproject.toml bounds Prefect's version for it, and tests/pipeline/test_history.py fails if it
changes.
"""

import logging
from concurrent.futures import ThreadPoolExecutor

from prefect.events.worker import EventsWorker


def send_events(timeout: float = 60.0) -> None:
    """Send the task states and log lines that this process has queued."""
    # Called beside an event loop, as in a notebook or on a Dask worker, neither would wait.
    with ThreadPoolExecutor() as pool:
        sent = pool.submit(EventsWorker.drain_all, timeout=timeout, at_exit=False)
        for handler in logging.getLogger("prefect.task_runs").handlers:
            pool.submit(handler.flush)
    sent.result()
