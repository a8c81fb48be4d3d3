"""Cells unlike any that training saw. They get a prediction, but often mean that a file was saved differently."""

from collections.abc import Callable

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
    for name, cells in typed.items() if preprocessor.levels else ():
        # New names are expected where they are read by their words.
        if (each := columns.get(str(name))) and isinstance(each.column, LevelColumn) and not each.column.names:
            levels, codes = distinct(cells)
            if any(unseen := [level not in each.column.places for level in levels]):
                found[each.name] = np.array([*unseen, False])[codes]
    return found


def novelty_warning(what: str, novel: dict[str, OddCells], at: Callable[[int], str]) -> str:
    """`at` says where a row number is."""
    columns = (
        f"{quoted(name)} ({counted(cells.count, 'cell')}, first {quoted(cells.text)} on {at(cells.row)})"
        for name, cells in novel.items()
    )
    return f"{what}: {listing(columns, 5)}."
