"""The accuracy that the README promises: 10 stratified folds, and the same default settings for every set."""

import numpy as np
import pytest

from nikcore.methods import METHODS
from nikflows.data.dataset import load_dataset
from nikflows.data.features.preprocess import Preprocessor
from nikflows.evaluation.splitters import folds_of
from tests.shared import shared_file

pytestmark = pytest.mark.slow

FLOORS = {
    "wine": {"wstar": 0.96, "ws": 0.95},
    "cancer": {"wstar": 0.96, "ws": 0.95},
    "divorce": {"wstar": 0.96, "ws": 0.96},
    "spiral": {"wstar": 0.99, "ws": 0.97},
    "face": {"wstar": 0.98, "ws": 0.94},
    "cifar10": {"wstar": 0.91, "ws": 0.86},
    "car": {"wstar": 0.85, "ws": 0.82},
    "random": {"wstar": 0.98, "ws": 0.98},
    "adversarial": {"wstar": 0.98, "ws": 0.98},
}
JUDGED_ON_TRAINING_ROWS = {"random", "adversarial"}
BUILT_IN = {"wine", "spiral", *JUDGED_ON_TRAINING_ROWS}


@pytest.mark.parametrize("name", FLOORS)
def test_accuracy_on_the_papers_sets(name, monkeypatch):
    if name not in BUILT_IN:
        monkeypatch.setenv("NIK_DATA_DIR", str(shared_file("paper")))
    dataset = load_dataset(name)
    scores = {method: [] for method in FLOORS[name]}
    for fold in folds_of(dataset, 10, 0):
        x = Preprocessor.fit(dataset.features.iloc[fold.train]).transform(dataset.features)
        judged = fold.train if name in JUDGED_ON_TRAINING_ROWS else fold.test
        for method, found in scores.items():
            network = METHODS[method].build(0).fit(x[fold.train], dataset.labels[fold.train])
            found.append(network.score(x[judged], dataset.labels[judged]))
            assert (np.diff([report.H for report in network.layers_]) > 0).all()
    assert {method: np.mean(found) for method, found in scores.items() if np.mean(found) < FLOORS[name][method]} == {}
