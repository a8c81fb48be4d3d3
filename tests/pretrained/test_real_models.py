"""The real encoders, which need the extra and the hub: `make test-encoders`."""

import base64
import json
import os
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import product

import mlflow
import numpy as np
import pandas as pd
import pytest
import torch
from huggingface_hub.constants import HF_HOME
from sentence_transformers import SentenceTransformer

from nikcore import WhitenedNetwork
from nikflows.data.embeddings.embed import embed
from nikflows.data.embeddings.pins import pin_encoder, pinned_files
from nikflows.data.picture import Picture
from nikflows.errors import InputError
from tests.models.conftest import fitted
from tests.pictures import class_folders

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
SEEN = {"animal": "dog cat horse cow sheep goat pig rabbit", "vehicle": "car truck bus van train tram boat bicycle"}
FRAMES = ("Yesterday we saw a {}", "There is a {} near the house", "My neighbour has a new {}", "Look at that {}")
TRAINING = pd.DataFrame(
    [(frame.format(word), kind) for kind, words in SEEN.items() for word, frame in product(words.split(), FRAMES)],
    columns=["note", "kind"],
)


@pytest.fixture(autouse=True)
def keep_the_hubs_cache(own_cache, monkeypatch):
    monkeypatch.setenv("HF_HOME", HF_HOME)


@pytest.fixture
def folder(tmp_path):
    for name, path in pinned_files(pin_encoder(ENGLISH)).items():
        (tmp_path / "encoder" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, tmp_path / "encoder" / name)
    return tmp_path / "encoder"


def test_embeddings_are_the_librarys_own():
    texts = ["A short one", "A longer text, with more words in it than the first", "A short one"]
    np.testing.assert_allclose(
        embed(pin_encoder(ENGLISH), texts), SentenceTransformer(ENGLISH).encode(texts), atol=1e-5
    )


def test_words_that_training_never_saw_are_understood_by_the_command_and_the_served_model(nik, workspace, tmp_path):
    TRAINING.to_csv(tmp_path / "t.csv", index=False)
    new = pd.DataFrame({"note": [FRAMES[0].format(word) for word in ("donkey", "puppy", "lorry", "taxi")]})
    new.to_csv(tmp_path / "new.csv", index=False)
    trained = nik("train", "t.csv", "--encoder", ENGLISH, "--out", "m.nik", "--json")
    assert trained.returncode == 0, trained.stderr
    assert nik("predict", "m.nik", "new.csv", "--out", "out.csv").returncode == 0
    table = pd.read_csv(tmp_path / "out.csv")
    assert table["prediction"].tolist() == ["animal", "animal", "vehicle", "vehicle"]
    assert (tmp_path / "m.nik").stat().st_size < 5 * 2**20

    mlflow.set_tracking_uri(f"sqlite:///{workspace / 'mlflow.db'}")
    served = mlflow.pyfunc.load_model(json.loads(trained.stdout)["model_uri"]).predict(new)
    np.testing.assert_allclose(served["probability_animal"], table["probability_animal"], atol=1e-4)


def test_a_model_trained_in_english_reads_other_languages():
    new = pd.DataFrame(
        {"note": ["Gestern sahen wir einen Hund", "看那只猫", "Mi vecino tiene un coche", "Вот автобус"]}
    )
    model = fitted(TRAINING, encoder=MULTILINGUAL, params={"max_layers": WhitenedNetwork().max_layers})
    assert model.predict(new).tolist() == ["animal", "animal", "vehicle", "vehicle"]


def test_pictures_get_the_default_encoder(tmp_path):
    model, new = (
        fitted(class_folders(tmp_path / "old", 15, kinds=("top", "left"))),
        class_folders(tmp_path / "new", 4, 1),
    )
    assert model.schema.encoders["path"].name == "facebook/dinov2-small"
    table = model.predict_table(new)
    assert table["prediction"].tolist() == ["left"] * 4 + ["top"] * 4
    sent = pd.DataFrame({"path": [base64.b64encode((new / "top/0.png").read_bytes()).decode()]})
    assert model.predict_proba(sent)[0, 1] == pytest.approx(table["probability_top"][4])


def test_a_picture_gets_the_same_embedding_in_any_batch(tmp_path, monkeypatch):
    pictures = [Picture.of(file, "") for file in class_folders(tmp_path / "some", 2).glob("*/*")]
    together = embed(pin := pin_encoder("facebook/dinov2-small"), pictures)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "other"))
    np.testing.assert_allclose(embed(pin, pictures[2:3])[0], together[2], atol=1e-5)


def test_a_copy_in_a_folder_has_the_same_pin_until_its_weights_change(folder):
    model = fitted(TRAINING, encoder=str(folder))
    assert model.schema.encoders["note"].sha256 == pin_encoder(ENGLISH).sha256
    with (folder / "model.safetensors").open("r+b") as weights:
        weights.seek(-4, os.SEEK_END)
        weights.write(b"\0\0\0\0")
    with pytest.raises(InputError, match="other weights"):
        model.predict(TRAINING)


def test_a_models_own_code_is_not_run(folder, tmp_path):
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    classes = {"AutoConfig": "own.Config", "AutoModel": "own.Model"}
    (folder / "config.json").write_text(json.dumps({"model_type": "own", "auto_map": classes}))
    with pytest.raises(InputError, match="needs code of its own"):
        embed(pin_encoder(str(folder)), ["a text"])
    assert not (tmp_path / "ran").exists()


def test_a_pickle_beside_the_weights_is_not_loaded(folder):
    modules = json.loads((folder / "modules.json").read_text())
    modules.append({"idx": 3, "name": "3", "path": "3_Dense", "type": "sentence_transformers.models.Dense"})
    (folder / "modules.json").write_text(json.dumps(modules))
    (folder / "3_Dense").mkdir()
    (folder / "3_Dense/config.json").write_text(json.dumps({"in_features": 384, "out_features": 2, "bias": False}))
    torch.save({"linear.weight": torch.ones(2, 384)}, folder / "3_Dense/pytorch_model.bin")
    assert SentenceTransformer(str(folder)).encode(["a text"]).shape == (1, 2)
    with pytest.raises(InputError, match="cannot be loaded as a text encoder"):
        embed(pin_encoder(str(folder)), ["a text"])


def test_an_encoder_that_the_hub_lacks_gets_a_clear_error(nik_process, tmp_path):
    class Empty(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(404)

    TRAINING.to_csv(tmp_path / "t.csv", index=False)
    with HTTPServer(("127.0.0.1", 0), Empty) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        environment = {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}"}
        result = nik_process("compare", "t.csv", "--encoder", "nobody/nothing", env=environment)
        hub.shutdown()
    assert result.returncode == 2
    assert "'nobody/nothing' is no folder here, and could not be fetched" in result.stderr
    assert "Traceback" not in result.stderr
