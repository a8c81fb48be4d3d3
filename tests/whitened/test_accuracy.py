"""The kinds of table that the network must cope with, each generated with a known best accuracy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_digits, make_classification, make_moons
from sklearn.metrics import balanced_accuracy_score, log_loss

from nikcore import WhitenedNetwork
from nikcore.whitened import training


def fit(X, y, rows, **params):
    """A network fitted on the first rows, and its accuracy on the rest."""
    net = WhitenedNetwork(random_state=0, **params).fit(X[:rows], y[:rows])
    return net, net.score(X[rows:], y[rows:])


def test_irrelevant_columns_are_found_and_ignored():
    rng = np.random.default_rng(0)
    X, y = make_moons(1300, noise=0.15, random_state=0)
    net, accuracy = fit(np.c_[X, rng.normal(size=(1300, 300))], y, 300)
    assert accuracy > 0.96
    assert net.feature_importances_[:2].sum() > 0.9


def test_columns_that_matter_only_together_are_found():
    X = np.random.default_rng(0).normal(size=(1400, 50))
    net, accuracy = fit(X, X[:, 3] * X[:, 7] > 0, 400)
    assert accuracy > 0.85
    assert set(np.argsort(net.feature_importances_)[-2:]) == {3, 7}


def test_thresholds_on_heavy_tails_are_learned():
    X = np.random.default_rng(0).standard_cauchy((1500, 10))
    assert fit(X, ((X[:, 0] > 0.5) & (X[:, 1] < 0)) | (X[:, 2] > 2), 500)[1] > 0.95


def test_more_columns_than_rows():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(580, 600)), rng.integers(0, 2, 580)
    X[:, :10] += 1.2 * y[:, None]
    assert fit(X, y, 80)[1] > 0.88


def test_random_labels_on_a_wide_table_give_no_confidence():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(620, 300)), rng.integers(0, 2, 620)
    net, _ = fit(X, y, 120)
    assert net.layers_[-1].held_out_accuracy < 0.65
    assert log_loss(y[120:], net.predict_proba(X[120:])) < np.log(2) + 0.06


def test_probabilities_are_near_the_true_ones():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1600, 4))
    chance = 1 / (1 + np.exp(-2 * X[:, 0] - X[:, 1]))
    net, _ = fit(X, rng.random(1600) < chance, 600)
    assert np.abs(net.predict_proba(X[600:])[:, 1] - chance[600:]).mean() < 0.05


@pytest.mark.parametrize("width", [3000, 60])
def test_copying_every_row_changes_nothing(width):
    X, y = make_classification(200, 6, flip_y=0.3, random_state=0)
    once, thrice = (
        WhitenedNetwork(width=width, random_state=0).fit(np.tile(X, (times, 1)), np.tile(y, times)) for times in (1, 3)
    )
    assert_allclose(thrice.predict_proba(X + 0.1), once.predict_proba(X + 0.1), atol=1e-4)


def test_copies_outside_the_sample_do_not_fool_leave_one_out(monkeypatch):
    monkeypatch.setattr(training, "SAMPLE_ROWS", 300)
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(300, 6)), rng.integers(0, 2, 300)
    net = WhitenedNetwork(width=150, random_state=0).fit(np.tile(X, (10, 1)), np.tile(y, 10))
    assert net.layers_[-1].kind == "refit"
    assert net.layers_[-1].error > 0.45


def test_a_table_of_few_categories_is_learned_from_its_repeats():
    rng = np.random.default_rng(0)
    levels = rng.integers(0, 3, (1400, 2))
    truth = levels.sum(axis=1) % 3
    X = np.hstack([np.eye(3)[column] for column in levels.T])
    net, _ = fit(X, np.where(rng.random(1400) < 0.15, rng.integers(0, 3, 1400), truth), 400)
    assert net.score(X, truth) == 1
    assert_allclose(net.predict_proba(X).max(axis=1).mean(), 0.9, atol=0.05)


@pytest.mark.parametrize("width", [3000, 150])
def test_class_weights_recover_a_rare_class(width):
    rng = np.random.default_rng(0)
    y = rng.random(3500) < 0.06
    X = rng.normal(size=(3500, 3)) + 0.8 * y[:, None]
    plain, weighted = (
        balanced_accuracy_score(y[500:], fit(X, y, 500, width=width, class_weight=weights)[0].predict(X[500:]))
        for weights in (None, "balanced")
    )
    assert weighted > max(plain + 0.1, 0.7)


def test_many_classes_are_told_apart():
    X, y = load_digits(return_X_y=True)
    order = np.random.default_rng(1).permutation(len(y))
    assert fit(X[order], y[order], 600, width=300)[1] > 0.96
