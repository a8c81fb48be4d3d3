"""Run plain functions as named Prefect tasks, cheaply, and grow a network with its stages as tasks."""

import math
import threading
import time
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import replace
from functools import cache
from typing import Any, TypeVar

from prefect import Task
from prefect.cache_policies import NO_CACHE

from nikcore.layerwise.loop import Stages
from nikcore.layerwise.report import LayerReport

from ..errors import WorkError
from .time_limit import TimeLimitError

Result = TypeVar("Result")

stop_request: ContextVar[threading.Event | None] = ContextVar("nik_stop_request", default=None)
"""Threads cannot be killed, so they look at this between tasks."""


def _call(title: str, work: Callable[[], None]) -> None:
    work()


@cache
def _named_task(name: str) -> Task[..., None]:
    named = Task(_call, name=name, task_run_name="{title}", cache_policy=NO_CACHE, persist_result=False)
    named.task_key = f"nik-{name}"
    return named


def run_task(name: str, title: str, function: Callable[..., Result], *args: Any) -> Result:
    """Call `function(*args)` as a task called `name`, whose run is shown as `name title`.

    Arguments and result bypass Prefect, which would walk through them and hold them until the enclosing task ends.
    """
    if (stop := stop_request.get()) and stop.is_set():
        raise WorkError("Stopped before it finished.")
    box: list[Result] = []
    _named_task(name)(f"{name} {title}".strip(), lambda: box.append(function(*args)))
    return box.pop()


class TaskStages:
    """The layer-wise loop's stages as tasks, with a clock that leaves out the time spent in Prefect."""

    def __init__(self, title: str = "", time_limit: float = math.inf) -> None:
        self.title = title
        self.time_limit = time_limit
        self._started = time.perf_counter()
        self._overhead = self._overhead_before_last = 0.0
        self._layer = 1

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._started - self._overhead

    def grow(self, network: Any, X: Any, y: Any) -> list[LayerReport]:
        """Fit a closed-form network. Returns the report of every layer tried."""
        plain = Stages()
        stages = Stages(
            solve=self._as_task("solve-weights", plain.solve),
            search=self._as_task("search-sigma", plain.search),
            check=self._as_task("check-convergence", plain.check),
        )
        reports, counted = [], self._overhead
        for report in network.grow(X, y, stages):
            # The loop timed this layer from outside its tasks, up to the start of the check.
            reports.append(replace(report, seconds=report.seconds - (self._overhead_before_last - counted)))
            counted = self._overhead
            self._layer = report.layer + report.kept
        return reports

    def _as_task(self, name: str, stage: Callable[..., Result]) -> Callable[..., Result]:
        def timed(*args: Any) -> tuple[Result, float]:
            start = time.perf_counter()
            return stage(*args), time.perf_counter() - start

        def call(*args: Any) -> Result:
            if self.seconds > self.time_limit:
                raise TimeLimitError
            start = time.perf_counter()
            result, inside = run_task(name, f"{self.title} layer {self._layer}".strip(), timed, *args)
            self._overhead_before_last = self._overhead
            self._overhead += time.perf_counter() - start - inside
            return result

        return call
