"""`nik schedule`."""

from contextlib import suppress
from datetime import datetime
from pathlib import Path

from .running import WorkspaceFlag


def schedule(file: Path, /, *, dry_run: bool = False, workspace: WorkspaceFlag = None) -> None:
    """Serve comparisons, sweeps and training runs as Prefect deployments, until Ctrl-C.

    Parameters
    ----------
    file
        The schedule file, or `example` for the one that ships with nik.
    dry_run
        Check the file and list its entries, without serving them.
    """
    from ..pipelines.schedules.entries import read_schedules
    from ..runtime.session import open_session
    from .terminal import note, printable

    path, entries = read_schedules(file)
    if dry_run:
        for entry in entries:
            print(printable(f"{entry.name}: {entry.kind} {entry.timing}"))
        return
    note("Starting Prefect and MLflow")
    with open_session(workspace) as session, suppress(KeyboardInterrupt):
        from ..pipelines.schedules.serve import serving

        with serving(session, path, entries) as service:
            for entry in entries:
                url = f"{session.ui_url}/deployments/deployment/{service.ids[entry.name]}"
                print(printable(f"{entry.name}: {entry.kind} {entry.timing}  {url}"), flush=True)
            note("Serving. Press Ctrl-C to stop.")
            for name, run in service.ended_runs():
                reason = f": {run.state.message}" if run.state and not run.state.is_completed() else ""
                if "concurrency limit" in reason:
                    reason = ": its last run is still going"
                note(f"{datetime.now():%Y-%m-%d %H:%M:%S} {name} ({run.name}) {str(run.state_name).lower()}{reason}")
