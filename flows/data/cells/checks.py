"""Warnings about a table that would make its scores misleading. None of them stops a run."""

from __future__ import annotations

import numpy as np
import pandas as pd

from ..text import names

_SAMPLE_ROWS = 5000


def column_warnings(features: pd.DataFrame, y: np.ndarray) -> list[str]:
    classes = np.searchsorted(np.quantile(y, np.arange(1, 8) / 8), y) if y.dtype.kind == "f" else y
    rows = np.random.default_rng(0).permutation(len(classes))[:_SAMPLE_ROWS]  # shuffled, so that ties fall at random
    empty, constant, leaks = [], [], []
    for name, column in features.items():
        values = _sortable(column)
        if np.isposinf(values).all():
            empty.append(name)
        elif (values == values[0]).all():
            constant.append(name)
        elif _gives_away(values[rows], classes[rows], ordered=column.dtype.kind in "fM"):
            leaks.append(name)
    found = [f"Empty, and so of no use: {names(empty)}."] if empty else []
    found += [f"Constant, and so of no use: {names(constant)}."] if constant else []
    if leaks:
        found.append(
            f"The label is given away by {names(leaks)}{', each' if len(leaks) > 1 else ''} alone. If that is not "
            "known before the label is, scores will be too high: leave it out with --drop."
        )
    return found


def _sortable(column: pd.Series) -> np.ndarray:
    """Numbers in the column's order, with infinity for an empty cell."""
    if column.dtype.kind == "f":
        return np.nan_to_num(column.to_numpy(), nan=np.inf)
    codes = column.array.codes if column.dtype == "category" else pd.factorize(column, sort=True)[0]
    return np.where(codes < 0, np.inf, codes)


def _gives_away(values: np.ndarray, classes: np.ndarray, *, ordered: bool) -> bool:
    """Whether rows that are neighbours in this column disagree on the class 50 times less often than by chance."""
    sizes = np.bincount(classes)
    chance = 1 - np.square(sizes / len(classes)).sum()
    order = np.argsort(values, kind="stable")
    differ, tied = np.diff(classes[order]) != 0, values[order][1:] == values[order][:-1]
    # Ten expected disagreements are the least from which having none means anything.
    if tied.mean() >= 0.5 and chance * tied.sum() >= 10 and differ[tied].mean() <= chance / 50:
        return True
    borders = np.count_nonzero(sizes) - 1
    expected = chance * len(differ) - borders
    return ordered and expected >= 10 and bool(differ.sum() - borders <= expected / 50)
