"""With no option given, the verdict is right on tables that once fooled it."""

import inspect
import shlex

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import nikflows
from nikflows.cli.notes import merged
from nikflows.data.dataset import load_dataset
from nikflows.data.options import ReadOptions
from nikflows.data.parts import RowsInMemory
from nikflows.evaluation.hold_out import HoldOut
from nikflows.evaluation.splitters import folds_of
from nikflows.pipelines.compare.plan import make_plan
from nikflows.settings.compare import CompareSettings, SweepSettings
from nikflows.settings.train import TrainSettings
from nikflows.tracking.cells import CellRecord
from tests.pipeline.helpers import mlflow_client, write_blobs, write_yaml
from tests.pipeline.test_verdicts import QUICK, document
from tests.shared import shared_file

pytestmark = [pytest.mark.usefixtures("workspace"), pytest.mark.filterwarnings("ignore::UserWarning")]
MEMORY = {"nearest": KNeighborsClassifier(1)}
SMALL = {"method": "ws", "params": {"max_layers": 1}}


def noise(rows, signal=0.0, seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(rows, 4)), columns=list("abcd"))
    return frame.assign(label=np.where(signal * frame["a"] + random.normal(size=rows) > 0, "up", "down"))


def visits(patients, signal=0.0):
    frame = noise(patients, signal).loc[np.arange(patients).repeat(5)].rename_axis("patient_id").reset_index()
    frame[list("abcd")] += np.random.default_rng(1).normal(0, 0.01, (5 * patients, 4))
    return frame


def accuracy(frame, **options):
    return nikflows.compare(frame, methods=MEMORY, **QUICK, **options)["test_accuracy"][0]


def registered(workspace, model):
    return mlflow_client(workspace).get_model_version(model.name, str(model.version)).tags


def test_random_labels_score_a_half_with_each_row_three_times():
    assert accuracy(noise(400).iloc[np.arange(1200) % 400]) == pytest.approx(0.5, abs=0.08)


def test_random_labels_score_a_half_with_five_visits_for_each_patient():
    assert accuracy(visits(300)) == pytest.approx(0.5, abs=0.08)
    assert accuracy(visits(300), shuffle=True, drop="patient_id") > 0.9


