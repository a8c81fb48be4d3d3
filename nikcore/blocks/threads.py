"""Threads over row blocks. Sines and exponentials use one core, so blocks get the cores that BLAS had."""

import ctypes
import os
import platform
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import TypeVar

import numpy as np
import scipy.linalg  # noqa: F401  (loads SciPy's own BLAS, so that the controller finds it)
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

THREAD_BYTES = 500 * 2**20
"""What the threads of one pass may hold together. Work that needs more runs on fewer, though on two at least."""

_REUSED_BYTES = 30 * 2**20
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3

_worker = threading.local()


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


class _BlasLimit:
    """The limit is global to the process, so the first fit to arrive sets it and the last to leave restores it."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.holders = 0
        self.cores = 1
        self.restore = ExitStack()

    @contextmanager
    def __call__(self) -> Iterator[int]:
        with self.lock:
            if not self.holders:
                self.cores = min((library.num_threads for library in _blas().lib_controllers), default=1)
                if self.cores > 1:
                    self.restore.enter_context(_blas().limit(limits=1))
            self.holders += 1
        try:
            yield self.cores
        finally:
            with self.lock:
                self.holders -= 1
                if not self.holders:
                    self.restore.close()


single_threaded_blas = _BlasLimit()
"""A context that holds BLAS to one thread, and yields how many it was allowed before."""


@cache
def keep_freed_memory() -> None:
    """glibc gives freed memory back, to be faulted in again by the next block, until it sees a larger array freed."""
    np.empty(_REUSED_BYTES, np.uint8)
    # Dask gives its workers this setting, which stops glibc from adapting so. Each block then faults its memory in.
    if "MALLOC_TRIM_THRESHOLD_" in os.environ and platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, _REUSED_BYTES)
        mallopt(_M_TRIM_THRESHOLD, 2 * _REUSED_BYTES)


def in_threads(function: Callable[[Item], Result], items: Sequence[Item], bytes_each: int = 1) -> Iterator[Result]:
    """Yield `function(item)` in the order of `items`, with only a few results alive at once.

    `bytes_each` is the memory that one call needs. Calls may use `in_threads` too, and share the cores left over.
    """
    keep_freed_memory()
    with single_threaded_blas() as allowed:
        cores = getattr(_worker, "cores", allowed)
        workers = min(cores, len(items), max(2, THREAD_BYTES // bytes_each))
        if workers <= 1:
            yield from map(function, items)
            return
        with ThreadPoolExecutor(workers, initializer=setattr, initargs=(_worker, "cores", cores // workers)) as pool:
            running: deque[Future[Result]] = deque()
            for item in items:
                running.append(pool.submit(function, item))
                if len(running) > workers + 1:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()


def in_batches(function: Callable[[Item], Result], items: Sequence[Item], size: int) -> Iterator[Result]:
    """As `in_threads`, for a reader who may stop early: it runs ahead by fewer than `size` items, on idle cores."""
    with single_threaded_blas() as allowed:
        size = min(size, getattr(_worker, "cores", allowed))
    for at in range(0, len(items), size):
        yield from list(in_threads(function, items[at : at + size]))
