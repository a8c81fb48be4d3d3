"""The entry points of deployments, such as `train_flow`. Stored deployments name this module, so it must not move.

Prefect imports it in the new process of each scheduled run, which then imports only the flow that it needs.
"""

import logging
import os
from importlib import import_module
from typing import Any

from ..system.environment import set_library_defaults
from ..system.orphans import when_orphaned

SCHEDULER_PID = "NIK_SCHEDULER_PID"
_HOMES = {"compare_flow": "compare", "sweep_flow": "compare", "train_flow": "train", "predict_flow": "predict"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    set_library_defaults()  # a team's worker was not started by nik
    logging.raiseExceptions = False  # or a fit that ends after its run was cancelled prints a traceback for its log
    return getattr(import_module(f"{__package__}.{_HOMES[name]}.flow"), name)


if scheduler := os.environ.pop(SCHEDULER_PID, None):
    when_orphaned(int(scheduler), lambda: os._exit(1))
