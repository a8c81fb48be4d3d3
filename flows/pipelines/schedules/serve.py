"""Serve a schedule file's entries as Prefect deployments, and run their firings on this machine."""

import asyncio
import os
import signal
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from contextvars import copy_context
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, cast
from uuid import UUID

import httpx
import psutil
from prefect import get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import GlobalConcurrencyLimitUpdate
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.objects import FlowRun
from prefect.client.schemas.sorting import FlowRunSort
from prefect.exceptions import ObjectNotFound
from prefect.runner import Runner

from ...errors import InputError, WorkError
from ...runtime.history import all_pages, close_flow_run
from ...runtime.recording import mlflow_link
from ...runtime.session import Session, exported
from .. import scheduled
from .deployments import claimed, deployment_of, pause_removed, places
from .entries import Entry
from .form import complete_form

POLL_SECONDS = 2.0
STOP_SECONDS = 2.0
LINK_SECONDS = 30.0


class Service:
    """Deployments that are being served."""

    def __init__(self, client: SyncPrefectClient, ids: dict[str, UUID], thread: threading.Thread) -> None:
        self.ids = ids
        self._client = client
        self._thread = thread

    def ended_runs(self) -> Iterator[tuple[str, FlowRun]]:
        """Each run as it ends, with its entry's name, for as long as the service lives."""
        names = {deployment_id: name for name, deployment_id in self.ids.items()}
        seen: set[UUID] | None = None
        while self._thread.is_alive():
            # Prefect's runner sits out a short loss of the server, and so must its report.
            with suppress(httpx.HTTPError):
                # The newest page is enough. Skipped firings are asked for apart, so that they cannot fill it.
                runs = [
                    run
                    for states in (["COMPLETED", "FAILED", "CRASHED"], ["CANCELLED"])
                    for run in self._client.read_flow_runs(
                        flow_run_filter=_in_states(list(names), states), sort=FlowRunSort.EXPECTED_START_TIME_DESC
                    )
                ]
                for run in reversed(runs):
                    if seen is not None and run.id not in seen and run.deployment_id:
                        yield names[run.deployment_id], run
                seen = {run.id for run in runs}
            time.sleep(POLL_SECONDS)
        raise WorkError("Lost the Prefect server, so the schedules have stopped. Run `nik schedule` again.")

    def mlflow_url(self, run: FlowRun) -> str | None:
        """A run that fails leaves its link only after it has ended."""
        deadline = time.monotonic() + LINK_SECONDS * bool(run.state and run.state.is_failed())
        with suppress(httpx.HTTPError):
            while (url := mlflow_link(self._client, run.id)) is None and time.monotonic() < deadline:
                time.sleep(POLL_SECONDS)
            return url
        return None


@contextmanager
def serving(session: Session, file: Path, entries: Sequence[Entry]) -> Iterator[Service]:
    with ExitStack() as cleanup:
        cleanup.enter_context(claimed(session.workspace, entries))
        session.prepare()
        client = cleanup.enter_context(get_client(sync_client=True))
        inherited = places(session.workspace) | {scheduled.SCHEDULER_PID: str(os.getpid())}
        cleanup.enter_context(exported(**inherited))
        runner = Runner("nik", query_seconds=POLL_SECONDS, prefetch_seconds=0, limit=None, pause_on_shutdown=False)
        for entry in entries:
            _leave_to_its_workers(client, entry)
        ids = {entry.name: cast(UUID, runner.add_deployment(deployment_of(entry, file))) for entry in entries}
        pause_removed(client, file, set(ids.values()))
        for deployment_id in ids.values():
            complete_form(client, deployment_id)
            _drop_backlog(client, deployment_id)
            _free_slot(client, deployment_id)
        thread = threading.Thread(target=copy_context().run, args=(_poll, runner), daemon=True)
        cleanup.callback(_stop, runner, thread, client, list(ids.values()))
        thread.start()
        yield Service(client, ids, thread)


def _leave_to_its_workers(client: SyncPrefectClient, entry: Entry) -> None:
    """Served here as well, a team's deployment would have its runs taken, and be paused by Ctrl-C."""
    with suppress(ObjectNotFound):
        if pool := client.read_deployment_by_name(f"{entry.kind}/{entry.name}").work_pool_name:
            raise InputError(
                f"{entry.name!r} is deployed to the work pool {pool!r}. Update it with --work-pool, or delete the "
                "deployment in Prefect to serve it from here."
            )


def _poll(runner: Runner) -> None:
    # Processes started from this thread inherit its mask, so Ctrl-C stops them only through `_stop`.
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    with suppress(Exception):
        asyncio.run(runner.start())


def _stop(runner: Runner, thread: threading.Thread, client: SyncPrefectClient, ids: list[UUID]) -> None:
    with suppress(Exception):
        runner.execute_in_background(runner.astop)
    thread.join(STOP_SECONDS)
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            if "prefect.engine" in child.cmdline():
                child.kill()
    with suppress(httpx.HTTPError):
        for deployment_id in ids:
            client.pause_deployment(deployment_id)
            _free_slot(client, deployment_id)


def _in_states(ids: list[UUID], states: list[str], **more: Any) -> FlowRunFilter:
    return FlowRunFilter.model_validate({"deployment_id": {"any_": ids}, "state": {"type": {"any_": states}}} | more)


def _drop_backlog(client: SyncPrefectClient, deployment_id: UUID) -> None:
    """Forget the firings that fell due while nothing served them. Runs that a person asked for stay."""
    overdue = {"expected_start_time": {"before_": datetime.now(UTC)}, "tags": {"all_": ["auto-scheduled"]}}
    for run in all_pages(client.read_flow_runs, flow_run_filter=_in_states([deployment_id], ["SCHEDULED"], **overdue)):
        client.delete_flow_run(run.id)


def _free_slot(client: SyncPrefectClient, deployment_id: UUID) -> None:
    """A killed run keeps its deployment's only slot, for ever if the server that held its lease was killed too."""
    unfinished = _in_states([deployment_id], ["PENDING", "RUNNING", "CANCELLING"])
    for run in all_pages(client.read_flow_runs, flow_run_filter=unfinished):
        close_flow_run(client, run.id)
    if (limit := client.read_deployment(deployment_id).global_concurrency_limit) and limit.active_slots:
        client.update_global_concurrency_limit(limit.name, GlobalConcurrencyLimitUpdate(active_slots=0))
