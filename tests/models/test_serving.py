"""`mlflow models serve` on loopback, with real requests."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from importlib.metadata import packages_distributions, requires
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import pytest
from mlflow import MlflowClient, pyfunc
from mlflow.models import Model

import nikflows
from tests.data.samples import customers


def with_rooms(frame):
    return frame.assign(rooms=np.resize(["1", "2", "more"], len(frame)))[["rooms", *frame.columns]]


NEW = with_rooms(customers(20, seed=1)).drop(columns="status").astype({"joined": str})


@pytest.fixture(scope="module")
def served(new_workspace, prefect_server, tmp_path_factory):
    """The fitted model, a client of its server, and its folder in MLflow."""
    workspace, folder = new_workspace(), tmp_path_factory.mktemp("serving")
    with pytest.MonkeyPatch.context() as patch, pytest.warns(UserWarning, match="id"):  # noqa: PT031
        patch.setenv("PREFECT_API_URL", prefect_server)
        model = nikflows.train(
            with_rooms(customers(200)),
            workspace=workspace,
            register="churn",
            cost={"churn": 1000},
            params={"max_layers": 2},
        )
    uri = f"sqlite:///{workspace}/mlflow.db"
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    environment = {"MLFLOW_TRACKING_URI": uri, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    command = [
        "models",
        "serve",
        "-m",
        "models:/churn@champion",
        "--env-manager",
        "local",
        "-h",
        "127.0.0.1",
        "-p",
        str(port),
    ]
    with (folder / "log").open("w") as log:
        server = subprocess.Popen(
            [sys.executable, "-m", "mlflow", *command],
            cwd=folder,
            env=os.environ | environment,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    try:
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120, trust_env=False) as http:
            deadline = time.monotonic() + 300
            while not _answers(http):
                assert server.poll() is None, (folder / "log").read_text()
                assert time.monotonic() < deadline
                time.sleep(0.2)
            yield (
                model,
                http,
                Path(MlflowClient(uri, uri).get_model_version("churn", "1").source.removeprefix("file://")),
            )
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def _answers(http):
    try:
        return http.get("/ping").is_success
    except httpx.TransportError:
        return False


def ask(http, **request):
    response = http.post("/invocations", **request)
    assert response.status_code == 200, response.text
    return pd.DataFrame(response.json()["predictions"])


def assert_same(answer, model, frame):
    assert answer["prediction"].tolist() == model.predict(frame).tolist()
    np.testing.assert_array_equal(answer.iloc[:, 1:], model.predict_proba(frame))


def test_the_server_predicts_exactly_what_the_fitted_model_did(served):
    model, http, _ = served
    shuffled = NEW[NEW.columns[::-1]]
    assert_same(ask(http, json={"dataframe_records": shuffled.to_dict("records")}), model, NEW)
    for columns in (NEW, NEW.astype(str)):
        assert_same(ask(http, json={"inputs": columns.to_dict("list")}), model, NEW)
    assert_same(ask(http, json={"dataframe_split": shuffled.to_dict("split", index=False)}), model, NEW)


@pytest.mark.filterwarnings("ignore:Categories that were rare")
def test_nulls_unseen_categories_and_values_of_another_json_type(served):
    model, http, _ = served
    row = NEW.iloc[:1].to_dict("records")[0]
    empty = dict.fromkeys(row)
    for records in ([empty], [row, empty], [row | {"city": "Oslo", "income": 5, "rooms": 2}, row | {"rooms": None}]):
        assert_same(ask(http, json={"dataframe_records": records}), model, pd.DataFrame(records))
    answer = ask(http, json={"dataframe_records": [row | {"active": "false"}]})
    assert_same(answer, model, pd.DataFrame([row | {"active": False}]))


def test_empty_text_is_an_empty_cell_and_csv_is_taken(served):
    model, http, _ = served
    blank = NEW.astype(object).assign(income=["", *NEW["income"][1:]], city="", age="")
    expected = NEW.assign(income=[None, *NEW["income"][1:]], city=None, age=None)
    assert_same(ask(http, json={"dataframe_records": blank.to_dict("records")}), model, expected)
    assert_same(ask(http, content=blank.to_csv(index=False), headers={"Content-Type": "text/csv"}), model, expected)


def test_the_decision_rule_and_coverage_are_served(served):
    model, http, _ = served
    request = {"dataframe_records": NEW.to_dict("records")}
    answer = ask(http, json=request | {"params": {"coverage": 0.9}})
    assert answer["plausible"].tolist() == model.predict_table(NEW, coverage=0.9)["plausible"].tolist()
    cheapest = (answer.filter(like="probability_") * [1000, 1, 1]).idxmax(axis=1).str.removeprefix("probability_")
    assert answer["prediction"].tolist() == cheapest.tolist()
    assert (answer["prediction"][answer["probability_churn"] < 0.3] == "churn").any()
    refused = http.post("/invocations", json=request | {"params": {"coverage": 90}})
    assert (refused.status_code, "between 0 and 1" in refused.text) == (400, True)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_in_process_it_takes_ordinary_frames_and_predicts_a_number(workspace, monkeypatch):
    model = nikflows.train(customers(200), label="income", params={"max_layers": 2})
    monkeypatch.setattr(sys, "path", list(sys.path))  # MLflow puts the model's own copy of nik first
    loaded = pyfunc.load_model(str(next(workspace.rglob("MLmodel")).parent))
    rows = customers(5, seed=1)
    for frame in (rows.astype({"age": float}), rows.astype({"city": "category"}), rows.assign(city=np.nan)):
        answer = loaded.predict(frame, params={"coverage": 0.8})
        pd.testing.assert_frame_equal(
            answer, model.predict_table(frame, coverage=0.8)[["prediction", "lower", "upper"]]
        )
    assert list(loaded.predict(rows)) == ["prediction"]


def test_a_bad_request_names_its_column(served):
    _, http, _ = served
    for frame in (NEW.drop(columns="age"), NEW.assign(age="old")):
        response = http.post("/invocations", json={"dataframe_records": frame.to_dict("records")})
        assert response.status_code == 400
        assert "'age'" in response.text


def test_its_own_code_needs_none_of_niks_other_requirements(served):
    _, _, folder = served
    pinned = {line.partition("==")[0] for line in (folder / "requirements.txt").read_text().splitlines()}
    others = {re.match(r"[\w-]+", line)[0].lower() for line in requires("nik")} - pinned
    others -= {"cloudpickle", "joblib"}  # scikit-learn brings them
    absent = [module for module, sources in packages_distributions().items() if sources[0].lower() in others]
    script = (
        f"import sys; sys.modules.update(dict.fromkeys({absent})); import nikflows; "
        f"nikflows.load_model('../artifacts/model.nik').predict_table(__import__('pandas').DataFrame({NEW.to_dict()}))"
    )
    result = subprocess.run([sys.executable, "-B", "-c", script], cwd=folder / "code", capture_output=True, text=True)
    assert "prefect" in absent
    assert result.returncode == 0, result.stderr


def test_the_logged_model_has_a_signature_a_working_example_its_own_code_and_no_pickle(served):
    model, http, folder = served
    signature = Model.load(folder).signature
    assert signature.inputs.input_names() == model.features
    assert signature.outputs.input_names() == ["prediction", *(f"probability_{name}" for name in model.classes)]
    assert len(ask(http, json=json.loads((folder / "serving_input_example.json").read_text()))) == 3
    assert (folder / "code" / "nikflows" / "models" / "file.py").is_file()
    assert "nik" not in (folder / "requirements.txt").read_text()
    assert not list(folder.rglob("*.pkl"))
