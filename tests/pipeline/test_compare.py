"""One comparison, followed into the terminal, MLflow and Prefect."""

import csv
import io
import json
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.metrics import balanced_accuracy_score, log_loss

from nikcore.methods import METHODS
from nikflows.data.dataset import load_dataset
from nikflows.data.features.preprocess import Preprocessor
from nikflows.evaluation.splitters import folds_of
from nikflows.pipelines.compare.launch import run_sweep
from nikflows.results import LAYER_METRICS
from nikflows.settings.compare import DEFAULT_METHODS, CompareSettings
from tests.pipeline.helpers import ask_prefect, mlflow_client, of_flow_run, results_of, runs, wait_for, write_blobs

FOLDS = 2


@pytest.fixture(scope="module")
def demo(new_workspace, prefect_server):
    root = new_workspace()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PREFECT_API_URL", prefect_server)
        return root, run_sweep(CompareSettings(data="wine", folds=FOLDS), workspace=root)


def artifacts(run):
    return Path(run.info.artifact_uri.removeprefix("file://"))


def test_the_flow_and_fit_give_the_same_layers(demo):
    wine = load_dataset("wine")
    for cell in demo[1].cells[1:3]:
        for fold, result in zip(folds_of(wine, FOLDS, 0), cell.folds, strict=True):
            train, test = wine.features.iloc[fold.train], wine.features.iloc[fold.test]
            preprocessor = Preprocessor.fit(train)
            network = METHODS[cell.method].build(0).fit(preprocessor.transform(train), wine.labels[fold.train])
            for ours, plain in zip(result.history, network.history_, strict=True):
                assert vars(replace(ours, seconds=0)) == pytest.approx(vars(replace(plain, seconds=0)), rel=1e-3)
                assert 0 < ours.seconds <= result.metrics["fit_seconds"]
            assert result.metrics["test_accuracy"] == network.score(
                preprocessor.transform(test), wine.labels[fold.test]
            )


def test_the_mlps_take_the_widths_of_wstar_on_the_same_fold(demo, workspace):
    def widths(cell):
        return [[report.width for report in fold.layers] for fold in cell.folds]

    *_, wstar, mse, cross_entropy = demo[1].cells
    (alone,) = run_sweep(CompareSettings(data="wine", methods=["mlp-ce"], folds=FOLDS)).cells
    assert widths(wstar) == widths(mse) == widths(cross_entropy) == widths(alone)


def test_mlflow_holds_every_fold_and_layer(demo):
    root, result = demo
    client = mlflow_client(root)
    assert Counter((run.data.tags["level"], run.info.status) for run in runs(root)) == {
        ("method", "FINISHED"): 5,
        ("fold", "FINISHED"): 5 * FOLDS,
        ("summary", "FINISHED"): 1,
        ("baseline", "FINISHED"): 1,
    }
    for cell in result.cells:
        children = [run for run in runs(root, "fold") if run.data.tags["mlflow.parentRunId"] == cell.run_id]
        for fold, run in zip(cell.folds, sorted(children, key=lambda run: run.data.tags["fold"]), strict=True):
            assert (run.data.tags["method"], run.data.tags["dataset"]) == (cell.method, "wine")
            for name in LAYER_METRICS:
                logged = {
                    point.step: point.value for point in client.get_metric_history(run.info.run_id, f"layer/{name}")
                }
                values = {report.layer: getattr(report, name) for report in fold.layers}
                assert logged == {layer: value for layer, value in values.items() if np.isfinite(value)}
            layers = sorted((artifacts(run) / "layers").iterdir())
            assert len(layers) == len(fold.layers) > 0
            for folder in layers:
                assert np.load(folder / "weights.npz", allow_pickle=False).files
                for figure in ("kernel.png", "preactivation.png"):
                    assert np.asarray(Image.open(folder / figure).convert("RGB")).std() > 5


