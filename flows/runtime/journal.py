"""A note of the runs that a flow has open, so that a later command can close them if this process is killed."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from ..tracking.address import store_id
from ..workspace import Workspace

if TYPE_CHECKING:
    from ..tracking.tracker import Tracker


class Journal:
    """Lines of `kind id`, in a file whose lock is held for as long as its flow lives."""

    def __init__(self, workspace: Workspace) -> None:
        name = f"journal-{uuid.uuid4().hex}"
        self._workspace = workspace
        self._path = workspace.live / f"{name}.txt"
        self._lock = workspace.lock(name)
        with workspace.writing():
            self._lock.acquire()

    def note(self, kind: str, run_id: str) -> None:
        with self._workspace.writing(), self._path.open("a") as file:
            file.write(f"{kind} {run_id}\n")

    def close(self, *, settled: bool) -> None:
        """Stop writing. A journal that is not settled stays, and the next command checks its runs."""
        self._lock.release()
        if settled:
            _remove(self._path)


@contextmanager
def abandoned_runs(workspace: Workspace, kind: str) -> Iterator[set[str]]:
    """The runs of that kind in the journals of dead flows. Ids that are taken out of the set are forgotten."""
    with workspace.lock("journals"):
        journals = {
            path: path.read_text().splitlines()
            for path in workspace.journals
            if not workspace.is_held(path.stem) and path.exists()
        }
        prefix = f"{kind} "
        ids = {line.removeprefix(prefix) for lines in journals.values() for line in lines if line.startswith(prefix)}
        yield ids
        for path, lines in journals.items():
            left = [line for line in lines if not line.startswith(prefix) or line.removeprefix(prefix) in ids]
            if not left:
                _remove(path)
            elif left != lines:
                path.write_text("".join(f"{line}\n" for line in left))


def close_abandoned_runs(tracker: "Tracker") -> None:
    """Mark as KILLED the MLflow runs that dead flows left running."""
    with abandoned_runs(tracker.workspace, mlflow_kind(tracker.workspace)) as notes:
        tracker.close_abandoned(notes)
        notes.clear()


def mlflow_kind(workspace: Workspace) -> str:
    return f"mlflow-{store_id(workspace)}"


def _remove(path: Path) -> None:
    path.unlink(missing_ok=True)
    path.with_suffix(".lock").unlink(missing_ok=True)
