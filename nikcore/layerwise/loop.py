"""The one training loop. `fit` runs its stages as plain functions, and the pipeline runs the same ones as tasks."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count
from time import perf_counter
from typing import Any, Protocol

from ..blocks.rows import Rows
from .report import LayerReport, StopReason


@dataclass(frozen=True)
class Step:
    """A finished layer, its measurements, and what the next layer starts from."""

    layer: Any
    report: LayerReport
    state: Any


@dataclass(frozen=True)
class Decision:
    """Whether the newest layer is kept, and whether to stop. The next layer is built on it either way."""

    keep: bool
    stop: StopReason | None


class Rule(Protocol):
    """A way to find layers. Its methods are pure, and take their randomness from (seed, step).

    The paper's rules solve a layer's weights and then search its σ. One that sets `searches_first` needs its kernel to
    solve: its `search` gets no weights and returns a state, and its `solve` returns the finished layer.
    """

    def start(self, rows: Rows) -> Any:
        """The state before the first layer."""

    def solve(self, state: Any, step: int) -> Any:
        """The weights of the next layer."""

    def search(self, state: Any, weights: Any, step: int) -> Any:
        """The layer's σ, and with it the finished layer."""

    def check(self, history: Sequence[LayerReport], report: LayerReport) -> Decision:
        """The decision on `report`, given all earlier ones. The first layer is always kept."""


def solve_weights(rule: Rule, state: Any, step: int) -> Any:
    return rule.solve(state, step)


def search_sigma(rule: Rule, state: Any, weights: Any, step: int) -> Any:
    return rule.search(state, weights, step)


def check_convergence(rule: Rule, history: Sequence[LayerReport], report: LayerReport) -> Decision:
    return rule.check(history, report)


@dataclass(frozen=True)
class Stages:
    solve: Callable[[Rule, Any, int], Any] = solve_weights
    search: Callable[[Rule, Any, Any, int], Any] = search_sigma
    check: Callable[[Rule, Sequence[LayerReport], LayerReport], Decision] = check_convergence


def grow_layers(rule: Rule, rows: Rows, stages: Stages) -> Iterator[tuple[Any, LayerReport, StopReason | None]]:
    """Yield each layer that is tried, its report and, with the last one, the reason for stopping."""
    history: list[LayerReport] = []
    dips = 0
    started = perf_counter()
    state = rule.start(rows)
    for step in count(1):
        if getattr(rule, "searches_first", False):
            found = stages.solve(rule, stages.search(rule, state, None, step), step)
        else:
            found = stages.search(rule, state, stages.solve(rule, state, step), step)
        number = 1 + sum(report.kept for report in history)
        report = replace(found.report, layer=number, dips=dips, seconds=perf_counter() - started)
        decision = stages.check(rule, tuple(history), report)
        history.append(replace(report, kept=decision.keep))
        yield found.layer, history[-1], decision.stop
        if decision.stop is not None:
            return
        state, dips, started = found.state, 0 if decision.keep else dips + 1, perf_counter()
