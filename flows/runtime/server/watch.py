"""End a command soon after its Prefect server has died, whatever it is waiting for."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

from ...system.signals import SERVICE_LOST


class ServerLost(BaseException):
    """No `Exception`, so that neither Prefect's retries nor a fold's own handling of errors can absorb it."""


@contextmanager
def watching(is_alive: Callable[[], bool]) -> Iterator[None]:
    """Raise ServerLost inside the block. Only the main thread can be interrupted: others fail at their next request."""
    main, done = threading.main_thread(), threading.Event()
    if threading.current_thread() is not main:
        yield
        return

    def watch() -> None:
        while not done.wait(0.5):
            if not is_alive():
                signal.pthread_kill(main.ident or 0, SERVICE_LOST)
                return

    def interrupt(number: int, frame: FrameType | None) -> None:
        if not done.is_set() and not is_alive():
            raise ServerLost

    before = signal.signal(SERVICE_LOST, interrupt)
    try:
        threading.Thread(target=watch, name="nik-server-watch", daemon=True).start()
        yield
    finally:
        done.set()
        signal.signal(SERVICE_LOST, before or signal.SIG_DFL)
