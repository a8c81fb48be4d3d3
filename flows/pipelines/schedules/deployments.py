"""A schedule file's entries as Prefect deployments, and handing them to a team's work pool."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, cast
from uuid import UUID

import httpx
from filelock import Timeout
from prefect import get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import DeploymentFilter
from prefect.client.schemas.objects import ConcurrencyLimitConfig, ConcurrencyLimitStrategy
from prefect.deployments.runner import DeploymentApplyError, RunnerDeployment
from prefect.schedules import Cron, Interval
from prefect.types.entrypoint import EntrypointType

from ...data.catalog.named import data_folder
from ...data.text import names
from ...errors import InputError, WorkError
from ...runtime.checkpoints import digest_of
from ...runtime.history import all_pages
from ...runtime.session import Session
from ...system.urls import without_credentials
from ...tracking.address import own_stores
from ...workspace import Workspace
from .. import scheduled
from .entries import Entry
from .form import complete_form

# A fixed start keeps an interval's beat across restarts.
ANCHOR = datetime(2020, 1, 1, tzinfo=UTC)


def deployment_of(entry: Entry, file: Path, **placement: Any) -> RunnerDeployment:
    parameters: dict[str, Any] = {"settings": entry.settings.model_dump(mode="json", by_alias=True, exclude_unset=True)}
    if entry.kind in ("compare", "sweep"):
        parameters["fresh"] = True  # each firing is a run of its own
    if entry.kind == "predict":
        parameters["timezone"] = entry.timezone or "UTC"
    if entry.cron:
        schedule = Cron(entry.cron, timezone=entry.timezone or "UTC")
    else:
        schedule = Interval(timedelta(seconds=entry.interval or 0), anchor_date=ANCHOR, timezone="UTC")
    deployment = RunnerDeployment.from_flow(
        getattr(scheduled, f"{entry.kind}_flow"),
        name=entry.name,
        schedule=schedule,
        paused=False,
        parameters=parameters,
        tags=[_tag(file)],
        description=f"Made by `nik schedule` from {file.name}.",
        # A firing that finds the last one still running is skipped. Queued, such firings would pile up without end.
        concurrency_limit=ConcurrencyLimitConfig(limit=1, collision_strategy=ConcurrencyLimitStrategy.CANCEL_NEW),
        # The settings take shorthands, such as a list of methods, that their schema does not show.
        enforce_parameter_schema=False,
        entrypoint_type=EntrypointType.MODULE_PATH,
        **placement,
    )
    deployment.entrypoint = f"{scheduled.__name__}.{entry.kind}_flow"
    return deployment


def places(workspace: Workspace) -> dict[str, str]:
    """Where runs and named sets are kept, by variable. A run starts in another folder, so every path is in full."""
    data = {"NIK_DATA_DIR": str(data_folder().absolute())} if os.environ.get("NIK_DATA_DIR") else {}
    return {"NIK_WORKSPACE": str(workspace.root), **data, **own_stores()}


def deploy(session: Session, file: Path, entries: Sequence[Entry], pool: str) -> dict[str, UUID]:
    """Create or update each entry's deployment in that pool. Returns their ids, by name."""
    session.prepare()
    # An address with a password stays out of the deployment, which the whole team can read.
    environment = {name: at for name, at in places(session.workspace).items() if at == without_credentials(at)}
    placement = {"work_pool_name": pool, "job_variables": {"env": environment}}
    try:
        with claimed(session.workspace, entries), get_client(sync_client=True) as client:
            if pool not in (pools := [found.name for found in all_pages(client.read_work_pools)]):
                known = f"The pools are {names(sorted(pools), 30)}. " if pools else ""
                raise InputError(
                    f"There is no work pool {pool!r} on {without_credentials(session.api_url)}. {known}"
                    "Make one with: prefect work-pool create NAME --type process"
                )
            ids = {entry.name: cast(UUID, deployment_of(entry, file, **placement).apply()) for entry in entries}
            for deployment_id in ids.values():
                complete_form(client, deployment_id)
            pause_removed(client, file, set(ids.values()))
            return ids
    except (DeploymentApplyError, httpx.HTTPError) as error:
        reason = without_credentials(str(error)).partition("\n")[0]
        raise WorkError(f"Prefect did not take the deployments: {reason}. Mend that, and run this again.") from error


@contextmanager
def claimed(workspace: Workspace, entries: Sequence[Entry]) -> Iterator[None]:
    with ExitStack() as locks:
        for entry in entries:
            try:
                locks.enter_context(workspace.lock(f"schedule-{digest_of(entry.name)}").acquire(timeout=0))
            except Timeout:
                raise InputError(f"Another `nik schedule` already serves {entry.name!r}. Stop it first.") from None
        yield


def pause_removed(client: SyncPrefectClient, file: Path, kept: set[UUID]) -> None:
    from_file = DeploymentFilter.model_validate({"tags": {"all_": [_tag(file)]}})
    for deployment in all_pages(client.read_deployments, deployment_filter=from_file):
        if deployment.id not in kept:
            client.pause_deployment(deployment.id)


def _tag(file: Path) -> str:
    return f"nik-{digest_of(str(file))[:8]}"
