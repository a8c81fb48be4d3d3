"""Fit and score one method on one split of a table with words and empty cells. The peers' results are kept on disk."""

import json
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, roc_auc_score, root_mean_squared_error
from sklearn.model_selection import KFold, StratifiedKFold, train_test_split
from threadpoolctl import threadpool_limits

SMALL_ROWS = 4000
FOLDED_ROWS = 2500
"""A table up to this size has too few test rows in one fold, so all three are used."""
COVERAGE = 0.9
BAGS = 8
OURS = ("whitened", "keep-rows")


@dataclass(frozen=True)
class Split:
    name: str
    is_number: bool
    X_train: pd.DataFrame
    y_train: np.ndarray
    X_test: pd.DataFrame
    y_test: np.ndarray


def splits(path: Path, is_number: bool, most_rows: int | None) -> Iterator[Split]:
    """Shuffled thirds. A third is for testing, and the training rows are cut to `most_rows`."""
    X = pd.read_csv(path)
    labels = X.pop("label")
    y = labels.to_numpy(float) if is_number else np.unique(labels, return_inverse=True)[1]
    folds = (KFold if is_number else StratifiedKFold)(3, shuffle=True, random_state=0)
    for fold, (train, test) in enumerate(list(folds.split(y, y))[: 3 if len(y) <= FOLDED_ROWS else 1]):
        train = np.random.default_rng(0).permutation(train)[:most_rows]
        name = f"{path.name.split('.')[0]}-{len(train)}-{fold}"
        yield Split(name, is_number, X.iloc[train], y[train], X.iloc[test], y[test])


