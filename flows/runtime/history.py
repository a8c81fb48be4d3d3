"""Keep Prefect's history whole: wait until it is stored, and close what dead processes left running."""

import time
from collections.abc import Callable
from typing import Any, TypeVar
from uuid import UUID

from prefect import get_client, task
from prefect.cache_policies import NO_CACHE
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import TaskRunFilter, TaskRunFilterId
from prefect.client.schemas.objects import StateType
from prefect.context import FlowRunContext
from prefect.exceptions import ObjectNotFound
from prefect.states import Cancelled, Crashed

from ..workspace import Workspace
from .journal import abandoned_runs
from .server.events import send_events

Item = TypeVar("Item")

UNFINISHED = [StateType.PENDING, StateType.RUNNING, StateType.SCHEDULED, StateType.CANCELLING]
CANCELLED = [StateType.CANCELLING, StateType.CANCELLED]


@task(name="end-of-history", cache_policy=NO_CACHE, persist_result=False)
def _marker() -> None:
    """The server stores task events in order, so once this one is stored, all before it are."""


def all_pages(read: Callable[..., list[Item]], **filters: Any) -> list[Item]:
    """All that one of the client's `read_` calls finds. The server decides how long a page is."""
    found: list[Item] = []
    while page := read(**filters, offset=len(found)):
        found += page
    return found


def wait_until_stored(timeout: float) -> bool:
    """Task states travel as events, which the server writes in batches. Stopping it too soon would lose them."""
    deadline = time.monotonic() + timeout
    marker_id = _marker(return_state=True).state_details.task_run_id
    assert marker_id is not None
    send_events(timeout)
    with get_client(sync_client=True) as client:
        while time.monotonic() < deadline:
            found = client.read_task_runs(task_run_filter=TaskRunFilter(id=TaskRunFilterId(any_=[marker_id])))
            if found and found[0].state_type == StateType.COMPLETED:
                client.request("DELETE", "/task_runs/{id}", path_params={"id": marker_id})
                return True
            time.sleep(0.1)
    return False


def close_abandoned_flow_runs(workspace: Workspace, patience: float = 0.0) -> None:
    """`patience` is how long to wait for the last events of a command that was killed a moment ago."""
    with abandoned_runs(workspace, "prefect") as ids, get_client(sync_client=True) as client:
        if ids and patience:
            wait_until_stored(patience)
        for run_id in list(ids):
            try:
                close_flow_run(client, UUID(run_id))
            except ObjectNotFound:
                continue  # It lives on another server, which a later command may use.
            except ValueError:
                pass  # The line was cut short.
            ids.remove(run_id)


def close_flow_run(client: SyncPrefectClient, run_id: UUID) -> None:
    """End a run whose work has stopped, with its tasks: as cancelled if that was asked for, or else as crashed."""
    found = client.read_flow_run(run_id).state_type
    ending = Cancelled if found in CANCELLED else Crashed
    if found in UNFINISHED:
        client.set_flow_run_state(run_id, ending(message="Its process was stopped."), force=True)
    _close_tasks(client, run_id, is_cancelled=found in CANCELLED)


def close_lost_tasks(timeout: float = 60.0) -> None:
    """Close the tasks that this flow had on workers that died. Call it when none of its tasks is running."""
    if (context := FlowRunContext.get()) and context.flow_run and wait_until_stored(timeout):
        with get_client(sync_client=True) as client:
            _close_tasks(client, context.flow_run.id)


def _close_tasks(client: SyncPrefectClient, flow_run_id: UUID, *, is_cancelled: bool = False) -> None:
    # A task takes the signal that cancels its flow for a crash.
    states, ending = ([*UNFINISHED, StateType.CRASHED], Cancelled) if is_cancelled else (UNFINISHED, Crashed)
    conditions = {"flow_run_id": {"any_": [flow_run_id]}, "state": {"type": {"any_": states}}}
    for task_run in all_pages(client.read_task_runs, task_run_filter=TaskRunFilter.model_validate(conditions)):
        client.set_task_run_state(task_run.id, ending(message="Its process was stopped."), force=True)
