"""The Dask cluster of a command: the user's, or worker processes on this machine. Its workers need nik."""

import logging
import os
import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing import parent_process

import dask
from distributed import Client, KilledWorker, LocalCluster, Worker
from joblib import cpu_count

from ..errors import WorkError
from ..settings.train import TrainSettings
from .checkpoints import code_version

CONNECT_TIMEOUT = 15
PATIENCE_WITHOUT_WORKERS = 300.0


@contextmanager
def dask_client(address: str | None, workers: int) -> Iterator[Client]:
    """A client of the cluster at that address, or of a local one of `workers` processes."""
    with ExitStack() as cleanup:
        address = address or cleanup.enter_context(_local_cluster(workers)).scheduler_address
        try:
            client = cleanup.enter_context(Client(address, timeout=CONNECT_TIMEOUT, set_as_default=False))
            client.wait_for_workers(1, timeout=PATIENCE_WITHOUT_WORKERS)
        except (OSError, ValueError) as error:
            raise WorkError(
                f"Cannot reach the Dask scheduler at {address}, or it has no worker: {error}. Start them, or leave the "
                "address out to use a local cluster."
            ) from error
        _check_versions(client)
        yield client


@contextmanager
def on_dask(settings: TrainSettings) -> Iterator[None]:
    """Inside the block, Dask collections are computed on the cluster that the settings name."""
    with dask_client(settings.dask_address, settings.workers or cpu_count()) as client:
        try:
            with dask.config.set(scheduler=client):
                yield
        except KilledWorker as error:
            raise WorkError(
                f"Dask workers keep dying on one piece of {settings.data}, most likely for lack of memory. Write the "
                "files with smaller row groups, or give the workers more memory."
            ) from error


def _check_versions(client: Client) -> None:
    advice = "Install the same nik, NumPy, SciPy and scikit-learn on every worker as on this machine."
    for worker, found in client.run(code_version, on_error="return").items():
        # An OSError means that the worker died just now, and Dask will do without it.
        if found != code_version() and not isinstance(found, OSError):
            problem = f"cannot import nik ({found})" if isinstance(found, BaseException) else "has other versions"
            raise WorkError(f"The Dask worker {worker} {problem}. {advice}")


@contextmanager
def _local_cluster(workers: int) -> Iterator[LocalCluster]:
    """Worker processes of one thread each, on loopback."""
    cluster = LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        silence_logs=logging.CRITICAL,
        preload=[__name__],
    )
    try:
        yield cluster
    finally:
        with suppress(Exception):
            cluster.close(timeout=5)


def dask_setup(worker: Worker) -> None:
    """Dask calls this as a local worker starts. Ctrl-C reaches the whole process group, but the command decides."""
    if parent_process():
        signal.signal(signal.SIGINT, signal.SIG_IGN)


def dask_teardown(worker: Worker) -> None:
    """Dask calls this as a local worker closes, and would then wait for a fit whose result nobody wants."""
    if parent_process():
        os._exit(0)
