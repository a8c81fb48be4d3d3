"""Metrics against scikit-learn's, and goals against arithmetic done by hand."""

import math
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as reference

from nikflows.data.target import Target
from nikflows.errors import InputError
from nikflows.evaluation.goal import Goal
from nikflows.evaluation.metrics import METRICS, Predictions
from nikflows.evaluation.significance import bootstrap, bootstrap_interval, bootstrap_test
from nikflows.settings.goal import GoalSettings
from nikflows.settings.yaml_files import validated

LOANS, LOAN_COUNTS = Target("classification", ("bad", "good")), {"bad": 300, "good": 700}
NUMBER = Target("regression")


def guesses(classes, rows=200, seed=0, skill=1.0):
    random = np.random.default_rng(seed)
    truth = np.arange(rows) % (classes + 1) % classes
    odds = np.exp(random.normal(size=(rows, classes)) + skill * np.eye(classes)[truth])
    odds[0, truth[0]] = 0
    probabilities = odds / odds.sum(axis=1, keepdims=True)
    return Predictions(truth, probabilities.argmax(axis=1), probabilities)


def assert_scores(found, expected):
    assert {name: found[name] for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize("positive", [0, 1])
def test_two_classes_equal_scikit_learn(positive):
    p = guesses(2)
    is_positive, chance = p.truth == positive, p.probabilities[:, positive]
    assert_scores(
        Goal(LOANS, METRICS["cost"], positive, (5.0, 1.0)).score(p),
        {
            "test_accuracy": reference.accuracy_score(p.truth, p.predicted),
            "balanced_accuracy": reference.balanced_accuracy_score(p.truth, p.predicted),
            "roc_auc": reference.roc_auc_score(is_positive, chance),
            "average_precision": reference.average_precision_score(is_positive, chance),
            "f1": reference.f1_score(p.truth, p.predicted, pos_label=positive),
            "log_loss": reference.log_loss(p.truth, p.probabilities),
            "brier": reference.brier_score_loss(is_positive, chance),
            "cost": (reference.confusion_matrix(p.truth, p.predicted) * [[0, 5], [1, 0]]).sum() / 200,
        },
    )


def test_many_classes_equal_scikit_learn():
    p = guesses(4)
    found = Goal.of(Target("classification", tuple("abcd")), {}).score(p)
    assert found["roc_auc"] == pytest.approx(reference.roc_auc_score(p.truth, p.probabilities, multi_class="ovr"))
    assert found["average_precision"] == pytest.approx(reference.average_precision_score(p.truth, p.probabilities))
    assert found["f1"] == pytest.approx(reference.f1_score(p.truth, p.predicted, average="macro"))
    assert found["brier"] == pytest.approx(reference.brier_score_loss(p.truth, p.probabilities))


def test_numbers_equal_scikit_learn():
    truth, noise = np.random.default_rng(0).normal(size=(2, 50))
    assert_scores(
        Goal.of(NUMBER, {}).score(Predictions(truth, truth + noise)),
        {
            "rmse": reference.root_mean_squared_error(truth, truth + noise),
            "mae": reference.mean_absolute_error(truth, truth + noise),
            "r2": reference.r2_score(truth, truth + noise),
        },
    )


def test_a_fold_with_no_positive_row_gives_no_figure():
    p = guesses(2)
    found = Goal.of(LOANS, LOAN_COUNTS).score(p.take(np.flatnonzero(p.truth == 1)))
    assert {key for key, value in found.items() if math.isnan(value)} == {"roc_auc", "average_precision", "f1"}


def test_decision_scores_give_rankings_and_no_log_loss():
    p = guesses(2)
    goal = Goal.of(LOANS, LOAN_COUNTS)
    found = goal.score(Predictions(p.truth, p.predicted, scores=10 * p.probabilities - 3))
    assert found["roc_auc"] == goal.score(p)["roc_auc"]
    assert not {"log_loss", "brier"} & set(found)


def test_costs_move_the_threshold_and_the_baseline():
    goal = Goal.of(LOANS, LOAN_COUNTS, cost={"BAD": 5})
    assert (goal.metric.name, goal.positive_class, goal.cost) == ("cost", "bad", {"bad": 5, "good": 1})
    assert goal.decide(np.array([[0.16, 0.84], [0.17, 0.83]])).tolist() == [1, 0]
    y = np.repeat([0, 1], [300, 700])
    assert goal.measure(goal.baseline(y, y)) == pytest.approx(0.7)


@pytest.mark.parametrize(("metric", "expected"), [("accuracy", 0.7), ("f1", 0.6 / 1.3), ("average_precision", 0.3)])
def test_the_baseline_is_the_best_constant_answer(metric, expected):
    goal, y = Goal.of(LOANS, LOAN_COUNTS, metric), np.repeat([0, 1], [300, 700])
    assert goal.measure(goal.baseline(y, y)) == pytest.approx(expected)


@pytest.mark.parametrize("metric", METRICS.values(), ids=METRICS)
def test_a_weight_counts_as_so_many_rows(metric):
    random = np.random.default_rng(0)
    probabilities, weights = random.dirichlet([1, 1], 80).round(1), random.integers(4, size=80)
    p = Predictions(random.integers(2, size=80), probabilities.argmax(axis=1), probabilities, weights=weights)
    goal = Goal(LOANS, metric, 1, (5.0, 1.0))
    repeated = replace(p.take(np.arange(80).repeat(weights)), weights=None)
    assert goal.measure(p) == pytest.approx(goal.measure(repeated))


def test_roc_auc_decides_where_accuracy_misleads():
    rare = {"bad": 20, "good": 980}
    assert Goal.of(LOANS, rare).metric.name == "roc_auc"
    assert "so ROC AUC decides" in Goal.of(LOANS, rare).reason
    assert Goal.of(LOANS, rare, "accuracy").metric.name == Goal.of(LOANS, LOAN_COUNTS).metric.name == "accuracy"


@pytest.mark.parametrize(
    ("text", "expected"),
    [("bad=5, good=1.5", {"bad": 5, "good": 1.5}), ("<=50K=1,>50K=3", {"<=50K": 1, ">50K": 3}), ("a,b=2", {"a,b": 2})],
)
def test_costs_as_typed(text, expected):
    assert validated(GoalSettings, {"cost": text}).cost == expected


@pytest.mark.parametrize(
    ("target", "values", "expected"),
    [
        (LOANS, {"metric": "auc_roc"}, "unknown metric"),
        (LOANS, {"metric": "rmse"}, "is for regression"),
        (LOANS, {"metric": "cost"}, "needs prices"),
        (LOANS, {"positive": "bda"}, "Did you mean 'bad'"),
        (LOANS, {"cost": "bad=-1"}, "cannot be negative"),
        (LOANS, {"cost": "bad=nan"}, "cannot be negative"),
        (LOANS, {"cost": "bad"}, "CLASS=AMOUNT"),
        (LOANS, {"cost": "bad=1,Bad=2"}, "twice"),
        (LOANS, {"cost": "bad=0,good=0"}, "every error free"),
        (NUMBER, {"positive": 1}, "is for classes"),
    ],
)
def test_bad_goals_are_refused(target, values, expected):
    with pytest.raises(InputError, match=expected):
        validated(GoalSettings, values).goal_for(target, LOAN_COUNTS)


def test_the_bootstrap_matches_the_binomial_and_tells_skill_from_luck():
    goal = Goal.of(LOANS, LOAN_COUNTS)
    first = guesses(2, 1000)
    accuracy, resampled = goal.measure(first), bootstrap(goal, first)
    half = 1.96 * math.sqrt(accuracy * (1 - accuracy) / 1000)
    assert bootstrap_interval(resampled) == pytest.approx((accuracy - half, accuracy + half), abs=0.005)

    def p_value(one, other):
        return bootstrap_test(goal.measure(one) - goal.measure(other), bootstrap(goal, one) - bootstrap(goal, other))

    assert p_value(first, guesses(2, 1000, seed=1, skill=2)) < 0.001
    of_equals = [p_value(guesses(2, seed=seed), guesses(2, seed=seed + 1)) for seed in range(0, 80, 2)]
    assert stats.kstest(of_equals, "uniform").pvalue > 0.01
