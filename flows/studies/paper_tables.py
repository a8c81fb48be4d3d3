"""The reproduction's tables."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from itertools import groupby

import numpy as np

from nikcore.methods import METHODS

from ..results import CellResult, short_value
from .claims import TONES, Judgement, Verdict, beats
from .document import DocumentTable, TableEntry
from .evidence import KERNELS, MLPS, NETWORKS, WS, WSTAR, Contender, Evidence
from .paper import Mark, MeanAndStd, is_misprint, mark, paper_rules, printed_table, printed_widths
from .probes import NOISE_SETS

CONTENDERS = {"table1": (*NETWORKS, *MLPS), "table2": (*NETWORKS, *KERNELS)}
SIGNS = {Mark.MATCHING: "=", Mark.BETTER: "▲", Mark.WORSE: "▼", Mark.MISPRINT: "?"}
DEPARTURES = {
    "keep": "The paper keeps 90% of the singular values' sum, which gives wider layers.",
    "guard": "nik refuses a layer that loses leave-one-out accuracy, and memorises at once where that accuracy is at "
    "chance. The paper does neither.",
    "use_priors": "The paper predicts the nearest class mean; nik offsets each distance by the class's share and "
    "spread.",
    "exact_rows": "The paper always uses 300 random features; nik uses the exact kernel on small tables.",
    "lookahead": "The paper does not look past a layer that fails to raise H.",
}
_METRIC_TITLES = {"train_accuracy": "Train accuracy", "test_accuracy": "Test accuracy", "fit_seconds": "Seconds"}
_TONES = {Mark.BETTER: "good", Mark.WORSE: "bad", Mark.MISPRINT: "doubtful", Mark.MATCHING: ""}
_MARK_KEY = {"good": "▲ better", "": "= matching", "bad": "▼ worse", "doubtful": "? misprinted in the paper"}
_VERDICT_KEY = {"good": "holds", "bad": "fails", "doubtful": "too close, or by selection", "": "not tested"}
_TALLY_KEY = {
    "good": "holds on every set that could test it",
    "bad": "fails on every such set",
    "doubtful": "mixed, too close, or by selection",
    "": "not tested",
}


@dataclass(frozen=True)
class Comparison:
    """One of our figures beside the paper's."""

    table: str
    dataset: str
    contender: Contender
    metric: str
    ours: MeanAndStd
    printed: MeanAndStd

    @property
    def mark(self) -> Mark:
        if is_misprint(self.dataset, self.contender.method, self.metric):
            return Mark.MISPRINT
        return mark(self.metric, self.ours, self.printed)

    def entry(self) -> TableEntry:
        text = f"{_spread(self.ours, 3)} {SIGNS[self.mark]}"
        return TableEntry(text, f"paper {_spread(self.printed, 2)}", _TONES[self.mark])

    def record(self) -> dict[str, object]:
        return {
            "table": self.table,
            "dataset": self.dataset,
            "method": self.contender.method,
            "rules": "paper" if self.contender.by_paper else "default",
            "metric": self.metric,
            "mean": self.ours.mean,
            "std": self.ours.std,
            "paper_mean": self.printed.mean,
            "paper_std": self.printed.std,
            "mark": str(self.mark),
        }


def comparisons(evidence: Evidence, table: str) -> list[Comparison]:
    return [
        Comparison(
            table, dataset, contender, metric, MeanAndStd(cell.mean(metric), cell.std(metric), len(cell.folds)), spread
        )
        for dataset in evidence.datasets
        for contender in CONTENDERS[table]
        if (cell := evidence.of(dataset, contender))
        for metric, spread in printed_table(table, dataset).get(contender.method, {}).items()
    ]


def table_one(found: Sequence[Comparison]) -> DocumentTable:
    rows = [
        [_flagged(dataset), contender.title, *(each.entry() for each in row)]
        for (dataset, contender), row in groupby(found, lambda each: (each.dataset, each.contender))
    ]
    metrics = [_METRIC_TITLES.get(metric, metric) for metric in dict.fromkeys(each.metric for each in found)]
    caption = (
        "Table 1: the closed-form networks against MLPs of W*'s shape, trained by backpropagation. H, MSE, CE, C and T "
        "are those of the last layer, on the training rows."
    )
    return DocumentTable(
        "table1", caption, ["Data", "Method", *metrics], rows, 2, [each.record() for each in found], _MARK_KEY
    )


def table_two(found: Sequence[Comparison]) -> DocumentTable:
    places = {(each.dataset, each.metric, each.contender): each.entry() for each in found}
    contenders = CONTENDERS["table2"]
    rows: list[list[TableEntry | str]] = [
        [
            _flagged(dataset),
            _METRIC_TITLES[metric],
            *(places.get((dataset, metric, each), "failed") for each in contenders),
        ]
        for dataset, metric in dict.fromkeys((each.dataset, each.metric) for each in found)
    ]
    caption = "Table 2: the closed-form networks against kernel methods. The paper reshuffled its folds for this table."
    columns = ["Data", "", *(contender.title for contender in contenders)]
    return DocumentTable("table2", caption, columns, rows, 2, [each.record() for each in found], _MARK_KEY)


