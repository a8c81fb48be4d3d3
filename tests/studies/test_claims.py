"""Every rule is shown a case that it must pass and one that it must fail."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from nikcore.layerwise.report import LayerReport
from nikcore.methods import METHODS
from nikflows.data.dataset import load_dataset
from nikflows.results import CellResult, FoldResult, LayerView
from nikflows.studies.claims import CLAIMS, Verdict, alignment_is_monotone, beats, judge
from nikflows.studies.evidence import MLPS, NETWORKS, Evidence
from nikflows.studies.paper import Mark, MeanAndStd, mark, methods_for, paper_rules, printed_table
from nikflows.studies.paper_figures import unfolding_figure
from nikflows.studies.paper_report import answer
from nikflows.studies.paper_tables import DEPARTURES, Comparison
from nikflows.studies.probes import Surrogate, probe
from nikflows.studies.settings import PAPER_SETS

LABELS = np.repeat([0, 1], 3)
BLURRED = LayerReport(H=0.4, MSE=2, CE=0.6, C=0.5, T=0.5, sigma=1, width=2, iterations=1, accuracy=0.7)
SHARP = replace(BLURRED, H=0.995, MSE=0.01, CE=0.01, C=0, T=0.01)
KERNELS = {BLURRED: 0.5 + 0.5 * np.eye(6), SHARP: (LABELS[:, None] == LABELS).astype(float)}


def cell(method, history, params=None, **metrics):
    last = {"H": history[-1].H, "T": history[-1].T}
    views = [LayerView(LABELS, KERNELS.get(report, np.eye(6)), np.zeros((6, 2))) for report in history]
    fold = FoldResult(0, ["a", "b"], LABELS, LABELS, LABELS, None, last | metrics, 0, 0, history=history, views=views)
    return CellResult("wine", method, params or {}, "", [fold, fold])


def world(as_claimed):
    good, bad = {"depth": 2, "test_accuracy": 0.9}, {"depth": 5, "test_accuracy": 0.8}
    history = [BLURRED, SHARP] if as_claimed else [SHARP, replace(BLURRED, dips=1)]
    cells = [
        cell(
            each.method,
            history,
            each.params,
            fit_seconds=1,
            **(good if (each.method == "wstar") == as_claimed else bad),
        )
        for each in NETWORKS
    ]
    cells += [cell(each.method, history, fit_seconds=9 if as_claimed else 0.1) for each in MLPS]
    still, moving = ([0.001], [0.9]) if as_claimed else ([0.001, 0.9], [0.9, 0.001])
    found = SimpleNamespace(
        surrogate=Surrogate(*[1e-9 if as_claimed else 0.5] * 4),
        off_span={"settled": still, "wstar": still, "ws": moving},
        tiny_sigma_alignment=1.0 if as_claimed else 0.5,
        slope=-0.5 if as_claimed else -0.1,
    )
    return Evidence(cells, {"wine": found}, {})


@pytest.mark.parametrize(("as_claimed", "verdict"), [(True, Verdict.HOLDS), (False, Verdict.FAILS)])
def test_the_overall_answer_follows_the_claims_and_the_accuracies(as_claimed, verdict):
    def answered(accuracy):
        row = Comparison("table1", "wine", NETWORKS[0], "test_accuracy", MeanAndStd(accuracy, 0), MeanAndStd(0.9, 0))
        return answer(evidence, {"table1": [row]}, judge(evidence))

    evidence = world(as_claimed)
    word = "reproduces" if verdict == Verdict.HOLDS else "does not reproduce"
    assert answered(0.9).startswith(f"On 1 data set, the paper {word}: Ws and W* match or beat 1 of its 1 test")
    assert "does not reproduce" in answered(0.5)


@pytest.mark.parametrize(("as_claimed", "verdict"), [(True, Verdict.HOLDS), (False, Verdict.FAILS)])
def test_every_claim_can_hold_and_can_fail(as_claimed, verdict):
    verdicts = {(each.claim.key, each.subject): each.outcomes["wine"].verdict for each in judge(world(as_claimed))}
    assert {key for key, _ in verdicts} == {claim.key for claim in CLAIMS}
    assert verdicts == dict.fromkeys(verdicts, verdict)


def test_a_failed_cell_is_not_evidence():
    evidence = world(True)
    broken = replace(evidence, cells=[replace(each, error="no memory") for each in evidence.cells])
    tested = {each.claim.key for each in judge(broken) if each.outcomes["wine"].verdict != Verdict.UNTESTED}
    assert tested == {"theorem1-limit", "theorem3-equivalence", "stationarity", "duality"}


def test_refused_candidates_are_counted_and_one_layer_proves_no_monotony():
    found = alignment_is_monotone(cell("ws", [replace(BLURRED, refused=3), SHARP, replace(SHARP, kept=False)]))
    assert (found.verdict, found.detail) == (Verdict.BY_SELECTION, "8 refused, 4 kept")
    assert alignment_is_monotone(cell("ws", [SHARP])).verdict == Verdict.UNTESTED


def test_a_lead_within_the_noise_is_too_close_to_call():
    assert beats(np.array([0.9, 0.8, 0.95]), np.array([0.85, 0.85, 0.9]), "").verdict == Verdict.TOO_CLOSE
    assert beats(np.ones(3), np.ones(3), "").verdict == Verdict.TOO_CLOSE


@pytest.mark.parametrize(
    ("metric", "ours", "printed", "expected"),
    [
        ("test_accuracy", (0.99, 0), (1, 0), Mark.MATCHING),
        ("test_accuracy", (0.98, 0), (1, 0), Mark.WORSE),
        ("test_accuracy", (0.95, 0.1), (0.9, 0), Mark.MATCHING),
        ("test_accuracy", (0.97, 0.1), (0.9, 0), Mark.BETTER),
        ("T", (0.02, 0), (0.08, 0), Mark.BETTER),
        ("fit_seconds", (2, 0.1), (1, 0.1), Mark.WORSE),
    ],
)
def test_marks_follow_the_stated_rule(metric, ours, printed, expected):
    assert mark(metric, MeanAndStd(*ours), MeanAndStd(*printed)) == expected


def test_an_impossible_figure_of_the_paper_is_not_compared():
    printed = printed_table("table1", "face")["ws"]["H"]
    assert printed.mean == 3.15
    assert Comparison("table1", "face", NETWORKS[2], "H", MeanAndStd(0.9, 0), printed).mark == Mark.MISPRINT


def test_the_preset_departs_from_the_defaults_in_rules_that_the_report_explains():
    for method, rules in paper_rules().items():
        defaults = METHODS[method].build(0).get_params()
        assert all(key in DEPARTURES and defaults[key] != value for key, value in rules.items())
        assert len(methods_for("wine")[method]) == 2 + len(rules)
    assert [name for name in PAPER_SETS if "mlp-ce" not in methods_for(name)] == ["cifar10"]


def test_a_tiny_sigma_separates_adversarial_labels_in_two_layers():
    found = probe(load_dataset("adversarial"), folds=10, seed=0)
    tiny = found.unfoldings[-1]
    assert np.array_equal(tiny.outputs[-1] > 0, found.labels == 1)
    assert tiny.alignments[-1] == pytest.approx(1)
    assert unfolding_figure("adversarial", found).startswith(b"\x89PNG")
