"""A Model in Python: its decisions, its labels, its coverage, and scikit-learn's tools."""

import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from sklearn.inspection import PartialDependenceDisplay, partial_dependence, permutation_importance
from sklearn.metrics import ConfusionMatrixDisplay, PredictionErrorDisplay, RocCurveDisplay, accuracy_score, log_loss

from nikflows import InputError, load_model, read_table
from tests.models.conftest import fitted

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
RANDOM = np.random.default_rng(0)
X = pd.DataFrame({"cause": RANDOM.normal(size=900), "noise": RANDOM.normal(size=900)})
SIGNAL = X["cause"] + 0.4 * RANDOM.normal(size=900)
GRADES = pd.Series(np.array([1, 2, 10])[np.digitize(SIGNAL, [-0.5, 0.5])])
OLD, NEW = slice(400), slice(400, None)


def reloaded(y, folder, method="whitened", **options):
    fitted(X.assign(y=y)[OLD], method, **options).save(folder / "m.nik")
    return load_model(folder / "m.nik")


@pytest.fixture(scope="module")
def grader(tmp_path_factory):
    return reloaded(GRADES, tmp_path_factory.mktemp("grades"))


@pytest.fixture(scope="module")
def regressor(tmp_path_factory):
    return reloaded(100 + SIGNAL, tmp_path_factory.mktemp("number"))


def test_costs_travel_in_the_file_and_decide(tmp_path):
    model = reloaded(np.where(SIGNAL > 0.5, "bad", "good"), tmp_path, "ws", cost={"bad": 5})
    risk = model.predict_proba(X)[:, 0]
    assert ((risk > 1 / 6) & (risk < 1 / 2)).sum() > 50
    np.testing.assert_array_equal(model.predict(X) == "bad", risk >= 1 / 6)


def test_whole_numbers_come_back_as_numbers_in_their_order(grader):
    assert grader.classes == grader.classes_.tolist() == [1, 2, 10]
    np.testing.assert_array_equal(grader.classes_[grader.predict_proba(X).argmax(axis=1)], grader.predict(X))
    assert list(grader.predict_table(X)) == ["prediction", "probability_1", "probability_2", "probability_10"]
    assert accuracy_score(GRADES, grader.predict(X)) == grader.score(X, GRADES.astype(str)) > 0.65
    assert log_loss(GRADES, grader.predict_proba(X)) < 0.8


@pytest.mark.parametrize("labels", [[False, True], [0.5, 2.0], ["no", "yes"], ["1", "2"], [-3, 2**60]])
def test_labels_keep_their_type(labels, tmp_path):
    y = np.array(labels)[(SIGNAL > 0).astype(int)]
    model = reloaded(y, tmp_path, "ws")
    for values in (model.predict(X), model.predict_table(X)["prediction"], read_table(X.assign(y=y))["y"]):
        found = sorted(set(values.tolist()))
        assert (found, list(map(type, found))) == (labels, list(map(type, labels)))


@pytest.mark.parametrize(
    ("typed", "values"),
    [("9 10", [9, 10]), ("FALSE TRUE", [False, True]), ("007 12", ["007", "12"]), ("2.1 2.10", ["2.1", "2.10"])],
)
def test_labels_of_a_text_file_are_numbers_unless_they_are_codes(typed, values, tmp_path):
    X.assign(y=np.array(typed.split())[(SIGNAL > 0).astype(int)])[:100].to_csv(tmp_path / "t.csv", index=False)
    assert fitted(tmp_path / "t.csv", "ws", task="classification").classes == values


def test_scikit_learns_tools_take_a_loaded_model(grader, regressor, tmp_path):
    rows = X[:150]
    for model, y, scoring in [
        (grader, GRADES, None),
        (grader, GRADES, "neg_log_loss"),
        (regressor, 100 + SIGNAL, None),
    ]:
        cause, noise = permutation_importance(
            model, rows, y[:150], scoring=scoring, n_repeats=2, random_state=0
        ).importances_mean
        assert cause > 0.2 > abs(noise)
    assert (np.diff(partial_dependence(regressor, rows, ["cause"], grid_resolution=4)["average"][0]) > 0).all()
    shown = PartialDependenceDisplay.from_estimator(grader, rows, ["cause"], target=10, grid_resolution=4)
    assert np.ptp(shown.lines_[0, 0].get_ydata()) > 0.7
    assert ConfusionMatrixDisplay.from_estimator(grader, rows, GRADES[:150]).confusion_matrix.trace() > 90
    assert PredictionErrorDisplay.from_estimator(regressor, rows, 100 + SIGNAL[:150]).y_pred.min() > 95
    binary = reloaded(SIGNAL > 0, tmp_path, "ws")
    assert RocCurveDisplay.from_estimator(binary, X, SIGNAL > 0).roc_auc > 0.85
    pyplot.close("all")


def test_a_model_can_be_pickled_for_worker_processes(tmp_path):
    model = reloaded(SIGNAL > 0, tmp_path, "ws", metric="roc_auc")
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict_proba(X), model.predict_proba(X))


def test_coverage_gives_intervals_and_plausible_classes(grader, regressor):
    table = regressor.predict_table(X[NEW], coverage=0.9)
    assert list(table) == ["prediction", "lower", "upper"]
    np.testing.assert_array_equal(table["prediction"], regressor.predict(X[NEW]))
    assert 0.85 < (100 + SIGNAL[NEW]).between(table["lower"], table["upper"]).mean() < 0.95
    sets = grader.predict_table(X[NEW], coverage=0.9)["plausible"]
    assert 0.85 < np.mean([str(y) in each.split("|") for y, each in zip(GRADES[NEW], sets, strict=True)]) < 0.95
    assert "2|10" in set(sets)
    assert list(regressor.predict_table(X[:0], coverage=0.9)) == list(table)


@pytest.mark.parametrize("coverage", [0, 1, 90, float("nan"), "0.9"])
def test_a_coverage_outside_0_and_1_is_refused(regressor, coverage):
    with pytest.raises(InputError, match="between 0 and 1"):
        regressor.predict_table(X, coverage=coverage)


def test_a_number_has_no_probabilities(regressor):
    with pytest.raises(InputError, match="coverage"):
        regressor.predict_proba(X)
