"""A summary for programs: one JSON object, and CSV tables."""

import io
import json
import math
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

import pandas as pd

from ..results import BASELINE, CellResult, SweepResult, reported_by
from ..system.files import write_rows
from .summary import Difference, Summary
from .verdicts import OPTIMISM, headline, notes


def as_json(result: SweepResult) -> dict[str, Any]:
    summary = Summary(result.cells, result.baselines)
    results, baselines = ([cell.to_json() for cell in cells] for cells in (result.cells, result.baselines))
    judged = [each for each in results if each["metric"]]
    return {
        **{key: _only(each[key] for each in judged) for key in ("task", "metric", "positive", "split")},
        "verdict": " ".join(sentence for part in summary.parts for sentence in headline(part)),
        "results": results,
        "baselines": baselines,
        "methods": _standings(summary),
        "differences": _differences(summary),
        "baseline_differences": [_test(part, test) for part in summary.parts for test in part.with_baseline],
        "warnings": result.warnings + notes(summary) + [OPTIMISM] * summary.has_grid,
        "experiment": result.experiment,
        "summary_run_id": result.run_id,
        "mlflow_url": result.mlflow_url,
        "report": str(result.report_folder / "summary.html"),
        "reused_folds": result.reused_folds,
    }


def results_frame(summary: Summary) -> pd.DataFrame:
    """A row for each cell."""
    keys = reported_by(summary.cells)
    part_of = {dataset: part for part in summary.parts for dataset in part.datasets}
    return pd.DataFrame([_row(part_of[cell.dataset], cell, keys) for cell in summary.cells])


def csv_files(summary: Summary) -> dict[str, str]:
    methods = ["method", "datasets", "mean_rank", *_means(summary), "metric", "score", "baseline"]
    differences = [*Difference.__annotations__, "real", "metric"]
    return {
        "results.csv": csv_text(results_frame(summary)),
        "methods.csv": csv_text(pd.DataFrame(_standings(summary), columns=methods)),
        "differences.csv": csv_text(pd.DataFrame(_differences(summary), columns=differences)),
    }


def csv_text(frame: pd.DataFrame) -> str:
    write_rows(frame, text := io.StringIO())
    return text.getvalue()


def _only(values: Iterable[Any]) -> Any:
    """The value that all share, if there is one."""
    distinct = set(values)
    return distinct.pop() if len(distinct) == 1 else None


def _row(summary: Summary, cell: CellResult, keys: list[str]) -> dict[str, Any]:
    with_best, with_baseline = summary.against_leader(cell), summary.against_baseline(cell)
    baseline = summary.baselines.get(cell.dataset)
    return {
        "dataset": cell.dataset,
        "method": cell.method,
        "params": cell.name.removeprefix(cell.method).strip(),
        **cell.spreads(keys),
        "rank": summary.ranks[cell.dataset][cell.method] if summary.is_best(cell) else None,
        "p_holm_against_best": with_best and with_best.p_holm,
        "error": cell.error,
        "run_id": cell.run_id,
        **cell.terms,
        "score": cell.mean(),
        **dict(zip(("score_low", "score_high"), cell.interval or (math.nan, math.nan), strict=True)),
        "baseline": baseline.mean() if baseline else math.nan,
        "p_holm_against_baseline": with_baseline and with_baseline.p_holm,
        "beats_baseline": with_baseline and with_baseline.real and with_baseline.better != BASELINE,
        "chosen": cell.chosen and json.dumps(cell.chosen, ensure_ascii=False, default=str),
    }


def _means(summary: Summary) -> list[str]:
    return [key for key in reported_by(summary.cells) if not key.startswith("train_")]


def _standings(summary: Summary) -> list[dict[str, Any]]:
    return [
        {
            "method": standing.method,
            "datasets": len(standing.cells),
            "mean_rank": standing.mean_rank,
            **{key: standing.mean(key) for key in _means(part)},
            "metric": part.metric.name,
            "score": standing.score,
            "baseline": part.baseline_standing and part.baseline_standing.score,
        }
        for part in summary.parts
        for standing in part.standings
    ]


def _differences(summary: Summary) -> list[dict[str, Any]]:
    return [_test(part, test) for part in summary.parts for test in [*part.across, *part.within]]


def _test(summary: Summary, test: Difference) -> dict[str, Any]:
    return asdict(test) | {"real": test.real, "metric": summary.metric.name}
