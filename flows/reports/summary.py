"""A sweep's cells, boiled down: each method's standing, and which differences are real."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from ..evaluation.metrics import default_metric
from ..evaluation.significance import holm, signed_rank_test
from ..results import ALWAYS_REPORTED, CellResult, SweepResult

ALPHA = 0.05
OPTIMISM = (
    "A method with a grid is shown by its best cell, chosen on the same test folds that score it. That is an "
    "optimistic estimate, and its ranks and tests are too: confirm the choice with another seed or on new rows."
)


@dataclass(frozen=True)
class Standing:
    """A method's means over the data sets that every method finished."""

    method: str
    datasets: int
    mean_rank: float
    test_accuracy: float
    balanced_accuracy: float
    log_loss: float
    fit_seconds: float


@dataclass(frozen=True)
class Difference:
    """Two methods within one data set or, where `dataset` is None, across data sets."""

    dataset: str | None
    better: str
    worse: str
    difference: float
    wins: int
    losses: int
    ties: int
    p_value: float
    p_holm: float = 1.0

    @property
    def real(self) -> bool:
        return self.p_holm < ALPHA


class Summary:
    def __init__(self, cells: Sequence[CellResult]) -> None:
        self.cells = list(cells)
        self.finished = [cell for cell in cells if not cell.error]
        self.datasets = list(dict.fromkeys(cell.dataset for cell in cells))
        self.methods = list(dict.fromkeys(cell.method for cell in self.finished))
        self.metric = next((cell.goal.metric for cell in cells if cell.goal), default_metric("classification"))
        self.has_grid = len({(cell.dataset, cell.method) for cell in cells}) < len(cells)

    @cached_property
    def best(self) -> dict[str, dict[str, CellResult]]:
        """Each method's best cell, by data set."""
        best: dict[str, dict[str, CellResult]] = {}
        for cell in self.finished:
            rivals = best.setdefault(cell.dataset, {})
            if cell.method not in rivals or _merit(cell) > _merit(rivals[cell.method]):
                rivals[cell.method] = cell
        return best

    @cached_property
    def ranks(self) -> dict[str, dict[str, float]]:
        return {
            dataset: dict(zip(cells, _ranks([-_merit(cell) for cell in cells.values()]).tolist(), strict=True))
            for dataset, cells in self.best.items()
        }

    @cached_property
    def standings(self) -> list[Standing]:
        shared = [dataset for dataset, cells in self.best.items() if len(cells) == len(self.methods)]
        standings = []
        for method in self.methods if shared else []:
            means = {
                metric: float(np.mean([self.best[dataset][method].mean(metric) for dataset in shared]))
                for metric in ALWAYS_REPORTED[1:]
            }
            rank = float(np.mean([self.ranks[dataset][method] for dataset in shared]))
            standings.append(Standing(method, len(shared), rank, **means))
        return sorted(standings, key=lambda standing: standing.mean_rank)

    @cached_property
    def within(self) -> list[Difference]:
        """Every pair of methods on each data set, adjusted for the number of pairs."""
        found = []
        for dataset, cells in self.best.items():
            pairs = combinations(cells.values(), 2)
            found += _adjusted([_difference(dataset, a.method, b.method, *a.against(b)) for a, b in pairs])
        return found

    @cached_property
    def across(self) -> list[Difference]:
        pairs = []
        for first, second in combinations(self.methods, 2):
            shared = [cells for cells in self.best.values() if first in cells and second in cells]
            gaps = np.array([_merit(cells[first]) - _merit(cells[second]) for cells in shared])
            if len(gaps) > 1:
                pairs.append(_difference(None, first, second, gaps, signed_rank_test(gaps)))
        return _adjusted(pairs)

    def is_best(self, cell: CellResult) -> bool:
        return self.best.get(cell.dataset, {}).get(cell.method) is cell

    def leader(self, dataset: str) -> CellResult | None:
        return max(self.best.get(dataset, {}).values(), key=_merit, default=None)

    def against_leader(self, cell: CellResult) -> Difference | None:
        """How a method's best cell differs from the best method on its data set."""
        leader = self.leader(cell.dataset)
        if leader is None or not self.is_best(cell):
            return None
        pair = (cell.dataset, {leader.method, cell.method})
        return next((test for test in self.within if (test.dataset, {test.better, test.worse}) == pair), None)

    def swept_parameters(self) -> list[tuple[str, str]]:
        """The (method, parameter) pairs that take more than one value."""
        keys = dict.fromkeys((cell.method, name) for cell in self.finished for name in cell.params)
        return [
            (method, name)
            for method, name in keys
            if len({repr(cell.params.get(name, ...)) for cell in self.finished if cell.method == method}) > 1
        ]

    def tables(self) -> dict[str, pd.DataFrame]:
        """The summary as CSV files, by name."""
        rows = []
        for cell in self.cells:
            test = self.against_leader(cell)
            row: dict[str, Any] = {"dataset": cell.dataset, "method": cell.method}
            row["params"] = cell.name.removeprefix(cell.method).strip()
            for metric in ALWAYS_REPORTED:
                row |= {metric: cell.mean(metric), f"{metric}_std": cell.std(metric)}
            row["rank"] = self.ranks[cell.dataset][cell.method] if self.is_best(cell) else None
            row["p_holm_against_best"] = test.p_holm if test else None
            rows.append(row | {"error": cell.error, "run_id": cell.run_id})
        tests = [asdict(test) | {"real": test.real} for test in [*self.across, *self.within]]
        return {
            "results.csv": pd.DataFrame(rows),
            "methods.csv": pd.DataFrame(map(asdict, self.standings), columns=list(Standing.__annotations__)),
            "differences.csv": pd.DataFrame(tests, columns=[*Difference.__annotations__, "real"]),
        }


def as_json(result: SweepResult) -> dict[str, Any]:
    summary = Summary(result.cells)
    return {
        "results": [cell.to_json() for cell in result.cells],
        "methods": [asdict(standing) for standing in summary.standings],
        "differences": [asdict(test) | {"real": test.real} for test in [*summary.across, *summary.within]],
        "warnings": result.warnings + [OPTIMISM] * summary.has_grid,
        "experiment": result.experiment,
        "summary_run_id": result.run_id,
        "mlflow_url": result.mlflow_url,
        "report": str(result.report_folder / "summary.html"),
        "reused_folds": result.reused_folds,
    }


def _merit(cell: CellResult) -> float:
    # Equal counts of right rows must tie, whatever order their folds were summed in.
    return round(cell.mean() * (cell.goal.metric.sign if cell.goal else 1), 12)


def _ranks(values: Any) -> np.ndarray:
    return pd.Series(values).rank().to_numpy()


def _difference(dataset: str | None, first: str, second: str, gaps: np.ndarray, p_value: float) -> Difference:
    gaps = np.round(gaps, 12)
    # Across data sets the test is about ranks, so the better method is the one that they favour.
    lead = gaps.mean() if dataset is not None else np.sign(gaps) @ _ranks(abs(gaps)) or gaps.mean()
    if lead < 0:
        first, second, gaps = second, first, -gaps
    wins, losses, ties = (int(count.sum()) for count in (gaps > 0, gaps < 0, gaps == 0))
    return Difference(dataset, first, second, float(gaps.mean()) + 0.0, wins, losses, ties, p_value)


def _adjusted(tests: list[Difference]) -> list[Difference]:
    adjusted = holm([test.p_value for test in tests]) if tests else []
    return [replace(test, p_holm=p_holm) for test, p_holm in zip(tests, adjusted, strict=True)]
