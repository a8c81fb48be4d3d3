"""What each ingredient of the whitened network earns: the error without it, over the error with it.

    python -m benchmarks.ablation [INGREDIENT ...] [--data ../shared/data]

It takes the first split of each table in `benchmarks.tables`. The halves are every other table, in the order of names.
"""

import argparse
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd

from benchmarks.table_runs import SMALL_ROWS, Split, score, splits
from nikcore.whitened import contrasts, rule, steps


def _without(*names: str) -> AbstractContextManager[Any]:
    return patch.object(rule, "CANDIDATES", tuple(each for each in rule.CANDIDATES if each.name not in names))


REMOVALS: dict[str, Callable[[], AbstractContextManager[Any]]] = {
    "warped": partial(_without, "warped"),
    "columns": partial(_without, "columns"),
    "directions": partial(_without, "directions"),
    "plain and directions": partial(_without, "plain", "directions"),
    "local": partial(patch.object, steps, "search_near", return_value=()),
    "contrasts": partial(patch.object, contrasts.Contrasts, "fit", return_value=None),
}


def measure(tables: dict[str, Split]) -> pd.DataFrame:
    return pd.DataFrame({name: score("whitened", split) for name, split in tables.items()}).T


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("ingredients", nargs="*", default=list(REMOVALS), help=", ".join(REMOVALS))
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    options = parser.parse_args()
    tables = {
        path.name.split(".")[0]: next(splits(path, task == "regression", SMALL_ROWS))
        for task in ("classification", "regression")
        for path in sorted((options.data / task).glob("*.csv*"))
    }
    if not tables:
        print(f"Skipped: {options.data} holds no folders classification and regression with CSV files.")
        return
    whole = measure(tables)
    print("| Without | One half | The other | Fit time | Tables that need it most |\n|---|---|---|---|---|")
    for name in options.ingredients:
        with REMOVALS[name]():
            found = measure(tables)
        ratios, time = found["error"] / whole["error"], found["fit"].sum() / whole["fit"].sum()
        one, other = (np.exp(np.log(ratios.iloc[first::2]).mean()) for first in (0, 1))
        neediest = ", ".join(f"{table} {ratio:.2f}" for table, ratio in ratios.nlargest(3).items())
        print(f"| {name} | {one:.3f} | {other:.3f} | {time:.2f} | {neediest} |", flush=True)


if __name__ == "__main__":
    main()
