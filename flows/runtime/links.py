"""The links that MLflow's runs and Prefect's runs hold to each other, mended when either has moved to another port."""

import re
from uuid import UUID

from prefect import get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import ArtifactUpdate
from prefect.client.schemas.sorting import ArtifactSort
from prefect.exceptions import ObjectNotFound

from ..tracking.tracker import Tracker
from ..tracking.ui import relink, run_tags
from .history import all_pages
from .recording import flow_run_url

_LOCAL_LINK = re.compile(r"\[Open in MLflow\]\((?P<server>http://127\.0\.0\.1:\d+)/#/\S*?(?P<run>[0-9a-f]{32}|\))")


def mend_links(tracker: Tracker, *, own_prefect: bool) -> None:
    """A Prefect server of the user's may serve other workspaces too. Their links are left alone."""
    runs = run_tags(tracker)
    links = {(tags["prefect.flow_run_id"], tags["prefect.url"]) for tags in runs.values() if "prefect.url" in tags}
    with get_client(sync_client=True) as client:
        for flow_run_id, url in links:
            is_stale = url.startswith("http://127.0.0.1:") and url != flow_run_url(flow_run_id)
            if is_stale and _has_flow_run(client, flow_run_id):
                relink(tracker, flow_run_id, flow_run_url(flow_run_id))
        for artifact in all_pages(client.read_artifacts, sort=ArtifactSort.ID_DESC):
            link = _LOCAL_LINK.search(artifact.data) if isinstance(artifact.data, str) else None
            if link and link["server"] != tracker.store.ui_url and (own_prefect or link["run"] in runs):
                mended = str(artifact.data).replace(f"({link['server']}/#/", f"({tracker.store.ui_url}/#/")
                client.update_artifact(artifact.id, ArtifactUpdate(data=mended))


def _has_flow_run(client: SyncPrefectClient, flow_run_id: str) -> bool:
    try:
        return bool(client.read_flow_run(UUID(flow_run_id)))
    except ObjectNotFound:
        return False
