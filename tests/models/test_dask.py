"""Training on a folder of Parquet files, with real worker processes."""

import logging
from operator import attrgetter

import numpy as np
import pandas as pd
import pytest
from distributed import LocalCluster
from sklearn.ensemble import HistGradientBoostingRegressor

import nikflows
from nikcore.layerwise.inputs import training_rows
from nikflows.data import sampling
from nikflows.data.dask_parts import RowsOnDask
from nikflows.data.dataset import load_dataset
from nikflows.data.features.preprocess import Preprocessor
from nikflows.data.formats.parquet import Piece, folder_layout
from nikflows.data.options import ReadOptions
from nikflows.data.parts import RowsInMemory
from nikflows.data.target import Target
from nikflows.evaluation.hold_out import HoldOut
from tests.data.samples import customers
from tests.models.conftest import fitted
from tests.pipeline.helpers import running

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::UserWarning")]
RANDOM_FEATURES = {"exact_rows": 0}  # the form in which Ws and W* are saved


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        silence_logs=logging.ERROR,
    ) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Sorted by class, so no file has them all. One file has no labels and another no rows."""
    folder = tmp_path_factory.mktemp("customers")
    frame = customers(900).sort_values("status", kind="stable")
    frame["income"] = (frame["income"] + 1e6).mask(frame["age"] % 9 == 0)
    frame.insert(1, "weight", (frame["age"] * 37 % 100 * 10 + 1).map("1,{:03}".format))
    frame.iloc[:5, 1] = "2,5"
    frame.iloc[-3:, -1] = "STAY"
    parts = [frame[:250], frame[250:260].assign(status=None), frame[:0], frame[260:600], frame[600:]]
    for number, part in enumerate(parts):
        part.to_parquet(folder / f"part-{number}.parquet", index=False, row_group_size=100)
    return folder


@pytest.mark.parametrize("method", ["ws", "wstar", "whitened"])
def test_the_model_equals_the_one_fitted_in_memory(method, folder, cluster, workspace, monkeypatch):
    whole = fitted(folder, method, params=None if method == "whitened" else RANDOM_FEATURES)
    new = customers(100, seed=1).assign(weight=1.5, income=1_003_000)
    monkeypatch.setattr(Piece, "blocks", lambda piece: pytest.fail("only the workers may read rows"))
    model = nikflows.train(folder, method=method, params={"max_layers": 2}, dask_address=cluster.scheduler_address)
    assert (model.schema, model.classes, model.info["rows"]) == (whole.schema, whole.classes, 890)
    assert [layer.width for layer in model.network.layers_] == [layer.width for layer in whole.network.layers_]
    np.testing.assert_allclose(model.predict_proba(new), whole.predict_proba(new), atol=2e-3)


def test_the_command_starts_a_cluster_of_its_own_and_ends_it(folder, workspace, tmp_path):
    words = ("--method", "ws", "--param", "max_layers=2", "--runner", "dask", "--workers", 1)
    with running(tmp_path, "train", folder, "--out", "m.nik", *words) as command:
        finished = command.finish()
        assert command.leaves_nothing_behind()
    assert finished.returncode == 0, finished.stderr
    assert "Traceback" not in finished.stderr
    new = customers(100, seed=1).assign(weight=1.5, income=1_003_000)
    found = nikflows.load_model(tmp_path / "m.nik").predict_proba(new)
    np.testing.assert_allclose(found, fitted(folder, "ws", params=RANDOM_FEATURES).predict_proba(new), atol=2e-3)


def test_counts_warnings_and_held_out_rows_are_those_of_the_whole_table(folder, cluster, monkeypatch):
    monkeypatch.setattr(sampling, "_ROWS", 400)
    options = ReadOptions(group="city", decimal=",")
    whole = RowsInMemory(load_dataset(folder, options))
    preprocessor = Preprocessor.fit(whole.overview.sample.features)
    with cluster.get_client():
        rows = RowsOnDask("customers", folder_layout(folder, options), options)
        arrays = [array.compute() for array in rows.arrays(preprocessor, None)[:2]]
        is_held_out = HoldOut("city", []).held
        held = rows.total(is_held_out, np.append)
    assert len(rows.overview.sample.y) <= 400
    assert (rows.overview.class_counts, rows.overview.warnings) == (
        whole.overview.class_counts,
        whole.overview.warnings,
    )
    np.testing.assert_array_equal(held, whole.total(is_held_out, None))
    for found, expected in zip(arrays, whole.arrays(preprocessor, None)[:2], strict=True):
        np.testing.assert_array_equal(found, expected.astype(found.dtype))


def test_detected_groups_and_times_and_the_weights_reach_the_fit_as_in_memory(cluster, tmp_path):
    frame = customers(300).assign(customer_id=np.arange(300) // 4).rename(columns={"joined": "ordered_on"})
    for number in range(3):
        frame[100 * number :][:100].to_parquet(tmp_path / f"{number}.parquet", index=False)
    options = ReadOptions(weight="age")
    whole = RowsInMemory(load_dataset(tmp_path, options))
    preprocessor = Preprocessor.fit(whole.overview.sample.features, typed=True)
    with cluster.get_client():
        rows = RowsOnDask("customers", folder_layout(tmp_path, options), options)
        found = {name: values.compute() for name, values in rows.arrays(preprocessor, None)[2].items()}
        one_group = rows.arrays(preprocessor, lambda part: part.groups == found["groups"][0])[2]
    assert (list(found), list(one_group)) == (["sample_weight", "groups", "times"], ["sample_weight", "times"])
    np.testing.assert_equal(found, whole.arrays(preprocessor, None)[2])
    assert rows.overview.class_totals == whole.overview.class_totals


def test_a_number_its_times_and_its_frame_outlive_the_files(cluster, tmp_path):
    """Every pass after the first works on what the workers have kept."""
    frame = customers(300).assign(spend=np.linspace(0.5, 90, 300), month=np.arange(300) // 25)
    for number, part in enumerate([frame[:100], frame[100:110].assign(spend=np.nan), frame[110:]]):
        part.to_parquet(tmp_path / f"{number}.parquet", index=False)
    options = ReadOptions(label="spend", time="month")
    whole = RowsInMemory(load_dataset(tmp_path, options))
    preprocessor = Preprocessor.fit(whole.overview.sample.features, typed=True)
    with cluster.get_client():
        table = RowsOnDask("customers", folder_layout(tmp_path, options), options)
        for path in tmp_path.iterdir():
            path.unlink()
        times = table.total(attrgetter("times"), np.append)
        samples = [
            training_rows(HistGradientBoostingRegressor(), *each.arrays(preprocessor, None)[:2], None)[0].sample(
                300, np.random.default_rng(0)
            )
            for each in (table, whole)
        ]
    assert (table.overview.target, table.overview.rows) == (Target("regression"), 290)
    np.testing.assert_array_equal(times, frame["month"].drop(range(100, 110)))
    np.testing.assert_array_equal(samples[0].x, samples[1].x)
    np.testing.assert_array_equal(samples[0].y, frame["spend"].drop(range(100, 110)))


def test_a_file_that_differs_is_named_before_anything_starts(nik, tmp_path):
    (tmp_path / "data").mkdir()
    pd.DataFrame({"x": [1.5], "y": ["a"]}).to_parquet(tmp_path / "data" / "1.parquet")
    pd.DataFrame({"z": [1.5], "y": ["b"]}).to_parquet(tmp_path / "data" / "2.parquet")
    result = nik("train", "data", "--out", "m", "--runner", "dask")
    assert (result.returncode, [path.name for path in tmp_path.iterdir()]) == (2, ["data"])
    assert "2.parquet and data/1.parquet differ in the columns 'x', 'z'" in result.stderr
