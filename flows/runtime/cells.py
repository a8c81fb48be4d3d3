"""A cell, which is one variant of a method on one data set."""

from dataclasses import dataclass

from ..data.dataset import Dataset
from ..evaluation.goal import Goal
from ..evaluation.splitters import Splitter
from ..settings.compare import DataSource
from ..settings.methods import Variant
from .checkpoints import code_version, digest_of


@dataclass(frozen=True)
class Cell:
    """All that decides a cell's numbers."""

    dataset: Dataset
    goal: Goal
    splitter: Splitter
    variant: Variant


def cell_key(source: DataSource, variant: Variant, cell: Cell | None) -> str:
    """Names a cell's checkpoints. `cell` is None where the data set could not be read."""
    content = cell and [cell.dataset.fingerprint, digest_of(cell.dataset.row_numbers.tolist()), repr(cell.splitter)]
    options = source.model_dump(exclude={"data", "name"}, exclude_defaults=True)
    return digest_of(content or source.data, options, variant.identity, code_version())
