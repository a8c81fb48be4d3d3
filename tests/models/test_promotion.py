"""The promotion rule and the hold-out, as plain functions."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from nikflows import load_model
from nikflows.data.dataset import load_dataset
from nikflows.data.options import ReadOptions
from nikflows.data.parts import RowsInMemory
from nikflows.data.target import Target
from nikflows.evaluation.goal import Goal
from nikflows.evaluation.hold_out import HoldOut
from nikflows.evaluation.metrics import METRICS, Predictions
from nikflows.evaluation.promotion import Contest, baseline_doubt, judge
from tests.data.samples import customers

RELEASED_TRIAL = Path(__file__).with_name("fixtures") / "format-1-trial.nik"
"""Written by the first release for `customers(400)`, with ws of width 30 and one layer."""
FITTED, HELD = slice(400), slice(400, 500)


def goal_for(metric, classes=2):
    if METRICS[metric].task == "regression":
        return Goal.of(Target("regression"), {}, metric)
    target = Target("classification", tuple("abc"[:classes]))
    return Goal.of(target, {}, metric, cost={"b": 3} if metric == "cost" else None)


def table(goal, random):
    """500 rows whose label follows the first three of eight columns."""
    x = random.normal(size=(500, 8))
    signal = x[:, :3].sum(axis=1) + 0.5 * random.normal(size=500)
    cuts = [0.5] if len(goal.target.classes) == 2 else [-0.7, 0.7]
    return x, signal if goal.target.is_number else np.digitize(signal, cuts)


def least_squares(goal, x, y):
    x = np.column_stack([x, np.ones(len(x))])
    wanted = y if goal.target.is_number else np.eye(len(goal.target.classes))[y]
    outputs = x[HELD] @ np.linalg.lstsq(x[FITTED], wanted[FITTED])[0]
    if goal.target.is_number:
        return Predictions(y[HELD], outputs)
    probabilities = softmax(3 * outputs, axis=1)
    return Predictions(y[HELD], goal.decide(probabilities), probabilities)


def promoted(goal, y, new, champion):
    doubt = baseline_doubt(goal, Contest(new, goal.baseline(y[FITTED], y[HELD])))
    return judge(goal, doubt, Contest(new, champion)).promoted


@pytest.mark.parametrize(
    ("metric", "classes"), [("accuracy", 2), ("cost", 2), ("average_precision", 2), ("f1", 3), ("rmse", 0)]
)
def test_shuffled_labels_replace_the_champion_in_under_5_percent_of_tries(metric, classes):
    goal, random, outcomes = goal_for(metric, classes), np.random.default_rng(0), []
    for _ in range(100):
        x, y = table(goal, random)
        shuffled = random.permutation(y)
        champion = replace(least_squares(goal, x, y), truth=shuffled[HELD])
        outcomes.append(promoted(goal, shuffled, least_squares(goal, x, shuffled), champion))
    assert np.mean(outcomes) < 0.05


@pytest.mark.parametrize("metric", ["accuracy", "cost", "log_loss", "rmse"])
def test_a_clearly_better_model_replaces_it_in_over_90_percent_and_a_worse_one_does_not(metric):
    goal, random, better, worse = goal_for(metric), np.random.default_rng(0), [], []
    for _ in range(50):
        x, y = table(goal, random)
        strong, weak = least_squares(goal, x, y), least_squares(goal, x[:, 2:], y)
        better.append(promoted(goal, y, strong, weak))
        worse.append(judge(goal, None, Contest(weak, strong)).promoted)
    assert np.mean(better) > 0.9
    assert np.mean(worse) < 0.05


@pytest.mark.parametrize("metric", ["roc_auc", "average_precision"])
def test_both_hold_for_a_class_of_5_percent(metric):
    goal, random, by_luck, better = goal_for(metric), np.random.default_rng(0), [], []

    def answers(x, y):
        model = LogisticRegression().fit(x[FITTED], y[FITTED])
        return Predictions(y[HELD], model.predict(x[HELD]), model.predict_proba(x[HELD]))

    for _ in range(100):
        x = random.normal(size=(500, 8))
        y = (x[:, :3].sum(axis=1) + 0.5 * random.normal(size=500) > 2.97).astype(int)
        shuffled, strong = random.permutation(y), answers(x, y)
        by_luck.append(promoted(goal, shuffled, answers(x, shuffled), replace(strong, truth=shuffled[HELD])))
        better.append(promoted(goal, y, strong, answers(x[:, 2:], y)))
    assert np.mean(by_luck) < 0.05
    assert np.mean(better) > 0.9


def test_a_lucky_guess_for_each_of_a_few_groups_is_not_evidence():
    goal, groups = goal_for("accuracy"), np.arange(400) // 100
    truth = groups % 2
    contest = Contest(Predictions(truth, np.where(groups < 3, truth, 0)), Predictions(truth, np.zeros(400, int)))
    assert baseline_doubt(goal, contest) is None
    assert "by more than chance" in baseline_doubt(goal, replace(contest, units=groups))


def test_what_cannot_be_judged_keeps_the_champion_and_says_why():
    goal, nobody = goal_for("f1"), Predictions(np.zeros(50, int), np.zeros(50, int))
    assert "do not define the F1" in baseline_doubt(goal, Contest(nobody, nobody))
    assert "too few" in baseline_doubt(goal, None)
    for champion in (Contest(nobody, nobody), "it has other columns"):
        promotion = judge(goal, None, champion)
        assert not promotion.promoted
        assert "cannot be compared fairly" in promotion.reason
    assert judge(goal, "it is no good", None).promoted


def split(frame, champion=None, **options):
    """The rule, and the rows that it fits on and holds out."""
    overview = RowsInMemory(load_dataset(frame, ReadOptions(**options))).overview
    rule = HoldOut.of(overview.schema, overview.sample)
    rule = rule.following(champion) if champion else rule
    return rule, frame[rule.fitted(overview.sample)], frame[rule.held(overview.sample)]


def test_a_row_is_held_out_of_every_version_of_a_file_even_with_a_new_column():
    old = customers(500)
    rule, _, held = split(old)
    grown = pd.concat([old, customers(300, seed=1).assign(city="Oslo")]).sample(frac=1, random_state=0)
    grown = grown.assign(rooms=np.arange(800) % 7)[["plan", "rooms", *grown.columns.drop("plan")]]
    assert 70 < len(held) < 130
    assert set(split(grown, rule)[2]["customer_id"]) & set(old["customer_id"]) == set(held["customer_id"])
    assert not split(old.drop(columns="age"))[0].shows_rows_of(rule)
    assert not split(old, time="joined")[0].shows_rows_of(rule)


def test_the_first_release_held_out_the_same_rows():
    rule, _, held = split(customers(400))
    assert HoldOut(*load_model(RELEASED_TRIAL).info["hold_out"]) == rule
    assert held.index[:12].tolist() == [0, 4, 7, 9, 14, 19, 20, 21, 28, 30, 35, 37]


def test_time_holds_out_the_latest_rows_and_cuts_no_instant_or_group():
    frame = customers(500)
    frame["joined"] = frame["joined"].dt.to_period("M").dt.to_timestamp()
    _, fitted, held = split(frame, time="joined")
    assert (len(fitted) + len(held), 85 < len(held) < 115) == (500, True)
    assert fitted["joined"].max() < held["joined"].min()
    _, fitted, held = split(frame, time="joined", group="age")
    assert fitted["joined"].max() < held["joined"].min()
    assert not set(fitted["age"]) & set(held["age"])
