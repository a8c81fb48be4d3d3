"""The tests of significance, against their definitions."""

import itertools

import numpy as np
import pytest
from scipy import stats

from nikflows.data.target import Target
from nikflows.evaluation.goal import Goal
from nikflows.evaluation.significance import corrected_t_test, holm, signed_rank_test
from nikflows.reports.summary import Summary
from tests.pipeline.helpers import made_up_cell


def test_the_corrected_t_test_widens_the_paired_one_by_the_overlap_of_folds():
    gaps = np.array([0.03, 0.01, 0.04, -0.01, 0.02, 0.05, 0.0, 0.03, 0.02, 0.01])
    plain = stats.ttest_1samp(gaps, 0).statistic
    corrected = plain * np.sqrt((1 / 10) / (1 / 10 + 100 / 900))
    assert corrected_t_test(gaps, step=1 / 100) == pytest.approx(2 * stats.t.sf(corrected, 9))


def test_folds_that_agree_by_luck_prove_nothing():
    assert corrected_t_test(np.zeros(5), step=1 / 20) == 1
    assert corrected_t_test(np.full(3, 1 / 20), step=1 / 20) > 0.05
    assert corrected_t_test(np.full(3, 0.5), step=1 / 20) < 0.01


def test_wilcoxon_equals_a_count_over_all_signs():
    gaps = np.array([0.011, -0.004, 0.03, 0.025, 0.0, 0.018, -0.013, 0.04])
    untied = gaps[gaps != 0]
    ranks = stats.rankdata(abs(untied))
    sums = [abs(np.dot(signs, ranks)) for signs in itertools.product((-1, 1), repeat=len(ranks))]
    assert signed_rank_test(gaps) == pytest.approx(np.mean(np.array(sums) >= abs(np.sign(untied) @ ranks)))
    assert signed_rank_test(np.zeros(8)) == 1


def test_the_unit_of_a_cost_does_not_change_p():
    target, truth, found = Target("classification", ("bad", "good")), np.arange(40) % 2, []
    for unit in (1000, 1, 0.001):
        goal = Goal.of(target, {}, cost={"bad": 5 * unit, "good": unit})
        found.append(corrected_t_test(np.full(3, 5 * unit / 40), goal.step(truth)))
    assert found == pytest.approx([found[1]] * 3)
    assert found[1] > 0.05


def test_the_best_of_a_grid_is_tested_as_one_of_many():
    lucky = made_up_cell("a", "svm", [0.58, 0.55, 0.6, 0.53, 0.57], {"C": 0})
    others = [made_up_cell("a", "svm", [0.5] * 5, {"C": value}) for value in range(1, 20)]
    baselines = [made_up_cell("a", "baseline", [0.5] * 5)]
    (alone,), (picked,) = (Summary(cells, baselines).with_baseline for cells in ([lucky], [lucky, *others]))
    assert (alone.real, picked.real, picked.p_holm) == (True, False, pytest.approx(20 * alone.p_value))


def test_holm():
    assert holm([0.04, 0.01, 0.03, 0.6]) == pytest.approx([0.09, 0.04, 0.09, 0.6])
    assert holm([0.7, 0.9]) == [1, 1]
