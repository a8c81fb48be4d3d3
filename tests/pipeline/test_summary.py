"""What the summary's sentences, tables, JSON and page say of made-up cells."""

import csv
import html
import io
import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from nikflows.data.target import Target
from nikflows.evaluation.goal import Goal
from nikflows.evaluation.metrics import METRICS, Predictions
from nikflows.evaluation.splitters import GivenTest, Shuffled
from nikflows.reports.exports import as_json, csv_files
from nikflows.reports.figures import indistinct_groups
from nikflows.reports.page import summary_files
from nikflows.reports.summary import Summary
from nikflows.reports.tables import across_table, cells_table, choices_table, markdown, standings_table
from nikflows.reports.verdicts import OPTIMISM, facts, headline, notes
from nikflows.reports.wording import figure
from nikflows.results import BASELINE, CellResult, FoldResult, SweepResult
from tests.pipeline.helpers import made_up_cell

NOISE = np.array([0.01, -0.01, 0.0, 0.02, -0.02])


def summary_of(scores, metric="accuracy"):
    """From {data set: {method: mean}}. Each method's folds vary in their own way."""
    cells = [
        made_up_cell(dataset, method, mean * (1 + np.roll(NOISE, place)), metric=metric)
        for dataset, means in scores.items()
        for place, (method, mean) in enumerate(means.items())
    ]
    return Summary([c for c in cells if c.method != BASELINE], [c for c in cells if c.method == BASELINE])


def verdict(summary):
    return " ".join(headline(summary))


def page(summary):
    return summary_files(summary, "title", "", [])["summary.html"]


def document(summary):
    baselines = list(summary.baselines.values())
    return as_json(SweepResult(summary.cells, [], "", "", "", "", Path(), 0, {}, baselines))


def scored_cell(method, answers, splitter, metric="roc_auc"):
    goal = Goal(Target("classification", ("no", "yes")), METRICS[metric], positive=1)
    folds = [
        FoldResult(index, ["no", "yes"], each.truth, metrics=goal.score(each), started=0, finished=0, **vars(each))
        for index, each in enumerate(answers)
    ]
    return CellResult("loans", method, {}, "", folds, None, goal, splitter)


def answered(truth, skill):
    chance = np.clip(0.5 + skill * (np.array(truth) - 0.5) + np.random.default_rng(0).normal(0, 0.2, len(truth)), 0, 1)
    return Predictions(np.array(truth), (chance > 0.5).astype(int), np.column_stack([1 - chance, chance]))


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
    rows = document(summary)["methods"]
    assert [(row["method"], row["mean_rank"], row["datasets"]) for row in rows] == [("svm", 1.25, 2), ("ws", 1.75, 2)]
    assert rows[0]["test_accuracy"] == pytest.approx(0.55)
    assert OPTIMISM in cells_table(summary).note
    assert "svm: the effect of C" in page(summary)
    assert page(summary).count("optimistic estimate") == 1


def test_the_deciding_metric_ranks_and_tests_in_its_own_direction():
    summary = summary_of({"a": {"svm": 0.9, "ws": 0.4, BASELINE: 0.7}}, metric="log_loss")
    assert [row[:4] for row in cells_table(summary).rows] == [
        ["ws", "0.400 ±0.006", "best", "yes"],
        ["baseline", "0.700 ±0.011", "", ""],
        ["svm", "0.900 ±0.014", "<0.001*", "no"],
    ]
    assert verdict(summary).startswith("ws has the best log loss, 0.400. Its lead over svm is real.")
    assert verdict(summary).endswith("gets 0.700, and svm does not beat it by more than chance.")
    assert "judged by log loss: lower is better" in facts(summary)


@pytest.mark.parametrize(("best", "words"), [(0.6, "."), (0.7, "."), (0.705, " by more than chance.")])
def test_it_is_said_first_when_no_method_beats_the_baseline(best, words):
    summary = summary_of({"a": {"svm": 0.5, "ws": best, BASELINE: 0.7}})
    assert headline(summary)[0] == f"No method beats the baseline{words}"


def test_a_lead_in_each_of_too_few_folds_is_not_called_a_failure():
    summary = Summary([made_up_cell("a", "ws", [0.8, 0.95])], [made_up_cell("a", BASELINE, [0.5, 0.5])])
    assert headline(summary)[0] == "2 folds are too few to show that any method beats the baseline."
    assert "ws is ahead of it in every fold" in verdict(summary)


def test_a_sweep_tells_too_few_folds_from_a_baseline_that_is_not_beaten():
    def sweep(**scores):
        cells = [made_up_cell(name, "ws", folds) for name, folds in scores.items()]
        return Summary(cells, [made_up_cell(name, BASELINE, [0.5, 0.5]) for name in scores])

    both = verdict(sweep(a=[0.8, 0.95], b=[0.7, 0.9]))
    assert both.startswith("2 folds are too few to show that any method beats the baseline on any data set.")
    assert "No method" not in both
    one = verdict(sweep(a=[0.8, 0.95], b=[0.4, 0.55]))
    assert "too few to show that any method beats the baseline on a." in one
    assert "No method beats the baseline on b by more than chance." in one


