"""The entry points of deployments. Prefect imports this module in the new process of each scheduled run."""

import os
from typing import Any

from ..system.tether import when_orphaned
from .compare.flow import compare_flow, sweep_flow
from .train.flow import train_flow

FLOWS: dict[str, Any] = {"compare": compare_flow, "sweep": sweep_flow, "train": train_flow}
SCHEDULER_PID = "NIK_SCHEDULER_PID"

if scheduler := os.environ.pop(SCHEDULER_PID, None):
    when_orphaned(int(scheduler), lambda: os._exit(1))
