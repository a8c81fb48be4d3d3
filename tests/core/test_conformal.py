from dataclasses import replace

import numpy as np
import pytest

from nikcore import MeanEmbeddingNetwork, SpectralNetwork
from nikcore.conformal import ClassSets, Conformal, ErrorQuantiles, label_range

from .tables import blobs


def test_the_quantile_is_the_rank_of_split_conformal_prediction():
    conformal = Conformal.fit(np.random.default_rng(0).permutation(np.arange(1.0, 20)))
    assert [conformal.quantile(coverage) for coverage in (0.01, 0.5, 0.9, 0.91, 0.95)] == [1, 10, 18, 19, 19]
    assert conformal.quantile(0.96) == np.inf


def test_each_tail_has_its_own_quantile():
    errors = ErrorQuantiles.fit(np.arange(1.0, 20) ** 2)
    assert errors.interval(0.8).tolist() == [2**2, 18**2]
    assert errors.quantiles([0.95, 0.45, 0.5]).tolist() == [19**2, 9**2, 10**2]
    with pytest.raises(ValueError, match=r"at least 199 rows.* too few: 19\. Ask for at most 0\.9,"):
        errors.interval(0.99)
    with pytest.raises(ValueError, match=r"quantile 0\.01 needs at least 99 rows"):
        errors.quantiles([0.5, 0.01])


@pytest.mark.parametrize("quantiles", [[], [0.0, 0.5], [1], [10, 90], ["0.5"], [np.nan], [[0.5]]])
def test_a_quantile_outside_0_and_1_is_refused(quantiles):
    with pytest.raises(ValueError, match="between 0 and 1"):
        ErrorQuantiles.fit(np.arange(99.0)).quantiles(quantiles)


def test_rows_that_are_missed_together_count_as_one():
    groups = np.arange(19).repeat(20)
    assert Conformal.fit(groups, groups=groups).quantile(0.94) == Conformal.fit(np.arange(19)).quantile(0.94) == 18
    assert Conformal.fit(groups).quantile(0.94) == 17


def test_a_rare_class_has_its_own_threshold_or_else_stays_in():
    y = np.repeat([0, 1, 2], [200, 19, 3])
    chances = np.r_[np.tile([0.98, 0.01, 0.01], (200, 1)), np.tile([0.89, 0.1, 0.01], (22, 1))]
    sets = ClassSets.fit(chances, y)(np.array([[0.9, 0.1, 0], [0.95, 0.05, 0]]), 0.9)
    assert sets.tolist() == [[True, True, True], [True, False, True]]


def test_a_label_keeps_its_sign_and_a_share_its_ends():
    found = [label_range(*ends) for ends in [(3, 9), (0.1, 0.8), (-1, 1), (-5, -2)]]
    assert found == [(0, np.inf), (0, 1), (-np.inf, np.inf), (-np.inf, 0)]


def test_a_heavy_row_moves_the_quantile():
    assert Conformal.fit(np.arange(9.0), np.array([1, 1, 1, 1, 1, 1, 1, 1, 30])).quantile(0.5) == 8


@pytest.mark.parametrize("network", [MeanEmbeddingNetwork, SpectralNetwork])
@pytest.mark.parametrize("rows", [500, 2500])
def test_sets_hold_the_true_class_as_often_as_asked(network, rows):
    (x, y), (new, truth) = (blobs(n, classes=4, gap=0.7, seed=n) for n in (rows, 4000))
    fitted = network(max_layers=4, random_state=0).fit(x, y)
    sets = fitted.predict_set(new, coverage=0.9)
    assert sets[np.arange(len(truth)), truth].mean() == pytest.approx(0.9, abs=0.035)
    assert sets[np.arange(len(truth)), fitted.predict(new)].all()
    assert (sets <= fitted.predict_set(new, coverage=0.97)).all()


def test_a_bad_coverage_and_an_older_model_are_refused():
    x, y = blobs(60)
    network = MeanEmbeddingNetwork(max_layers=1).fit(x, y)
    for coverage in (0, 1, 90, np.nan, "0.9"):
        with pytest.raises(ValueError, match="between 0 and 1"):
            network.predict_set(x, coverage)
    (layer,) = network.stack_
    network.stack_ = (replace(layer, readout=replace(layer.readout, sets=None)),)
    with pytest.raises(ValueError, match=r"older nik.* Train it again"):
        network.predict_set(x)
