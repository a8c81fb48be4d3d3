"""Versions, the champion and addresses, against a real Prefect server and MLflow database."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

import nikflows
from nikflows.tracking import model_lookup
from nikflows.tracking.model_registry import Registry
from nikflows.tracking.tracker import Tracker
from nikflows.workspace import Workspace
from tests.data.samples import customers
from tests.models.test_promotion import RELEASED_TRIAL
from tests.models.test_train import QUICK, client

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
FRAME = customers(400)


@pytest.fixture(scope="module")
def history(new_workspace, prefect_server):
    """A workspace in which the first release left version 1 of churn, and the models of four later tables."""
    root, random = new_workspace(), np.random.default_rng(0)
    tables = [
        FRAME.assign(status=random.permutation(FRAME["status"])),
        # The world changed: the old champion is now mostly wrong. There is also a new column.
        FRAME.replace({"stay": "churn", "churn": "stay"}).assign(rooms=random.integers(1, 5, 400))[
            ["rooms", *FRAME.columns]
        ],
        FRAME,
    ]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PREFECT_API_URL", prefect_server)
        models = [nikflows.train(FRAME, register="churn", workspace=root, **QUICK)]
        shutil.copy(RELEASED_TRIAL, next(root.rglob("trial.nik")))
        models += [nikflows.train(table, register="churn", workspace=root, **QUICK) for table in tables]
    return root, models


def test_the_champion_moves_only_on_a_fair_win_and_each_version_says_why(history):
    root, models = history
    assert [(model.version, model.is_champion) for model in models] == [(1, True), (2, False), (3, True), (4, False)]
    assert client(root).get_registered_model("churn").aliases == {"champion": 3}
    assert "'status'" in client(root).get_registered_model("churn").description
    reasons = ["no champion", "does not beat the baseline", "on the same rows", "columns 'rooms' are missing"]
    for model, reason in zip(models, reasons, strict=True):
        version = client(root).get_model_version("churn", str(model.version))
        assert (version.run_id, version.tags["promoted"]) == (model.run_id, str(model.is_champion).lower())
        assert reason in version.tags["verdict"]
        assert version.tags["verdict"] in version.description
        assert ("by hand" in version.description) != model.is_champion


def test_addresses_give_the_model_and_say_which_it_is(history):
    root, models = history
    table = FRAME.assign(rooms=2)
    for address, number in [
        ("models:/churn@champion", 3),
        ("models:/churn/2", 2),
        ("models:/churn/latest", 4),
        ("models:/churn@latest", 4),
        (f"models:/{client(root).get_run(models[1].run_id).outputs.model_outputs[0].model_id}", 2),
        (f"runs:/{models[0].run_id}/model", 1),
    ]:
        loaded = nikflows.load_model(address, workspace=root)
        np.testing.assert_array_equal(loaded.predict_proba(table), models[number - 1].predict_proba(table))
        assert (loaded.run_id, loaded.is_champion) == (models[number - 1].run_id, number == 3)
    assert nikflows.load_model("models:/churn@champion", root).source == "version 3 of churn, the champion"


def test_an_address_runs_no_stored_code(history, tmp_path):
    root, _ = history
    for script in root.rglob("model_code.py"):
        script.write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    assert nikflows.load_model("models:/churn/1", root).version == 1
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("address", "words"),
    [
        ("models:/chrun@champion", "The models are 'churn'"),
        ("models:/churn@best", "no alias 'best'. Its aliases: 'champion'. Its versions: 4, 3, 2, 1"),
        ("models:/churn/9", "no version '9'"),
        ("models:/churn", "needs @ALIAS or /VERSION"),
        ("models:/churn/Production", "no version 'Production'"),
        (f"models:/m-{32 * '0'}", "no logged model"),
        ("runs:/abc/model", "no run abc"),
        ("runs:/abc", "not a model's address"),
    ],
)
def test_an_unknown_address_lists_what_exists(history, address, words):
    with pytest.raises(nikflows.InputError, match=words):
        nikflows.load_model(address, history[0])


def test_an_address_makes_no_workspace(tmp_path):
    with pytest.raises(nikflows.InputError, match="no workspace"):
        nikflows.load_model("models:/churn@champion", tmp_path / "none")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "call", ["get_registered_model", "get_model_version", "get_run", "list_artifacts", "download_artifacts"]
)
def test_an_outage_is_never_taken_for_a_missing_champion(history, monkeypatch, call):
    def unavailable(*args, **kwargs):
        raise MlflowException("503 Service Unavailable", error_code=2)

    registry = Registry(Tracker(Workspace.open(history[0])), "churn")
    assert registry.trial_model(registry.champion()).info["hold_out"]
    monkeypatch.setattr(model_lookup if call.endswith("artifacts") else MlflowClient, call, unavailable)
    with pytest.raises(nikflows.WorkError, match="503"):
        registry.trial_model(registry.champion())


def test_a_model_that_is_not_promoted_is_saved_with_a_warning(nik, workspace, tmp_path):
    """The champion is judged on the latest rows, of which it saw none, under the user's metric."""
    frame = customers(500).drop(columns="status").sort_values("joined")
    frame.assign(spent=10 * frame["age"] + frame["income"] / 100)[:400].to_csv(tmp_path / "old.csv", index=False)
    noise = np.random.default_rng(0).normal(size=500) * np.where(np.arange(500) < 400, 400, 0)
    frame.assign(spent=10 * frame["age"] + frame["income"] / 100 + noise).to_csv(tmp_path / "new.csv", index=False)
    words = ("--register", "spend", "--time", "joined", "--metric", "mae", "--param", "max_layers=2")
    first = json.loads(nik("train", "old.csv", *words, "--json").stdout)
    assert (first["task"], first["metric"], first["registered"]["champion"]) == ("regression", "mae", 1)
    assert first["held_out_mae"] < first["baseline_mae"] / 4

    second = nik("train", "new.csv", *words, "--out", "m.nik")
    assert second.returncode == 0, second.stderr
    assert "Warning: Version 2 of spend was not promoted" in second.stderr
    assert "worse than the champion, with held-out MAE" in second.stderr
    assert "latest rows held out" in second.stdout
    assert nikflows.load_model(Path(tmp_path, "m.nik")).info["rows"] == 500


@pytest.mark.parametrize("slow", ["worse", "better"])
def test_of_two_workspaces_that_register_at_once_the_better_model_wins(workspace, new_workspace, monkeypatch, slow):
    """The other one trains and registers from start to end while the slow one's request for the alias is on its way."""
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{workspace}/mlflow.db")
    table = FRAME[["age", "income", "plan"]].assign(y=FRAME["age"] + FRAME["income"].rank() / 20 > 55)
    drops, models, set_champion = {"worse": ["age"], "better": []}, {}, Registry.set_champion

    def train(name):
        settings = {"method": "linear", "drop": drops.pop(name), "workspace": new_workspace()}
        models[name] = nikflows.train(table, register="shared", **settings)

    def late(registry, version):
        if drops:
            with ThreadPoolExecutor(1) as other:
                other.submit(train, *drops).result()
        set_champion(registry, version)

    monkeypatch.setattr(Registry, "set_champion", late)
    train(slow)
    assert client(workspace).get_registered_model("shared").aliases == {"champion": models["better"].version}
    assert models["better"].is_champion
    assert client(workspace).get_model_version("shared", "1").tags["promoted"] == str(slow == "better").lower()
