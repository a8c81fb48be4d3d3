import io
import json
import random
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from nikflows import InputError, load_model
from tests.data.mutation import mutated
from tests.data.samples import as_text, customers
from tests.memory import traced_memory
from tests.models.conftest import fitted
from tests.release.write_fixtures import FIXTURES, ROWS

NEW = customers(30, seed=1)


def rewritten(source, target, change=lambda document: None, **members):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as new:
        document = json.loads(old.read("model.json"))
        change(document)
        for name in old.namelist():
            content = json.dumps(document) if name == "model.json" else old.read(name)
            if (content := members.get(Path(name).stem, content)) is not None:
                new.writestr(name, content)
    return target


@pytest.mark.parametrize("method", ["ws", "wstar", "whitened"])
def test_a_saved_model_predicts_exactly_what_the_fitted_one_did(method, tmp_path):
    model = fitted(customers(100), method)
    model.save(tmp_path / "m")
    loaded = load_model(tmp_path / "m")
    np.testing.assert_array_equal(loaded.predict_proba(NEW), model.predict_proba(NEW))
    assert (loaded.method, loaded.classes, loaded.schema) == (method, model.classes, model.schema)
    assert (loaded.goal, loaded.profile) == (model.goal, model.profile)
    loaded.save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == (tmp_path / "m").read_bytes()


def test_also_in_a_new_process_with_no_server(model, model_file, nik_process, tmp_path):
    (tmp_path / "new.csv").write_text(as_text(NEW), encoding="utf-8")
    result = nik_process("predict", model_file, "new.csv", env={"PYTHONPROFILEIMPORTTIME": "1"})
    table = pd.read_csv(io.StringIO(result.stdout), dtype=str)
    np.testing.assert_array_equal(table.iloc[:, 2:].map(float), model.predict_proba(NEW))
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert imported & {"pandas", "prefect", "mlflow"} == {"pandas"}


def scaled_columns(document):
    return document["preprocessor"]["standardiser"]["fields"]["columns"]["tuple"]


def test_a_newer_file_says_to_upgrade(model_file, tmp_path):
    with pytest.raises(InputError, match=r"newer version.*Upgrade"):
        load_model(rewritten(model_file, tmp_path / "m", lambda document: document.update(version=99, network=None)))


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_a_pickle_inside_is_refused_and_not_run(model_file, tmp_path):
    stream = io.BytesIO()
    np.save(stream, np.array([Trap(tmp_path / "ran")]), allow_pickle=True)
    with pytest.raises(InputError, match="damaged"):
        load_model(rewritten(model_file, tmp_path / "m", array0=stream.getvalue()))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "change",
    [
        lambda document: document["classes"].pop(),
        lambda document: scaled_columns(document).pop(),
        lambda document: scaled_columns(document)[0]["fields"].update(scale="wide"),
        lambda document: document["schema"]["features"][0].update(kind="date"),
        lambda document: document["network"].pop("fitted"),
        lambda document: document.update(version="one"),
        lambda document: document.update(task="regression"),
        lambda document: document.pop("goal"),
        lambda document: document["goal"].update(cost={"nobody": 5}),
        lambda document: document["profile"]["columns"].pop("age"),
    ],
)
def test_parts_that_do_not_fit_are_damage(model_file, tmp_path, change):
    with pytest.raises(InputError, match="damaged"):
        load_model(rewritten(model_file, tmp_path / "m", change))


@pytest.mark.parametrize(
    ("compression", "understated"), [(zipfile.ZIP_BZIP2, False), (zipfile.ZIP_BZIP2, True), (zipfile.ZIP_LZMA, False)]
)
def test_a_member_is_bounded_before_it_is_unpacked(tmp_path, compression, understated):
    size = 8 * 2**20
    with zipfile.ZipFile(tmp_path / "m", "w", compression) as archive:
        archive.writestr("model.json", bytes(size))
        if understated:
            archive.getinfo("model.json").file_size = 100
    with traced_memory() as memory, pytest.raises(InputError, match="damaged" if understated else "unpacks to far"):
        load_model(tmp_path / "m")
    assert memory.peak < size / 4


def test_any_damage_is_refused_or_harmless(tmp_path):
    model, source = fitted(customers(30), "wstar"), random.Random(0)
    model.save(tmp_path / "m")
    whole, expected, refused = (tmp_path / "m").read_bytes(), model.scores(_typed()), 0
    for _ in range(200):
        (tmp_path / "m").write_bytes(mutated(whole, source))
        try:
            np.testing.assert_array_equal(load_model(tmp_path / "m").scores(_typed()), expected)
        except InputError:
            refused += 1
    assert refused > 150


def _typed():
    return NEW.head(2).astype({"city": "category", "plan": "category"})


def test_other_files_are_told_apart_from_damaged_models(tmp_path):
    (tmp_path / "data.csv").write_text("a,b\n1,2\n")
    NEW.to_excel(tmp_path / "data.xlsx")
    for name in ("data.csv", "data.xlsx"):
        with pytest.raises(InputError, match="not a nik model file"):
            load_model(tmp_path / name)
    with pytest.raises(InputError, match="does not exist"):
        load_model(tmp_path / "none")


@pytest.mark.parametrize("name", ["new", "format-1-ws", "format-1-wstar-fourier", "format-2-whitened"])
def test_an_array_of_a_wrong_shape_is_refused_or_harmless(name, model_file, tmp_path):
    source, rows = model_file if name == "new" else FIXTURES / f"{name}.nik", pd.read_csv(ROWS)[:5]
    expected, refused = load_model(source).predict_proba(rows), 0
    with zipfile.ZipFile(source) as archive:
        arrays = {Path(m).stem: np.load(archive.open(m)) for m in archive.namelist() if m.endswith(".npy")}
    for member, array in list(arrays.items())[:: max(1, len(arrays) // 25)]:
        np.save(stream := io.BytesIO(), array[:, :1] if array.ndim == 2 else array[..., None])
        try:
            changed = load_model(rewritten(source, tmp_path / "m", **{member: stream.getvalue()}))
        except InputError:
            refused += 1
        else:
            np.testing.assert_array_equal(changed.predict_proba(rows), expected)
    assert refused > 5
