"""Prefect's tasks on Dask workers. Each carries its rows, so workers need nik and the Prefect API, and no files."""

import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import httpx
from distributed import Client
from prefect.settings import get_current_settings
from prefect_dask import DaskTaskRunner

from ..errors import WorkError
from ..system.urls import without_credentials
from .cluster import PATIENCE_WITHOUT_WORKERS, dask_client
from .history import close_lost_tasks
from .server.events import send_events


@contextmanager
def dask_runner(address: str | None, workers: int) -> Iterator[tuple[DaskTaskRunner, Callable[[], int]]]:
    """Prefect's runner, and a function that says how many tasks can run at once."""
    with dask_client(address, workers) as client, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        _check_prefect_is_reached(client)
        with DaskTaskRunner(address=client.scheduler.address) as tasks:
            yield tasks, _Slots(client)
            with suppress(OSError):
                client.run(send_events, on_error="ignore")
    close_lost_tasks()


class _Slots:
    """The cluster's threads, asked for anew each second, since workers come and go."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._count = 0
        self._asked = -float("inf")
        self._last_worker_seen = time.monotonic()

    def __call__(self) -> int:
        now = time.monotonic()
        if now - self._asked > 1:
            self._asked = now
            try:
                if self._client.status != "running":
                    raise OSError("the connection closed")
                self._count = sum(self._client.nthreads().values())
            except OSError as error:
                raise WorkError(f"Lost the Dask scheduler: {error}. Finished folds are kept.") from error
        if self._count:
            self._last_worker_seen = now
        elif now - self._last_worker_seen > PATIENCE_WITHOUT_WORKERS:
            raise WorkError("The Dask cluster has had no workers for five minutes. Finished folds are kept.")
        return max(self._count, 1)


def _check_prefect_is_reached(client: Client) -> None:
    url = get_current_settings().api.url or ""
    for worker, reached in client.run(_reaches, url, on_error="ignore").items():
        if not reached:
            raise WorkError(
                f"The Dask worker {worker} cannot reach the Prefect server at {without_credentials(url)}. Set "
                "PREFECT_API_URL to a server that all machines can reach."
            )


def _reaches(api_url: str) -> bool:
    try:
        httpx.get(f"{api_url}/health", timeout=30)
    except httpx.TransportError as error:
        # A certificate that only Prefect's own settings trust is no sign of a missing server.
        return "CERTIFICATE" in str(error)
    return True
