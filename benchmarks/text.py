"""Compare the whitened network on tables with text with CatBoost's text features and a linear model on TF-IDF.

    python -m benchmarks.text [--data ../shared/data] [--cache DIR] [--methods whitened,linear,catboost] [--sets a,b]
    python -m benchmarks.text --size 100000

Rows are shuffled with seed 0. At most 2,000 and at most two thirds are for training, and the next 2,000 for testing.
Times are CPU seconds on one thread. The peers' results are kept in the cache: empty it to time them again.
"""

import argparse
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from threadpoolctl import threadpool_limits

from benchmarks.accuracy_runs import markdown
from benchmarks.measuring import in_new_process, peak_mb, timed
from benchmarks.table_runs import Split, errors, kept
from nikcore.methods import METHODS

ROWS = 2000
MOST_CLASSES = 10
"""With more, CatBoost grows a tenth of its trees, at the learning rate that it picks for so few."""


def split(path: Path) -> Split:
    X = pd.read_csv(path).sample(frac=1, random_state=0)
    labels = X.pop("label")
    is_number, end = labels.dtype.kind in "if", min(ROWS, 2 * len(X) // 3)
    y = labels.to_numpy(float) if is_number else np.unique(labels, return_inverse=True)[1]
    return Split(path.name.split(".")[0], is_number, X[:end], y[:end], X[end : end + ROWS], y[end : end + ROWS])


def linear(part: Split) -> Any:
    """Every n-gram of the columns with over 40 strings, and a penalty chosen on three folds."""
    strings = part.X_train.select_dtypes(exclude="number").nunique()
    sorts = [{"analyzer": "char_wb", "ngram_range": (1, 4)}, {"ngram_range": (1, 2)}]
    texts = strings.index[strings > 40]
    columns = make_column_transformer(
        *((TfidfVectorizer(sublinear_tf=True, min_df=2, **sort), name) for name in texts for sort in sorts),
        (OneHotEncoder(handle_unknown="ignore"), list(strings.index[strings <= 40])),
        remainder=make_pipeline(SimpleImputer(), StandardScaler()),
        sparse_threshold=1,
    )
    folds = KFold(3, shuffle=True, random_state=0)
    if part.is_number:
        return make_pipeline(columns, GridSearchCV(Ridge(), {"alpha": [0.3, 1, 3, 10]}, cv=folds))
    return make_pipeline(columns, GridSearchCV(LogisticRegression(), {"C": [0.3, 3, 30]}, cv=folds))


def score(method: str, part: Split) -> dict[str, float]:
    train, test = part.X_train, part.X_test
    if method == "linear":
        model, blanks = linear(part), dict.fromkeys(train.select_dtypes(exclude="number"), "")
        train, test = train.fillna(blanks), test.fillna(blanks)
    else:
        is_slow = method == "catboost" and not part.is_number and part.y_train.max() >= MOST_CLASSES
        task = "regression" if part.is_number else "classification"
        model = METHODS[method].build(0, task, **({"iterations": 100} if is_slow else {}))
    with threadpool_limits(1):
        seconds = timed(model.fit, train, part.y_train, clock=time.process_time)[1]
        predicted = model.predict(test) if part.is_number else model.predict_proba(test)
    return {"error": errors(part, predicted)["error"], "seconds": seconds}


def made_up_fit(rows: int) -> tuple[float, float]:
    """The seconds and the process's peak memory for texts of twelve words, whose frequencies follow Zipf's law."""
    random = np.random.default_rng(0)
    words = np.array(["".join(random.choice(list("etaoinshrdlucmfwyp"), 3 + n % 7)) for n in range(30_000)], object)
    chosen = random.zipf(1.2, (rows, 12)) % len(words)
    y = random.normal(size=len(words))[chosen].sum(axis=1)
    X = pd.DataFrame({"text": [" ".join(row) for row in words[chosen]]})
    with threadpool_limits(1):
        return timed(METHODS["whitened"].build(0).fit, X, y > np.median(y), clock=time.process_time)[1], peak_mb()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--cache", type=Path, default=Path(tempfile.gettempdir()) / "nik-text")
    parser.add_argument("--methods", default="whitened,linear,catboost")
    parser.add_argument("--sets", default="*")
    parser.add_argument("--size", type=int, help="measure a fit to so many made-up texts, and to a quarter of them")
    options = parser.parse_args()
    if options.size:
        for rows in (options.size // 4, options.size):
            print("{:,} texts: {:.0f} s, {:,.0f} MB".format(rows, *in_new_process(made_up_fit, rows)))
        return
    results = {}
    paths = (path for name in options.sets.split(",") for path in sorted(options.data.glob(f"text/{name}.csv*")))
    for part in map(split, paths):
        for method in options.methods.split(","):
            compute, path = partial(score, method, part), options.cache / method / f"{part.name}.json"
            results[part.name, method] = compute() if method == "whitened" else kept(path, compute)
            print(part.name, method, results[part.name, method], file=sys.stderr, flush=True)
    if not results:
        print(f"Skipped: {options.data / 'text'} holds no CSV files.")
        return
    for _, figures in pd.DataFrame(results).T.items():
        print(f"{figures.name}\n\n{markdown(figures.unstack(sort=False))}\n")


if __name__ == "__main__":
    main()
