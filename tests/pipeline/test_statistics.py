"""The summary's tests and ranks, against their definitions."""

import itertools

import numpy as np
import pytest
from scipy import stats

from nikflows.evaluation.significance import corrected_t_test, holm, signed_rank_test
from nikflows.reports.page import summary_files
from nikflows.reports.summary import OPTIMISM, Summary
from nikflows.reports.tables import cells_table, markdown
from tests.pipeline.helpers import made_up_cell


def test_the_corrected_t_test_widens_the_paired_one_by_the_overlap_of_folds():
    gaps = np.array([0.03, 0.01, 0.04, -0.01, 0.02, 0.05, 0.0, 0.03, 0.02, 0.01])
    plain = stats.ttest_1samp(gaps, 0).statistic
    corrected = plain * np.sqrt((1 / 10) / (1 / 10 + 100 / 900))
    assert corrected_t_test(gaps, test_rows=100) == pytest.approx(2 * stats.t.sf(corrected, 9))


def test_folds_that_agree_by_luck_prove_nothing():
    assert corrected_t_test(np.zeros(5), test_rows=20) == 1
    assert corrected_t_test(np.full(3, 1 / 20), test_rows=20) > 0.05
    assert corrected_t_test(np.full(3, 0.5), test_rows=20) < 0.01


def test_wilcoxon_equals_a_count_over_all_signs():
    gaps = np.array([0.011, -0.004, 0.03, 0.025, 0.0, 0.018, -0.013, 0.04])
    untied = gaps[gaps != 0]
    ranks = stats.rankdata(abs(untied))
    sums = [abs(np.dot(signs, ranks)) for signs in itertools.product((-1, 1), repeat=len(ranks))]
    assert signed_rank_test(gaps) == pytest.approx(np.mean(np.array(sums) >= abs(np.sign(untied) @ ranks)))
    assert signed_rank_test(np.zeros(8)) == 1


def test_holm():
    assert holm([0.04, 0.01, 0.03, 0.6]) == pytest.approx([0.09, 0.04, 0.09, 0.6])
    assert holm([0.7, 0.9]) == [1, 1]


def test_ranks_use_the_best_cell_share_ties_and_skip_unfinished_sets():
    summary = Summary(
        [
            made_up_cell("one", "svm", [0.6, 0.6], {"C": 1}),
            made_up_cell("one", "svm", [0.9, 0.9], {"C": 2}),
            made_up_cell("one", "ws", [0.8, 0.8]),
            made_up_cell("two", "svm", [0.1, 0.2, 0.3], {"C": 1}),
            made_up_cell("two", "ws", [0.3, 0.2, 0.1]),
            made_up_cell("three", "svm", [], {"C": 1}, error="no"),
            made_up_cell("three", "ws", [1.0, 1.0]),
        ]
    )
    assert [(row.method, row.mean_rank, row.datasets) for row in summary.standings] == [
        ("svm", 1.25, 2),
        ("ws", 1.75, 2),
    ]
    assert summary.standings[0].test_accuracy == pytest.approx(0.55)
    assert summary.swept_parameters() == [("svm", "C")]
    assert OPTIMISM in cells_table(summary).note


@pytest.mark.parametrize(("sets", "verdict"), [(8, "Its lead over ws is real."), (4, "from ws could be chance.")])
def test_the_page_says_whether_a_lead_is_real(sets, verdict):
    cells = [
        made_up_cell(f"set {number}", method, [0.7 + lead * (number + 1), 0.71])
        for number in range(sets)
        for method, lead in (("ws", 0), ("wstar", 0.01))
    ]
    page = summary_files(Summary(cells), "title", "", [])["summary.html"]
    assert verdict in page
    assert OPTIMISM not in page


def test_a_sweep_in_which_everything_failed_still_has_a_summary():
    files = summary_files(Summary([made_up_cell("a", "ws", [], error="<b>why</b>")]), "title", "", [])
    assert "&lt;b&gt;why" in files["summary.html"]
    assert files["methods.csv"].startswith("method,")


def test_names_are_not_markdown():
    table = cells_table(Summary([made_up_cell("![x](y) | <b>", "ws", [0.5, 0.5])]))
    assert markdown(table).startswith(r"### \!\[x\](y) \| \<b\>")


def test_a_narrow_terminal_loses_spare_columns_rather_than_names():
    table = cells_table(Summary([made_up_cell("a", "wstar", [0.5, 0.6], {"sigma_objective": "separation"})]))
    assert table.narrowed(200) == table
    assert table.narrowed(80).columns == ["Method", "Test", "Balanced", "Log loss", "Fit s", "p"]
    assert table.narrowed(10).rows == [["wstar sigma_objective=separation", "0.550 ±0.071", "1.0", "best"]]
