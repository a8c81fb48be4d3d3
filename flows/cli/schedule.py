"""`nik schedule`."""

from __future__ import annotations

from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING
from uuid import UUID

from ..errors import InputError
from ..system.urls import without_credentials
from .running import WorkspaceFlag
from .terminal import note, printable

if TYPE_CHECKING:
    from prefect.client.schemas.objects import FlowRun

    from ..pipelines.schedules.entries import Entry
    from ..runtime.session import Session


def schedule(
    file: Path, /, *, work_pool: str | None = None, dry_run: bool = False, workspace: WorkspaceFlag = None
) -> None:
    """Serve comparisons, sweeps, training runs and scoring runs as Prefect deployments, until Ctrl-C.

    Parameters
    ----------
    file
        The schedule file, or `example` for the one that ships with nik.
    work_pool
        Deploy to this work pool on your own Prefect server, and exit. Its workers run the entries.
    dry_run
        Check the file and list its entries, without serving them.
    """
    from ..pipelines.schedules.entries import read_schedules
    from ..runtime.server.addresses import configured_api_url
    from ..runtime.session import open_session

    (path, pool_in_file), entries = read_schedules(file)
    pool = pool_in_file if work_pool is None else work_pool
    if dry_run:
        for entry in entries:
            print(printable(f"{entry.name}: {entry.kind} {entry.timing}"))
        return
    if pool is not None and configured_api_url() is None:
        raise InputError("A work pool is on your own Prefect server. Set PREFECT_API_URL to it, or leave the pool out.")
    note("Starting Prefect and MLflow" if pool is None else "Reaching Prefect and MLflow")
    with open_session(workspace) as session:
        if pool is None:
            with suppress(KeyboardInterrupt):
                _serve(session, path, entries)
            return
        from ..pipelines.schedules.deployments import deploy, places

        _print_links(session, entries, deploy(session, path, entries, pool))
        note(f"Deployed to the work pool {pool!r}. Its workers need nik, and the same files at the same paths.")
        for name, address in places(session.workspace).items():
            if address != without_credentials(address):
                note(f"{name} holds a password, so the deployments leave it out. Set it on the workers.")


def _serve(session: Session, path: Path, entries: list[Entry]) -> None:
    from ..pipelines.schedules.serve import serving
    from .results import link_lines

    with serving(session, path, entries) as service:
        _print_links(session, entries, service.ids)
        note("Serving. Press Ctrl-C to stop.")
        for name, run in service.ended_runs():
            note(f"{datetime.now():%Y-%m-%d %H:%M:%S} {name} {_outcome(run)}")
            for line in link_lines(url, session.workspace.root) if (url := service.mlflow_url(run)) else ():
                note(f"  {line}")


def _outcome(run: FlowRun) -> str:
    from ..runtime.endings import AFTER_REASON, reason_of

    reason = reason_of(run.state) if run.state else ""
    if "concurrency limit" in reason:
        return "cancelled: its last run is still going"
    ending = run.state_type.value.lower() if run.state_type else "ended"
    return f"({run.name.rpartition(AFTER_REASON)[2]}) {ending}" + f": {reason}" * bool(reason)


def _print_links(session: Session, entries: list[Entry], ids: dict[str, UUID]) -> None:
    for entry in entries:
        url = f"{session.ui_url}/deployments/deployment/{ids[entry.name]}"
        print(printable(f"{entry.name}: {entry.kind} {entry.timing}  {url}"), flush=True)
