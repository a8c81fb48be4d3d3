from dataclasses import replace

import numpy as np
import pytest

from nikcore import MeanEmbeddingNetwork, SpectralNetwork
from nikcore.conformal import Conformal

from .tables import blobs


def test_the_quantile_is_the_rank_of_split_conformal_prediction():
    conformal = Conformal.fit(np.random.default_rng(0).permutation(np.arange(1.0, 20)))
    assert [conformal.quantile(coverage) for coverage in (0.01, 0.5, 0.9, 0.91, 0.95)] == [1, 10, 18, 19, 19]
    with pytest.raises(ValueError, match=r"at least 99 rows.* too few: 19\. Ask for at most 0\.95,"):
        conformal.quantile(0.99)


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
    network.stack_ = (replace(layer, readout=replace(layer.readout, conformal=None)),)
    with pytest.raises(ValueError, match=r"older nik.* Train it again"):
        network.predict_set(x)
