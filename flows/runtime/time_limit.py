"""Fit under a time limit. A thread cannot be stopped inside compiled code, so the fit gets a process of its own."""

import os
import pickle
import subprocess
import sys
import threading
import time
from typing import Any

from threadpoolctl import threadpool_limits

from ..errors import WorkError


class TimeLimitError(WorkError):
    """A fit has used up its time."""


def timed_fit(estimator: Any, X: Any, y: Any) -> tuple[Any, float]:
    start = time.perf_counter()
    return estimator.fit(X, y), time.perf_counter() - start


def fit_within(seconds: float, threads: int, estimator: Any, X: Any, y: Any) -> tuple[Any, float]:
    """The fitted estimator and the time that it took. The clock starts when the process has its input."""
    command = [sys.executable, "-P", "-m", __name__]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True) as child:
        assert child.stdin is not None
        assert child.stdout is not None
        pickle.dump((seconds, threads, estimator, X, y), child.stdin)
        child.stdin.flush()
        answer = child.stdout.read()
        code = child.wait()
    if code == _OUT_OF_TIME:
        raise TimeLimitError
    if code:
        raise WorkError(f"The fit's process ended with code {code}. It may have run out of memory.")
    outcome = pickle.loads(answer)
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


_OUT_OF_TIME = 75


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def _serve() -> None:
    answer = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # a verbose estimator must not write into the answer
    seconds, threads, *arguments = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    alarm = threading.Timer(min(seconds, threading.TIMEOUT_MAX), os._exit, [_OUT_OF_TIME])
    alarm.start()
    outcome: Any
    try:
        with threadpool_limits(threads):
            outcome = timed_fit(*arguments)
    except Exception as error:
        outcome = error
    alarm.cancel()
    with answer:
        pickle.dump(outcome, answer)


if __name__ == "__main__":
    _serve()
