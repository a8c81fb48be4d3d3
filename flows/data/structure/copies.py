"""The copies among a typed table's rows."""

import numpy as np
import pandas as pd

from nikcore.columns.cells import TEXT
from nikcore.copies import copy_ids

from ..picture import picture_columns


def row_hashes(features: pd.DataFrame) -> np.ndarray:
    return np.asarray(pd.util.hash_pandas_object(features, index=False))


def find_copies(
    features: pd.DataFrame, y: np.ndarray, *apart: np.ndarray | None, hashes: np.ndarray | None = None
) -> np.ndarray | None:
    """An id for each row that its copies share, or None if there are none.

    `apart` are the groups and times. Equal rows that these tell apart are copies only if their labels agree too, as
    when one case was entered under two ids. Otherwise they are different cases in the same circumstances.
    Rows that show one picture are copies, whatever else they hold.
    """
    ids = _equal_rows(features, y, apart, hashes)
    if pictures := picture_columns(features):
        from ..embeddings.copies import joined_by_pictures

        ids = joined_by_pictures(np.arange(len(y)) if ids is None else ids, features[pictures])
    return ids if ids is not None and ids.max(initial=-1) < len(ids) - 1 else None


def _equal_rows(
    features: pd.DataFrame, y: np.ndarray, apart: tuple[np.ndarray | None, ...], hashes: np.ndarray | None
) -> np.ndarray | None:
    if len(pd.unique(row_hashes(features) if hashes is None else hashes)) == len(y):
        return None
    codes = np.empty(features.shape, order="F")
    for position, (_, column) in enumerate(features.items()):
        values = column if column.dtype.kind == "f" else pd.factorize(column)[0]
        # Sentences, like fine measurements, could have been many others.
        codes[:, position] = pd.util.hash_array(values) if column.dtype == TEXT else values
    ids = copy_ids(codes, y)
    for values in (values for values in apart if values is not None):
        rows = pd.DataFrame({"id": ids, "value": values, "y": y})
        variety = rows.groupby("id").nunique()
        if (variety["y"][variety["value"] > 1] > 1).mean() > 0.1:
            ids = rows.groupby(["id", "value"], sort=False).ngroup().to_numpy()
    return ids
