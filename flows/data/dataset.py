"""A labelled table, read and checked."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from ..errors import InputError
from .named import NAMED_SETS, find_named, is_named
from .options import ReadOptions


@dataclass(frozen=True)
class Dataset:
    name: str
    features: pd.DataFrame
    labels: np.ndarray
    label: str
    groups: np.ndarray | None
    row_numbers: np.ndarray
    warnings: list[str]
    fingerprint: str

    @property
    def class_counts(self) -> dict[str, int]:
        names, counts = np.unique(self.labels, return_counts=True)
        return dict(zip(names.tolist(), counts.tolist(), strict=True))


def load_dataset(data: str | Path | pd.DataFrame, options: ReadOptions | None = None) -> Dataset:
    options = options or ReadOptions()
    entry = NAMED_SETS[str(data)] if is_named(data) else None
    name = "table" if isinstance(data, pd.DataFrame) else Path(data).stem
    source = find_named(str(data)) if entry else data
    if not isinstance(source, pd.DataFrame):
        if not Path(source).is_file():
            raise InputError(f"{source} does not exist.")
        source = pd.read_csv(
            source, sep=";" if name == "divorce" else ",", names=entry and entry.columns, na_values="?"
        )
    if entry:
        source = source.drop(columns=list(entry.drop)).dropna()
    label = options.label or source.columns[-1]
    features = source.drop(columns=[label, *options.drop]).reset_index(drop=True)
    features = features.astype({c: float if t.kind in "iuf" else "category" for c, t in features.dtypes.items()})
    digest = hashlib.sha256(pd.util.hash_pandas_object(source).to_numpy().tobytes()).hexdigest()
    return Dataset(
        name, features, source[label].to_numpy().astype(str), label, None, np.arange(len(source)) + 2, [], digest
    )
