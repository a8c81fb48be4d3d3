"""Folds on Dask workers. Each task carries its rows, so workers need nik and the Prefect API, and no files."""

import logging
import time
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from distributed import Client, LocalCluster
from prefect.settings import get_current_settings
from prefect_dask import DaskTaskRunner

from ..errors import WorkError
from ..system.urls import without_credentials
from .checkpoints import code_version
from .history import close_lost_tasks, send_events
from .runners import Runner

CONNECT_TIMEOUT = 15
PATIENCE_WITHOUT_WORKERS = 300.0


@contextmanager
def dask_runner(address: str | None, workers: int) -> Iterator[Runner]:
    with ExitStack() as cleanup:
        cleanup.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", "Sending large graph")
        if address is None:
            address = cleanup.enter_context(local_cluster(workers)).scheduler_address
        tasks = cleanup.enter_context(DaskTaskRunner(address=address, client_kwargs={"timeout": CONNECT_TIMEOUT}))
        try:
            client = tasks.client
        except (OSError, ValueError) as error:
            raise WorkError(
                f"Cannot reach the Dask scheduler at {address}: {error}. Start it, or leave the address out to "
                "use a local cluster."
            ) from error
        slots = _Slots(client)
        _check_workers(client)
        yield Runner(tasks, slots, threads=1)
        with suppress(OSError):
            client.run(send_events, on_error="ignore")
    close_lost_tasks()


@contextmanager
def local_cluster(workers: int) -> Iterator[LocalCluster]:
    """Worker processes of one thread each, on loopback."""
    cluster = LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        silence_logs=logging.CRITICAL,
        preload=[f"{__package__}.dask_worker"],
    )
    try:
        yield cluster
    except BaseException:
        # An orderly close would wait for the folds that are running.
        for nanny in cluster.workers.values():
            with suppress(Exception):
                nanny.status = type(nanny.status).closing_gracefully
                nanny.process.process._process.kill()
        raise
    finally:
        with suppress(Exception):
            cluster.close(timeout=5)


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


def _check_workers(client: Client) -> None:
    url = get_current_settings().api.url or ""
    for worker, found in client.run(_look_around, url, on_error="return").items():
        if isinstance(found, OSError):
            continue  # It died just now, and Dask will do without it.
        if isinstance(found, BaseException) or found["code"] != code_version():
            reason = f"cannot import nik ({found})" if isinstance(found, BaseException) else "has other versions"
            raise WorkError(
                f"The Dask worker {worker} {reason}. Install the same nik, NumPy, SciPy and scikit-learn on every "
                "worker as on this machine."
            )
        if not found["reaches_prefect"]:
            raise WorkError(
                f"The Dask worker {worker} cannot reach the Prefect server at {without_credentials(url)}. Set "
                "PREFECT_API_URL to a server that all machines can reach."
            )


def _look_around(api_url: str) -> dict[str, Any]:
    import httpx

    try:
        httpx.get(f"{api_url}/health", timeout=30)
    except httpx.TransportError as error:
        # A certificate that only Prefect's own settings trust is no sign of a missing server.
        return {"code": code_version(), "reaches_prefect": "CERTIFICATE" in str(error)}
    return {"code": code_version(), "reaches_prefect": True}
