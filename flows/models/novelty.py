"""Cells unlike any that training saw. They get a prediction, but often mean that a file was saved differently."""

from collections.abc import Callable, Collection

import numpy as np
import pandas as pd

from nikcore.columns.cells import distinct
from nikcore.columns.kinds import LevelColumn

from ..data.cells.columns import OddCells
from ..data.features.preprocess import Preprocessor
from ..data.text import counted, listing, quoted

UNSEEN_LEVELS = "Categories that were rare or unseen in training are treated alike"


def novel_cells(preprocessor: Preprocessor, typed: pd.DataFrame) -> dict[str, np.ndarray]:
    """For each column that has some, which rows hold an unseen level or a number far outside the training range."""
    columns = preprocessor.columns
    numbers = [each for each in columns.values() if each.column.kind == "number" and each.low < each.high]
    values = typed[[each.name for each in numbers]].to_numpy(dtype=float, na_value=np.nan)
    far = (values < [each.low for each in numbers]) | (values > [each.high for each in numbers])
    found = {numbers[at].name: far[:, at] for at in np.flatnonzero(far.any(axis=0))}
    closed = closed_levels(preprocessor)
    for name, cells in typed.items() if closed else ():
        if (known := closed.get(str(name))) is not None:
            levels, codes = distinct(cells)
            if any(unseen := [level not in known for level in levels]):
                found[str(name)] = np.array([*unseen, False])[codes]
    return found


def closed_levels(preprocessor: Preprocessor) -> dict[str, Collection[str]]:
    """The levels of each category, but for those that are read by their words, where new names are expected."""
    columns = {name: each.column for name, each in preprocessor.columns.items()}
    return {name: each.places for name, each in columns.items() if isinstance(each, LevelColumn) and not each.names}


def novelty_warning(what: str, novel: dict[str, OddCells], at: Callable[[int], str]) -> str:
    """`at` says where a row number is."""
    columns = (
        f"{quoted(name)} ({counted(cells.count, 'cell')}, first {quoted(cells.text)} on {at(cells.row)})"
        for name, cells in novel.items()
    )
    return f"{what}: {listing(columns, 5)}."
