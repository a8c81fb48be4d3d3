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
from datetime import date
from importlib.metadata import packages_distributions, requires
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st
from mlflow import MlflowClient, pyfunc
from mlflow.models import Model

import nikflows
from nikflows.cli.app import run
from nikflows.models.requests import answer, example_request
from tests.data.samples import customers
from tests.models.conftest import fitted

REGIONS = ["EU", "NA", "APAC"]
TARIFFS = [900_000_000_000_000_001 + n for n in range(4)]


def with_codes(frame):
    """With levels that MLflow's own parsers would lose. The label depends on each."""
    random, rows = np.random.default_rng(0), len(frame)
    codes = {"rooms": random.choice(["1", "2", "more", "None"], rows), "region": random.choice(REGIONS, rows)}
    frame = frame.assign(**codes, tariff=random.choice(TARIFFS, rows))[[*codes, "tariff", *frame.columns]]
    is_odd = (frame["rooms"] == "None") | (frame["region"] == "NA") | (frame["tariff"] == TARIFFS[1])
    return frame.assign(status=frame["status"].mask(is_odd & (random.random(rows) < 0.5), "pause"))


TRAINING = with_codes(customers(200))
NEW = with_codes(customers(15, seed=1)).drop(columns="status").astype({"joined": str})


@pytest.fixture(scope="module")
def served(new_workspace, prefect_server, tmp_path_factory):
    """The fitted model, a client of its server, and its folder in MLflow."""
    workspace, folder = new_workspace(), tmp_path_factory.mktemp("serving")
    with pytest.MonkeyPatch.context() as patch, pytest.warns(UserWarning, match="id"):  # noqa: PT031
        patch.setenv("PREFECT_API_URL", prefect_server)
        model = nikflows.train(
            TRAINING,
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
        assert_same(ask(http, json={"dataframe_records": records}), model, pd.DataFrame(records, dtype=object))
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
def test_in_process_it_takes_ordinary_frames_and_predicts_a_number(workspace):
    model = nikflows.train(customers(200), label="income", params={"max_layers": 2})
    loaded = pyfunc.load_model(str(next(workspace.rglob("MLmodel")).parent))
    rows = customers(5, seed=1)
    for frame in (rows.astype({"age": float}), rows.astype({"city": "category"}), rows.assign(city=np.nan)):
        answer = loaded.predict(frame, params={"coverage": 0.8})
        pd.testing.assert_frame_equal(
            answer, model.predict_table(frame, coverage=0.8)[["prediction", "lower", "upper"]]
        )
    assert list(loaded.predict(rows)) == ["prediction"]
    answer = loaded.predict(rows, params={"quantiles": [0.25, 0.5]})
    pd.testing.assert_frame_equal(answer, model.predict_table(rows, quantiles=[0.25, 0.5]).loc[:, "prediction":])


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_one_row_with_an_embedding_is_one_row():
    vectors = np.random.default_rng(0).normal(size=(60, 4)).round(3)
    table = pd.DataFrame({"embedding": vectors.tolist(), "y": np.where(vectors[:, 0] > 0, 7, 10)})
    model = fitted(table, "ws")
    assert answer(model, table[["embedding"]][:1])["prediction"].tolist() == model.predict(table)[:1].tolist()
    assert len(answer(model, example_request(model))) == 3


def test_long_codes_that_came_as_floats_are_refused(served):
    with pytest.raises(nikflows.InputError, match="'tariff' came as floats"):
        served[0].predict(NEW.astype({"tariff": float}))


def test_a_bad_request_names_its_column(served):
    _, http, _ = served
    for frame in (NEW.drop(columns="age"), NEW.assign(age="old")):
        response = http.post("/invocations", json={"dataframe_records": frame.to_dict("records")})
        assert response.status_code == 400
        assert "'age'" in response.text


def test_loading_it_changes_nothing_else_and_needs_only_its_requirements(served, tmp_path):
    model, _, folder = served
    pinned = {line.partition("==")[0] for line in (folder / "requirements.txt").read_text().splitlines()}
    others = {re.match(r"[\w-]+", line)[0].lower() for line in requires("nik")} - pinned
    others -= {"cloudpickle", "joblib", "requests"}  # scikit-learn and MLflow bring them
    absent = [module for module, sources in packages_distributions().items() if sources[0].lower() in others]
    script = f"""
import json, os, sys
sys.modules.update(dict.fromkeys({absent}))
import mlflow.pyfunc, pandas
def state():
    return list(sys.path), dict(vars(mlflow.types.Schema)), {{k: v for k, v in os.environ.items() if "MLFLOW" in k}}
before = state()
answer = mlflow.pyfunc.load_model({str(folder)!r}).predict(pandas.DataFrame({NEW.to_dict()}))
assert state() == before
assert not {{"nikcore", "nikflows"}} & set(sys.modules)
print(json.dumps(answer["prediction"].tolist()))
"""
    result = subprocess.run([sys.executable, "-B", "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert "prefect" in absent
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout) == model.predict(NEW).tolist()


def test_the_logged_model_has_a_signature_a_made_up_example_and_no_pickle(served):
    model, http, folder = served
    signature = Model.load(folder).signature
    assert signature.inputs.input_names() == model.features
    assert signature.outputs.input_names() == ["prediction", *(f"probability_{name}" for name in model.classes)]
    example = json.loads((folder / "serving_input_example.json").read_text())
    assert len(ask(http, json=example)) == 3
    shown = pd.DataFrame(**example["dataframe_split"])
    for name in ("income", "city", "rooms", "tariff"):
        assert not set(shown[name]) & set(TRAINING[name])
    assert "nik" not in (folder / "requirements.txt").read_text()
    assert not list(folder.rglob("*.pkl"))


CELLS = {
    "rooms": st.sampled_from(["1", "2", "more", 2, "None", "NA", "null"]),
    "region": st.sampled_from(REGIONS),
    "tariff": st.sampled_from(TARIFFS),
    "age": st.integers(-5, 120),
    "income": st.floats(-1e6, 1e6).map(lambda x: round(x, 2)),
    "joined": st.dates(date(1990, 1, 1), date(2040, 1, 1)).map(str),
    "active": st.booleans() | st.sampled_from(["yes", "FALSE"]),
    "city": st.sampled_from([*NEW["city"].unique(), "None", 'a, "b"']),
    "plan": st.sampled_from([*NEW["plan"].unique(), " Basic "]),
}


@settings(max_examples=15, deadline=None, derandomize=True, database=None)
@given(rows=st.lists(st.fixed_dictionaries({k: v | st.none() for k, v in CELLS.items()}), min_size=1, max_size=4))
@example(
    rows=[NEW.iloc[0].to_dict() | {"region": "NA", "rooms": "None", "tariff": code} for code in (TARIFFS[1], None)]
)
def test_the_served_model_equals_nik_predict(served, tmp_path_factory, rows):
    model, http, _ = served
    assume(all(any(cell is not None for cell in row.values()) for row in rows))
    folder, cells = tmp_path_factory.mktemp("request"), pd.DataFrame(rows, dtype=object)
    model.save(folder / "m")
    cells.to_csv(folder / "in.csv", index=False)
    assert run(["predict", str(folder / "m"), str(folder / "in.csv"), "--out", str(folder / "out.csv")]) == 0
    expected = pd.read_csv(folder / "out.csv").loc[:, "prediction":]
    for request in (
        {"content": (folder / "in.csv").read_bytes(), "headers": {"Content-Type": "text/csv"}},
        {"json": {"dataframe_records": rows}},
        {"json": {"dataframe_split": cells.to_dict("split", index=False)}},
        {"json": {"inputs": cells.to_dict("list")}},
    ):
        pd.testing.assert_frame_equal(ask(http, **request), expected, atol=1e-5)
