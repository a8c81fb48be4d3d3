"""How a flow that fails or is cancelled looks in Prefect and in MLflow."""

import os
import signal
import time
from uuid import UUID

import pytest
from prefect import get_client, runtime
from prefect.states import Cancelling

from nikflows.errors import InputError, WorkError
from nikflows.pipelines.predict.flow import predict_flow
from nikflows.runtime import endings
from nikflows.runtime.session import open_session
from nikflows.runtime.tasks import run_task
from nikflows.settings.predict import PredictSettings
from tests.pipeline.helpers import ask_prefect, mlflow_client, of_flow_run, runs, write_blobs


def test_scoring_that_fails_before_it_has_a_model_says_why_in_both(workspace, tmp_path, prefect_server):
    data, out = str(write_blobs(tmp_path / "new.csv")), str(tmp_path / "out.csv")
    settings = PredictSettings(model="models:/gone@champion", data=data, out=out, experiment="daily")
    with open_session() as session, pytest.raises(InputError) as failure:
        session.run(predict_flow, settings)

    (run,) = runs(workspace, "predict")
    assert (run.info.status, run.data.tags["error"]) == ("FAILED", str(failure.value))
    assert mlflow_client(workspace).get_experiment(run.info.experiment_id).name == "daily"
    (flow_run,) = ask_prefect(prefect_server, "flow_runs", **of_flow_run(run))
    assert "There is no registered model 'gone'" in flow_run["name"]
    shown = {each["description"]: each["data"] for each in ask_prefect(prefect_server, "artifacts", **of_flow_run(run))}
    assert "There is no registered model 'gone'" in shown["Why it failed"]
    assert run.info.run_id in shown["MLflow"]


@pytest.mark.parametrize("then", ["goes on", "ends", "gets SIGTERM"])
def test_a_run_that_is_cancelled_stops_and_never_counts_as_crashed(workspace, prefect_server, monkeypatch, then):
    monkeypatch.setattr(endings, "POLL_SECONDS", 0.1 if then == "goes on" else 100)
    ids, reached = [], []

    def work():
        ids.append(UUID(runtime.flow_run.id))
        with get_client(sync_client=True) as client:
            client.set_flow_run_state(ids[0], Cancelling())
        if then == "gets SIGTERM":
            os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(0 if then == "ends" else 120)
        reached.append(True)

    @endings.nik_flow("cancelled", "cancelled")
    def flow():
        run_task("work", "slowly", work)

    with open_session() as session:
        with pytest.raises(WorkError, match="cancelled in Prefect"):
            session.run(flow)
        with get_client(sync_client=True) as client:
            states = [state.name for state in client.read_flow_run_states(ids[0])]
    assert states[-3:] == ["Running", "Cancelling", "Cancelled"]
    assert bool(reached) == (then == "ends")
    (task,) = ask_prefect(prefect_server, "task_runs", flow_runs={"id": {"any_": [str(ids[0])]}})
    assert task["state_type"] == ("COMPLETED" if reached else "CANCELLED")
