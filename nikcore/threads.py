"""Threads over row blocks. NumPy's sine and exponential use one core, so blocks get the cores that BLAS had."""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import TypeVar

import scipy.linalg  # noqa: F401  (loads SciPy's own BLAS, so that the controller finds it)
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")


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


def in_threads(function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """Yield `function(item)` in the order of `items`, with only a few results alive at once."""
    with single_threaded_blas() as cores:
        if cores == 1 or len(items) == 1:
            yield from map(function, items)
            return
        with ThreadPoolExecutor(cores) as pool:
            running: deque[Future[Result]] = deque()
            for item in items:
                running.append(pool.submit(function, item))
                if len(running) > 2 * cores:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
