"""Pins and the cache, with a stand-in for the network. tests/pretrained runs real ones."""

import json
import zipfile

import numpy as np
import pandas as pd
import pytest

import nikflows
from nikflows.data.dataset import load_dataset
from nikflows.data.embeddings import cache, embed, pins
from nikflows.data.options import ReadOptions
from nikflows.errors import InputError
from tests.models.conftest import fitted
from tests.pictures import class_folders

pytestmark = pytest.mark.usefixtures("own_cache")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(pins, "find_spec", lambda name: True)
    (path := tmp_path / "encoder").mkdir()
    (path / "config.json").write_text("{}")
    (path / "model.safetensors").write_bytes(b"the weights")
    return path


@pytest.fixture
def encoded(folder, monkeypatch):
    """The texts that reach the network. It knows which numbers are even, which no n-gram of a new one shows."""
    seen = []

    def encode(texts):
        seen.extend(texts)
        return np.array([[sum(map(ord, text)) % 2, len(text) / 100, 1] for text in texts])

    monkeypatch.setitem(embed._loaded, pins.pin_encoder(str(folder)).sha256, encode)
    return seen


def notes(rows, seed):
    words = np.random.default_rng(seed).choice([f"word{number}" for number in range(30)], (rows, 6))
    texts = [" ".join(row) for row in words]
    return pd.DataFrame({"note": texts, "y": [("even", "odd")[sum(map(ord, text)) % 2] for text in texts]})


@pytest.mark.parametrize("method", ["whitened", "wstar"])
def test_a_model_learns_from_the_embeddings_and_keeps_only_a_pin(folder, encoded, tmp_path, method):
    fitted(notes(150, 0), method, encoder=str(folder)).save(tmp_path / "m.nik")
    model, new = nikflows.load_model(tmp_path / "m.nik"), notes(60, 1)
    assert model.features == ["note"]
    new[["note"]].to_csv(tmp_path / "new.csv", index=False)
    assert model.score(tmp_path / "new.csv", new["y"]) > 0.95
    assert len(model.predict(pd.DataFrame({"note": [None]}))) == 1
    assert b"the weights" not in (tmp_path / "m.nik").read_bytes()
    stored = json.loads(zipfile.ZipFile(tmp_path / "m.nik").read("model.json"))["schema"]["encoders"]["note"]
    assert (stored["name"], len(stored["sha256"])) == (str(folder), 64)

    (folder / "model.safetensors").write_bytes(b"other weights")
    with pytest.raises(InputError, match="has other weights or settings than in training"):
        model.predict(new)  # though every text is in the cache
    folder.rename(tmp_path / "moved")
    with pytest.raises(InputError, match="is missing"):
        model.predict(new)


def test_each_distinct_text_is_encoded_once_for_all_folds_methods_and_runs(folder, encoded, workspace):
    table = pd.concat([notes(40, 0), notes(10, 0)], ignore_index=True)
    for seed in (0, 1):
        nikflows.compare(table, methods="ws,linear", folds=2, seed=seed, encoder=folder, fold_artifacts=False)
    assert sorted(encoded) == sorted(set(table["note"]))
    assert b"word" not in cache.cache_file(pins.pin_encoder(str(folder))).read_bytes()


def test_other_weights_give_another_fingerprint(folder):
    before = load_dataset(notes(30, 0), ReadOptions(encoder=str(folder))).fingerprint
    (folder / "notes.txt").write_text("This is no part of the model.")
    assert load_dataset(notes(30, 0), ReadOptions(encoder=str(folder))).fingerprint == before
    (folder / "model.safetensors").write_bytes(b"other weights")
    assert load_dataset(notes(30, 0), ReadOptions(encoder=str(folder))).fingerprint != before


def test_a_damaged_cache_only_costs_time(folder, encoded, monkeypatch):
    monkeypatch.setattr(cache, "_recent", {})
    pin = pins.pin_encoder(str(folder))
    expected = embed.embed(pin, ["a", "bb"])
    cache.cache_file(pin).write_bytes(b"not a database" * 100)
    for _ in range(2):
        with pytest.warns(UserWarning, match="Embeddings cannot be kept"):
            assert (embed.embed(pin, ["a", "bb"]) == expected).all()
    assert encoded == ["a", "bb"] * 2


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("modules.json", [{"path": "", "type": "own_module.Network"}], "needs code of its own"),
        ("modules.json", [{"path": "../other", "type": "sentence_transformers.models.Dense"}], "outside it"),
        ("model.safetensors.index.json", {"weight_map": {"w": "/elsewhere/w.bin"}}, "outside it"),
        ("modules.json", 3, "is damaged"),
    ],
)
def test_settings_that_lead_to_code_or_other_files_are_refused(folder, file, content, message):
    (folder / file).write_text(json.dumps(content))
    with pytest.raises(InputError, match=message):
        pins.pin_encoder(str(folder))


def test_pickles_and_code_are_no_part_of_an_encoder(folder):
    for name in ("pytorch_model.bin", "modeling.py", "adapter_config.json"):
        (folder / name).touch()
    assert list(pins.pinned_files(pins.pin_encoder(str(folder)))) == ["config.json", "model.safetensors"]
    (folder / "model.safetensors").unlink()
    with pytest.raises(InputError, match="loads no pickle"):
        pins.pin_encoder(str(folder))


def test_without_the_extra_the_error_gives_the_install_line(nik, tmp_path, monkeypatch):
    monkeypatch.setattr(pins, "find_spec", lambda name: None)
    notes(30, 0).to_csv(tmp_path / "t.csv", index=False)
    for arguments in (["t.csv", "--encoder", "some/model"], [class_folders(tmp_path / "photos", each=3)]):
        result = nik("train", *arguments, "--out", "m.nik")
        assert (result.returncode, "pip install 'nik[encoders]'" in result.stderr) == (2, True)
    assert "--encoder pixels" in result.stderr
    assert nik("inspect", "photos").returncode == 0
