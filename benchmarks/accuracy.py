"""Compare the whitened network with the usual classifiers on every CSV file of a folder, on the same folds.

    python -m benchmarks.accuracy --data ../shared/data --cache DIR

Results are cached for each set, method and fold, so a run can be interrupted. Times are CPU seconds on one thread.
"""

import argparse
import sys
import tempfile
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.accuracy_runs import LARGE_SET, Split, TunedSVM, Xrfm, cached_score, code_digest, markdown, splits
from nikcore.methods import METHODS

COMPARED = ["whitened", "svm", "forest", "boosting", "tuned-svm"]
DEVELOPMENT = {"sonar", "ionosphere", "vehicle", "german_credit", "segment", "phoneme", "mammography", "letter"}
"""The sets of the suite that the method was designed on. The others only confirm it."""


def build(method: str) -> Any:
    rivals = {"tuned-svm": TunedSVM, "xrfm": Xrfm}
    return rivals[method]() if method in rivals else METHODS[method].build(0)


def run(name: str, method: str, folds: list[Split], cache: Path) -> dict[str, Any]:
    key = f"{name}-{method}" + (f"-{code_digest()}" if method == "whitened" else "")
    means = pd.DataFrame([cached_score(partial(build, method), fold, key, cache) for fold in folds]).mean()
    print(f"{name} {method}: {means['accuracy']:.4f} in {means['seconds']:.1f} s", file=sys.stderr, flush=True)
    return {"set": name, "method": method, **means}


def adult_split(raw: Path) -> Split:
    """The census set's own training and test files. The test file's labels end in a dot."""
    from nikflows.data.dataset import load_dataset
    from nikflows.data.features.preprocess import Preprocessor

    train, test = (load_dataset(raw / f"adult-{part}.csv") for part in ("train", "test"))
    prepare = Preprocessor.fit(train.features, keep_rows=True).transform
    y_train, y_test = (np.char.startswith(part.labels.astype(str), ">").astype(int) for part in (train, test))
    return Split(prepare(train.features), y_train, prepare(test.features), y_test)


def summary(results: pd.DataFrame) -> pd.DataFrame:
    """Means over the sets, and the total time of one fit on each."""
    accuracy = results.pivot(index="set", columns="method", values="accuracy")
    by_method = results.groupby("method", sort=False)
    table = by_method[["accuracy", "balanced_accuracy", "log_loss"]].mean()
    table["rank"] = accuracy.round(10).rank(axis=1, ascending=False).mean().round(2)
    table["fit_seconds"] = by_method["seconds"].sum().round(1)
    return table


def report(results: pd.DataFrame) -> None:
    main = results[results["method"].isin(COMPARED)]
    designed = main["set"].isin(DEVELOPMENT)
    with_xrfm = results[results["set"].isin(results.loc[results["method"] == "xrfm", "set"])]
    parts = {"All sets": main, "Development": main[designed], "Confirmation": main[~designed], "With xRFM": with_xrfm}
    for title, part in parts.items():
        if len(part):
            print(f"{title} ({part['set'].nunique()})\n\n{markdown(summary(part))}\n")
    for measure in ("accuracy", "balanced_accuracy", "log_loss", "seconds"):
        table = results.pivot_table(index="set", columns="method", values=measure, sort=False)
        if measure == "accuracy":
            table["lead"] = table["whitened"] - table.drop(columns="whitened").max(axis=1)
        print(f"{measure}\n\n{markdown(table)}\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"), help="holds suite/ and, for adult, raw/")
    parser.add_argument("--cache", type=Path, default=Path(tempfile.gettempdir()) / "nik-accuracy")
    parser.add_argument("--sets", help="names separated by commas; all by default")
    options = parser.parse_args()
    paths = sorted((options.data / "suite").glob("*.csv"), key=lambda path: path.stat().st_size)
    paths = [path for path in paths if not options.sets or path.stem in options.sets.split(",")]
    if not paths:
        print(f"Skipped: {options.data / 'suite'} holds no such CSV files.")
        return
    if not find_spec("xrfm"):
        print("xRFM is left out: the package xrfm is not installed.", file=sys.stderr)
    results = []
    for path in paths:
        folds = list(splits(path))
        small = len(folds[0].y_train) + len(folds[0].y_test) <= LARGE_SET
        methods = COMPARED + ["xrfm"] * bool(small and find_spec("xrfm"))
        results += [run(path.stem, method, folds, options.cache) for method in methods]
    report(pd.DataFrame(results))
    if not options.sets and (options.data / "raw" / "adult-test.csv").exists():
        split = adult_split(options.data / "raw")
        adult = pd.DataFrame(
            [run("adult", method, [split], options.cache) for method in ["whitened", "forest", "boosting"]]
        )
        print(f"adult-train.csv to adult-test.csv\n\n{markdown(adult.drop(columns='set').set_index('method'))}")


if __name__ == "__main__":
    main()
