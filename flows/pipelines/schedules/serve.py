"""Serve a schedule file's entries as Prefect deployments."""

import asyncio
import os
import signal
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from contextvars import copy_context
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, cast
from uuid import UUID

import httpx
import psutil
from filelock import Timeout
from prefect import get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import GlobalConcurrencyLimitUpdate
from prefect.client.schemas.filters import DeploymentFilter, FlowRunFilter
from prefect.client.schemas.objects import ConcurrencyLimitConfig, ConcurrencyLimitStrategy, FlowRun
from prefect.deployments.runner import RunnerDeployment
from prefect.runner import Runner
from prefect.schedules import Cron, Interval
from prefect.states import Crashed
from prefect.types.entrypoint import EntrypointType

from ...errors import InputError, WorkError
from ...runtime.checkpoints import digest_of
from ...runtime.session import Session, exported
from .. import scheduled
from .entries import Entry

POLL_SECONDS = 2.0
STOP_SECONDS = 2.0
# A fixed start keeps an interval's beat across restarts.
ANCHOR = datetime(2020, 1, 1, tzinfo=UTC)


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
                # Asked for apart, so that a page of skipped firings cannot hide the long run that caused them.
                runs = [
                    run
                    for states in (["COMPLETED", "FAILED", "CRASHED"], ["CANCELLED"])
                    for run in _runs(self._client, list(names), states, "EXPECTED_START_TIME_DESC")
                ]
                for run in reversed(runs):
                    if seen is not None and run.id not in seen and run.deployment_id:
                        yield names[run.deployment_id], run
                seen = {run.id for run in runs}
            time.sleep(POLL_SECONDS)
        raise WorkError("Lost the Prefect server, so the schedules have stopped. Run `nik schedule` again.")


@contextmanager
def serving(session: Session, file: Path, entries: Sequence[Entry]) -> Iterator[Service]:
    with ExitStack() as cleanup:
        for entry in entries:
            try:
                cleanup.enter_context(session.workspace.lock(f"schedule-{digest_of(entry.name)}").acquire(timeout=0))
            except Timeout:
                raise InputError(f"Another `nik schedule` already serves {entry.name!r}. Stop it first.") from None
        session.prepare()
        client = cleanup.enter_context(get_client(sync_client=True))
        inherited = {"NIK_WORKSPACE": str(session.workspace.root), scheduled.SCHEDULER_PID: str(os.getpid())}
        cleanup.enter_context(exported(**inherited))
        runner = Runner("nik", query_seconds=POLL_SECONDS, prefetch_seconds=0, limit=None, pause_on_shutdown=False)
        tag = f"nik-{digest_of(str(file))[:8]}"
        ids = {entry.name: cast(UUID, runner.add_deployment(_deployment(entry, file, tag))) for entry in entries}
        _pause_removed(client, tag, set(ids.values()))
        for deployment_id in ids.values():
            _drop_backlog(client, deployment_id)
            _free_slot(client, deployment_id)
        thread = threading.Thread(target=copy_context().run, args=(_poll, runner), daemon=True)
        cleanup.callback(_stop, runner, thread, client, list(ids.values()))
        thread.start()
        yield Service(client, ids, thread)


def _deployment(entry: Entry, file: Path, tag: str) -> RunnerDeployment:
    parameters: dict[str, Any] = {"settings": entry.settings.model_dump(mode="json", by_alias=True, exclude_unset=True)}
    if entry.kind != "train":
        parameters["fresh"] = True  # each firing is a run of its own
    if entry.cron:
        schedule = Cron(entry.cron, timezone=entry.timezone or "UTC")
    else:
        schedule = Interval(timedelta(seconds=entry.interval or 0), anchor_date=ANCHOR, timezone="UTC")
    deployment = RunnerDeployment.from_flow(
        scheduled.FLOWS[entry.kind],
        name=entry.name,
        schedule=schedule,
        parameters=parameters,
        tags=[tag],
        description=f"Served by `nik schedule` from {file.name}.",
        # A firing that finds the last one still running is skipped. Queued, such firings would pile up without end.
        concurrency_limit=ConcurrencyLimitConfig(limit=1, collision_strategy=ConcurrencyLimitStrategy.CANCEL_NEW),
        # The settings take shorthands, such as a list of methods, that their schema does not show.
        enforce_parameter_schema=False,
        entrypoint_type=EntrypointType.MODULE_PATH,
    )
    deployment.entrypoint = f"{scheduled.__name__}.{entry.kind}_flow"
    return deployment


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


def _runs(
    client: SyncPrefectClient, ids: list[UUID], states: list[str], sort: Any = None, **more: Any
) -> list[FlowRun]:
    conditions = {"deployment_id": {"any_": ids}, "state": {"type": {"any_": states}}} | more
    return client.read_flow_runs(flow_run_filter=FlowRunFilter.model_validate(conditions), sort=sort)


def _drop_backlog(client: SyncPrefectClient, deployment_id: UUID) -> None:
    """Forget the firings that fell due while nothing served them. Runs that a person asked for stay."""
    overdue = {"expected_start_time": {"before_": datetime.now(UTC)}, "tags": {"all_": ["auto-scheduled"]}}
    while runs := _runs(client, [deployment_id], ["SCHEDULED"], **overdue):
        for run in runs:
            client.delete_flow_run(run.id)


def _free_slot(client: SyncPrefectClient, deployment_id: UUID) -> None:
    """A killed run keeps its deployment's only slot, for ever if the server that held its lease was killed too."""
    for run in _runs(client, [deployment_id], ["PENDING", "RUNNING", "CANCELLING"]):
        client.set_flow_run_state(run.id, Crashed(message="Its process was stopped."), force=True)
    if (limit := client.read_deployment(deployment_id).global_concurrency_limit) and limit.active_slots:
        client.update_global_concurrency_limit(limit.name, GlobalConcurrencyLimitUpdate(active_slots=0))


def _pause_removed(client: SyncPrefectClient, tag: str, served: set[UUID]) -> None:
    from_file = DeploymentFilter.model_validate({"tags": {"all_": [tag]}})
    for deployment in client.read_deployments(deployment_filter=from_file):
        if deployment.id not in served:
            client.pause_deployment(deployment.id)
