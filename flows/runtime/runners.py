"""Where folds run: on threads of this process, or on Dask workers."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from joblib import cpu_count
from prefect.task_runners import TaskRunner, ThreadPoolTaskRunner
from threadpoolctl import ThreadpoolController

from ..settings.compare import RunSettings
from .tasks import stop_request


@dataclass(frozen=True)
class Runner:
    tasks: TaskRunner[Any]
    slots: Callable[[], int]
    """How many folds can run at once just now."""
    threads: int
    """How many threads each of them may use."""


@contextmanager
def open_runner(settings: RunSettings, most_folds: int) -> Iterator[Runner]:
    cores = cpu_count()
    workers = min(settings.workers or cores, most_folds)
    if settings.runner == "dask":
        from .dask_runner import dask_runner

        with dask_runner(settings.dask_address, workers) as (tasks, slots):
            yield Runner(tasks, slots, threads=1)
    else:
        with _thread_runner(workers, max(1, cores // workers)) as runner:
            yield runner


@contextmanager
def _thread_runner(workers: int, share: int) -> Iterator[Runner]:
    import scipy.linalg  # noqa: F401  (loads SciPy's own BLAS, so that it is limited too)

    blas = ThreadpoolController().select(user_api="blas")
    threads = min([share, *(library.num_threads for library in blas.lib_controllers)])
    stop = threading.Event()
    token = stop_request.set(stop)
    pool: ThreadPoolTaskRunner[Any] = ThreadPoolTaskRunner(max_workers=workers).__enter__()
    try:
        with blas.limit(limits=threads):
            yield Runner(pool, lambda: workers, threads)
    finally:
        stop.set()
        stop_request.reset(token)
        # Closing waits for running fits, which after Ctrl-C or an error may take minutes.
        closing = threading.Thread(target=pool.__exit__, args=(None, None, None), daemon=True)
        closing.start()
        closing.join(0.5)
