"""An export whose important columns arrive empty or constant is not scored, and other odd tables are."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from nikflows import InputError
from nikflows.data import table as tables
from nikflows.data.dataset import load_dataset
from nikflows.data.options import ReadOptions
from nikflows.data.parts import RowsInMemory
from nikflows.models.broken import column_uses
from nikflows.pipelines.predict.flow import predict_flow
from nikflows.runtime.launch import Call, launch
from nikflows.runtime.progress import Progress
from nikflows.settings.predict import PredictSettings
from tests.models.conftest import fitted
from tests.models.test_train import client

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def loans(rows, seed=0):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(rows, 2)).round(3), columns=["debt", "noise"])
    table["arrears"] = random.random(rows) < 0.04
    return table.assign(fate=np.where((table["debt"] > 0.5) | table["arrears"], "bad", "good"))


def trained(table, method="linear", **options):
    model, overview = (
        fitted(table, method, **options),
        RowsInMemory(load_dataset(table, ReadOptions(**options))).overview,
    )
    return replace(model, uses=column_uses(model, overview.sample, overview.rows))


NEW = loans(60, seed=1)


@pytest.fixture(scope="module")
def model():
    return trained(loans(500))


@pytest.mark.parametrize("has_importances", [True, False], ids=["new file", "older file"])
@pytest.mark.parametrize(("value", "how"), [(np.nan, "empty"), (0.0, "constant")])
def test_it_is_refused_by_name_and_the_last_output_stays(model, nik, tmp_path, value, how, has_importances):
    replace(model, uses=model.uses if has_importances else {}).save(tmp_path / "m")
    NEW.assign(debt=value).to_csv(tmp_path / "new.csv", index=False)
    (tmp_path / "out.csv").write_text("yesterday")
    for flags in (["--out", "out.csv"], []):
        result = nik("predict", "m", "new.csv", *flags)
        assert (result.returncode, result.stdout, (tmp_path / "out.csv").read_text()) == (2, "", "yesterday")
        assert f"in all its 60 rows, 'debt' is {how}" in result.stderr


@pytest.mark.parametrize(
    "table",
    [
        NEW.assign(noise=np.nan),
        NEW.assign(arrears=False),
        NEW[:5].assign(debt=np.nan),
        NEW[:1] * 0,
        NEW.assign(debt=NEW["debt"].where(NEW.index > 56)),
    ],
    ids=["unimportant", "usually constant", "few rows", "one row", "not wholly"],
)
def test_other_tables_are_scored(model, table):
    assert len(model.predict_table(table.drop(columns="fate"))) == len(table)


def test_predict_lets_a_tool_hold_a_column_constant_but_not_lose_it(model):
    assert set(model.predict(NEW.assign(debt=2.0))) == {"bad"}
    with pytest.raises(InputError, match="'debt' is empty"):
        model.predict_proba(NEW.assign(debt=None))


def test_a_large_file_is_judged_whole_and_prints_nothing_if_it_is_broken(model, nik, tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "BLOCK_CELLS", 4 * 25)
    model.save(tmp_path / "m")
    for last, lines in ((np.nan, 0), (1.5, 61)):
        NEW.assign(debt=[*[np.nan] * 58, last, -last]).to_csv(tmp_path / "new.csv", index=False)
        assert len(nik("predict", "m", "new.csv").stdout.splitlines()) == lines


def test_one_groups_rows_may_share_what_describes_the_group():
    table = loans(30).drop(columns="arrears").loc[np.arange(30).repeat(40)].assign(branch=np.arange(30).repeat(40))
    table = table.assign(noise=np.random.default_rng(0).normal(size=1200)).reset_index(drop=True)
    model = trained(table, group="branch", label="fate")
    assert len(model.predict_table(table[:40])) == 40
    with pytest.raises(InputError, match="'debt' is constant"):
        model.predict_table(table.assign(debt=0.0))


def test_a_scheduled_run_records_its_coverage_or_its_failure(workspace, tmp_path):
    trained(loans(200), "ws").save(tmp_path / "m")
    paths = {name: str(tmp_path / file) for name, file in (("model", "m"), ("data", "in.csv"), ("out", "out.csv"))}
    settings = PredictSettings(**paths, coverage=0.8, experiment="scores")
    with launch(workspace, Call(Progress(), {})) as session:
        NEW.to_csv(paths["data"], index=False)
        session.run(predict_flow, settings)
        scored = pd.read_csv(paths["out"])
        NEW.assign(debt=None).to_csv(paths["data"], index=False)
        with pytest.raises(InputError, match="'debt' is empty"):
            session.run(predict_flow, settings)
    pd.testing.assert_frame_equal(pd.read_csv(paths["out"]), scored)
    failed, done = client(workspace).search_runs([client(workspace).get_experiment_by_name("scores").experiment_id])
    assert (failed.info.status, "'debt' is empty" in failed.data.tags["error"]) == ("FAILED", True)
    held = [fate in each.split("|") for fate, each in zip(NEW["fate"], scored["plausible"], strict=True)]
    assert done.data.metrics["coverage"] == pytest.approx(np.mean(held))


def test_levels_that_are_all_unseen_are_as_good_as_empty_and_a_months_export_has_one_month():
    table = loans(300).drop(columns="arrears")
    table["debt"] = np.where(table["fate"] == "bad", "high", np.resize(["low", "none at all"], 300))
    with pytest.raises(InputError, match="'debt' has only unseen levels"):
        trained(table).predict_table(table.replace({"high": "hoch", "low": "tief", "none at all": "keine"}))
    seasonal = table.assign(debt=np.where(table["fate"] == "bad", "July", "March")).rename(columns={"debt": "month"})
    assert set(trained(seasonal).predict_table(seasonal.assign(month="July"))["prediction"]) == {"bad"}
