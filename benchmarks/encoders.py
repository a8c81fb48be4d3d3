"""Measure pretrained encoders on tables with text and on pictures, beside a linear model on the same embeddings.

    python -m benchmarks.encoders text [--encoder NAME] [--methods whitened,linear] [--data ../shared/data]
    python -m benchmarks.encoders pictures [--encoder NAME] [--methods whitened,ws,wstar,linear] [--sets flowers]

The tables are split as in `benchmarks.text`, which has the figures of n-grams and of CatBoost. Pictures are shuffled
with seed 0: 600 are for training, and up to 600 more for testing, without any copy of a training picture.
Both are read as `nik train` and `nik predict` read them. The embeddings stay in nik's cache, so a second run is quick.
"""

import argparse
import shutil
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.model_selection import GridSearchCV, KFold

from benchmarks.accuracy_runs import markdown
from benchmarks.table_runs import Split, errors
from benchmarks.text import split
from nikcore.methods import METHODS
from nikflows.data.dataset import load_dataset
from nikflows.data.features.preprocess import Preprocessor
from nikflows.data.options import ReadOptions
from nikflows.evaluation.goal import Goal
from nikflows.models.model import Model

PICTURES = 600
DEFAULTS = {
    "text": ("sentence-transformers/all-MiniLM-L6-v2", "whitened,linear", "*"),
    "pictures": ("facebook/dinov2-small", "whitened,ws,wstar,linear", "flowers,neu_steel"),
}


def picture_split(archive: Path, folder: Path) -> Split:
    shutil.unpack_archive(archive, folder)
    dataset = load_dataset(folder, to_fit=False)
    order = np.random.default_rng(0).permutation(len(dataset.y))
    train, test = order[:PICTURES], order[PICTURES : 2 * PICTURES]
    if dataset.copies is not None:
        test = test[~np.isin(dataset.copies[test], dataset.copies[train])]
    X, y = dataset.as_typed(), dataset.y
    return Split(archive.stem, False, X.iloc[train], y[train], X.iloc[test], y[test])


def splits(folder: Path, sets: str) -> Iterator[Split]:
    for path in (path for name in sets.split(",") for path in sorted(folder.glob(f"{name}.*"))):
        with TemporaryDirectory() as scratch:
            yield picture_split(path, Path(scratch)) if path.suffix == ".zip" else split(path)


def build(method: str, task: str) -> Any:
    """The linear model's penalty is chosen on the training rows."""
    if method != "linear":
        return METHODS[method].build(0, task)
    if task == "regression":
        return RidgeCV(np.logspace(-2, 3, 11))
    folds = KFold(3, shuffle=True, random_state=0)
    return GridSearchCV(LogisticRegression(), {"C": [0.3, 3, 30]}, cv=folds)


def score(method: str, part: Split, encoder: str) -> float:
    """The accuracy for pictures, and for a table the error as `errors` has it."""
    task = "regression" if part.is_number else "classification"
    options = ReadOptions(encoder=encoder, task=task, label="label", shuffle=True)
    dataset = load_dataset(part.X_train.assign(label=part.y_train), options)
    typed = method != "linear" and METHODS[method].takes_frames
    preprocessor = Preprocessor.fit(dataset.features, typed, encoders=dataset.schema.encoders)
    network = build(method, task).fit(preprocessor.transform(dataset.features), dataset.y)
    model = Model(method, Goal.of(dataset.target, dataset.class_counts), dataset.schema, preprocessor, network)
    if model.picture_column:
        return model.score(part.X_test, part.y_test)
    return errors(part, model.predict(part.X_test) if part.is_number else model.predict_proba(part.X_test))["error"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("kind", choices=list(DEFAULTS))
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    for flag in (flags := ("encoder", "methods", "sets")):
        parser.add_argument(f"--{flag}")
    options, results = parser.parse_args(), {}
    encoder, methods, sets = (
        getattr(options, f) or usual for f, usual in zip(flags, DEFAULTS[options.kind], strict=True)
    )
    warnings.simplefilter("ignore")
    for part in splits(options.data / options.kind, sets):
        for method in methods.split(","):
            results[part.name, method] = score(method, part, encoder)
            print(part.name, len(part.y_test), method, results[part.name, method], file=sys.stderr, flush=True)
    print(markdown(pd.Series(results).unstack(sort=False)) if results else f"Skipped: {options.data} has no such sets.")


if __name__ == "__main__":
    main()
