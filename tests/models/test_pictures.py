import base64
import io
import json
import re

import mlflow
import numpy as np
import pandas as pd
import pytest
import yaml
from PIL import Image

import nikflows
from nikflows.data.dataset import load_dataset
from nikflows.data.options import ReadOptions
from nikflows.data.parts import RowsInMemory
from nikflows.errors import InputError
from nikflows.evaluation import significance
from nikflows.evaluation.hold_out import HoldOut
from nikflows.pipelines.predict.flow import predict_flow
from nikflows.pipelines.schedules.entries import read_schedules
from nikflows.runtime.launch import Call, launch
from nikflows.settings.predict import PredictSettings
from tests.models.conftest import fitted
from tests.pictures import class_folders, drawing

pytestmark = pytest.mark.usefixtures("own_cache")


@pytest.fixture
def photos(tmp_path):
    return class_folders(tmp_path / "photos", 25)


@pytest.fixture
def new(tmp_path):
    return class_folders(tmp_path / "new", 6, seed=1)


def test_a_folder_is_trained_on_predicted_and_served(nik, workspace, photos, new, own_cache):
    trained = nik("train", "photos", "--encoder", "pixels", "--register", "sides")
    assert trained.returncode == 0, trained.stderr
    result = nik("predict", "models:/sides@champion", "new")
    table = pd.read_csv(io.StringIO(result.stdout))
    assert list(table) == ["path", "prediction", "probability_left", "probability_top"]
    assert table["path"].tolist() == [f"new/{kind}/{number}.png" for kind in ("left", "top") for number in range(6)]
    assert table["prediction"].tolist() == ["left"] * 6 + ["top"] * 6
    assert "Accuracy on the 12 rows with a known label: 1.0000" in result.stderr

    served = mlflow.pyfunc.load_model(str(next(workspace.rglob("MLmodel")).parent))
    (own_cache / "pixels.sqlite").unlink()
    content = (new / "top/0.png").read_bytes()
    for cell in (content, text := base64.b64encode(content).decode(), f"data:image/png;base64,{text}"):
        answer = served.predict(pd.DataFrame({"path": [cell]}))
        assert answer["probability_top"][0] == pytest.approx(table["probability_top"][6], abs=1e-6)
    assert not list(own_cache.iterdir())
    for path in ("new/top/0.png", str(new / "top/0.png"), "new/absent.png"):
        with pytest.raises(mlflow.MlflowException, match="a served model opens no path"):
            served.predict(pd.DataFrame({"path": [path]}))
    with pytest.raises(mlflow.MlflowException, match="row 2: 'path' is damaged"):
        served.predict(pd.DataFrame({"path": [text, text[:200]]}))


def test_a_comparison_runs_every_network_on_the_embeddings(nik, workspace, photos):
    result = nik("compare", "photos", "--encoder", "pixels", "--methods", "whitened,ws,wstar", "--folds", 2, "--json")
    assert result.returncode == 0, result.stderr
    assert [row["test_accuracy"]["mean"] for row in json.loads(result.stdout)["results"]] == [1] * 3


@pytest.mark.parametrize("data", ["new/top", "new/top/*.png", "new/top/3.png"])
@pytest.mark.filterwarnings("ignore:Left out for being no picture")
def test_any_pictures_will_do_for_prediction(photos, new, tmp_path, data):
    (new / "top/earlier.csv").write_text("path,prediction\n")
    table = fitted(photos, "ws", encoder="pixels").predict_table(tmp_path / data)
    assert table["prediction"].tolist() == ["top"] * (1 if "3" in data else 6)


def priced(folder, seed):
    files = sorted(folder.glob("*/*"))
    size = np.random.default_rng(seed).uniform(0, 5, len(files))
    return pd.DataFrame({"size": size, "photo": files, "price": size + [10 * (f.parent.name == "top") for f in files]})


def test_pictures_stand_beside_other_columns(photos, new):
    model, rows = fitted(priced(photos, 0), encoder="pixels"), priced(new, 1)
    table = model.predict_table(rows, explain=1)
    assert list(table) == ["photo", "prediction", "reason_1"]
    assert np.abs(table["prediction"] - rows["price"]).mean() < 0.8
    assert table["reason_1"].str.startswith("photo = ").all()
    assert np.isfinite(model.predict(rows.assign(photo=None))).all()
    with pytest.raises(InputError, match="holds only pictures, and the model also needs 'size'"):
        model.predict(new)
    assert nikflows.read_table(rows, task="regression")["photo"].tolist() == list(map(str, rows["photo"]))