def claim_table(judgements: Sequence[Judgement]) -> DocumentTable:
    """The judgements of one claim."""
    claim = judgements[0].claim
    rows: list[list[TableEntry | str]] = [
        [
            each.subject,
            *(TableEntry(str(found.verdict), found.detail, TONES[found.verdict]) for found in each.outcomes.values()),
        ]
        for each in judgements
    ]
    return DocumentTable(claim.key, claim.rule, ["", *judgements[0].outcomes], rows, key=_VERDICT_KEY)


def claim_records(judgements: Sequence[Judgement]) -> list[dict[str, object]]:
    return [
        {"claim": each.claim.key, "subject": each.subject, "dataset": dataset, **asdict(outcome)}
        for each in judgements
        for dataset, outcome in each.outcomes.items()
    ]


def claims_summary(judgements: Sequence[Judgement]) -> DocumentTable:
    def entry(judgement: Judgement) -> TableEntry:
        tones = {TONES[outcome.verdict] for outcome in judgement.outcomes.values()} - {""}
        return TableEntry(judgement.tally, judgement.subject, "doubtful" if len(tones) > 1 else "".join(tones))

    rows: list[list[TableEntry | str]] = [
        [title, *map(entry, group)] for title, group in groupby(judgements, lambda each: each.claim.title)
    ]
    width = max(map(len, rows))
    caption = "On how many data sets each claim holds, and for what. The rules and measurements are under Claims."
    padded = [row + [""] * (width - len(row)) for row in rows]
    return DocumentTable(
        "claims", caption, ["Claim", *[""] * (width - 1)], padded, 1, claim_records(judgements), _TALLY_KEY
    )


def departures_table(evidence: Evidence) -> DocumentTable:
    rows: list[list[TableEntry | str]] = []
    records: list[dict[str, object]] = []
    for method, rules in paper_rules().items():
        changes: dict[str, dict[str, object]] = {"nik's defaults": {}}
        changes |= {f"{key}: {short_value(value)}": {key: value} for key, value in rules.items()}
        for title, params in (changes | {"all of the paper's rules": rules}).items():
            rows.append([METHODS[method].title, title])
            for dataset in evidence.datasets:
                default, cell = evidence.find(dataset, method, {}), evidence.find(dataset, method, params)
                rows[-1].append(_change(cell, default) if cell and default else "")
                if cell:
                    metrics = ("train_accuracy", "test_accuracy", "H", "depth", "fit_seconds")
                    records.append(
                        {"dataset": dataset, "method": method, "change": title}
                        | {key: cell.mean(key) for key in metrics}
                    )
    caption = (
        "Test accuracy under nik's defaults, and its change when one rule, or all, is set back to the paper's, on the "
        "same folds. ▲ and ▼ mark changes whose 95% interval, over paired folds, leaves out zero. Below each: H, and "
        "the number of layers. A blank was not run."
    )
    key = {"good": "▲ more accurate", "bad": "▼ less accurate"}
    return DocumentTable("departures", caption, ["Method", "Rule", *evidence.datasets], rows, 2, records, key)


def widths_table(evidence: Evidence) -> DocumentTable:
    rows, records = [], []
    for dataset in evidence.datasets:
        sources = {"the paper": printed_widths(dataset)}
        for contender in (NETWORKS[1], WSTAR):
            if cell := evidence.of(dataset, contender):
                sources[contender.title] = [[report.width for report in fold.layers] for fold in cell.folds]
        for source, folds in sources.items():
            if folds:
                depths = [len(widths) for widths in folds]
                by_layer = [[widths[layer] for widths in folds if len(widths) > layer] for layer in range(max(depths))]
                rows.append([dataset, source, ", ".join(map(_range, by_layer)), _range(depths)])
            records += [
                {"dataset": dataset, "source": source, "fold": fold, "layer": layer, "width": width}
                for fold, widths in enumerate(folds, 1)
                for layer, width in enumerate(widths, 1)
            ]
    caption = "The output width of each of W*'s layers, first to last, as a range over the folds that reach the layer."
    return DocumentTable("widths", caption, ["Data", "Source", "Widths", "Layers"], rows, 3, records)


def mark_counts(found: Sequence[Comparison]) -> Counter[Mark]:
    """Of the test accuracies of Ws and W* under the defaults, where there is something to learn."""
    return Counter(
        each.mark
        for each in found
        if each.metric == "test_accuracy" and each.contender in (WSTAR, WS) and each.dataset not in NOISE_SETS
    )


def _change(cell: CellResult, default: CellResult) -> TableEntry:
    note = f"{cell.mean('H'):.2f}, {cell.mean('depth'):.1f}"
    if cell is default:
        return TableEntry(f"{cell.mean('test_accuracy'):.3f}", note)
    outcome = beats(cell.scores("test_accuracy"), default.scores("test_accuracy"), "")
    sign, tone = {Verdict.HOLDS: (" ▲", "good"), Verdict.FAILS: (" ▼", "bad")}.get(outcome.verdict, ("", ""))
    return TableEntry(f"{round(outcome.value or 0, 3) + 0:+.3f}{sign}", note, tone)


def _flagged(dataset: str) -> str:
    return f"{dataset}†" if dataset in ("random", "spiral", "cancer", "car", "cifar10") else dataset


def _spread(spread: MeanAndStd, digits: int) -> str:
    if spread.mean >= 10:
        digits = 0 if spread.mean >= 100 else 1
    return f"{spread.mean:,.{digits}f} ± {spread.std:,.{min(digits, 2)}f}"


def _range(values: Sequence[int]) -> str:
    return "–".join(map(str, np.unique([min(values), max(values)])))