def test_a_label_that_changes_every_few_days_scores_a_half_on_later_days():
    day = np.random.default_rng(0).permutation(1500) // 3
    frame = pd.DataFrame({"ordered_on": pd.Timestamp("2023") + pd.to_timedelta(day, "D")})
    frame["label"] = noise(125)["label"].to_numpy()[day // 4]
    frame.insert(1, "amount", day + noise(1500)["a"] / 10)
    assert accuracy(frame) == pytest.approx(0.5, abs=0.12)


def test_a_rare_class_is_judged_by_roc_auc_and_more_rows_win_promotion(nik, workspace, tmp_path):
    whole = pd.read_csv(shared_file("classification/coil2000.csv.gz"), keep_default_na=False)
    whole[:1500].to_csv(tmp_path / "few.csv", index=False)
    found = document(nik("compare", "few.csv", "--methods", "whitened", "--folds", 5, "--json"))
    assert (found["metric"], found["results"][0]["roc_auc"]["mean"] > 0.64) == ("roc_auc", True)
    assert "It beats the baseline" in found["verdict"]
    assert sum("so ROC AUC decides" in text for text in found["warnings"]) == 1
    models = [nikflows.train(whole[:rows], register="caravan", params={"max_layers": 2}) for rows in (1500, 8000)]
    assert (models[1].is_champion, registered(workspace, models[1])["metric"]) == (True, "roc_auc")


def test_a_method_that_only_answers_is_not_refused_where_nik_chose_roc_auc():
    class Threshold:
        def fit(self, X, y):
            return self

        def predict(self, X):
            return np.where(X[:, 0] > 1.2, "up", "down")

    frame = noise(300).assign(label=lambda rows: np.where(rows["a"] > 1.2, "up", "down"))
    assert nikflows.compare(frame, methods={"rule": Threshold}, **QUICK)["roc_auc"][0] > 0.85


def test_a_row_that_is_repeated_is_held_out_once(workspace):
    frame = noise(500, signal=1)
    dataset = load_dataset(frame)
    sample = RowsInMemory(dataset).overview.sample
    held = np.flatnonzero(HoldOut.of(dataset.schema, sample).held(sample))
    model = nikflows.train(frame.iloc[np.r_[0:500, [held[0]] * 300]], register="repeated", **SMALL)
    assert int(registered(workspace, model)["held_out_rows"]) == len(held)


def test_copies_do_not_make_ws_overconfident():
    frame, new = noise(150, signal=1), noise(300, signal=1, seed=1)
    once, thrice = (nikflows.train(rows, method="ws").predict_proba(new) for rows in (frame, pd.concat([frame] * 3)))
    assert np.abs(once - thrice).mean() < 0.05


def test_a_champion_that_was_split_at_random_is_compared_without_its_memory(workspace):
    frame = visits(200, signal=2)
    nikflows.train(frame[:200], register="visits", shuffle=True, **SMALL)
    model = nikflows.train(frame, register="visits", **SMALL)
    assert (model.is_champion, "fitted again" in registered(workspace, model)["verdict"]) == (True, True)


class Recorder(LogisticRegression):
    """Fails unless it gets what the table has."""

    def fit(self, X, y, sample_weight=None, groups=None, times=None):
        assert len(X) == len(sample_weight) == len(groups) == len(times)
        assert (times.dtype.kind, np.unique(groups, return_counts=True)[1].max(), sample_weight.max()) == ("M", 5, 3)
        return super().fit(X, y)


def test_a_plug_in_gets_the_weights_groups_and_times_that_it_takes():
    frame = visits(60)
    frame.insert(0, "visited", pd.Timestamp("2023") + pd.to_timedelta(np.arange(300), "D"))
    frame.insert(0, "w", np.arange(300) % 4)
    methods = {"alone": Recorder(), "last": make_pipeline(StandardScaler(), Recorder())}
    assert nikflows.compare(frame, methods=methods, weight="w", **QUICK)["error"].tolist() == [None, None]


def test_weights_count_in_the_fit_the_metrics_and_the_baseline():
    frame = noise(240, signal=1)
    w, X, y = np.where(frame["label"] == "up", 3.0, 1.0) * (np.arange(240) % 3), frame[list("abcd")], frame["label"]
    frame.insert(0, "w", w)
    found, scores = nikflows.compare(frame, methods="linear", weight="w", metric="accuracy", **QUICK), []
    for fold in folds_of(load_dataset(frame, ReadOptions(weight="w")), 3, 0):
        model = make_pipeline(StandardScaler(), LogisticRegression())
        model.fit(X.iloc[fold.train], y[fold.train], logisticregression__sample_weight=w[fold.train])
        answers = model.predict(X.iloc[fold.test]), ["up"] * len(fold.test)
        scores.append([accuracy_score(y[fold.test], each, sample_weight=w[fold.test]) for each in answers])
    assert [found["test_accuracy"][0], found["baseline"][0]] == pytest.approx(np.mean(scores, axis=0))
    defaults = make_plan(SweepSettings(datasets=["wine"])).variants
    assert [variant.method for variant in defaults()] == ["whitened", "ws", "wstar", "mlp-mse", "mlp-ce"]
    assert [variant.method for variant in defaults(weight="w")] == ["whitened", "ws", "wstar"]


@pytest.mark.parametrize(
    ("weights", "method", "words"),
    [
        ([1, np.nan], "linear", "row 2: the weight 'w' is empty"),
        ([1, -2], "linear", "row 2: the weight 'w' is -2"),
        (["some", "many"], "linear", "'some', which is not a finite number"),
        ([0, 0], "linear", "is zero on every row"),
        ([1, 2], "mlp-ce", "mlp-ce takes no weights"),
    ],
)
def test_bad_weights_are_refused(weights, method, words):
    frame = noise(40)
    frame.insert(0, "w", weights * 20)
    with pytest.raises(nikflows.InputError, match=words):
        nikflows.compare(frame, methods=method, weight="w")
    with pytest.raises(nikflows.InputError, match=words):
        nikflows.train(frame, method=method, weight="w")


def test_a_price_is_not_counted_twice():
    for method in ({"linear": {"class_weight": "balanced"}}, [LogisticRegression(class_weight={"up": 2})]):
        with pytest.raises(nikflows.InputError, match="count twice"):
            nikflows.compare(noise(40), methods=method, cost={"up": 5})


def test_the_peers_take_their_own_parameters_and_refuse_a_misspelt_one():
    pytest.importorskip("catboost"), pytest.importorskip("lightgbm")
    methods = {
        "lightgbm": {"max_bin": 31, "scale_pos_weight": 3, "verbosity": -1},
        "catboost": {"silent": True, "iterations": 5, "random_seed": 1},
    }
    assert nikflows.compare(noise(90), methods=methods, **QUICK)["error"].tolist() == [None, None]
    with pytest.raises(nikflows.InputError, match="no parameter 'max_binn'"):
        nikflows.compare(noise(90), methods={"lightgbm": {"max_binn": 31}})


def test_the_verdict_comes_before_the_records_and_ends_with_a_line_that_trains(nik, tmp_path, monkeypatch):
    close = CellRecord.close
    for name in ("RECORDING_LAG", "LULL"):
        monkeypatch.setattr(f"nikflows.runtime.scheduler.{name}", 1e6)
    monkeypatch.setattr(CellRecord, "close", lambda *given: print("recorded") or close(*given))
    config = write_yaml(tmp_path / "c.yaml", methods={"svm": {"C": 3, "kernel": "linear"}})
    flags = ("--config", config, "--folds", 2, "--cost", "a=2", "--drop", "z")
    out = nik("compare", write_blobs(tmp_path / "my rows.csv"), *flags).stdout
    assert out.index("Verdict:") < out.index("recorded")
    assert max(map(len, out[out.index("Methods on") : out.index("Verdict:")].splitlines())) <= 100
    trained = nik(*shlex.split(out.splitlines()[-1])[1:])
    assert trained.returncode == 0, trained.stderr
    model = nikflows.load_model(tmp_path / "my-rows.nik")
    assert (model.method, model.features, model.goal.cost) == ("svm", ["x", "y"], {"a": 2, "b": 1})


def test_warnings_of_one_kind_share_a_line():
    texts = ["Column 'a': 1 cell is odd.", "It's empty.", "Column 'b': 12 cells is odd.", "It's empty."]
    assert merged(texts) == ["Column 'a': 1 cell is odd. Likewise 'b'.", "It's empty."]


@pytest.mark.parametrize(
    ("name", "settings"),
    [("read_table", ReadOptions), ("compare", CompareSettings), ("sweep", SweepSettings), ("train", TrainSettings)],
)
def test_every_setting_is_in_the_functions_signature(name, settings):
    function = getattr(nikflows, name)
    assert set(inspect.signature(function).parameters) - {"data", "workspace", "fresh"} == set(
        settings.model_fields
    ) - {"data"}
    with pytest.raises(nikflows.InputError, match="Did you mean 'group'"):
        function("wine", grop="x")
