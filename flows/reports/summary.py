"""A sweep's cells, boiled down: each method's standing, and which differences are real."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, count

import numpy as np
import pandas as pd

from ..evaluation.metrics import Metric, default_metric
from ..evaluation.significance import holm, signed_rank_test
from ..results import BASELINE, CellResult

ALPHA = 0.05


@dataclass(frozen=True)
class Standing:
    """A method's best cells on the data sets that every method finished."""

    method: str
    cells: list[CellResult]
    mean_rank: float
    score: float
    """The mean of the deciding metric, as `Summary.comparable` gives it."""

    def mean(self, key: str) -> float:
        return float(np.mean([cell.mean(key) for cell in self.cells]))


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
    """Ranks and tests need one metric, so ask them of `parts` where a sweep may mix tasks or metrics."""

    def __init__(self, cells: Sequence[CellResult], baselines: Sequence[CellResult] = ()) -> None:
        self.cells = list(cells)
        self.finished = [cell for cell in cells if not math.isnan(cell.mean())]
        self.datasets = list(dict.fromkeys(cell.dataset for cell in cells))
        self.methods = list(dict.fromkeys(cell.method for cell in self.finished))
        self.baselines = {cell.dataset: cell for cell in baselines if cell.dataset in self.datasets}
        self.metric = next((cell.goal.metric for cell in cells if cell.goal), default_metric("classification"))
        self.has_grid = len({(cell.dataset, cell.method) for cell in cells}) < len(cells)

    @cached_property
    def parts(self) -> list["Summary"]:
        """One for each deciding metric. Data sets that could not be read go with the first."""
        metrics = {cell.dataset: cell.goal.metric for cell in self.cells if cell.goal}
        groups: dict[Metric, list[CellResult]] = {}
        for cell in self.cells:
            groups.setdefault(metrics.get(cell.dataset, self.metric), []).append(cell)
        return [Summary(cells, [*self.baselines.values()]) for cells in groups.values()] if len(groups) > 1 else [self]

    @cached_property
    def best(self) -> dict[str, dict[str, CellResult]]:
        """Each method's best cell, by data set."""
        best: dict[str, dict[str, CellResult]] = {}
        for cell in self.finished:
            rivals = best.setdefault(cell.dataset, {})
            if cell.method not in rivals or merit(cell) > merit(rivals[cell.method]):
                rivals[cell.method] = cell
        return best

    @cached_property
    def ranks(self) -> dict[str, dict[str, float]]:
        return {
            dataset: dict(zip(cells, _ranks(-merit(cell) for cell in cells.values()).tolist(), strict=True))
            for dataset, cells in self.best.items()
        }

    @cached_property
    def shared(self) -> list[str]:
        """The data sets that every method finished."""
        return [dataset for dataset, cells in self.best.items() if len(cells) == len(self.methods)]

    @property
    def is_relative(self) -> bool:
        """An error in the label's own unit can be averaged over data sets only as a share of the baseline's."""
        return self.metric.task == "regression" and not self.metric.higher_is_better and len(self.best) > 1

    def comparable(self, cell: CellResult) -> float:
        """The deciding metric, on a scale that the data sets share."""
        return cell.mean() / self.unit(cell.dataset)

    def unit(self, dataset: str) -> float:
        return self.baselines[dataset].mean() or 1.0 if self.is_relative and dataset in self.baselines else 1.0

    @cached_property
    def standings(self) -> list[Standing]:
        standings = [
            self._standing(method, [self.best[dataset][method] for dataset in self.shared])
            for method in (self.methods if self.shared else [])
        ]
        return sorted(standings, key=lambda standing: (standing.mean_rank, -self.metric.sign * standing.score))

    @cached_property
    def baseline_standing(self) -> Standing | None:
        cells = [self.baselines[dataset] for dataset in self.shared if dataset in self.baselines]
        return self._standing(BASELINE, cells) if cells else None

    @cached_property
    def within(self) -> list[Difference]:
        """Every pair of methods on each data set, adjusted for the number of pairs of cells."""
        return [test for cells in self.best.values() for test in self._paired(combinations(cells.values(), 2))]

    @cached_property
    def with_baseline(self) -> list[Difference]:
        """Each method and the baseline on each data set, adjusted for the number of cells."""
        return [
            test
            for dataset, baseline in self.baselines.items()
            for test in self._paired((baseline, cell) for cell in self.best.get(dataset, {}).values())
        ]

    @cached_property
    def across(self) -> list[Difference]:
        pairs = []
        for first, second in combinations(self.methods, 2):
            shared = [(cells[first], cells[second]) for cells in self.best.values() if {first, second} <= set(cells)]
            gaps = self.metric.sign * np.array([self.comparable(a) - self.comparable(b) for a, b in shared])
            if len(gaps) > 1:
                pairs.append(_difference(None, first, second, gaps, signed_rank_test(gaps)))
        return _adjusted(pairs)

    @property
    def fewest_sets(self) -> int:
        """With fewer, even a method that wins on every data set cannot pass the adjusted signed-rank test."""
        return next(sets for sets in count(2) if len(self.across) * 2 / 2**sets < ALPHA)

    def test(self, dataset: str | None, first: str, second: str) -> Difference | None:
        return self._tests.get((dataset, frozenset((first, second))))

    def real_leads(self, better: str, worse: str) -> int:
        """On how many data sets the first is ahead of the second by more than chance."""
        tests = (self.test(dataset, better, worse) for dataset in self.best)
        return sum(test is not None and test.real and test.better == better for test in tests)

    def is_best(self, cell: CellResult) -> bool:
        return self.best.get(cell.dataset, {}).get(cell.method) is cell

    def leaders(self, dataset: str) -> list[CellResult]:
        """The best method on a data set, or those that tie for it."""
        cells = self.best.get(dataset, {}).values()
        top = max(map(merit, cells), default=None)
        return [cell for cell in cells if merit(cell) == top]

    def against_leader(self, cell: CellResult) -> Difference | None:
        """How a method's best cell differs from the best method on its data set."""
        if not self.is_best(cell):
            return None
        return self.test(cell.dataset, self.leaders(cell.dataset)[0].method, cell.method)

    def against_baseline(self, cell: CellResult) -> Difference | None:
        return self.test(cell.dataset, BASELINE, cell.method) if self.is_best(cell) else None

    @cached_property
    def _tests(self) -> dict[tuple[str | None, frozenset[str]], Difference]:
        tests = [*self.across, *self.within, *self.with_baseline]
        return {(test.dataset, frozenset((test.better, test.worse))): test for test in tests}

    def _paired(self, pairs: Iterable[tuple[CellResult, CellResult]]) -> list[Difference]:
        """Of two that tie, the first is called the better. The best cell of a grid had a try for each of its cells."""
        tests, tries = [], []
        for first, second in pairs:
            gaps, p_value = first.against(second)
            if len(gaps):
                tests.append(_difference(first.dataset, first.method, second.method, gaps, p_value))
                tries.append(math.prod(self._grid_sizes[cell.dataset, cell.method] or 1 for cell in (first, second)))
        return _adjusted(tests, tries)

    @cached_property
    def _grid_sizes(self) -> Counter[tuple[str, str]]:
        return Counter((cell.dataset, cell.method) for cell in self.finished)

    def _standing(self, method: str, cells: list[CellResult]) -> Standing:
        rank = np.mean([self.ranks[cell.dataset].get(method, math.nan) for cell in cells])
        return Standing(method, cells, float(rank), float(np.mean([self.comparable(cell) for cell in cells])))


