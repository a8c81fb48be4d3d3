"""The whitened network on new groups and on later rows, against a careful user's CatBoost.

    python -m benchmarks.dependent [grouped | ordered] [--data ../shared/data] [--cache DIR] [--seeds 1]

A grouped table is tested on a third of its groups, and an ordered one on its latest fifth. Training takes 3,000 of the
other rows at random. CatBoost is stopped early on other groups and averaged over three folds, or stopped on the latest
fifth of the training rows and refitted. Its intervals are split conformal, from the rows that stopped it.
"""

import argparse
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import GroupKFold
from threadpoolctl import threadpool_limits

from benchmarks.accuracy_runs import markdown
from benchmarks.table_runs import COVERAGE, Split, catboost, errors, interval_scores, kept, peer_frames
from nikcore import WhitenedNetwork, WhitenedRegressor

TRAINING_ROWS = 3000
MOST_CLASSES = 10


def tables(data: Path, suite: str) -> Iterator[tuple[str, pd.DataFrame]]:
    for path in sorted((data / suite).glob("*.csv*")):
        yield path.name.split(".")[0], pd.read_csv(path)
    if suite == "ordered" and (path := data / "regression" / "bike_sharing.csv.gz").exists():
        yield "bike_sharing", pd.read_csv(path).rename(columns={"dteday": "time"})


def latest_fifth(times: np.ndarray) -> np.ndarray:
    """A mask of whole instants, with at least the last."""
    return (times > np.quantile(times, 0.8, method="lower")) | (times == times.max())


def split_of(name: str, table: pd.DataFrame, seed: int) -> tuple[Split, dict[str, Any]]:
    """The split, and the groups or the times of its training rows. A time stays a column."""
    X, rng = table.drop(columns="label"), np.random.default_rng(seed)
    is_number = table["label"].nunique() > MOST_CLASSES
    y = table["label"].to_numpy(float) if is_number else np.unique(table["label"], return_inverse=True)[1]
    if "group" in X:
        key, beside = "groups", X.pop("group")
        is_test = beside.isin(rng.permutation(beside.unique())[: beside.nunique() // 3])
    else:
        if X["time"].dtype.kind not in "if":
            X["time"] = (pd.to_datetime(X["time"]) - pd.Timestamp(0)).dt.days
        key, beside = "times", X["time"]
        is_test = latest_fifth(beside.to_numpy())
    train = np.sort(rng.permutation(np.flatnonzero(~is_test))[:TRAINING_ROWS])
    test = np.flatnonzero(is_test & (is_number | np.isin(y, y[train])))
    y = y if is_number else np.searchsorted(np.unique(y[train]), y)
    split = Split(f"{name}-{seed}", is_number, X.iloc[train], y[train], X.iloc[test], y[test])
    return split, {key: beside.to_numpy()[train]}


def whitened(split: Split, beside: dict[str, Any]) -> dict[str, float]:
    model, start = (WhitenedRegressor if split.is_number else WhitenedNetwork)(random_state=0), time.process_time()
    model.fit(split.X_train, split.y_train, **beside)
    result = {"fit": time.process_time() - start}
    if split.is_number:
        intervals = model.predict_interval(split.X_test, COVERAGE)
        return result | errors(split, model.predict(split.X_test)) | interval_scores(split.y_test, *intervals)
    held = model.predict_set(split.X_test, COVERAGE)[np.arange(len(split.y_test)), split.y_test]
    return result | errors(split, model.predict_proba(split.X_test)) | {"coverage": float(held.mean())}


def careful_catboost(split: Split, beside: dict[str, Any]) -> dict[str, float]:
    (train, test), y = peer_frames(split, "catboost"), split.y_train
    if "groups" in beside:
        folds = list(GroupKFold(3).split(train, groups=beside["groups"]))
    else:
        is_late = latest_fifth(beside["times"])
        folds = [(np.flatnonzero(~is_late), np.flatnonzero(is_late))]
    classes = {} if split.is_number or y.max() < 2 else {"classes_count": int(y.max()) + 1}
    predictions, residuals = [], []
    for fitted, held in folds:
        model = catboost(train, split.is_number, early_stopping_rounds=50, **classes)
        model.fit(train.iloc[fitted], y[fitted], eval_set=(train.iloc[held], y[held]))
        residuals += list(np.abs(model.predict(train.iloc[held]) - y[held])) if split.is_number else []
        if "times" in beside:
            found = {"iterations": model.tree_count_, "learning_rate": model.learning_rate_}
            model = catboost(train, split.is_number, **found, **classes).fit(train, y)
        predictions.append(model.predict(test) if split.is_number else model.predict_proba(test))
    predicted = np.mean(predictions, axis=0)
    if not split.is_number:
        return errors(split, predicted)
    half = np.sort(residuals)[int(np.ceil(COVERAGE * (len(residuals) + 1))) - 1]
    return errors(split, predicted) | interval_scores(split.y_test, predicted - half, predicted + half)


def measure(split: Split, beside: dict[str, Any], cache: Path) -> dict[str, float]:
    peer = kept(cache / "careful-catboost" / f"{split.name}.json", partial(careful_catboost, split, beside))
    ours, unaware = whitened(split, beside), whitened(split, {})
    return {
        "coverage": ours["coverage"],
        "coverage, not told": unaware["coverage"],
        "coverage of the peer": peer.get("coverage", np.nan),
        "error ratio": ours["error"] / peer["error"],
        "interval score ratio": ours.get("interval_score", np.nan) / peer.get("interval_score", np.nan),
        "fit time ratio to not told": ours["fit"] / unaware["fit"],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("suites", nargs="*", default=["grouped", "ordered"])
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--cache", type=Path, default=Path(tempfile.gettempdir()) / "nik-tables")
    parser.add_argument("--seeds", type=int, default=1, help="how many splits of each table to average")
    options = parser.parse_args()
    for suite in options.suites:
        results = {}
        with threadpool_limits(1):
            for name, table in tables(options.data, suite):
                found = [measure(*split_of(name, table, seed), options.cache) for seed in range(options.seeds)]
                results[name] = pd.DataFrame(found).mean()
        if not results:
            print(f"Skipped: {options.data / suite} holds no CSV files.")
            continue
        table = pd.DataFrame(results).T
        table.loc["mean"] = table.mean().where(table.columns.str.contains("coverage"), np.exp(np.log(table).mean()))
        print(markdown(table), end="\n\n")


if __name__ == "__main__":
    main()
