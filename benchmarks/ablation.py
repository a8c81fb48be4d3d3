"""What each ingredient of the whitened network earns: the network without it, on the same folds.

    python -m benchmarks.ablation --data ../shared/data --cache DIR

The suite's sets are cut to 500 training rows. The ingredients for large tables are measured at a fifth of the
default width, where a few thousand rows are already large.
"""

import argparse
import tempfile
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification

from benchmarks.accuracy_runs import Split, cached_score, code_digest, markdown, splits
from nikcore import WhitenedNetwork
from nikcore.whitened.recipe import Recipe

FOLDS = 2
ROWS = 500
SMALL_WIDTH = 600
INGREDIENTS: dict[str, dict[str, Any]] = {
    "everything": {},
    "first layer alone": dict.fromkeys(
        ["evidence_steps", "column_layers", "direction_layers", "gaussian_layer", "values_layer"], 0
    ),
    "no evidence layer": {"evidence_steps": 0},
    "no ranks or ramps": {"ranks": False},
    "no ramps": {"steps": 1},
    "no contrasts": {"contrasts": False},
    "no column layers": {"column_layers": 0},
    "no direction layers": {"direction_layers": 0},
    "no Gaussian layer": {"gaussian_layer": False},
    "no values layer": {"values_layer": False},
    "linear trend left in the gradients": {"interactions": False},
    "metrics see every label": {"cross_fit": False},
    "equal weights in the blend": {"learned_blend": False},
}
LARGE_INGREDIENTS: dict[str, tuple[int, dict[str, Any]]] = {
    "1,200 rows, exact": (2 * SMALL_WIDTH, {}),
    "1,210 rows, Nyström": (2 * SMALL_WIDTH + 10, {}),
    "1,210 rows, no support layer": (2 * SMALL_WIDTH + 10, {"support_layer": False}),
    "4,000 rows": (4000, {}),
    "4,000 rows, no local layer": (4000, {"local_layer": False}),
    "4,000 rows, uniform centres": (4000, {"hard_centres": False}),
    "4,000 rows, no support layer": (4000, {"support_layer": False}),
    "4,000 rows, no direction layers": (4000, {"direction_layers": 0}),
    "4,000 rows, no Gaussian layer": (4000, {"gaussian_layer": False}),
}
LARGE_SETS = ["letter", "satimage", "phoneme", "magic"]


def network(changes: dict[str, Any], **params: Any) -> WhitenedNetwork:
    net = WhitenedNetwork(random_state=0, **params)
    net._recipe = Recipe(**changes)
    return net


def cut(split: Split, rows: int, distinct: bool = False) -> Split:
    """Fewer training rows, and at most 2,000 test rows."""
    rng = np.random.default_rng(0)
    train = np.unique(split.X_train, axis=0, return_index=True)[1] if distinct else np.arange(len(split.y_train))
    train, test = rng.permutation(train)[:rows], rng.permutation(len(split.y_test))[:2000]
    test = test[np.isin(split.y_test[test], split.y_train[train])]
    return Split(split.X_train[train], split.y_train[train], split.X_test[test], split.y_test[test])


def generated(seed: int) -> Iterator[tuple[str, Split]]:
    """Tables of the kinds that the suite lacks."""
    rng = np.random.default_rng(seed)
    X, y = make_classification(3000, 100, n_informative=5, n_clusters_per_class=3, random_state=seed)
    yield "irrelevant", Split(X[:ROWS], y[:ROWS], X[ROWS:], y[ROWS:])
    X = rng.standard_t(2, (3000, 20))
    y = (((X[:, 0] > 0.5) & (X[:, 1] < 0)) | ((X[:, 2] > 1) ^ (X[:, 3] > -0.3))) ^ (rng.random(3000) < 0.05)
    yield "thresholds", Split(X[:ROWS], y[:ROWS], X[ROWS:], y[ROWS:])
    X = rng.normal(size=(2000, 100))
    y = X[:, 0] * X[:, 1] > 0
    yield "interaction", Split(X[:ROWS], y[:ROWS], X[ROWS:], y[ROWS:])
    X, y = rng.normal(size=(1100, 1000)), rng.integers(0, 2, 1100)
    X[:, :15] += 0.8 * y[:, None]
    yield "wide", Split(X[:100], y[:100], X[100:], y[100:])
    X = rng.normal(size=(3000, 15))
    y = np.linalg.norm(X @ np.linalg.qr(rng.normal(size=(15, 2))).Q, axis=1) > 1.18
    yield "rotated", Split(X[:ROWS], y[:ROWS], X[ROWS:], y[ROWS:])
    X = rng.lognormal(sigma=0.7, size=(3000, 1)) + 0.1 * rng.normal(size=(3000, 8))
    y = X[:, :4].sum(axis=1) > X[:, 4:].sum(axis=1)
    yield "collinear", Split(X[:ROWS], y[:ROWS], X[ROWS:], y[ROWS:])
    X = np.hstack([rng.normal(size=(3000, 4)), rng.random((3000, 200)) * (rng.random((3000, 200)) < 0.02)])
    y = np.linalg.norm(X[:, :4], axis=1) > 1.83
    yield "sparse", Split(X[:ROWS], y[:ROWS], X[ROWS:], y[ROWS:])
    X, fee = rng.lognormal(3, 1.5, (3000, 8)), rng.uniform(0, 0.2, 3000)
    X[:, 1], y = X[:, 0] - fee, fee > 0.1
    yield "fee", Split(X[:ROWS], y[:ROWS], X[ROWS:], y[ROWS:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"), help="holds suite/")
    parser.add_argument("--cache", type=Path, default=Path(tempfile.gettempdir()) / "nik-accuracy")
    options = parser.parse_args()
    suite = {path.stem: list(islice(splits(path), FOLDS)) for path in sorted((options.data / "suite").glob("*.csv"))}
    if not suite:
        print(f"Skipped: {options.data / 'suite'} holds no CSV files.")
        return

    def score(split: Split, changes: dict[str, Any], **params: Any) -> dict[str, float]:
        key = "-".join(["ablation", code_digest(), *map(str, [*changes, *params.values()])])
        return cached_score(partial(network, changes, **params), split, key, options.cache)

    rows = {}
    for title, changes in INGREDIENTS.items():
        real = pd.DataFrame([score(cut(split, ROWS), changes) for folds in suite.values() for split in folds])
        made = {name: score(split, changes)["accuracy"] for name, split in generated(seed=0)}
        rows[title] = {**real[["accuracy", "log_loss"]].mean(), **made}
    print(markdown(pd.DataFrame(rows).T), end="\n\n", flush=True)
    large = {
        title: {
            name: np.mean(
                [
                    score(cut(split, size, distinct=True), changes, width=SMALL_WIDTH)["accuracy"]
                    for split in suite[name]
                ]
            )
            for name in LARGE_SETS
            if name in suite
        }
        for title, (size, changes) in LARGE_INGREDIENTS.items()
    }
    print(markdown(pd.DataFrame(large).T))


if __name__ == "__main__":
    main()
