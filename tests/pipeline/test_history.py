"""What reaches Prefect's history."""

import asyncio
import uuid

import pytest
from prefect import get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.events import Event
from prefect.events.clients import AssertingEventsClient
from prefect.events.worker import EventsWorker

from nikflows.runtime.history import close_abandoned_flow_runs
from nikflows.runtime.journal import Journal
from nikflows.runtime.server.events import send_events
from nikflows.runtime.session import open_session
from tests.pipeline.helpers import ask_prefect


@pytest.fixture
def session(workspace):
    with open_session() as opened:
        opened.prepare()
        yield opened


def test_sending_events_empties_and_unbinds_prefects_worker_even_beside_an_event_loop(session):
    send_events()
    worker, name = EventsWorker.instance(AssertingEventsClient), uuid.uuid4().hex
    for _ in range(200):
        worker.send(Event(event=name, resource={"prefect.resource.id": name}))

    async def as_in_a_notebook():
        send_events()

    asyncio.run(as_in_a_notebook())
    assert [event.event for event in AssertingEventsClient.last.events] == [name] * 200
    assert EventsWorker.instance(AssertingEventsClient) is not worker
    send_events()


def test_all_tasks_of_a_killed_flow_are_closed_though_they_fill_several_pages(session, monkeypatch):
    read = SyncPrefectClient.read_task_runs
    monkeypatch.setattr(SyncPrefectClient, "read_task_runs", lambda *args, **more: read(*args, **more, limit=2))
    with get_client(sync_client=True) as client:

        def post(route, **body):
            return client.request("POST", route, json=body).json()["id"]

        run_id = post("/flow_runs/", flow_id=post("/flows/", name="killed"), state={"type": "RUNNING"})
        for number in range(5):
            post("/task_runs/", flow_run_id=run_id, task_key="left", dynamic_key=str(number))
    journal = Journal(session.workspace)
    journal.note("prefect", run_id)
    journal.close(settled=False)

    close_abandoned_flow_runs(session.workspace)
    tasks = ask_prefect(session.api_url, "task_runs", flow_runs={"id": {"any_": [run_id]}})
    assert [task["state_type"] for task in tasks] == ["CRASHED"] * 5
