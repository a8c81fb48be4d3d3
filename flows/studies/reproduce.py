"""The reproduction: sweeps of the paper's methods on its data sets, then its claims, tables and figures."""

from collections.abc import Sequence
from dataclasses import replace

from ..data.catalog.named import MissingDataError
from ..data.dataset import Dataset, load_dataset
from ..data.options import ReadOptions
from ..errors import InputError
from ..evaluation.splitters import splitter_for
from ..pipelines.compare.flow import cross_validate
from ..reports.tables import TextTable
from ..results import SweepResult
from ..runtime.launch import calling, current_call
from ..runtime.tasks import run_task
from ..tracking.provenance import versions
from .claims import Judgement, Verdict, judge
from .evidence import KERNELS, MLPS, WS, WSTAR, Evidence
from .paper import methods_for, printed_table
from .paper_report import paper_document
from .paper_tables import CONTENDERS, SIGNS, Comparison, claim_records, comparisons, mark_counts
from .probes import probe
from .settings import ReproduceSettings
from .study import Bench, Findings


def conduct(settings: ReproduceSettings, bench: Bench) -> Findings:
    datasets, skipped = _load(settings, bench)
    sweeps = _sweep(settings, datasets, bench)
    probes = {}
    for name, dataset in datasets.items():
        bench.progress.status(f"Measuring the claims on {name}")
        probes[name] = run_task("probe", name, probe, dataset, settings.folds, settings.seed)
    evidence = Evidence([cell for sweep in sweeps for cell in sweep.cells], probes, skipped)

    bench.progress.status("Drawing the report")
    compared = {table: comparisons(evidence, table) for table in CONTENDERS}
    judgements = judge(evidence)
    facts = (
        f"Data sets: {', '.join(datasets)}. Every method is tested on the same {settings.folds} folds (the paper has "
        f"10), with seed {settings.seed}. nik {versions()['nik']}."
    )
    document = run_task("report", "reproduce", paper_document, evidence, compared, judgements, facts)
    bench.tracker.log(bench.run_id, metrics=_metrics(compared, judgements), tags={"skipped": ", ".join(skipped)})
    data = {
        "results": [cell.to_json() for cell in evidence.cells],
        "comparisons": [each.record() for found in compared.values() for each in found],
        "claims": claim_records(judgements),
        "skipped": skipped,
    }
    return Findings(document, [_accuracy_table(compared), _claims_table(judgements)], data, sweeps)


def _load(settings: ReproduceSettings, bench: Bench) -> tuple[dict[str, Dataset], dict[str, str]]:
    def found_or_reason(name: str) -> Dataset | str:
        try:
            dataset = load_dataset(name, ReadOptions(shuffle=True)).as_independent()
        except MissingDataError as error:
            return str(error)
        splitter_for(dataset, settings.folds, settings.seed)
        return dataset

    datasets, skipped = {}, {}
    for name in settings.datasets:
        bench.progress.status(f"Reading {name}")
        found = run_task("find", name, found_or_reason, name)
        if isinstance(found, str):
            skipped[name] = found
            bench.progress.warn(f"Skipping {name}. {found}")
        else:
            datasets[name] = found
    if not datasets:
        raise InputError("\n".join(["None of the data sets was found.", *skipped.values()]))
    return datasets, skipped


def _sweep(settings: ReproduceSettings, datasets: dict[str, Dataset], bench: Bench) -> list[SweepResult]:
    """One sweep for the sets of both tables, and one for those of Table 2 alone, which has no MLPs."""
    in_both = [name for name in datasets if printed_table("table1", name)]
    groups = [names for names in ([name for name in datasets if name not in in_both], in_both) if names]
    with calling(replace(current_call(), loaded=datasets)):
        sweeps = (
            settings.sweep([{"data": name, "shuffle": True} for name in names], methods_for(names[0]))
            for names in groups
        )
        return [cross_validate(sweep, bench.tracker, bench.fresh) for sweep in sweeps]


def _metrics(compared: dict[str, list[Comparison]], judgements: Sequence[Judgement]) -> dict[str, float]:
    metrics: dict[str, float] = {}
    for table, found in compared.items():
        metrics |= {f"{table}/{mark}": count for mark, count in mark_counts(found).items()}
    for each in judgements:
        for verdict in (Verdict.HOLDS, Verdict.FAILS):
            key = f"claim/{each.claim.key}/{verdict}"
            metrics[key] = metrics.get(key, 0) + each.count(verdict)
    return metrics


def _accuracy_table(compared: dict[str, list[Comparison]]) -> TextTable:
    contenders = (WSTAR, WS, *MLPS, *KERNELS)
    texts = {
        (each.dataset, each.contender): f"{each.ours.mean:.3f} {SIGNS[each.mark]} {each.printed.mean:.2f}"
        for each in (*compared["table2"], *compared["table1"])
        if each.metric == "test_accuracy"
    }
    rows = [
        [dataset, *(texts.get((dataset, contender), "") for contender in contenders)]
        for dataset in dict.fromkeys(dataset for dataset, _ in texts)
    ]
    note = "Ours, then the paper's: = matching, ▲ better, ▼ worse. The report has the rule and the paper's errata."
    return TextTable("Test accuracy", ["data", *(contender.title for contender in contenders)], rows, 1, note)


def _claims_table(judgements: Sequence[Judgement]) -> TextTable:
    rows = [[each.claim.key, each.subject, each.tally] for each in judgements]
    return TextTable("Claims", ["claim", "measured on", "data sets"], rows, 3)
