"""MLflow tracking from inside a flow, with the two systems linked to each other."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from uuid import UUID

from prefect.artifacts import create_link_artifact, create_markdown_artifact
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import ArtifactFilter
from prefect.context import FlowRunContext
from prefect.settings import get_current_settings

from ..system.urls import without_credentials
from ..tracking.tracker import Tracker
from .history import close_abandoned_flow_runs
from .journal import Journal, close_abandoned_runs, mlflow_kind
from .session import current_workspace


@contextmanager
def flow_tracker() -> Iterator[Tracker]:
    """A tracker whose runs link to this flow run, and are closed however the flow ends.

    If the process is killed, the next flow in the workspace closes them.
    """
    workspace = current_workspace()
    close_abandoned_flow_runs(workspace)
    journal = Journal(workspace)
    settled = False
    try:
        tags = {}
        if (context := FlowRunContext.get()) and context.flow_run:
            run_id = str(context.flow_run.id)
            journal.note("prefect", run_id)
            tags = flow_run_tags(run_id)
        with Tracker(workspace, tags=tags, on_open=partial(journal.note, mlflow_kind(workspace))) as tracker:
            close_abandoned_runs(tracker)
            yield tracker
        settled = True
    finally:
        journal.close(settled=settled)


def flow_run_tags(flow_run_id: str) -> dict[str, str]:
    return {"prefect.flow_run_id": flow_run_id, "prefect.url": flow_run_url(flow_run_id)}


def flow_run_url(flow_run_id: str) -> str:
    return f"{without_credentials(get_current_settings().ui_url or '')}/runs/flow-run/{flow_run_id}"


def show_in_prefect(markdown: str, mlflow_url: str) -> None:
    """Put a result on the flow run's page, with a link back to MLflow."""
    create_markdown_artifact(f"{markdown}\n\n[Open in MLflow]({mlflow_url})\n", description="Results")
    create_link_artifact(mlflow_url, link_text="Open in MLflow", description="MLflow")


def mlflow_link(client: SyncPrefectClient, flow_run_id: UUID) -> str | None:
    """The one that the flow run has left on its page."""
    artifacts = client.read_artifacts(
        artifact_filter=ArtifactFilter.model_validate({"flow_run_id": {"any_": [flow_run_id]}})
    )
    links = (re.fullmatch(r"\[Open in MLflow\]\((.+)\)", str(artifact.data)) for artifact in artifacts)
    return next((link[1] for link in links if link), None)
