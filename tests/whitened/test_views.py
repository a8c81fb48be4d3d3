import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import rankdata

from nikcore.whitened.views import Views


def views_of(x):
    return Views.fit(x, np.zeros(x.shape[1], bool))


def test_a_number_has_unit_variance_in_both_views_and_a_flag_stays_0_or_1():
    rng = np.random.default_rng(0)
    x = np.c_[rng.uniform(size=100) * 50, np.full(100, 7.0), np.where(np.arange(100) < 3, 9.0, -2.0)]
    views = views_of(x)
    for stepped in (False, True):
        view, sources = views(x)(stepped), views.sources(stepped)
        assert_allclose(np.bincount(sources, view.var(axis=0)), [1, 0, 0.03 * 0.97], rtol=0.05)
        assert_array_equal(view[:, sources == 2].ravel(), np.arange(100) < 3)
    assert np.corrcoef(views(x)(False)[:, -1], rankdata(x[:, 0]))[0, 1] > 0.999
    assert (views.sources(True) == 0).sum() == 1 + 8


def test_units_and_offsets_change_nothing():
    x = np.random.default_rng(0).normal(size=(200, 4))
    moved = x * [1e-200, 1e200, 1, 1e-3] + [0, 0, 1e9, 1e4]
    assert_allclose(views_of(moved)(moved)(True), views_of(x)(x)(True), atol=1e-4)


def test_a_knot_is_a_common_value_or_a_mean_and_never_one_rows_value():
    x = np.r_[np.zeros(50), np.random.default_rng(0).lognormal(size=103)][:, None]
    views = views_of(x)
    knots = views.knots * views.units + views.origins
    assert np.isclose(knots, x).any(axis=1).tolist() == [True] * 50 + [False] * 103


def test_the_coordinates_of_a_vector_stay_as_they_are():
    x = np.random.default_rng(0).normal(size=(50, 4)).astype(np.float32)
    assert_array_equal(Views.fit(x, np.array([False, True, True, False]))(x)(True)[:, -2:], x[:, 1:3])
