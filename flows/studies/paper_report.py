"""The reproduction's page: what it says, and in what order."""

from collections.abc import Sequence
from itertools import groupby

from ..data.text import counted
from ..reports.wording import joined
from .claims import Judgement, Verdict
from .document import Block, Document, Heading, Picture
from .evidence import WS, WSTAR, Evidence
from .paper import MARK_RULE, Mark, paper_rules
from .paper_figures import MOST_LAYERS_SHOWN, kernel_sequence_figure, metrics_figure, sigma_figure, unfolding_figure
from .paper_tables import (
    DEPARTURES,
    Comparison,
    claim_table,
    claims_summary,
    departures_table,
    mark_counts,
    table_one,
    table_two,
    widths_table,
)
from .probes import PROBE_ROWS

TITLE = "Deep Layer-wise Networks Have Closed-Form Weights, reproduced"
INTRODUCTION = (
    "The paper, by Wu, Masoomi, Gretton and Dy, builds a network one layer at a time with no backpropagation. A "
    "layer's weights are either the sums of each class's rows (Ws) or the leading eigenvectors of a matrix (W*), and "
    "its activation is a Gaussian kernel of width σ. The paper claims that as layers are added, rows of one class "
    "become alike and rows of different classes unlike. This page measures that again. Ws and W* appear twice: with "
    "nik's defaults, and with the paper's own rules."
)
TERMS = [
    "H: how well a layer's kernel, its similarity between rows, agrees with the labels. It runs from 0 to 1, and is "
    "HSIC, the layer's objective, normalised.",
    "T: squared distances within classes over those between classes, before the activation. 0 means that each class "
    "has become one point.",
    "C: similarity between classes over that within classes, after the activation. 0 means that the classes are at "
    "right angles.",
    "MSE: the mean squared distance of a row from its class mean, before the activation. CE: the cross-entropy after "
    "it, with the class means as the basis.",
]
CAVEATS = [
    "Seconds come from different machines and programs, so their marks say little. The claim about speed is judged "
    "within this run, in which folds share the processor.",
    "MSE depends on the scale of a layer's output. Here MSE and CE have one definition for all methods; the paper does "
    "not say how it took them for the MLPs. Ours are of the last hidden layer.",
    "On random and adversarial there is nothing to learn, so a higher test accuracy is luck. On adversarial each test "
    "row has a near copy of the other class among the training rows, so memorising can score below chance.",
    "† Our data differs from the authors', or needs a caution: see Errata.",
]
ERRATA = [
    "car: in the authors' files the label equals the sixth input column, and has 2 classes, so every method scores "
    "1.00. We run the real task, with 4 classes and one-hot columns. Our marks there compare different tasks.",
    "cifar10: the ten features are a trained network's outputs, and taking the largest already scores 0.930. No method "
    "has much to add to that.",
    "random and cancer: the paper describes 80×2 and 683 rows, which we use. The authors' files have 60×3 and 615 "
    "rows.",
    "spiral: the paper does not describe it. The authors' has 1,200 points on three arms, and we generate the like.",
    "Test accuracy: the authors' code scales each test fold by its own statistics. We fit all scaling on the training "
    "fold.",
    "Table 2: the authors' NTK equals their arc-cosine kernel divided by 4. Ours is the tangent kernel of three ReLU "
    "layers. Our GP, arc-cosine and NTK baselines are our own, and choose their ridge by leave-one-out.",
    "Table 1, face, Ws: the printed H is 3.15, but H is at most 1, so it is not compared (?). The cells of that row "
    "look shifted.",
    "Eq. 4 and 14 assume that Γ is negative across classes. With three or more unbalanced classes, as in car, it is "
    "not.",
    "Eq. 15 prints the norm ‖Wᵀrᵢ‖. The derivation gives its square.",
    "The Raman spectra of the paper's appendix are proprietary, so nothing here uses them.",
]


def paper_document(
    evidence: Evidence, compared: dict[str, list[Comparison]], judgements: Sequence[Judgement], facts: str
) -> Document:
    tables: list[Block] = [table_one(compared["table1"])] if compared["table1"] else []
    departures = dict.fromkeys(key for rules in paper_rules().values() for key in rules)
    sections: dict[str, list[Block]] = {
        "Summary": [*_gaps(evidence), INTRODUCTION, *_accuracy_sentences(compared), claims_summary(judgements), TERMS],
        "Tables": [
            f"Means ± standard deviations over folds. {MARK_RULE}",
            CAVEATS,
            *tables,
            table_two(compared["table2"]),
        ],
        "Claims": [
            block
            for title, group in groupby(judgements, lambda each: each.claim.title)
            for block in (Heading(title), claim_table(list(group)))
        ],
        "Figures": _figures(evidence),
        "Departures": [
            "nik's defaults depart from the paper in these rules. The paper's are the preset conf/paper.yaml. The "
            "preset still runs nik's solvers, and where the paper is silent (the least width of a layer, the steps by "
            "which σ is searched, the cap on iterations) it keeps nik's choices.",
            [f"{key}: {DEPARTURES[key]}" for key in departures],
            departures_table(evidence),
        ],
        "Errata": ["These affect a comparison with the paper.", ERRATA],
    }
    return Document(TITLE, answer(evidence, compared, judgements), facts, sections)


