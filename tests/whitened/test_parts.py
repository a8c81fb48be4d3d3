"""The encoding, the metric, the blend and the calibration, each on its own."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import fractional_matrix_power
from scipy.optimize import minimize
from scipy.stats import kurtosis, rankdata

from nikcore.blocks.rows import Rows
from nikcore.calibration import softmax
from nikcore.whitened.inputs.encoding import RowEncoding
from nikcore.whitened.inputs.pool import masses_in, row_keys
from nikcore.whitened.inputs.targets import Targets, Warp
from nikcore.whitened.metric import LayerMetric
from nikcore.whitened.outputs.blend import blend_weights
from nikcore.whitened.outputs.calibration import ScoreLink
from nikcore.whitened.recipe import Recipe


def test_a_number_has_unit_variance_in_both_views_and_a_flag_stays_0_or_1():
    rng = np.random.default_rng(0)
    x = np.c_[rng.uniform(size=100) * 50, np.full(100, 7.0), np.where(np.arange(100) < 3, 9.0, -2.0)]
    encoding = RowEncoding.fit(x, Recipe())
    for stepped in (False, True):
        view, sources = encoding(x, stepped), encoding.sources(stepped)
        assert_allclose(np.bincount(sources, view.var(axis=0)), [1, 0, 0.03 * 0.97], rtol=0.05)
        assert_array_equal(view[:, sources == 2].ravel(), np.arange(100) < 3)
    assert_allclose(np.corrcoef(encoding(x, False)[:, -1], rankdata(x[:, 0]))[0, 1], 1, atol=1e-6)
    assert (encoding.sources(True) == 0).sum() == 1 + 8


def test_the_encoding_ignores_units_and_offsets():
    x = np.random.default_rng(0).normal(size=(200, 4))
    moved = x * [1e-200, 1e200, 1, 1e-3] + [0, 0, 1e9, 1e4]
    assert_allclose(RowEncoding.fit(moved, Recipe())(moved, True), RowEncoding.fit(x, Recipe())(x, True), atol=1e-4)


def test_the_metric_is_a_power_of_the_gradient_outer_product():
    gradients = np.random.default_rng(0).normal(size=(50, 5)) @ np.triu(np.ones((5, 5)))
    outer = gradients.T @ gradients
    linear = LayerMetric.turning(gradients, 0.35)(np.eye(5))
    assert_allclose(linear @ linear.T, fractional_matrix_power(outer / np.linalg.norm(outer, 2), 0.7), atol=1e-5)


def test_blend_weights_minimise_the_error_over_the_simplex():
    rng = np.random.default_rng(0)
    residuals = rng.normal(size=(4, 500)) * [[1], [1.3], [0.8], [1]]
    residuals[3] += 2 * residuals[2]
    slow = minimize(
        lambda w: np.square(w @ residuals).mean(),
        np.full(4, 0.25),
        bounds=[(0, 1)] * 4,
        constraints={"type": "eq", "fun": lambda w: w.sum() - 1},
        tol=1e-12,
    )
    assert_allclose(blend_weights(residuals, 10**9, small=True), slow.x, atol=1e-4)
    assert_allclose(blend_weights(np.zeros((2, 5)), 5, small=True), [0.5, 0.5])
    assert_allclose(blend_weights(np.zeros((2, 5)), 5, small=False, sampled=True), [0.5, 0.5])
    assert_allclose(sorted(blend_weights(np.zeros((2, 5)), 5, small=False)), [0, 1])


def test_a_large_table_keeps_one_of_two_layers_that_err_alike():
    first, second, faint = np.random.default_rng(0).normal(size=(3, 2000))
    residuals = np.array([first, second, first + 0.001 * faint])
    assert (blend_weights(residuals, 2000, small=True) > 0.2).all()
    weights = blend_weights(residuals, 2000, small=False)
    assert weights[1] == pytest.approx(0.5, abs=0.05)
    assert sorted(weights[[0, 2]]) == pytest.approx([0, 0.5], abs=0.05)


def test_scores_that_already_are_probabilities_stay_so():
    rng = np.random.default_rng(0)
    chances = rng.dirichlet([2, 2, 2], 5000)
    y = (rng.random(5000)[:, None] > chances.cumsum(axis=1)).sum(axis=1)
    assert np.abs(softmax(ScoreLink.fit(chances, y, np.ones(5000))(chances)) - chances).mean() < 0.015


def test_row_keys_tell_rows_apart_by_value_alone():
    grid = np.indices((7, 7, 7, 7)).reshape(4, -1).T - 3.0
    assert len(np.unique(row_keys(grid))) == len(grid)
    assert_array_equal(row_keys(np.asfortranarray(grid, np.float32)), row_keys(grid))
    assert row_keys(np.array([[0.0, 1]])) == row_keys(np.array([[-0.0, 1]]))


def test_occurrences_are_counted_over_all_chunks():
    rng = np.random.default_rng(0)
    x, y = rng.integers(0, 5, (9000, 2)).astype(float), rng.integers(0, 2, 9000)
    wanted = np.array([[4.0, 1], [9, 9], [0, 0]])
    expected = [np.bincount(y[(x == row).all(axis=1)], minlength=2) for row in wanted]
    assert_array_equal(masses_in(Rows.from_arrays(x, y, 2), Targets(np.full(2, 0.5), np.ones(2)), wanted), expected)


def test_a_warp_pulls_in_a_long_tail_on_either_side_and_can_be_undone():
    rng = np.random.default_rng(0)
    assert Warp.fit(rng.normal(size=2000)) is None
    for z in (rng.lognormal(size=2000), -rng.lognormal(sigma=2, size=2000), rng.standard_t(2, 2000)):
        warp = Warp.fit(z)
        assert kurtosis(warp(z)) < kurtosis(z) / 3
        assert_allclose(warp.inverse(warp(z)), z, atol=1e-8)
