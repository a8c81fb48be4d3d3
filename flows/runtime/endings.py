"""Flows that show how they ended: a failure with its reason in Prefect and in MLflow, and a cancellation as one."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import partial, wraps
from pathlib import Path
from typing import Any, ParamSpec, TypeVar, cast
from uuid import UUID

import httpx
from prefect import Flow, flow, get_client, runtime
from prefect.client.schemas.actions import ArtifactCreate
from prefect.client.schemas.objects import FlowRun
from prefect.exceptions import Abort, ObjectNotFound, TerminationSignal
from prefect.states import State

from ..data.dataset import dataset_name
from ..errors import WorkError
from ..reports.tables import markdown_text
from ..reports.wording import one_line
from ..system.urls import redacted
from ..tracking.tracker import Tracker
from ..tracking.ui import runs_of_flow
from .history import CANCELLED, close_flow_run, wait_until_stored
from .recording import flow_run_tags, mlflow_link
from .server.watch import watching
from .session import HISTORY_TIMEOUT, current_workspace

Result = TypeVar("Result")
Arguments = ParamSpec("Arguments")

POLL_SECONDS = 2.0
AFTER_REASON = " — "
_PREFECTS_WORDS = re.compile(r"^Flow run encountered an exception:? (?:(?:Input|Work|_?CellsFailed)Error: )?")


def nik_flow(
    name: str, run_name: str | Callable[[], str]
) -> Callable[[Callable[Arguments, Result]], Flow[Arguments, Result]]:
    """Prefect's `flow`, whose runs stop when they are cancelled and say why they failed."""
    decorate = flow(name=name, flow_run_name=run_name, persist_result=False, on_failure=[_show_failure])

    def as_flow(function: Callable[Arguments, Result]) -> Flow[Arguments, Result]:
        # Dask's workers are sent the flow, and `_cancellable` as a decorator would hold a generator, which cannot go.
        @wraps(function)
        def run(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
            with _cancellable():
                return function(*args, **kwargs)

        return cast(Any, decorate(run))

    return as_flow


def reason_of(state: State[Any]) -> str:
    return redacted(_PREFECTS_WORDS.sub("", state.message or ""))


@contextmanager
def _cancellable() -> Iterator[None]:
    """Nothing of Prefect's stops a command's own flow, so it watches for itself.

    A deployment's run is sent SIGTERM, which Prefect takes for a crash if it comes during a write to MLflow.
    """
    run_id = UUID(runtime.flow_run.id)
    is_cancelled = partial(_is_cancelled, run_id)
    try:
        with nullcontext() if runtime.deployment.id else watching(is_cancelled, Abort, POLL_SECONDS):
            yield
    except (Abort, TerminationSignal):
        if not is_cancelled():
            raise
    else:
        if not is_cancelled():
            return
    wait_until_stored(HISTORY_TIMEOUT / 4)
    with get_client(sync_client=True) as client:
        close_flow_run(client, run_id)
    raise Abort("It was cancelled")  # unlike any error, this leaves the state as it is


def _is_cancelled(run_id: UUID) -> bool:
    with suppress(httpx.HTTPError, ObjectNotFound, RuntimeError), get_client(sync_client=True) as client:
        return client.read_flow_run(run_id).state_type in CANCELLED
    return False


def _show_failure(flow: Flow[..., Any], flow_run: FlowRun, state: State[Any]) -> None:
    """The start of its name is all that a run's page shows at first, so the reason goes there too."""
    reason = reason_of(state)
    with get_client(sync_client=True) as client:

        def show(title: str, text: str) -> None:
            client.create_artifact(
                ArtifactCreate(type="markdown", description=title, data=text, flow_run_id=flow_run.id)
            )

        client.set_flow_run_name(flow_run.id, f"{one_line(reason, 200)}{AFTER_REASON}{flow_run.name}")
        show("Why it failed", markdown_text(reason))
        if mlflow_link(client, flow_run.id) is None:
            with suppress(WorkError):  # MLflow may be what failed
                show("MLflow", f"[Open in MLflow]({_failed_run(flow.name, flow_run, reason)})")


def _failed_run(kind: str, flow_run: FlowRun, reason: str) -> str:
    """The link to a failed run in MLflow, which is made if the flow has none."""
    tracker = Tracker(current_workspace(), flow_run_tags(str(flow_run.id)))
    runs = runs_of_flow(tracker, str(flow_run.id))
    # One that is still open could not be closed, and the next command will close it.
    if failed := [run.info for run in runs if run.info.status in ("FAILED", "RUNNING")]:
        return tracker.run_url(failed[0].experiment_id, failed[0].run_id)
    settings = dict(flow_run.parameters.get("settings") or {})
    subject = Path(settings["model"]).stem if "model" in settings else dataset_name(settings.get("data") or kind)
    experiment = tracker.experiment(settings.get("experiment") or subject)
    about = "It failed before it had anything to record. The tag `error` says why."
    run_id = tracker.start_run(experiment, f"(failed) {kind}", {"level": kind, "error": reason}, description=about)
    tracker.end_run(run_id, "FAILED")
    return tracker.run_url(experiment, run_id)