def answer(evidence: Evidence, compared: dict[str, list[Comparison]], judgements: Sequence[Judgement]) -> str:
    """The word for the whole goes by the weaker of two shares: accuracies that are no worse, and tests that hold."""
    marks = mark_counts(compared["table1"]) or mark_counts(compared["table2"])
    held, failed = (sum(each.count(verdict) for each in judgements) for verdict in (Verdict.HOLDS, Verdict.FAILS))
    shares, parts = [held / (held + failed or 1)], []
    if marks:
        shares.append(1 - marks[Mark.WORSE] / marks.total())
        accuracies = counted(marks.total(), "test accuracy", "test accuracies")
        parts.append(f"Ws and W* match or beat {marks.total() - marks[Mark.WORSE]} of its {accuracies}")
    parts.append(f"its claims hold in {held} of the {held + failed} measurements that are clear")
    words = {1: "reproduces", 2 / 3: "mostly reproduces", 1 / 3: "reproduces in part", 0: "does not reproduce"}
    word = next(word for least, word in words.items() if min(shares) >= least)
    gaps = [f"{counted(len(evidence.skipped), 'data set')} skipped"] * bool(evidence.skipped)
    if failures := sum(bool(cell.error) for cell in evidence.cells):
        gaps.append(counted(failures, "failed fit"))
    where = counted(len(evidence.datasets), "data set") + (f", with {joined(gaps)}" if gaps else "")
    return f"On {where}, the paper {word}: {', and '.join(parts)}."


def _gaps(evidence: Evidence) -> list[Block]:
    skipped = [f"{name} was skipped. {reason}" for name, reason in evidence.skipped.items()]
    failed = [f"{cell.dataset} {cell.name} failed: {cell.error}" for cell in evidence.cells if cell.error]
    return [Heading("Missing from this run"), skipped + failed, Heading("Results")] if skipped or failed else []


def _accuracy_sentences(compared: dict[str, list[Comparison]]) -> list[Block]:
    parts = [
        f"against Table {table[-1]}, {counts[Mark.MATCHING]} matching, {counts[Mark.BETTER]} better and "
        f"{counts[Mark.WORSE]} worse"
        for table, found in compared.items()
        if (counts := mark_counts(found))
    ]
    subject = "Test accuracies of Ws and W* with nik's defaults, on the sets where there is something to learn"
    return [f"{subject}: {'; '.join(parts)}."] if parts else []


def _figures(evidence: Evidence) -> list[Block]:
    blocks: list[Block] = []
    if unfolded := {name: probe for name, probe in evidence.probes.items() if probe.unfoldings}:
        blocks += [
            Heading("Ws on labels that follow no pattern (the paper's figures 2 and 8 to 11)"),
            "Left: the first training fold, as two standardised columns. In the other panels each line is one "
            "layer's output for every row, with the σ that the layer used and the H that it reached. The classes are "
            "drawn just above and below the line. They are separated when the two colours no longer overlap.",
            *(
                Picture(f"memorising-{name}", f"{name}.", unfolding_figure(name, probe))
                for name, probe in unfolded.items()
            ),
        ]
    cells = {
        name: row
        for name in evidence.datasets
        if (row := {each.title: cell for each in (WSTAR, WS) if (cell := evidence.of(name, each))})
    }
    if cells:
        caption = (
            "One line for each fold, with nik's defaults. The paper expects H to rise to 1 and the other four to fall "
            "to 0. A lone point is a network that stopped at one layer. MSE is on a log scale, cut off at 1e-06."
        )
        blocks += [
            Heading("The metrics, layer by layer (figures 3, 12 and 13)"),
            Picture("metrics-by-layer", caption, metrics_figure(cells)),
        ]
    blocks += [
        Heading("The kernel turns block-diagonal (figures 3 and 14 to 21)"),
        "W* with nik's defaults, on a sample of the first training fold. Above: the similarity of every two rows, with "
        "the rows sorted by class, so that the ideal is one dark block for each class on white. Below: the same rows "
        "before the activation, along their two main directions, where the ideal is one point for each class. At most "
        f"{MOST_LAYERS_SHOWN} layers are shown.",
        *(
            Picture(f"kernel-sequence-{name}", f"{name}.", kernel_sequence_figure(name, probe.input_view, cell))
            for name, probe in evidence.probes.items()
            if (cell := evidence.of(name, WSTAR))
        ),
        Heading("Two ways to choose σ (figures 6 and 7)"),
        Picture(
            "sigma-objectives",
            "Above: kernel separation, the mean similarity within classes less that between them. Below: HSIC. The "
            "curves come from the dense formulas, and the upright lines from the networks' own search, on at most "
            f"{PROBE_ROWS} input rows. Where labels follow no pattern both objectives are best at a small σ, which "
            "memorises.",
            sigma_figure({name: probe.curves for name, probe in evidence.probes.items()}),
        ),
        Heading("W*'s layer widths"),
        widths_table(evidence),
    ]
    return blocks