def test_a_model_of_one_column_of_pictures_takes_a_folder(photos, new):
    model = fitted(priced(photos, 0).drop(columns="size"), encoder="pixels")
    assert list(model.predict_table(new)) == ["path", "prediction"]


def test_the_report_shows_the_pictures_that_were_most_wrong(nik, photos, new, tmp_path, monkeypatch):
    monkeypatch.setattr(significance, "RESAMPLES", 40)
    fitted(photos, encoder="pixels").save(tmp_path / "m.nik")
    (new / "top/2.png").rename(new / "left/<b>misfiled.png")
    found = json.loads(nik("report", "m.nik", "new", "--json", "--out", "page.html").stdout)
    (worst,) = found["worst_pictures"]
    assert (worst["path"], worst["label"], worst["prediction"]) == (str(new / "left/<b>misfiled.png"), "left", "top")
    assert not any(each["drifted"] for each in found["drift"])
    page = (tmp_path / "page.html").read_text()
    (shown,) = re.findall(r'alt="left/&lt;b&gt;misfiled.png" src="data:image/png;base64,([^"]*)"', page)
    assert Image.open(io.BytesIO(base64.b64decode(shown))).tobytes() == drawing("top", [1, 1, 2]).tobytes()


def test_pictures_of_another_kind_are_drift(photos, tmp_path):
    other = class_folders(tmp_path / "other", 20, kinds=("right",))
    with pytest.warns(UserWarning, match=r"Drift: column 'path \(distance from the mean picture\)' has moved"):
        fitted(photos, "ws", encoder="pixels").predict_table(other)


def test_the_hold_out_takes_a_picture_with_its_copies(photos):
    for file in sorted(photos.glob("*/*")):
        Image.open(file).save(file.with_suffix(".jpg"), quality=95)
    overview = RowsInMemory(load_dataset(priced(photos, 0), ReadOptions(encoder="pixels"))).overview
    rule = HoldOut.of(overview.schema, overview.sample)
    held = rule.held(overview.sample)
    assert (held[::2] == held[1::2]).all()
    assert 0.1 <= held.mean() <= 0.3
    assert (rule.fitted(overview.sample) == ~held).all()


def test_a_schedules_encoder_is_found_from_its_file(photos, tmp_path):
    (tmp_path / "models/ours").mkdir(parents=True)
    jobs = [
        ("train", {"data": "photos", "out": "m.nik"}),
        ("compare", {"data": "photos"}),
        ("sweep", {"datasets": ["photos"]}),
    ]
    names = {"models/ours": str(tmp_path / "models/ours"), "owner/model": "owner/model", "pixels": "pixels"}
    for given, expected in names.items():
        entries = [{"name": kind, "cron": "0 3 * * *", kind: job | {"encoder": given}} for kind, job in jobs]
        (tmp_path / "s.yaml").write_text(yaml.safe_dump({"schedules": entries}))
        train, compare, sweep = (entry.settings for entry in read_schedules(tmp_path / "s.yaml")[1])
        assert [train.encoder, compare.encoder, sweep.sources[0].encoder] == [expected] * 3


def test_a_table_of_pictures_is_trained_on_dask(workspace, photos, new, tmp_path):
    rows = priced(photos, 0)
    rows["photo"] = [f"../{file.relative_to(tmp_path)}" for file in rows["photo"]]
    (tmp_path / "parts").mkdir()
    for part in (0, 1):
        rows[part::2].to_parquet(tmp_path / "parts" / f"{part}.parquet", index=False)
    model = nikflows.train(tmp_path / "parts", encoder="pixels", task="regression", runner="dask", workers=1)
    rows = priced(new, 1)
    assert np.abs(model.predict(rows) - rows["price"]).mean() < 0.8


@pytest.mark.parametrize("method", ["lightgbm", "linear"])
def test_other_methods_get_the_embeddings_too(photos, new, tmp_path, method):
    fitted(photos, method, encoder="pixels").save(tmp_path / "m.nik")
    assert nikflows.load_model(tmp_path / "m.nik").predict(new).tolist() == ["left"] * 6 + ["top"] * 6


def test_a_scheduled_run_scores_a_folder_of_pictures(workspace, photos, new, tmp_path):
    fitted(photos, "ws", encoder="pixels").save(tmp_path / "m.nik")
    with launch(workspace, Call()) as session:
        session.run(
            predict_flow, PredictSettings(model=str(tmp_path / "m.nik"), data=str(new), out=str(tmp_path / "o.csv"))
        )
    assert pd.read_csv(tmp_path / "o.csv")["prediction"].tolist() == ["left"] * 6 + ["top"] * 6
