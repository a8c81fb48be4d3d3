import json
import re

import pandas as pd
import pytest
from mlflow import MlflowClient

pytestmark = pytest.mark.slow


def study_runs(workspace, experiment):
    client = MlflowClient(f"sqlite:///{workspace / 'mlflow.db'}")
    experiment_id = client.get_experiment_by_name(experiment).experiment_id
    return client, client.search_runs([experiment_id], "tags.level = 'study'")


def test_reproduce_reports_tracks_skips_and_resumes(nik, workspace, tmp_path, monkeypatch):
    # cifar10 has no download, so an empty data folder tests a missing set without the network.
    monkeypatch.setenv("NIK_DATA_DIR", str(tmp_path / "no-data"))
    command = ("reproduce", "--quick", "--datasets", "wine,cifar10", "--folds", 2, "--out", "out")
    first = nik(*command, "--json")
    assert first.returncode == 0, first.stderr
    found = json.loads(first.stdout)
    assert "NIK_DATA_DIR" in found["skipped"]["cifar10"]

    table = pd.read_csv(tmp_path / "out/tables/table1.csv").set_index(["method", "rules", "metric"])
    wstar = next(cell for cell in found["results"] if (cell["method"], cell["params"]) == ("wstar", {}))
    assert len(table) == 6 * 8
    assert table["mean"]["wstar", "default", "test_accuracy"] == pytest.approx(wstar["test_accuracy"]["mean"])
    assert table["paper_mean"]["wstar", "default", "test_accuracy"] == 0.99
    verdicts = {(each["claim"], each["subject"]): each["verdict"] for each in found["claims"]}
    assert verdicts["theorem3-equivalence", "gradient, kernel held fixed"] == "holds"
    assert verdicts["theorem3-equivalence", "value"] == "fails"
    assert verdicts["stationarity", "Ws is not"] == verdicts["duality", "three ReLU layers"] == "holds"

    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert all(words in page for words in ("cifar10 was skipped", "Raman", "sixth input column"))
    assert all(link.startswith(("#", "data:image/png")) for link in re.findall(r'(?:src|href)="([^"]*)"', page))
    figures = {path.name for path in (tmp_path / "out/figures").iterdir()}
    assert figures == {"kernel-sequence-wine.png", "metrics-by-layer.png", "sigma-objectives.png"}
    assert page.count("<img") == len(figures)

    client, (run,) = study_runs(workspace, "reproduce")
    assert (run.info.status, run.info.run_id) == ("FINISHED", found["run_id"])
    assert {file.path for file in client.list_artifacts(run.info.run_id)} == {"report.html", "figures", "tables"}
    assert run.data.metrics["claim/duality/holds"] == 1

    second = nik(*command)
    assert f"{2 * len(found['results'])} finished folds were taken" in second.stderr
    assert f"{wstar['test_accuracy']['mean']:.3f}" in second.stdout


def test_duality_measures_a_users_skeleton(nik, workspace, tmp_path):
    (tmp_path / "<b>$x$.yaml").write_text("layers: [{type: dense, activation: erf}]")
    flags = ("--widths", "32,128,512", "--depths", "1,4", "--draws", 200, "--folds", 2, "--out", "out", "--json")
    result = nik("duality", "wine", "--skeletons", "skip,<b>$x$.yaml", *flags)
    assert result.returncode == 0, result.stderr
    found = json.loads(result.stdout)

    assert all(-0.6 < slope < -0.4 for slope in found["slopes"].values())
    assert [each["verdict"] for each in found["checks"] if each["check"] == "Rate"] == ["holds", "holds"]
    assert found["verdict"] in (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert found["by_depth"][0]["rms_error"] < found["by_depth"][1]["rms_error"]
    widest = found["by_width"][-1]
    assert widest["quantile_error"] < widest["bound"]
    assert widest["gap"] == pytest.approx(widest["kernel_accuracy"] - widest["accuracy"])
    assert "<b>" not in (tmp_path / "out/report.html").read_text(encoding="utf-8")
    client, (run,) = study_runs(workspace, "duality")
    assert [point.step for point in client.get_metric_history(run.info.run_id, "error_by_width/skip")] == [32, 128, 512]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("reproduce", "--datasets", "vine"), "Did you mean 'wine'"),
        (("reproduce", "--folds", "1"), "folds"),
        (("reproduce", "--quick", "--out", "taken"), "Choose another --out"),
        (("duality", "wine", "--skeletons", "conv8x8"), "13 columns once encoded"),
        (("duality", "--skeletons", "nowhere"), "no skeleton file"),
        (("duality", "--widths", "64"), "at least two"),
        (("duality", "--widths", "64,wide"), "widths, entry 2"),
    ],
)
def test_bad_flags_are_refused_before_any_work(nik, tmp_path, arguments, message):
    (tmp_path / "taken").write_text("mine")
    result = nik(*arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr
    assert not (tmp_path / "mlruns").exists()
