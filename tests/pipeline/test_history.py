"""What reaches Prefect's history."""

import asyncio
import uuid

import pytest
from prefect.events import Event
from prefect.events.clients import AssertingEventsClient
from prefect.events.worker import EventsWorker

from nikflows.runtime.events import send_events
from nikflows.runtime.session import open_session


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
