"""The solve on finite features, against the dense process."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from threadpoolctl import threadpool_limits

from nikcore.blocks.threads import single_threaded_blas
from nikcore.whitened.features import Features
from nikcore.whitened.kernels import Kernel
from nikcore.whitened.likelihoods import Sites
from nikcore.whitened.metric import Metric
from nikcore.whitened.solver import Design, Grouping, Solution

from .reference import posterior_mean

KERNEL = Kernel(np.array([0.5, 0.2, 1.0]), np.array([0.3, 0.1, 0.2]), 1.3, 0.4, 0.2, 0.3, 0.15)


def table(rows):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, 3)).astype(np.float32)
    return x, np.sin(2 * x[:, 0]) * x[:, 2] + x[:, 1] + 0.1 * rng.normal(size=rows), rng.integers(0, 9, rows)


def design_of(x, y, centres, groups=None, sizes=None, times=None):
    metric = Metric.diagonal(np.sqrt(KERNEL.radial))
    features = Features.radial(KERNEL, metric, metric(centres)).with_additive(np.zeros(3, np.float32), np.ones(3))
    sizes = np.bincount(groups) if sizes is None and groups is not None else sizes
    grouping = None if groups is None else Grouping.of(groups, sizes, times, pooled=False)
    sites = Sites(y[:, None], np.full(len(y), KERNEL.noise), np.ones(len(y)))
    return features, Design.of(features, x, features(x), sites, grouping)


def predicted(features, gram, at):
    coefficients, trend, intercept = features.collapse(Solution.of(gram, 1, 1.0).weights())
    return (features.activation.combine(features.metric(at), coefficients) + at @ trend + intercept)[:, 0]


@pytest.mark.parametrize("grouped", [False, True])
def test_with_every_row_as_a_centre_it_is_the_exact_process(grouped):
    x, y, groups = table(60)
    features, design = design_of(x, y, x, groups := groups if grouped else None)
    assert_allclose(
        predicted(features, design.gram(), x + 0.2), posterior_mean(x, y, x + 0.2, KERNEL, groups), atol=2e-3
    )


def test_left_out_rows_equal_a_refit_without_each():
    x, y, _ = table(60)
    features, design = design_of(x, y, centres := x[:15] + 0.3)
    (cavity,) = design.cavities(Solution.of(design.gram(), 1, 1.0), [len(features)])
    expected = [
        posterior_mean(np.delete(x, i, 0), np.delete(y, i), x[[i]], KERNEL, None, centres)[0] for i in range(60)
    ]
    assert_allclose(cavity.mean[:, 0], expected, atol=1e-3)


def test_a_left_out_group_equals_a_refit_without_it():
    x, y, groups = table(60)
    features, design = design_of(x, y, centres := x[:15] + 0.3, groups)
    rest = groups != 4
    expected = posterior_mean(x[rest], y[rest], x[~rest], KERNEL, groups[rest], centres)
    assert_allclose(predicted(features, design.gram() - design.gram(~rest), x[~rest]), expected, atol=1e-3)


def test_leaving_out_the_later_rows_of_groups_equals_a_refit_on_the_earlier_ones():
    x, y, groups = table(60)
    features, design = design_of(x, y, centres := x[:15] + 0.3, groups, times=x[:, 1])
    early = x[:, 1] < 0.3
    expected = posterior_mean(x[early], y[early], x[~early], KERNEL, groups[early], centres)
    assert_allclose(predicted(features, design.gram() - design.gram(~early), x[~early]), expected, atol=1e-3)


def test_the_pieces_of_a_large_group_say_no_more_about_its_level_than_the_group_does():
    x, groups = np.zeros((3200, 3), np.float32), np.zeros(3200, int)
    _, design = design_of(x, np.ones(3200), x[:1], groups)
    assert design.gram()[0, 0] == pytest.approx(1 / (KERNEL.group_level + KERNEL.group_height), rel=0.01)


def test_the_first_features_need_no_refit():
    x, y, _ = table(60)
    features, design = design_of(x, y, x[:20])
    kept = [*range(12), len(features)]
    narrow = Solution.of(design.gram()[np.ix_(kept, kept)], 1, 1.0).weights()
    assert_allclose(Solution.of(design.gram(), 1, 1.0).weights(12), np.pad(narrow, ((0, 12), (0, 0))), atol=1e-4)


def test_the_sums_over_rows_do_not_depend_on_the_threads():
    x, y, _ = table(9000)
    found = []
    for threads in (1, 2, 8):
        with threadpool_limits(threads), single_threaded_blas():
            found.append(design_of(x, y, x[:50])[1].gram())
    assert_array_equal(found[1:], [found[0]] * 2)
