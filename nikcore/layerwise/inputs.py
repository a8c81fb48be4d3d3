"""The way in: arrays, sparse matrices, data frames and their Dask forms become `Rows` to fit on."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.utils import get_tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_X_y, column_or_1d, validate_data

from ..blocks.rows import Rows, context_columns
from ..blocks.targets import check_context, check_numbers, check_weights
from ..columns.cells import as_frame
from ..columns.coding import FewRows, FrameCoding

FLOATS = (np.float64, np.float32)


def training_rows(
    estimator: Any, X: Any, y: Any, sample_weight: Any, groups: Any = None, times: Any = None, text_scores: Any = None
) -> tuple[Rows, np.ndarray | None]:
    """The rows that have weight, and the sorted classes, or None for a regressor. The tags say what `X` may hold.

    `text_scores` fits what the labels add to the coding of a frame with text.
    """
    if type(X).__module__.startswith("dask."):
        return _dask_rows(estimator, X, y, sample_weight, groups, times, text_scores)
    if y is not None and not is_classifier(estimator):
        y = check_numbers(column_or_1d(y, warn=True))
    frame = _mixed_frame(estimator, X)
    if frame is None:
        x, y = validate_data(estimator, X, y, **_checks(estimator))
    else:
        validate_data(estimator, frame, y, skip_check_array=True)
        x, y = frame.iloc, check_X_y(np.empty((len(frame), 0)), y, ensure_min_features=0)[1]
    context = check_context(groups, times, len(y))
    sample_weight = 1 if sample_weight is None and context is not None else sample_weight
    weights = None if sample_weight is None else check_weights(sample_weight, len(y))
    if weights is not None and not weights.all():
        kept = np.flatnonzero(weights)
        if not len(kept):
            raise ValueError("Every sample_weight is zero, so there is no row to fit on.")
        x, y, weights, context = x[kept], y[kept], weights[kept], None if context is None else context[kept]
    coding = None if frame is None else FrameCoding.fit(x := x[:], _keeps_rows(estimator))
    classes = None
    if is_classifier(estimator):
        check_classification_targets(y)
        classes, codes = np.unique(y, return_inverse=True)
        y = codes.astype(np.int32)
    if coding and text_scores and any(coding.ngrams):
        scored = text_scores(coding, x.take, y, np.ones(len(y)) if weights is None else weights, context)
        coding, x = scored.coding, scored(x, context)
    elif coding:
        x = coding(x)
    rows = Rows.from_arrays(x, y, 1 if classes is None else len(classes), weights, context)
    return replace(rows, coding=coding, group_sizes=_group_sizes(context)), classes


def new_rows(estimator: Any, X: Any, coding: FrameCoding | None) -> Any:
    """Rows to predict for, as floats: an array, or a sparse matrix that is made dense block by block."""
    if isinstance(X, FewRows):
        return X.numbers if coding is None else coding(X)
    if coding is None:
        return validate_data(estimator, X, reset=False, **_checks(estimator))
    frame = as_frame(X)
    validate_data(estimator, X if frame is None else frame, reset=False, skip_check_array=True)
    return coding(pd.DataFrame(check_array(X, dtype=object, ensure_all_finite=False)) if frame is None else frame)


def _keeps_rows(estimator: Any) -> bool:
    return bool(getattr(estimator, "keep_rows", False))


def _checks(estimator: Any) -> dict[str, Any]:
    finite = "allow-nan" if get_tags(estimator).input_tags.allow_nan else True
    return {"dtype": FLOATS, "accept_sparse": "csr", "ensure_all_finite": finite}


def _mixed_frame(estimator: Any, X: Any) -> pd.DataFrame | None:
    """`X`, if it is a frame that holds more than numbers, or an empty column, and the estimator takes such."""
    frame = as_frame(X) if get_tags(estimator).input_tags.allow_nan else None
    is_plain = frame is None or (all(dtype.kind in "biuf" for dtype in frame.dtypes) and frame.count().all())
    return None if is_plain else frame


def _dask_rows(
    estimator: Any, X: Any, y: Any, sample_weight: Any, groups: Any, times: Any, text_scores: Any
) -> tuple[Rows, np.ndarray | None]:
    from ..blocks.dask_rows import from_dask
    from ..columns.dask_frames import Partitions

    is_frame, allow_nan = hasattr(X, "columns"), get_tags(estimator).input_tags.allow_nan
    validate_data(estimator, pd.DataFrame(columns=X.columns) if is_frame else X, y, skip_check_array=True)
    coding = None
    if is_frame and allow_nan:
        frame = Partitions(X)
        coding, context = frame.coding(_keeps_rows(estimator)), check_context(groups, times, len(frame))
        if text_scores and any(coding.ngrams):
            scored = text_scores(coding, frame.take, *_gathered(estimator, y, sample_weight, len(frame)), context)
            coding, X = scored.coding, frame.coded(scored.__call__, len(scored.coding.sources), context)
        else:
            X = frame.coded(coding.__call__, len(coding.sources))
    else:
        X = X.astype(float).to_dask_array(lengths=True) if is_frame else X
        context = None if np.isnan(X.shape[0]) else check_context(groups, times, X.shape[0])
    sample_weight = np.ones(len(context)) if sample_weight is None and context is not None else sample_weight
    rows, classes = from_dask(X, y, sample_weight, is_classifier(estimator), allow_nan, context)
    return replace(rows, coding=coding, group_sizes=_group_sizes(context)), classes


def _gathered(estimator: Any, y: Any, sample_weight: Any, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """The labels and weights of a Dask frame, in this process."""
    y = check_X_y(np.empty((n_rows, 0)), np.asarray(y), ensure_min_features=0)[1]
    weights = check_weights(1 if sample_weight is None else np.asarray(sample_weight), n_rows)
    if not weights.any():
        raise ValueError("Every sample_weight is zero, so there is no row to fit on.")
    return np.unique(y, return_inverse=True)[1] if is_classifier(estimator) else check_numbers(y), weights


def _group_sizes(context: np.ndarray | None) -> np.ndarray | None:
    groups = context_columns(context)[0]
    return None if groups is None else np.bincount(groups)
