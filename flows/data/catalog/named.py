"""The data sets that go by a name instead of a path."""

from __future__ import annotations

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ...errors import InputError
from ...system.environment import cache_folder
from ...system.files import atomic_write

if TYPE_CHECKING:
    import pandas as pd


class MissingDataError(InputError):
    """A named set is not on this machine and could not be fetched. The message says how to get it."""


@dataclass(frozen=True)
class NamedSet:
    """A set that is built in memory, or else kept as `file` in the data folder."""

    description: str
    file: str | None = None
    uci_path: str | None = None
    rows: int | None = None
    """What a whole download holds."""
    columns: tuple[str, ...] | None = None
    """Names for a file that has no header."""
    drop: tuple[str, ...] = ()
    complete_rows_only: bool = False


_CANCER_COLUMNS = (
    *("id", "clump_thickness", "cell_size_uniformity", "cell_shape_uniformity", "marginal_adhesion"),
    *("epithelial_cell_size", "bare_nuclei", "bland_chromatin", "normal_nucleoli", "mitoses", "class"),
)

NAMED_SETS = {
    "wine": NamedSet("178 wines of 3 cultivars, from scikit-learn"),
    "digits": NamedSet("1,797 images of digits at 8x8, from scikit-learn"),
    "spiral": NamedSet("1,200 generated points on three spiral arms"),
    "random": NamedSet("80 generated points with random labels"),
    "adversarial": NamedSet("40 generated points, each with a near copy in the other class"),
    "cancer": NamedSet(
        "Breast Cancer Wisconsin (Original), its 683 complete rows",
        "breast-cancer-wisconsin.data",
        "breast-cancer-wisconsin/breast-cancer-wisconsin.data",
        rows=699,
        columns=_CANCER_COLUMNS,
        drop=("id",),
        complete_rows_only=True,
    ),
    "car": NamedSet(
        "Car Evaluation, with its 4 classes",
        "car.data",
        "car/car.data",
        rows=1728,
        columns=("buying", "maint", "doors", "persons", "lug_boot", "safety", "class"),
    ),
    "divorce": NamedSet("Divorce Predictors", "divorce.csv", "00497/divorce.rar", rows=170),
    "face": NamedSet(
        "CMU Face Images at 32x30: a header, then 960 pixels and the person on each row",
        "face.csv",
        "faces-mld/faces_4.tar.gz",
        rows=624,
    ),
    "cifar10": NamedSet(
        "the CIFAR-10 test set reduced to 10 features: a header, then the features and the class on each row",
        "cifar10.csv",
    ),
}


def data_folder() -> Path:
    """Where named sets are looked up and kept."""
    return Path(os.environ.get("NIK_DATA_DIR") or cache_folder()).expanduser()


def is_named(data: object) -> bool:
    """A file of the same name in the working folder wins, and a `Path` is never a name."""
    return isinstance(data, str) and data in NAMED_SETS and not Path(data).is_file()


def find_named(name: str) -> Path | pd.DataFrame:
    """A named set's rows, or the file that holds them, downloading it first if need be."""
    entry = NAMED_SETS[name]
    if entry.file is None:
        from . import generated

        builders: dict[str, Callable[[], pd.DataFrame]] = {
            "wine": lambda: _from_scikit_learn("wine"),
            "digits": lambda: _from_scikit_learn("digits"),
            "spiral": generated.spiral,
            "random": generated.random_labels,
            "adversarial": generated.adversarial,
        }
        return builders[name]()
    path = data_folder() / entry.file
    if not path.is_file():
        _download(name, entry, path)
    return path


def _from_scikit_learn(name: str) -> pd.DataFrame:
    from sklearn import datasets

    return getattr(datasets, f"load_{name}")(as_frame=True).frame.rename(columns={"target": "label"})


def _download(name: str, entry: NamedSet, path: Path) -> None:
    from . import download

    way_out = f"Put {entry.file} ({entry.description}) in {path.parent}, or set NIK_DATA_DIR to a folder that has it."
    if entry.uci_path is None:
        raise MissingDataError(f"The set {name} is not on this machine, and has no public download. {way_out}")
    url = f"{download.UCI}/{entry.uci_path}"
    try:
        content = download.fetch(url)
        if url.endswith(".rar"):
            content = download.unrar(content, path.name)
        elif url.endswith(".tar.gz"):
            content = download.faces_to_csv(content)
        rows = sum(1 for line in content.splitlines() if line.strip(b",; \t")) - (entry.columns is None)
        if rows != entry.rows:
            raise download.DownloadError(f"the download has {rows} rows, not {entry.rows}")
        with atomic_write(path) as temporary:
            temporary.write_bytes(content)
    except (download.DownloadError, OSError) as error:
        raise MissingDataError(
            f"The set {name} is not on this machine, and {url} did not give it ({error}). {way_out}"
        ) from error
