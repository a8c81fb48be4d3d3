"""How a command starts a flow, and hands it what Prefect cannot store. Quick to import.

with launch(workspace, Call(progress, loaded)) as session:   # starts the server and returns at once
    from .flow import compare_flow                           # slow imports overlap the server's start
    result = session.run(compare_flow, settings)
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .progress import Progress
from .session import Session, open_session

if TYPE_CHECKING:
    from ..data.dataset import Dataset


@dataclass(frozen=True)
class Call:
    """What a flow gets beside its parameters. A scheduled run has no caller, and gets the defaults."""

    progress: Progress = field(default_factory=Progress)
    loaded: Mapping[str, Dataset] = field(default_factory=dict)
    """By the settings' `data`: tables given in memory, or read in order to refuse bad input before servers start."""
    estimators: Mapping[str, Any] = field(default_factory=dict)
    """By method name: the caller's own estimator objects."""


_current: ContextVar[Call | None] = ContextVar("nik_call", default=None)


def current_call() -> Call:
    return _current.get() or Call()


@contextmanager
def calling(call: Call) -> Iterator[None]:
    token = _current.set(call)
    try:
        yield
    finally:
        _current.reset(token)


@contextmanager
def launch(workspace: str | Path | None, call: Call) -> Iterator[Session]:
    with open_session(workspace) as session, calling(call):
        call.progress.status("Starting Prefect and MLflow")
        yield session
