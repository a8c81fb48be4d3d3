import numpy as np
import pytest
from sklearn.model_selection import StratifiedKFold

from nikcore import SpectralNetwork
from nikcore.methods import METHODS

from . import reference
from .tables import wine


@pytest.fixture(scope="module")
def folds_and_widths():
    x, y = wine()
    return [
        (train, test, [report.width for report in SpectralNetwork(random_state=0).fit(x[train], y[train]).layers_])
        for train, test in StratifiedKFold(10, shuffle=True, random_state=0).split(x, y)
    ]


@pytest.mark.parametrize("method", ["mlp-ce", "mlp-mse"])
def test_an_mlp_with_the_shape_of_wstar_is_a_strong_baseline(method, folds_and_widths):
    x, y = wine()
    scores = []
    for train, test, widths in folds_and_widths:
        mlp = METHODS[method].build(0, widths=widths).fit(x[train], y[train])
        assert [report.width for report in mlp.layers_] == widths
        scores.append(mlp.score(x[test], y[test]))
    assert np.mean(scores) >= 0.93


@pytest.mark.parametrize("method", ["mlp-ce", "mlp-mse"])
def test_mlp_layers_are_measured_like_the_others(method):
    x, y = wine()
    mlp = METHODS[method].build(0, widths=(6, 4), max_epochs=5).fit(x, y)
    for report, (z, kernel) in zip(mlp.layers_, mlp.layer_views(x), strict=True):
        expected = reference.layer_metrics(z, kernel, y)
        assert {name: getattr(report, name) for name in expected} == pytest.approx(expected, rel=1e-3)
    np.testing.assert_allclose(mlp.predict_proba(x).sum(axis=1), 1)
