"""What figures are drawn from: a fitted method's importances, and samples of its layers."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..results import LayerView

VIEW_ROWS = 200


def column_importances(estimator: Any, source_columns: Sequence[str]) -> dict[str, float]:
    """Importances under the user's column names: those of a column's encodings add up."""
    totals: Counter[str] = Counter()
    if (importances := getattr(estimator, "feature_importances_", None)) is not None:
        for column, importance in zip(source_columns, importances.tolist(), strict=True):
            totals[column] += importance
    return dict(totals)


def layer_views(estimator: Any, X: Any, y: np.ndarray, classes: Sequence[str], seed: int = 0) -> list[LayerView]:
    """Each kept layer on at most VIEW_ROWS rows of a matrix or a frame. `classes` is sorted, or empty for a number."""
    if len(classes):
        labels = np.searchsorted(np.asarray(classes), y).astype(np.int32)
        sample = _sample_by_class(labels, seed)
    else:
        labels = np.asarray(y, dtype=float)
        sample = np.argsort(labels)[np.linspace(0, len(y) - 1, min(len(y), VIEW_ROWS)).astype(int)]
    return [
        LayerView(labels[sample], kernel.astype(np.float16), _two_columns(preactivation))
        for preactivation, kernel in estimator.layer_views(X.iloc[sample] if hasattr(X, "iloc") else X[sample])
    ]


def _sample_by_class(codes: np.ndarray, seed: int) -> np.ndarray:
    """Take rows from the classes in turn, so that a rare class is seen too."""
    order = np.lexsort((np.random.default_rng(seed).random(len(codes)), codes))
    place_in_class = np.arange(len(codes)) - np.searchsorted(codes[order], codes[order])
    return order[np.sort(np.argsort(place_in_class, kind="stable")[:VIEW_ROWS])]


def _two_columns(values: np.ndarray) -> np.ndarray:
    spread = np.ptp(values, axis=0)
    values = values[:, spread >= 1e-6 * spread.max()]
    if values.shape[1] > 2:
        left, singular, _ = np.linalg.svd(values - values.mean(axis=0), full_matrices=False)
        values = left[:, :2] * singular[:2]
    return values.astype(np.float32)