def test_the_scores_follow_from_the_stored_predictions(demo):
    for run in runs(demo[0], "fold"):
        table = pd.read_csv(artifacts(run) / "predictions.csv")
        metrics = run.data.metrics
        assert metrics["test_accuracy"] == pytest.approx(np.mean(table.label == table.prediction))
        assert metrics["balanced_accuracy"] == pytest.approx(balanced_accuracy_score(table.label, table.prediction))
        assert metrics["log_loss"] == pytest.approx(log_loss(table.label, table.filter(like="p(")), abs=1e-4)
        confusion = pd.read_csv(artifacts(run) / "confusion.csv", index_col=0)
        assert confusion.to_numpy().tolist() == pd.crosstab(table.label, table.prediction).to_numpy().tolist()


def test_a_method_run_sums_up_its_folds(demo):
    root, result = demo
    cell, client = result.cells[1], mlflow_client(root)
    run = client.get_run(cell.run_id)
    scores = [fold.metrics["test_accuracy"] for fold in cell.folds]
    assert run.data.metrics["cv/test_accuracy"] == pytest.approx(np.mean(scores))
    assert run.data.metrics["cv_std/test_accuracy"] == pytest.approx(np.std(scores, ddof=1))
    first = min(client.get_metric_history(cell.run_id, "layer_mean/H"), key=lambda point: point.step)
    assert (first.step, first.value) == (1, pytest.approx(np.mean([fold.layers[0].H for fold in cell.folds])))
    assert (run.data.params["width"], run.data.params["folds"]) == ("300", str(FOLDS))
    assert run.data.tags["fingerprint"] == load_dataset("wine").fingerprint
    assert run.data.tags["version.numpy"] == np.__version__
    assert {"layer_curves.png", "settings.yaml", "data.json"} <= {path.name for path in artifacts(run).iterdir()}


def test_the_stored_settings_repeat_a_cell(demo, workspace, nik):
    cell = demo[1].cells[1]
    settings = artifacts(mlflow_client(demo[0]).get_run(cell.run_id)) / "settings.yaml"
    (again,) = results_of(nik("compare", "--config", settings, "--json"))
    assert again["fold_scores"] == cell.scores("test_accuracy").tolist()


def test_prefect_holds_every_task_by_name_and_links_back(demo, prefect_server):
    root, result = demo
    run = mlflow_client(root).get_run(result.cells[0].run_id)
    steps = sum(len(fold.history) for cell in result.cells[:3] for fold in cell.folds)
    expected = {"load": 1, "split-folds": 1, "fit": 2 * FOLDS, "summarize": 1}
    expected |= dict.fromkeys(("fold", "standardize", "evaluate"), 5 * FOLDS)
    expected |= dict.fromkeys(("solve-weights", "search-sigma", "check-convergence"), steps)

    def completed():
        tasks = ask_prefect(prefect_server, "task_runs", **of_flow_run(run))
        return Counter(task["name"].split()[0] for task in tasks if task["state_type"] == "COMPLETED")

    wait_for(lambda: completed().total() >= sum(expected.values()), timeout=60)
    assert completed() == expected
    assert run.data.tags["prefect.url"].endswith(f"/runs/flow-run/{run.data.tags['prefect.flow_run_id']}")
    pages = [artifact["data"] for artifact in ask_prefect(prefect_server, "artifacts", **of_flow_run(run))]
    assert any("| wstar |" in page and result.mlflow_url in page for page in pages)


def test_a_second_run_prints_the_same_runs_as_a_table_and_as_json(demo, workspace, nik):
    root, result = demo
    printed = nik("compare", "wine", "--folds", FOLDS, "--workspace", root)
    assert printed.returncode == 0
    assert "folds taken from the workspace: 10" in printed.stderr
    assert result.mlflow_url in printed.stdout
    assert f"ui --workspace {root}" in printed.stdout
    again = results_of(nik("compare", "wine", "--folds", FOLDS, "--workspace", root, "--json"))
    assert again == json.loads(json.dumps([cell.to_json() for cell in result.cells]))
    for cell in again:
        (line,) = [line for line in printed.stdout.splitlines() if line.startswith(f"{cell['method']} ")]
        assert f"{cell['test_accuracy']['mean']:.3f} ±{cell['test_accuracy']['std']:.3f}" in line
    assert len(runs(root)) == 5 + 5 * FOLDS + 2


