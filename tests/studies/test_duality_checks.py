"""Each check is shown a case that it must pass and one that it must fail."""

import numpy as np
import pytest

from nikcore import Skeleton
from nikflows.reports.wording import decisive
from nikflows.studies.concentration import KernelError, fitted_slope, kernel_error, slope_margin
from nikflows.studies.duality_checks import answer, checks_of
from nikflows.studies.duality_curves import DepthCurve, WidthCurve
from tests.pipeline.helpers import made_up_cell

SMOOTH = Skeleton.from_spec({"layers": [{"type": "dense", "activation": "erf"}]})


def measured(slope=-0.5, noise=0.001, scale=1.0, accuracies=(0.9, 0.9, 0.9), growth=0.5):
    errors = [KernelError(width, *[scale * width**slope] * 2, noise) for width in (10**4, 10**5, 10**6)]
    kernel, network = made_up_cell("a", "arccos", [0.9] * 3), made_up_cell("a", "random-network", accuracies)
    by_depth = DepthCurve({depth: KernelError(64, *[0.1 * depth**growth] * 2) for depth in (1, 2, 4)})
    return [WidthCurve("smooth", SMOOTH, errors, kernel, {10**6: network})], by_depth


@pytest.mark.parametrize(
    ("change", "doubts", "words"),
    [
        ({}, {}, "as the theory says. Of 4 checks, 4 hold."),
        ({"slope": -0.3}, {"Rate": "fails"}, "depart from the theory in rate. Of 4 checks, 3 hold, with 1 failing."),
        ({"slope": -0.39, "noise": 0.1}, {"Rate": "too close"}, "Nothing here contradicts"),
        ({"scale": 1000}, {"Bound": "fails"}, "in bound"),
        ({"accuracies": (0.8, 0.81, 0.8)}, {"Accuracy": "fails"}, "in accuracy"),
        ({"accuracies": (0.8, 0.95, 0.85)}, {"Accuracy": "too close"}, "1 too close to call"),
        ({"growth": 3}, {"Depth": "fails"}, "in depth"),
    ],
)
def test_every_check_can_hold_and_can_fail(change, doubts, words):
    checks = checks_of(*measured(**change))
    assert {each.check: each.verdict for each in checks if each.verdict != "holds"} == doubts
    assert words in answer(checks)


def test_a_figure_has_the_digits_that_agree_with_its_verdict():
    assert "slope -0.3996, outside -0.6 to -0.4" in checks_of(*measured(slope=-0.3996))[0].finding
    assert [decisive(value, 2, 0.95) for value in (0.9496, 0.95, 0.9512, 0.5)] == ["0.9496", "0.95", "0.951", "0.50"]


def test_a_slopes_margin_is_its_spread_over_other_draws():
    X = np.random.default_rng(0).normal(size=(8, 3))
    repeats = [[kernel_error(SMOOTH, X, width, 20, seed) for width in (8, 64)] for seed in range(30)]
    spread = np.std([fitted_slope(errors) for errors in repeats])
    assert np.mean([slope_margin(errors) for errors in repeats]) == pytest.approx(1.96 * spread, rel=0.35)
