"""Fit under a time limit. A thread cannot be stopped inside compiled code, so the fit gets a process of its own."""

import os
import pickle
import signal
import subprocess
import sys
import time
import traceback
from typing import Any

import cloudpickle
from threadpoolctl import threadpool_limits

from ..errors import WorkError
from ..system.orphans import when_orphaned

_LONGEST_TIMER = 1e8


class TimeLimitError(WorkError):
    """A fit has used up its time."""


def timed_fit(estimator: Any, X: Any, y: Any, extras: dict[str, Any]) -> tuple[Any, float]:
    start = time.perf_counter()
    return estimator.fit(X, y, **extras), time.perf_counter() - start


def fit_within(
    seconds: float, threads: int, estimator: Any, X: Any, y: Any, extras: dict[str, Any]
) -> tuple[Any, float]:
    """The fitted estimator and the time that it took. The clock starts when the process has its input."""
    child = subprocess.run(
        [sys.executable, "-P", "-m", __name__, str(os.getpid())],
        input=cloudpickle.dumps((seconds, threads, estimator, X, y, extras)),
        stdout=subprocess.PIPE,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},  # for the user's own classes
        start_new_session=True,
    )
    if child.returncode == -signal.SIGALRM:
        raise TimeLimitError
    if child.returncode:
        raise WorkError(f"The fit's process ended with code {child.returncode}. It may have run out of memory.")
    if isinstance(outcome := pickle.loads(child.stdout), Exception):
        raise outcome
    return outcome


def _serve(parent: int) -> None:
    when_orphaned(parent, lambda: os._exit(1))
    with os.fdopen(os.dup(sys.stdout.fileno()), "wb") as answer:
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # a verbose estimator must not write into the answer
        outcome: Any
        try:
            seconds, threads, *arguments = pickle.load(sys.stdin.buffer)
            with threadpool_limits(threads):
                signal.setitimer(signal.ITIMER_REAL, min(seconds, _LONGEST_TIMER))  # its signal ends the process
                outcome = timed_fit(*arguments)
        except Exception as error:
            error.add_note(f"In the fit's own process:\n{traceback.format_exc()}")
            outcome = error
        signal.setitimer(signal.ITIMER_REAL, 0)
        cloudpickle.dump(outcome, answer)


if __name__ == "__main__":
    _serve(int(sys.argv[1]))