def merit(cell: CellResult) -> float:
    """Larger is better, and a cell with no figure comes last."""
    if cell.goal is None or math.isnan(cell.mean()):
        return -math.inf
    # Equal counts of right rows must tie, whatever order their folds were summed in.
    return cell.goal.metric.sign * float(f"{cell.mean():.12g}")


def _ranks(values: Iterable[float]) -> np.ndarray:
    return pd.Series(list(values)).rank().to_numpy()


def _difference(dataset: str | None, first: str, second: str, gaps: np.ndarray, p_value: float) -> Difference:
    gaps = np.round(gaps, 12)
    # Across data sets the test is about ranks, so the better method is the one that they favour.
    lead = gaps.mean() if dataset is not None else np.sign(gaps) @ _ranks(abs(gaps)) or gaps.mean()
    if round(lead, 11) < 0:
        first, second, gaps = second, first, -gaps
    wins, losses, ties = (int(rows.sum()) for rows in (gaps > 0, gaps < 0, gaps == 0))
    return Difference(dataset, first, second, float(gaps.mean()) + 0.0, wins, losses, ties, p_value)


def _adjusted(tests: list[Difference], tries: list[int] | None = None) -> list[Difference]:
    adjusted = holm([test.p_value for test in tests], tries) if tests else []
    return [replace(test, p_holm=p_holm) for test, p_holm in zip(tests, adjusted, strict=True)]
