"""What Prefect adds to a task with its whole history kept, and how long the command line takes to start.

python -m benchmarks.orchestration [--demo]
"""

import argparse
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

NIK = [sys.executable, "-c", "from nikflows.cli.app import main; main()"]


def milliseconds_per_task(tasks: int = 1000) -> float:
    """Wall time for each empty task, from the flow's start until a new local server has stored them all."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, __file__, "--time-tasks", str(tasks), "--workspace", folder]
        seconds = float(subprocess.run(command, env=on_its_own(folder), stdout=subprocess.PIPE, check=True).stdout)
        with closing(sqlite3.connect(Path(folder, "prefect.db"))) as history:
            query = "SELECT count(*) FROM task_run WHERE state_type = 'COMPLETED' AND name LIKE 'empty %'"
            (stored,) = history.execute(query).fetchone()
    if stored != tasks:
        raise RuntimeError(f"Prefect stored {stored} of {tasks} tasks, so the figure would flatter it.")
    return 1000 * seconds / tasks


def help_seconds(repeats: int = 5) -> float:
    """The median time of `nik --help`."""
    return sorted(_seconds("--help") for _ in range(repeats))[repeats // 2]


def demo_seconds(repeats: int = 3) -> list[float]:
    """The sorted times of `nik compare wine` in new workspaces, with the server's first start and all artifacts."""
    return sorted(_seconds("compare", "wine") for _ in range(repeats))


def _seconds(*arguments: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        subprocess.run([*NIK, *arguments], env=on_its_own(folder), capture_output=True, check=True)
        return time.perf_counter() - start


def on_its_own(folder: str) -> dict[str, str]:
    """An environment that names none of the user's servers."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("PREFECT_", "MLFLOW_"))}
    return kept | {"NIK_WORKSPACE": folder, "PREFECT_HOME": str(Path(folder, "home"))}


def _time_tasks(tasks: int, workspace: str) -> float:
    from nikflows.runtime.session import open_session

    with open_session(workspace) as session:
        from prefect import flow

        from nikflows.runtime.history import wait_until_stored
        from nikflows.runtime.tasks import run_task

        @flow
        def empty_tasks() -> None:
            for number in range(tasks):
                run_task("empty", str(number), int)

        session.prepare()
        start = time.perf_counter()
        session.run(empty_tasks)
        wait_until_stored(timeout=600)
        return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--demo", action="store_true", help="also time `nik compare wine`")
    parser.add_argument("--time-tasks", type=int, help=argparse.SUPPRESS)
    parser.add_argument("--workspace", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.time_tasks:
        print(_time_tasks(arguments.time_tasks, arguments.workspace))
        return
    print(f"A task, with its history stored: {milliseconds_per_task():.1f} ms")
    print(f"nik --help: {help_seconds():.2f} s")
    if arguments.demo:
        print(f"nik compare wine: {demo_seconds(1)[0]:.1f} s")


if __name__ == "__main__":
    main()
