"""Finding the id whose rows belong together, such as a patient's visits."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import compress

import numpy as np
import pandas as pd
import pyarrow as pa

from ..table import distinct
from ..text import MISSING, key
from .names import CALENDAR, IDS, INDIVIDUALS, KINDS, NUMBERINGS, PLACES, hints_at_an_id, words

_FEWEST_INDIVIDUALS = 5
_FEWEST_GROUPS = 10
"""Fewer shops or sites are levels of a category: too few to fill the folds, and likely all that there are."""
_FEWEST_UNNAMED = 20
_LARGEST_HINTED = 10
"""Rows in the average group of a column whose name only hints at an id."""
_PROBED_COLUMNS = 50


@dataclass(frozen=True)
class _Id:
    name: str
    codes: np.ndarray
    """Each row's group from 0. A row with an empty cell has one of its own."""
    is_individual: bool

    @property
    def repeating(self) -> int:
        return int((np.bincount(self.codes) > 1).sum())

    def lies_within(self, other: "_Id") -> bool:
        return other.codes.max() < self.codes.max() and _is_constant(other.codes, self.codes)


def find_groups(
    cells: Mapping[str, pa.Array], features: pd.DataFrame, total_rows: int
) -> tuple[str | None, list[str], list[str]]:
    """The group column, the ids that lie within its groups, and the ids that cross them.

    `cells` holds the columns that could be it, for the rows of `features`, which may be a sample of `total_rows`.
    """
    ids = [found for name in cells if (found := _repeating_id(name, cells[name], features, total_rows))]
    if not ids:
        return None, [], []
    # Of ids that cross, the one with most values is the easiest to learn by heart. Whole schools hold whole pupils.
    chosen = max(ids, key=lambda each: (each.is_individual, each.repeating))
    chosen = min((each for each in ids if chosen.lies_within(each)), key=lambda e: e.codes.max(), default=chosen)
    others = [each for each in ids if each is not chosen]
    within = [each.name for each in others if _is_constant(chosen.codes, each.codes)]
    return chosen.name, within, [each.name for each in others if each.name not in within]


def _repeating_id(name: str, cells: pa.Array, features: pd.DataFrame, total_rows: int) -> _Id | None:
    said = words(name)
    nouns = [word for word in said if word not in IDS | NUMBERINGS] or said
    noun, is_id = nouns[-1] if nouns else "", bool(said and {said[0], said[-1]} & IDS)
    # The noun alone, or with a word such as number after it. An age group and a number of patients name no one.
    is_named = noun in INDIVIDUALS | PLACES and (len(said) == 1 or said[-1] in NUMBERINGS)
    column = features.get(name)
    is_first = column is not None and name == features.columns[0]
    is_hinted = hints_at_an_id(said)
    could_be = is_id or is_named or is_hinted or is_first or (column is not None and column.dtype == "category")
    if not could_be or noun in KINDS | CALENDAR or (column is not None and column.dtype.kind in "bM"):
        return None

    texts, which = distinct(cells)
    if len(texts) == len(which) or (not (is_id or is_named or is_hinted) and len(texts) > len(which) / 2):
        return None
    levels, present = pd.factorize(np.array([None if key(text) in MISSING else key(text) for text in texts], object))
    codes = levels[which]
    filled = int((codes >= 0).sum())
    is_individual = noun in INDIVIDUALS and (is_id or is_named)
    # A few repeats of a plain id are slips. A sample shows only its own share of the repeats.
    repeats = (filled - len(present)) * total_rows / len(codes)
    if filled < len(codes) / 2 or repeats <= (0 if is_individual else filled / 10):
        return None
    probe = present[:200].tolist()
    if any(re.fullmatch(r"-?\d*[.,]\d*[1-9]\d*", text) or text.count(" ") > 3 for text in probe):
        return None  # measurements or sentences
    is_coded = all(re.search(r"\d", text) for text in probe)
    codes = np.where(codes < 0, len(present) + np.cumsum(codes < 0) - 1, codes)

    # A bare noun over numbers, such as `household` or `doctor`, may be a count of them.
    is_sure = len(said) > 1 or (is_individual and (not _are_numbers(probe) or _in_runs(codes)))
    if is_id or (is_named and is_coded and is_sure):
        fewest = _FEWEST_INDIVIDUALS if is_individual else _FEWEST_GROUPS
    elif np.bincount(codes).max() > len(codes) / (5 if is_individual else 10):  # as with a count, or the largest town
        return None
    elif is_named and (is_individual or is_coded or _traits(name, codes, features) >= 2):
        fewest = _FEWEST_UNNAMED
    elif filled == len(codes) and _behaves_as_an_id(name, probe, codes, features, is_first or is_hinted):
        fewest = max(_FEWEST_UNNAMED, filled // 50)
    elif is_hinted and is_coded:
        fewest = max(_FEWEST_UNNAMED, filled // _LARGEST_HINTED)
    else:
        return None
    return _Id(name, codes, is_individual) if len(present) >= fewest else None


def _are_numbers(texts: list[str]) -> bool:
    return all(re.fullmatch(r"\d+(\.0)?", text) for text in texts)


def _in_runs(codes: np.ndarray) -> bool:
    return bool(np.count_nonzero(np.diff(codes)) == codes.max())


def _behaves_as_an_id(name: str, texts: list[str], codes: np.ndarray, features: pd.DataFrame, is_likely: bool) -> bool:
    """Where the name says little: hashes, addresses, or numbers and codes such as P0412 that fix other columns."""
    if _are_numbers(texts):
        return is_likely and _traits(name, codes, features) + _in_runs(codes) >= 2
    prefixes = {found and found[1] for found in (re.fullmatch(r"([^\W\d]+[-_ ]?)\d+", text) for text in texts)}
    if len(prefixes) == 1 and None not in prefixes:
        return _in_runs(codes) or _traits(name, codes, features) >= 2
    return all(re.fullmatch(r"[0-9a-f-]{8,}|\S+@\S+", text) for text in texts)


def _traits(name: str, codes: np.ndarray, features: pd.DataFrame) -> int:
    """How many other columns vary between its groups and never within one, as a person's sex and height do.

    An amount fixes columns too, such as its band, but those follow its order. Among mere copies, all is fixed.
    """
    is_amount = name in features and features[name].dtype.kind == "f"
    order = np.argsort(features[name].to_numpy() if is_amount else codes, kind="stable")
    others = [features[other] for other in features.columns[:_PROBED_COLUMNS] if other != name]
    fixed = [_is_constant(pd.factorize(column)[0] + 1, codes) for column in others]
    traits = (pd.factorize(column.iloc[order])[0] + 1 for column in compress(others, fixed))
    varied = (values for values in traits if np.bincount(values).max() < 0.9 * len(values))
    return 0 if all(fixed) else sum(not is_amount or bool((np.diff(values) < 0).any()) for values in varied)


def _is_constant(values: np.ndarray, groups: np.ndarray) -> bool:
    """Within each group, but for a slip in one of fifty repeated rows."""
    count = len(pd.unique(groups))
    return bool(len(pd.unique(groups * (values.max() + 1) + values)) - count <= (len(groups) - count) / 50)
