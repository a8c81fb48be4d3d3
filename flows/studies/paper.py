"""What the paper printed, the rules that it used, and how a figure of ours is marked against one of its."""

import math
from dataclasses import dataclass
from enum import StrEnum
from functools import cache
from typing import Any

from ..settings.yaml_files import SHIPPED, read_yaml

PAPER_FOLDS = 10
LEAST_DIFFERENCE = 0.01
HIGHER_IS_BETTER = ("train_accuracy", "test_accuracy", "H")
MARK_RULE = (
    f"A figure is matching (=) if it is within {LEAST_DIFFERENCE} of the paper's, which has two decimals, or within "
    "two standard errors of the difference, from both standard deviations over folds. Otherwise it is better (▲) or "
    "worse (▼). Higher is better for accuracy and H, and lower for the rest."
)


class Mark(StrEnum):
    MATCHING = "matching"
    BETTER = "better"
    WORSE = "worse"
    MISPRINT = "misprint"


@dataclass(frozen=True)
class MeanAndStd:
    mean: float
    std: float
    folds: int = PAPER_FOLDS


def mark(metric: str, ours: MeanAndStd, printed: MeanAndStd) -> Mark:
    difference = ours.mean - printed.mean
    error = math.sqrt(ours.std**2 / ours.folds + printed.std**2 / printed.folds)
    if abs(difference) <= max(LEAST_DIFFERENCE, 2 * error) + 1e-9:
        return Mark.MATCHING
    return Mark.BETTER if (difference > 0) == (metric in HIGHER_IS_BETTER) else Mark.WORSE


@cache
def _printed() -> dict[str, Any]:
    return read_yaml(SHIPPED / "paper-results.yaml")


def printed_table(table: str, dataset: str) -> dict[str, dict[str, MeanAndStd]]:
    """Method, then metric. Empty if that table leaves the data set out."""
    columns, rows = _printed()[table]["columns"], _printed()[table]["rows"].get(dataset, {})
    return {
        method: {name: MeanAndStd(*pair) for name, pair in zip(columns, row, strict=True)}
        for method, row in rows.items()
    }


def printed_widths(dataset: str) -> list[list[int]]:
    return list(_printed()["widths"].get(dataset, []))


def is_misprint(dataset: str, method: str, metric: str) -> bool:
    return [dataset, method, metric] in _printed()["misprints"]


@cache
def paper_rules() -> dict[str, dict[str, Any]]:
    """For Ws and W*, the parameters that turn our defaults into the paper's rules."""
    return dict(read_yaml(SHIPPED / "paper.yaml")["methods"])


def methods_for(dataset: str) -> dict[str, list[dict[str, Any]]]:
    """The methods that the paper ran on this set, with Ws and W* also under its rules.

    Each rule is also tried alone, except on a set outside Table 1, which is larger than all the others together.
    """
    names = [*printed_table("table1", dataset), *printed_table("table2", dataset)]
    methods: dict[str, list[dict[str, Any]]] = {name: [{}] for name in names}
    for name, rules in paper_rules().items():
        methods[name].append(rules)
        if printed_table("table1", dataset):
            methods[name] += [{key: value} for key, value in rules.items()]
    return methods
