"""Compare the whitened network with CatBoost and LightGBM on tables with words and empty cells.

    python -m benchmarks.tables classification [--full] [--data ../shared/data] [--cache DIR]
    python -m benchmarks.tables regression [--full]

Each table is a CSV file with a column `label`. Every figure is a ratio to CatBoost at its defaults, and times are CPU
seconds on one thread. The peers' results are kept in the cache: empty it to time them again.
"""

import argparse
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.accuracy_runs import markdown
from benchmarks.table_runs import OURS, SMALL_ROWS, Split, kept, score, split_conformal, splits

METHODS = (*OURS, "catboost", "bagged-catboost", "lightgbm")
LARGE_ROWS = 12_000
"""With --full, classification keeps the tables that have more rows than this."""


def measure(method: str, split: Split, cache: Path, bagging_seconds: float) -> dict[str, float]:
    if method in OURS:
        return score(method, split)
    folder = cache / (f"{method}-{bagging_seconds:g}" if method == "bagged-catboost" else method)
    compute = partial(score, method, split, bagging_seconds)
    return kept(folder / f"{split.name}.json", partial(split_conformal, split) if method == "conformal" else compute)


def summary(results: pd.DataFrame) -> pd.DataFrame:
    """Errors are geometric means of the tables' ratios, and times are ratios of totals."""
    by_method = {name: results[name].unstack(sort=False) for name in ("error", "log_loss", "fit", "predict")}
    ratios = {name: table.div(table["catboost"], axis=0) for name, table in by_method.items()}
    table = {
        "error": np.exp(np.log(ratios["error"]).mean()),
        "worst table": ratios["error"].max(),
        "tables ahead": (ratios["error"] < 1).sum(),
        "log loss": np.exp(np.log(ratios["log_loss"]).mean()),
        "fit time": by_method["fit"].sum() / by_method["fit"]["catboost"].sum(),
        "prediction time": by_method["predict"].sum() / by_method["predict"]["catboost"].sum(),
    }
    return pd.DataFrame(table).dropna(subset="error").dropna(axis=1)


def report(results: pd.DataFrame) -> None:
    errors = results["error"].unstack(sort=False).dropna(axis=1)
    print(markdown(summary(results)), markdown(errors.div(errors.pop("catboost"), axis=0)), sep="\n\n")
    if "conformal" in results.index.levels[1]:
        coverage, width = (results[name].unstack(sort=False) for name in ("coverage", "width"))
        table = coverage[["whitened", "conformal"]].add_prefix("coverage, ")
        table["width, whitened over conformal"] = ratios = width["whitened"] / width["conformal"]
        table.loc["mean"] = [*table.mean().iloc[:2], np.exp(np.log(ratios).mean())]
        print(f"\n{markdown(table)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("task", choices=["classification", "regression"], help="also the folder under --data")
    parser.add_argument("--full", action="store_true", help=f"train on all rows, not on at most {SMALL_ROWS:,}")
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--cache", type=Path, default=Path(tempfile.gettempdir()) / "nik-tables")
    parser.add_argument("--methods", default=",".join(METHODS), help="beside catboost, which always runs")
    parser.add_argument("--bagging-seconds", type=float, default=60, help="the limit of one fit of bagged CatBoost")
    options = parser.parse_args()
    is_number, methods = options.task == "regression", [*options.methods.split(","), "catboost"]
    methods += ["conformal"] * (is_number and "whitened" in methods and not options.full)
    results = {}
    for path in sorted((options.data / options.task).glob("*.csv*")):
        name, parts = path.name.split(".")[0], list(splits(path, is_number, None if options.full else SMALL_ROWS))
        if options.full and not is_number and len(parts[0].y_train) + len(parts[0].y_test) <= LARGE_ROWS:
            continue
        for method in dict.fromkeys(methods):
            scores = [measure(method, split, options.cache, options.bagging_seconds) for split in parts]
            results[name, method] = pd.DataFrame(scores).mean()
        print(name, file=sys.stderr, flush=True)
    if not results:
        print(f"Skipped: {options.data / options.task} holds no such CSV files.")
        return
    report(pd.DataFrame(results).T.reindex(columns=["error", "log_loss", "fit", "predict", "coverage", "width"]))


if __name__ == "__main__":
    main()