def test_the_headline_opens_with_what_failed():
    good, broken = made_up_cell("a", "ws", [0.8, 0.9]), made_up_cell("a", "own:Model", [], error="no")
    assert verdict(Summary([good, broken])) == "1 failed, of 2 methods: own:Model. The accuracy of ws is 0.850."
    assert verdict(Summary([broken])) == "1 failed, of 1 method: own:Model."
    crossed = [made_up_cell("b", "ws", [], error="no"), made_up_cell("b", "own:Model", [0.8, 0.9])]
    assert headline(Summary([good, broken, *crossed])) == [
        "2 failed, of 4 cells: own:Model on a, ws on b.",
        "No data set was finished by every method, so they cannot be ranked.",
    ]


def test_over_several_sets_those_with_an_unbeaten_baseline_are_named():
    summary = summary_of({"a": {"ws": 0.9, BASELINE: 0.5}, "b": {"ws": 0.5, BASELINE: 0.5}})
    assert "No method beats the baseline on b " in verdict(summary)
    assert standings_table(summary).rows == [
        ["ws", "1.00", "0.700", "1 of 2", "1.0"],
        ["baseline", "", "0.500", "", ""],
    ]


def test_a_tie_is_no_win():
    one = summary_of({"a": {"ws": 0.9, "wstar": 0.9, "svm": 0.5}})
    assert headline(one)[0] == "ws and wstar tie for the best accuracy, 0.900."
    assert [row[2] for row in cells_table(one).rows] == ["tied", "tied", "<0.001*"]
    two = summary_of({"a": {"ws": 0.9, "wstar": 0.8}, "b": {"ws": 0.8, "wstar": 0.9}})
    assert headline(two)[0] == "ws and wstar tie for the best mean rank, 1.50."
    assert across_table(two).rows[0][:2] == ["ws and wstar", "tie"]


@pytest.mark.parametrize(
    ("leads", "said", "unsaid"),
    [
        ([0.2] * 3, ["lead over ws is real on each of the 3 data sets.", "too few", "at least 6"], "chance"),
        ([0.2, 0.2, 0.001, -0.2], ["real on 2 of the 4 data sets, and it is really behind on 1."], "chance"),
        ([0.001] * 3, ["difference from ws could be chance.", "too few"], "real"),
        ([0.001] * 8, ["Its lead over ws is real."], "too few"),
        ([0.2] * 4 + [-0.1] * 3, ["real on 4 of the 7", "could be chance"], "too few"),
    ],
)
def test_the_headline_says_what_is_known_over_data_sets(leads, said, unsaid):
    summary = summary_of({f"set {n}": {"ws": 0.6, "wstar": 0.6 + lead * (1 + n / 10)} for n, lead in enumerate(leads)})
    assert all(words in verdict(summary) for words in said)
    assert unsaid not in verdict(summary)


def test_more_methods_need_more_data_sets():
    def all_won(sets):
        return summary_of({str(n): {"a": 0.9 + n / 200, "b": 0.7 + n / 400, "c": 0.5} for n in range(sets)})

    assert [all_won(sets).across[0].real for sets in (6, 7)] == [False, True]
    assert "at least 7" in verdict(all_won(6))


def test_the_diagram_joins_the_methods_that_no_test_tells_apart():
    wobble = [0.01 * (-1) ** n * (1 + n / 10) for n in range(16)]
    summary = summary_of(
        {str(n): {"a": 0.9, "b": 0.9 + w, "c": 0.6, "d": 0.6 + w, "e": 0.1} for n, w in enumerate(wobble)}
    )
    assert indistinct_groups(summary) == [(0, 1), (2, 3)]
    assert "Critical-difference diagram" in page(summary)


def test_a_sweep_of_both_tasks_ranks_each_by_its_own_metric():
    classes = summary_of({"wine": {"forest": 0.9, "linear": 0.8, BASELINE: 0.4}})
    prices, depths = {"forest": 900.0, "linear": 800.0, BASELINE: 1000.0}, {"forest": 0.1, "linear": 0.6, BASELINE: 1.0}
    numbers = summary_of({"prices": prices, "depths": depths}, metric="rmse")
    summary = Summary(classes.cells + numbers.cells, [*classes.baselines.values(), *numbers.baselines.values()])
    found = document(summary)
    assert [(row["metric"], row["method"], round(row["score"], 3)) for row in found["methods"]] == [
        ("accuracy", "forest", 0.9),
        ("accuracy", "linear", 0.8),
        ("rmse", "forest", 0.5),
        ("rmse", "linear", 0.7),
    ]
    assert (found["task"], found["metric"], len(found["baselines"])) == (None, None, 3)
    assert "Regression, judged by RMSE" in page(summary)


