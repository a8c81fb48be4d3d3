"""The Dask cluster of a training run. Its workers need nik and the Parquet files, and nothing of Prefect."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import dask
from distributed import Client, KilledWorker
from joblib import cpu_count

from ..errors import WorkError
from ..settings.train import TrainSettings
from .checkpoints import code_version
from .dask_runner import CONNECT_TIMEOUT, PATIENCE_WITHOUT_WORKERS, local_cluster


@contextmanager
def on_dask(settings: TrainSettings) -> Iterator[None]:
    """Inside the block, Dask collections are computed on the cluster that the settings name."""
    with ExitStack() as cleanup:
        address = settings.dask_address
        if address is None:
            address = cleanup.enter_context(local_cluster(settings.workers or cpu_count())).scheduler_address
        try:
            client = cleanup.enter_context(Client(address, timeout=CONNECT_TIMEOUT, set_as_default=False))
            client.wait_for_workers(1, timeout=PATIENCE_WITHOUT_WORKERS)
        except (OSError, ValueError) as error:
            raise WorkError(
                f"No Dask scheduler with a worker answers at {address}: {error}. Start them, or leave the address "
                "out to use a local cluster."
            ) from error
        _check_versions(client)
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
        if isinstance(found, OSError):
            continue  # It died just now, and Dask will do without it.
        if found != code_version():
            problem = f"cannot import nik ({found})" if isinstance(found, BaseException) else "has other versions"
            raise WorkError(f"The Dask worker {worker} {problem}. {advice}")
