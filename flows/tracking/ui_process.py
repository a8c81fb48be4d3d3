"""`python -m ... PARENT ARGUMENTS` runs MLflow's command line in a process group that ends with PARENT."""

import os
import signal
import sys

from ..system.orphans import when_orphaned

if __name__ == "__main__":
    when_orphaned(int(sys.argv[1]), lambda: os.killpg(os.getpid(), signal.SIGKILL))

    from mlflow.cli import cli

    cli(sys.argv[2:])