def test_every_method_runs(workspace, nik, tmp_path):
    others = [
        name for name, row in METHODS.items() if not row.library and name not in DEFAULT_METHODS["classification"]
    ]
    data = write_blobs(tmp_path / "blobs.csv", rows=120)
    finished = nik("compare", data, "--methods", ",".join(others), "--folds", 2, "--json")
    results = results_of(finished)
    assert "Warning" not in finished.stderr
    assert [cell["method"] for cell in results] == others
    assert all(cell["test_accuracy"]["mean"] > 0.6 for cell in results)
    assert [cell["method"] for cell in results if cell["log_loss"] is None] == ["svm"]


def test_flags_override_the_file_and_reach_the_reader(workspace, nik, tmp_path):
    (tmp_path / "study").mkdir()
    frame = pd.read_csv(write_blobs(tmp_path / "study" / "blobs.csv"))
    frame = frame.assign(patient=[f"p{row // 6}" for row in range(len(frame))], leak=frame.label)
    frame.to_csv(tmp_path / "study" / "blobs.csv", index=False)
    config = tmp_path / "study" / "config.yaml"
    config.write_text("data: blobs.csv\nmethods: {svm: {C: 3}, ws: {}}\nfolds: 5\nlabel: label")

    flags = ("--methods", "svm", "--folds", 2, "--drop", "leak", "--group", "patient", "--json")
    (cell,) = results_of(nik("compare", "--config", config, *flags))

    assert (cell["params"], len(cell["fold_scores"])) == ({"C": 3}, 2)
    (method_run,) = runs(workspace, "method")
    assert json.loads((artifacts(method_run) / "data.json").read_text())["features"] == ["x", "y", "z"]
    lines = [pd.read_csv(artifacts(run) / "predictions.csv").row for run in runs(workspace, "fold")]
    first, second = (set(frame.patient[rows - 2]) for rows in lines)
    assert first.isdisjoint(second)


def test_a_class_that_a_training_fold_lacks_is_scored(workspace):
    frame = pd.DataFrame({"x": np.sin(np.arange(21.0)), "label": ["b", "c"] * 10 + ["a"]})
    result = run_sweep(CompareSettings(data="rare", methods=["ws"], folds=2), tables={"rare": frame})
    (fold,) = [fold for fold in result.cells[0].folds if 0 in fold.truth]
    assert not fold.probabilities[:, 0].any()
    assert np.isfinite(fold.metrics["log_loss"])
    assert any("fewer rows" in warning for warning in result.warnings)


def test_users_text_stays_text(workspace, nik, tmp_path):
    awkward = ("=1+1", "<b>x</b>", r"$a_\b$", "[red]")
    data = write_blobs(tmp_path / "=[red]<i>'$a_$.csv", rows=80, classes=awkward, columns=awkward)

    finished = nik("compare", data, "--methods", "whitened,forest", "--folds", 2)

    assert finished.returncode == 0, finished.stderr
    assert data.stem in finished.stdout
    tables = {path: list(csv.reader(io.StringIO(path.read_text()))) for path in workspace.rglob("*.csv")}
    assert not [cell for rows in tables.values() for row in rows for cell in row if cell.startswith("=")]
    importances = [rows for path, rows in tables.items() if path.name == "feature_importances.csv"]
    assert [{row[0] for row in rows[1:]} for rows in importances] == [{"'=1+1", *awkward[1:]}] * 2
    assert len(list(workspace.rglob("feature_importances.png"))) == 2
    page = next(workspace.glob("reports/*/summary.html")).read_text()
    assert "<i>" not in page
    assert "&lt;i&gt;" in page
    assert {run.data.tags["dataset"] for run in runs(workspace, "method")} == {data.stem}
