"""End a command soon after its Prefect server has died or its run was cancelled, whatever it is waiting for."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import copy_context
from types import FrameType

from ...system.signals import SERVICE_LOST


class ServerLost(BaseException):
    """No `Exception`, so that neither Prefect's retries nor a fold's own handling of errors can absorb it."""


@contextmanager
def watching(has_ended: Callable[[], bool], stop: type[BaseException], seconds: float = 0.5) -> Iterator[None]:
    """Raise `stop` inside the block. Only the main thread can be interrupted: others learn at their next request."""
    main, done, ended = threading.main_thread(), threading.Event(), threading.Event()
    if threading.current_thread() is not main:
        yield
        return

    def watch() -> None:
        while not done.wait(seconds):
            if has_ended():
                ended.set()
                signal.pthread_kill(main.ident or 0, SERVICE_LOST)
                return

    def interrupt(number: int, frame: FrameType | None) -> None:
        if ended.is_set() and not done.is_set():
            raise stop
        if callable(before):  # an outer watch
            before(number, frame)

    before = signal.getsignal(SERVICE_LOST)
    signal.signal(SERVICE_LOST, interrupt)
    try:
        threading.Thread(target=copy_context().run, args=(watch,), name="nik-watch", daemon=True).start()
        yield
    finally:
        done.set()
        signal.signal(SERVICE_LOST, before or signal.SIG_DFL)
