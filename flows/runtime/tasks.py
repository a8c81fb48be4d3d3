"""Prefect tasks that are cheap enough to run for every layer, and the clock that leaves their cost out."""

import logging
import math
import threading
import time
from collections.abc import Callable
from contextvars import ContextVar
from functools import cache
from typing import Any, ParamSpec, TypeVar, cast

from prefect import Task, get_run_logger, task
from prefect.cache_policies import NO_CACHE
from prefect.utilities.annotations import quote

from ..errors import WorkError
from .time_limit import TimeLimitError

Result = TypeVar("Result")
Arguments = ParamSpec("Arguments")

stop_request: ContextVar[threading.Event | None] = ContextVar("nik_stop_request", default=None)
"""Threads cannot be killed, so they look at this between tasks."""


def stage(name: str) -> Callable[[Callable[Arguments, Result]], Task[Arguments, Result]]:
    """Prefect's `task`, with runs that are named after their argument `title`, and with no cache.

    The cache triples a task's cost and can return stale results. Finished work is resumed from checkpoints instead.
    """
    return cast(Any, task(name=name, task_run_name=f"{name} {{title}}", cache_policy=NO_CACHE, persist_result=False))


def opaque(value: Result) -> Result:
    """Keep Prefect from walking through a large argument in search of futures."""
    return cast(Result, quote(value))


def log_line(text: str) -> None:
    """Write to the run's log in Prefect, whose own lines for each task stay off."""
    logger = cast(Any, get_run_logger()).getChild("nik")
    logger.setLevel(logging.INFO)
    logger.info(text)


@cache
def _step(name: str) -> Task[[str, Callable[[], Any]], Any]:
    def step(title: str, work: Callable[[], Any]) -> Any:
        return work()

    step.__qualname__ = name  # Prefect tells tasks apart by this
    return stage(name)(step)


def run_task(name: str, title: str, function: Callable[..., Result], *args: Any) -> Result:
    """Call `function(*args)` as a task, for a step that only one flow has."""
    return cast(Result, _step(name)(title, lambda: function(*args)))


class FitClock:
    """The time of a fit without that spent in Prefect. Between two tasks it ends a fit that is late or unwanted."""

    def __init__(self, limit: float = math.inf) -> None:
        self._limit = limit
        self._started = time.perf_counter()
        self._overhead = 0.0

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._started - self._overhead

    def outside(self, stage: Callable[..., Result], *args: Any) -> Result:
        """Call a task with the clock stopped, but for what it does through `inside`."""
        if (stop := stop_request.get()) and stop.is_set():
            raise WorkError("Stopped before it finished.")
        if self.seconds > self._limit:
            raise TimeLimitError
        return self._counted(1, stage, *args)

    def inside(self, work: Callable[..., Result], *args: Any) -> Result:
        return self._counted(-1, work, *args)

    def _counted(self, sign: int, function: Callable[..., Result], *args: Any) -> Result:
        start = time.perf_counter()
        result = function(*args)
        self._overhead += sign * (time.perf_counter() - start)
        return result