def peer_frames(split: Split, method: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The frames as a peer wants its words. This is not counted in its time."""
    words = split.X_train.select_dtypes(exclude=["number", "bool"]).columns
    if method == "lightgbm":
        types = {name: pd.CategoricalDtype(sorted(split.X_train[name].dropna().unique())) for name in words}
        with warnings.catch_warnings(action="ignore"):
            train, test = (part.astype(types) for part in (split.X_train, split.X_test))
        return train.set_axis(range(train.shape[1]), axis=1), test.set_axis(range(test.shape[1]), axis=1)
    train, test = (part.fillna(dict.fromkeys(words, "(empty)")) for part in (split.X_train, split.X_test))
    return train.astype(dict.fromkeys(words, object)), test.astype(dict.fromkeys(words, object))


def catboost(X: pd.DataFrame, is_number: bool, **params: Any) -> Any:
    from catboost import CatBoostClassifier, CatBoostRegressor

    words = list(X.select_dtypes(exclude=["number", "bool"]).columns)
    fixed = {"thread_count": 1, "verbose": 0, "allow_writing_files": False, "random_seed": 0, "cat_features": words}
    return (CatBoostRegressor if is_number else CatBoostClassifier)(**fixed, **params)


class _Deadline:
    def __init__(self, seconds: float) -> None:
        self.end = time.process_time() + seconds

    def after_iteration(self, _: Any) -> bool:
        return time.process_time() < self.end


class BaggedCatBoost:
    """One model for each of eight folds, stopped early on its fold or at its share of the time, and their mean."""

    def __init__(self, is_number: bool, seconds: float) -> None:
        self.is_number, self.seconds = is_number, seconds

    def fit(self, X: pd.DataFrame, y: np.ndarray) -> Self:
        self.models = []
        with warnings.catch_warnings(action="ignore"):
            folds = list((KFold if self.is_number else StratifiedKFold)(BAGS, shuffle=True, random_state=0).split(X, y))
        end = time.process_time() + self.seconds
        for done, (train, held) in enumerate(folds):
            model = catboost(X, self.is_number, iterations=10_000, learning_rate=0.05, early_stopping_rounds=50)
            deadline = _Deadline((end - time.process_time()) / (BAGS - done))
            self.models.append(
                model.fit(X.iloc[train], y[train], eval_set=(X.iloc[held], y[held]), callbacks=[deadline])
            )
        return self

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        return np.mean([model.predict(X, thread_count=1) for model in self.models], axis=0)

    def predict_proba(self, X: pd.DataFrame) -> np.ndarray:
        return np.mean([model.predict_proba(X, thread_count=1) for model in self.models], axis=0)


def build(method: str, X: pd.DataFrame, is_number: bool, bagging_seconds: float) -> Any:
    if method in OURS:
        import nikcore

        estimator = nikcore.WhitenedRegressor if is_number else nikcore.WhitenedNetwork
        return estimator(keep_rows=method == "keep-rows", random_state=0)
    if method == "lightgbm":
        from lightgbm import LGBMClassifier, LGBMRegressor

        return (LGBMRegressor if is_number else LGBMClassifier)(n_jobs=1, verbose=-1, random_state=0)
    return catboost(X, is_number) if method == "catboost" else BaggedCatBoost(is_number, bagging_seconds)


def errors(split: Split, predicted: np.ndarray) -> dict[str, float]:
    """`error` is the RMSE of a number, 1 − AUC for two classes, and the log loss for more."""
    if split.is_number:
        return {"error": root_mean_squared_error(split.y_test, predicted)}
    loss = log_loss(split.y_test, predicted, labels=np.arange(predicted.shape[1]))
    error = 1 - roc_auc_score(split.y_test, predicted[:, 1]) if predicted.shape[1] == 2 else loss
    return {"error": float(error), "log_loss": loss}


def interval_scores(y: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> dict[str, float]:
    """The interval score is the width plus a price for each miss, so that no width can buy a good one."""
    misses, width = np.maximum(lower - y, 0) + np.maximum(y - upper, 0), float(np.mean(upper - lower))
    score = width + 2 / (1 - COVERAGE) * float(misses.mean())
    return {"coverage": float(np.mean(misses == 0)), "width": width, "interval_score": score}


def score(method: str, split: Split, bagging_seconds: float = 0) -> dict[str, float]:
    """Test errors, and CPU seconds on one thread. The prediction time is the least of three."""
    train, test = (split.X_train, split.X_test) if method in OURS else peer_frames(split, method)
    model = build(method, train, split.is_number, bagging_seconds)
    options = {"thread_count": 1} if method == "catboost" else {}
    with threadpool_limits(1):
        _, fit_seconds = _timed(lambda: model.fit(train, split.y_train))
        predict = model.predict if split.is_number else model.predict_proba
        runs = [_timed(lambda: predict(test, **options)) for _ in range(3)]
        result = errors(split, runs[0][0]) | {"fit": fit_seconds, "predict": min(seconds for _, seconds in runs)}
        if hasattr(model, "predict_interval"):
            result |= interval_scores(split.y_test, *model.predict_interval(test, coverage=COVERAGE))
    return result


def split_conformal(split: Split) -> dict[str, float]:
    """Intervals of one width around CatBoost, calibrated on a fifth of the training rows."""
    train, test = peer_frames(split, "catboost")
    fitted, held, y_fitted, y_held = train_test_split(train, split.y_train, test_size=0.2, random_state=0)
    model = catboost(train, True).fit(fitted, y_fitted)
    residuals = np.sort(np.abs(model.predict(held) - y_held))
    half, predicted = residuals[int(np.ceil(COVERAGE * (len(held) + 1))) - 1], model.predict(test)
    return interval_scores(split.y_test, predicted - half, predicted + half)


def kept(path: Path, compute: Callable[[], dict[str, float]]) -> dict[str, float]:
    if not path.exists():
        result = compute()
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".partial")
        partial.write_text(json.dumps(result))
        partial.replace(path)
    return json.loads(path.read_text())


def _timed(work: Callable[[], Any]) -> tuple[Any, float]:
    start = time.process_time()
    return work(), time.process_time() - start
