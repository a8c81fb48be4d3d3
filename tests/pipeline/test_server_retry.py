"""The workspace's Prefect server, while something else writes to its database."""

import asyncio
import sqlite3
import threading
import uuid
from contextlib import closing

import httpx
import pytest

from nikflows.runtime.server.busy_database import RetryWhenBusy


def test_a_run_started_while_the_database_is_busy_is_created_once(prefect_server, prefect_workspace):
    with httpx.Client(base_url=prefect_server, timeout=60) as api:

        def post(route, **body):
            return api.post(route, json=body).raise_for_status().json()

        flow = post("/flows/", name=uuid.uuid4().hex)
        deployment = post("/deployments/", name="busy", flow_id=flow["id"])
        writer = sqlite3.connect(prefect_workspace.prefect_db, timeout=60, check_same_thread=False)
        with closing(writer):
            writer.execute("BEGIN IMMEDIATE")
            release = threading.Timer(1, writer.rollback)
            release.start()
            try:
                run = post(f"/deployments/{deployment['id']}/create_flow_run", parameters={"folds": 2})
            finally:
                release.join()
        stored = post("/flow_runs/filter", flows={"id": {"any_": [flow["id"]]}})
    assert [(each["id"], each["parameters"]) for each in stored] == [(run["id"], {"folds": 2})]


def echo_through(statuses, patience):
    """Post a body in two parts to an app that echoes it with each status in turn, and fails as Starlette does."""

    async def app(scope, receive, send):
        status, body, more = statuses.pop(0), b"", True
        while more:
            message = await receive()
            body, more = body + message["body"], message["more_body"]
        await send({"type": "http.response.start", "status": status})
        await send({"type": "http.response.body", "body": body})
        if status == 500:
            raise RuntimeError("a fault of the server")

    async def parts():
        yield b"one "
        yield b"two"

    async def post():
        async with httpx.AsyncClient(transport=httpx.ASGITransport(RetryWhenBusy(app, patience))) as client:
            return await client.post("http://127.0.0.1/", content=parts())

    response = asyncio.run(post())
    return response.status_code, response.text


@pytest.mark.parametrize(
    ("statuses", "patience", "answer"), [([503, 503, 201], 60, 201), ([404, 201], 60, 404), ([503, 201], 0, 503)]
)
def test_only_a_503_is_repeated_and_only_for_a_while(statuses, patience, answer):
    assert echo_through(statuses, patience) == (answer, "one two")


def test_other_faults_still_reach_the_log():
    with pytest.raises(RuntimeError, match="a fault of the server"):
        echo_through([503, 500], 60)
