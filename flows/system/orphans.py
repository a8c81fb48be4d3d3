"""Tie a helper process to the command that started it, so that not even SIGKILL leaves it behind."""

import os
import threading
import time
from collections.abc import Callable


def when_orphaned(parent: int, end: Callable[[], object]) -> None:
    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.25)
        end()

    threading.Thread(target=watch, name="nik-parent-watch", daemon=True).start()
