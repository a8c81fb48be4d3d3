"""Hold off Ctrl-C and SIGTERM during a step that must not be cut in two."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

SERVICE_LOST = signal.SIGURG
"""Sent by a thread to the main one. Unlike SIGUSR1, which batch systems use, it is otherwise ignored."""


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Deliver a stop signal when the block ends. A second one is delivered at once."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    stops = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, SERVICE_LOST)
    handlers = {number: handler for number in stops if callable(handler := signal.getsignal(number))}
    held: list[int] = []

    def hold(number: int, frame: FrameType | None) -> None:
        if held:
            handlers[signal.Signals(held.pop())](number, frame)
        held.append(number)

    try:
        for number in handlers:
            signal.signal(number, hold)
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if held:
            signal.raise_signal(held[0])
