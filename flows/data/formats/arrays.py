"""Arrays as tables: a pair (X, y) in Python, or a NumPy archive."""

from __future__ import annotations

import tokenize
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...errors import InputError
from ..options import ReadOptions
from ..text import names
from .frames import as_pandas
from .source import Source, check_expansion, check_size, check_width, open_member

_FEATURES, _LABELS = ("x", "data", "features"), ("y", "target", "label", "labels")


def as_frame(data: Any, options: ReadOptions) -> Any:
    """Whatever table is held in memory, as a pandas frame with the label last. A path stays a path."""
    if isinstance(data, tuple) and len(data) == 2:
        return _joined("(X, y)", *data, options)
    if isinstance(data := as_pandas(data), str | Path | pd.DataFrame):
        return data
    raise InputError(f"The data is a {type(data).__name__}. Give a path, a data frame, or a pair (X, y).")


def read_archive(source: Source, options: ReadOptions) -> pd.DataFrame:
    """`X` and `y`, or one matrix and one vector, or a vector for each column. Without labels, the matrix alone."""
    arrays = _arrays(source, options)
    x, y = (next((arrays[key] for key in arrays if key.lower() in role), None) for role in (_FEATURES, _LABELS))
    matrices, vectors = ([array for array in arrays.values() if array.ndim == rank] for rank in (2, 1))
    if x is not None and x.ndim == 2 and y is not None:
        return _joined(str(source), x, y, options)
    if len(matrices) == 1 and len(vectors) == len(arrays) - 1 <= 1:
        return _joined(str(source), matrices[0], vectors[0] if vectors else None, options)
    if len(vectors) == len(arrays) and len({len(vector) for vector in vectors}) == 1:
        return pd.DataFrame(arrays)
    held = names(f"{name} {array.shape}" for name, array in arrays.items()) or "nothing"
    raise InputError(f"{source} holds {held}. Save a matrix and its labels, as in numpy.savez(file, X=X, y=y).")


def _arrays(source: Source, options: ReadOptions) -> dict[str, np.ndarray]:
    arrays, size = {}, 0
    with source.reporting_damage(), zipfile.ZipFile(source.path) as archive:
        for entry in archive.infolist():
            try:
                with open_member(archive, entry) as stream:
                    is_first_format = np.lib.format.read_magic(stream) == (1, 0)
                    header = (
                        np.lib.format.read_array_header_1_0 if is_first_format else np.lib.format.read_array_header_2_0
                    )
                    shape, _, dtype = header(stream)
                size += max(8, dtype.itemsize) * int(np.prod(shape, dtype=object))
                check_size(str(source), size, options)
                check_expansion(str(source), source.path.stat().st_size, size, options)
                if dtype.hasobject:
                    raise InputError(
                        f"{source}: {entry.filename} holds Python objects, and loading those can run code. Save it "
                        "as numbers or text, as in y.astype(str)."
                    )
                with open_member(archive, entry) as stream:
                    arrays[entry.filename.removesuffix(".npy")] = np.lib.format.read_array(stream, allow_pickle=False)
            except InputError:
                raise
            except (ValueError, SyntaxError, TypeError, RuntimeError, tokenize.TokenError) as error:
                raise InputError(f"{source} is not a whole NumPy archive ({error}). Save it again.") from error
    return arrays


def _joined(name: str, features: Any, labels: Any, options: ReadOptions) -> pd.DataFrame:
    """Rows and labels are paired by position, as in scikit-learn, unless both have an index that says otherwise."""
    is_indexed = isinstance(features, pd.DataFrame) and isinstance(labels, pd.Series | pd.DataFrame)
    if hasattr(features, "toarray"):
        check_size(name, 8 * features.shape[0] * features.shape[1], options)
        features = features.toarray()
    if not isinstance(features := as_pandas(features), pd.DataFrame):
        if len(shape := np.shape(features)) != 2:
            raise InputError(f"{name}: X has the shape {shape}. Give a matrix with a row for each example.")
        check_width(name, shape[1], options)
        features = pd.DataFrame(features).infer_objects()
    if labels is None:
        return features
    if isinstance(labels, pd.DataFrame) and labels.shape[1] == 1:
        labels = labels.iloc[:, 0]
    if np.shape(labels) not in ((len(features),), (len(features), 1)):
        raise InputError(
            f"{name}: X has {len(features):,} rows, and y the shape {np.shape(labels)}. Give one label each."
        )
    column = labels if isinstance(labels, pd.Series) else pd.Series(np.ravel(labels)).infer_objects()
    column = _in_order_of(features.index, column, name) if is_indexed else column
    label = "label" if column.name is None else str(column.name)
    while label in map(str, features.columns):
        label += "_"
    return pd.concat([features, column.set_axis(features.index).rename(label)], axis=1)


def _in_order_of(rows: pd.Index, labels: pd.Series, name: str) -> pd.Series:
    """An index that counts from 0 may be the rows' first one or a new one, so beside its shuffle it proves nothing."""
    if rows.equals(labels.index):
        return labels
    is_shuffle = rows.nlevels == labels.index.nlevels and rows.is_unique and rows.isin(labels.index).all()
    is_counted = any(index.equals(pd.RangeIndex(len(rows))) for index in (rows, labels.index))
    if is_shuffle == is_counted:
        raise InputError(
            f"{name}: the index of y differs from that of X, so rows could get other rows' labels. Give "
            "y.loc[X.index] to pair them by index, or y.to_numpy() to pair them by position."
        )
    return labels.loc[rows] if is_shuffle else labels
