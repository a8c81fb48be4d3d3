"""Fit and score one method on one fold, with the result cached on disk."""

import hashlib
import io
import json
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

import nikcore.whitened

LARGE_SET = 10_000


@dataclass(frozen=True)
class Split:
    """One fold, preprocessed with the statistics of its training rows."""

    X_train: np.ndarray
    y_train: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray

    def digest(self) -> str:
        content = self.X_train.astype(np.float32).tobytes() + self.y_train.astype(np.int64).tobytes()
        return hashlib.sha256(content).hexdigest()[:12]


class TunedSVM(ClassifierMixin, BaseEstimator):
    """An RBF SVM with C and gamma chosen from a 3×3 grid by inner 3-fold cross-validation."""

    def fit(self, X: np.ndarray, y: np.ndarray) -> "TunedSVM":
        scale = 1 / (X.shape[1] * X.var())
        grid = {"C": [1, 10, 100], "gamma": [scale / 4, scale, 4 * scale]}
        self.search_ = GridSearchCV(SVC(), grid, cv=StratifiedKFold(3, shuffle=True, random_state=0)).fit(X, y)
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.search_.predict(X)


class Xrfm(ClassifierMixin, BaseEstimator):
    """xRFM at its defaults. It needs validation rows, and gets a fifth of the training rows."""

    def fit(self, X: np.ndarray, y: np.ndarray) -> "Xrfm":
        import torch
        from xrfm import xRFM

        torch.set_num_threads(1)
        self.classes_, codes = np.unique(y, return_inverse=True)
        train, held = next(StratifiedKFold(5, shuffle=True, random_state=0).split(X, codes))
        rows, labels = torch.tensor(X, dtype=torch.float32), torch.tensor(codes)
        self.model_ = xRFM(device=torch.device("cpu"), random_state=0, verbose=False)
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            self.model_.fit(rows[train], labels[train], rows[held], labels[held])
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        import torch

        return np.asarray(self.model_.predict_proba(torch.tensor(X, dtype=torch.float32)))

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


def splits(path: Path, seed: int = 0) -> Iterator[Split]:
    """Five stratified folds, or three for a set above 10,000 rows."""
    from nikflows.data.dataset import load_dataset
    from nikflows.data.features.preprocess import Preprocessor

    dataset = load_dataset(path)
    y = np.unique(dataset.labels, return_inverse=True)[1]
    folds = StratifiedKFold(3 if len(y) > LARGE_SET else 5, shuffle=True, random_state=seed)
    for train, test in folds.split(y, y):
        prepare = Preprocessor.fit(dataset.features.iloc[train], keep_rows=True).transform
        yield Split(prepare(dataset.features.iloc[train]), y[train], prepare(dataset.features.iloc[test]), y[test])


def score(model: Any, split: Split) -> dict[str, float]:
    """Test scores, and the CPU seconds of the fit on one thread. Log loss is NaN without probabilities."""
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        start = time.process_time()
        model.fit(split.X_train, split.y_train)
        seconds = time.process_time() - start
        predicted = model.predict(split.X_test)
        log_loss = float("nan")
        if hasattr(model, "predict_proba"):
            truth = split.y_test[:, None] == model.classes_
            chance = (model.predict_proba(split.X_test) * truth).sum(axis=1)
            log_loss = float(-np.log(np.maximum(chance, 1e-15)).mean())
        return {
            "accuracy": float(np.mean(predicted == split.y_test)),
            "balanced_accuracy": float(balanced_accuracy_score(split.y_test, predicted)),
            "log_loss": log_loss,
            "seconds": seconds,
        }


def cached_score(build: Callable[[], Any], split: Split, name: str, folder: Path) -> dict[str, float]:
    """`score`, kept under `name` and the content of the fold."""
    path = folder / f"{name}-{split.digest()}.json"
    if not path.exists():
        result = score(build(), split)
        folder.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".partial")
        partial.write_text(json.dumps(result))
        partial.replace(path)
    return json.loads(path.read_text())


@cache
def code_digest() -> str:
    """Changes with the whitened network's source, so that its cached results cannot outlive it."""
    sources = sorted(Path(nikcore.whitened.__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:8]


def markdown(table: pd.DataFrame) -> str:
    lines = [["", *table.columns], ["---"] * (1 + table.shape[1])]
    lines += [[name, *("" if np.isnan(cell) else f"{cell:.4f}" for cell in row)] for name, row in table.iterrows()]
    return "\n".join("| " + " | ".join(line) + " |" for line in lines)