def test_the_baseline_is_shaped_like_a_result_and_stands_beside_them():
    summary = summary_of({"a": {"ws": 0.9, BASELINE: 0.4}})
    found = document(summary)
    assert (found["task"], found["metric"], found["split"]) == ("classification", "accuracy", "shuffled")
    assert [list(result) for result in found["results"]] == [list(found["baselines"][0])]
    assert found["baselines"][0]["test_accuracy"]["mean"] == pytest.approx(0.4)
    (row,) = csv.DictReader(io.StringIO(csv_files(summary)["results.csv"]))
    assert (float(row["baseline"]), row["beats_baseline"]) == (pytest.approx(0.4), "True")


def test_the_tables_have_the_columns_of_their_task():
    headers = {name: text.partition("\n")[0] for name, text in csv_files(summary_of({"a": {"ws": 0.9}})).items()}
    assert headers["results.csv"].startswith("dataset,method,params,train_accuracy,train_accuracy_std,test_accuracy,")
    assert headers["methods.csv"].startswith("method,datasets,mean_rank,test_accuracy,balanced_accuracy,")
    assert "rmse" not in headers["results.csv"] + headers["methods.csv"]
    assert headers["differences.csv"].startswith("dataset,better,worse,difference,wins,losses,ties,p_value,p_holm,real")


def test_a_fold_with_no_positive_row_gets_a_note_and_no_zero():
    answers = [answered(truth, skill=2) for truth in ([0, 0, 1], [0, 0, 0], [0, 1, 0])]
    summary = Summary([scored_cell("ws", answers, Shuffled(3, 0))], [scored_cell(BASELINE, answers, Shuffled(3, 0))])
    (note,) = notes(summary)
    assert note.startswith("loans, fold 2: No test row is of the positive class, so there is no figure for ROC AUC")
    assert summary.cells[0].mean() == 1
    assert note in document(summary)["warnings"]
    assert note in html.unescape(page(summary))
    assert "The positive class is 'yes' (the rarer one)." in facts(summary)


def test_a_test_file_gives_an_interval_and_a_paired_test():
    cells = [
        scored_cell(method, [answered([0, 1] * 150, skill)], GivenTest(1, 0), "accuracy")
        for method, skill in (("ws", 0.1), ("wstar", 0.5))
    ]
    table = cells_table(Summary(cells))
    low, high = cells[1].interval
    assert low < cells[1].mean() < high
    assert table.rows[0][1:3] == [f"{cells[1].mean():.3f} [{low:.3f}, {high:.3f}]", "best"]
    assert table.rows[1][2] == "<0.001*"
    assert "paired bootstrap" in table.note


def test_a_tuned_cell_shows_each_folds_choice_and_no_warning():
    cell = made_up_cell("a", "svm", [0.8, 0.9, 0.7], {"C": [1, 10]})
    cell = replace(
        cell, folds=[replace(fold, chosen={"C": C}) for fold, C in zip(cell.folds, (10, 1, 10), strict=True)]
    )
    assert choices_table(Summary([cell])).rows == [["svm", "C=10", "1, 3"], ["svm", "C=1", "2"]]
    assert "optimistic" not in page(Summary([cell]))


def test_a_width_that_was_never_used_is_said_and_not_plotted():
    def swept(dataset, scores):
        pairs = zip((100, 300, 900), scores, strict=True)
        return [made_up_cell(dataset, "ws", [score, 0.8], {"width": width}, seconds=width) for width, score in pairs]

    small, large = swept("small", [0.7] * 3), swept("large", [0.6, 0.7, 0.75])
    (note,) = notes(Summary(small + large))
    assert note.startswith(
        "small: ws gave the same figures in every fold with width 100, 300 and 900. So small a table"
    )
    assert note in page(Summary(small))
    assert ["Each point is the mean" in page(Summary(cells)) for cells in (small, large)] == [False, True]


def test_a_sweep_in_which_everything_failed_still_has_a_summary():
    unread = CellResult("b", "ws", {}, "", [], "unreadable")
    files = summary_files(Summary([made_up_cell("a", "ws", [], error="<b>why</b>"), unread]), "title", "", [])
    assert "&lt;b&gt;why" in files["summary.html"]
    assert files["methods.csv"].startswith("method,")


def test_names_are_not_markdown():
    table = cells_table(Summary([made_up_cell("![x](y) | <b>", "ws", [0.5, 0.5])]))
    assert markdown(table).startswith(r"### Methods on \!\[x\](y) \| \<b\>")


def test_a_narrow_terminal_loses_spare_columns_rather_than_names_or_verdicts():
    table = cells_table(Summary([made_up_cell("a", "wstar", [0.5, 0.6], {"sigma_objective": "separation"})]))
    assert table.narrowed(200) == table
    assert table.narrowed(80).columns == ["Method", "Accuracy", "p to best", "Beats baseline", "Fit s"]
    assert table.narrowed(10).rows == [["wstar sigma_objective=separation", "0.550 ±0.071", "best", ""]]


def test_figures_of_any_size_keep_their_digits():
    values = (0.97751, 0.0, 0.00042, 12.3456, 48_210.4, 3.2e12, math.nan)
    assert list(map(figure, values)) == ["0.978", "0.000", "0.00042", "12.35", "48,210", "3.2e+12", "–"]
    assert figure(-1e-17, like=0.97) == "0.000"
