"""What the drift check and the reasons cost beside a prediction, and how often the drift check is right.

python -m benchmarks.scoring [cost] [alarms]
"""

import json
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import redirect_stderr
from dataclasses import replace
from functools import partial
from io import StringIO
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.measuring import NETWORKS, Result, machine, noisy_table, timed
from nikcore.columns.cells import TEXT
from nikcore.methods import METHODS
from nikflows.cli.app import run
from nikflows.data.dataset import load_dataset
from nikflows.data.features.preprocess import Preprocessor
from nikflows.data.options import ReadOptions
from nikflows.data.profile import Profile
from nikflows.evaluation.goal import Goal
from nikflows.models.drift import DriftCheck
from nikflows.models.model import Model
from tests.models.test_drift import drifted, typed_table

TRAINING_ROWS = 2000
TRIES = 250


def table(rows: int, seed: int) -> pd.DataFrame:
    """Sixteen numbers and four categories."""
    x, y = noisy_table(rows, seed)
    frame = pd.DataFrame(x.round(4)).add_prefix("x")
    for name in ("x8", "x9", "x18", "x19"):
        frame[name] = pd.cut(frame[name], [-np.inf, -1, -0.3, 0.3, 1, np.inf], labels=list("abcde")).astype(TEXT)
    return frame.assign(label=np.where(y, "yes", "no"))


def fitted(method: str) -> Model:
    dataset = load_dataset(table(TRAINING_ROWS, 0), ReadOptions())
    preprocessor = Preprocessor.fit(dataset.features, METHODS[method].takes_frames)
    network = METHODS[method].build(0, "classification").fit(preprocessor.transform(dataset.features), dataset.y)
    goal = Goal.of(dataset.target, dataset.class_counts)
    return Model(method, goal, dataset.schema, preprocessor, network, profile=Profile.of(dataset.features))


def least_cpu(repeats: int, *works: Callable[[], object]) -> np.ndarray:
    """The works take turns, so that a busy moment cannot favour one."""
    return np.min([[timed(work, clock=time.process_time)[1] for work in works] for _ in range(repeats)], axis=0)


def check_drift(stored: str, typed: pd.DataFrame) -> None:
    """All that a profile adds to the command. Timed apart, since it is smaller than the noise of two whole runs."""
    check = DriftCheck(Profile.from_json(json.loads(stored)), list(typed))
    check.add(typed)
    check.results()


def cost() -> Iterator[Result]:
    with tempfile.TemporaryDirectory() as name:
        folder, new = Path(name), table(1000, 1).drop(columns="label")

        def predict() -> None:
            with redirect_stderr(StringIO()):
                assert run(["predict", f"{folder}/model.nik", f"{folder}/new.csv", "--out", f"{folder}/out.csv"]) == 0

        for method in NETWORKS:
            model = fitted(method)
            plain, explained = least_cpu(3, *(partial(model.predict_table, new, explain=k) for k in (None, 3)))
            detail = f"{explained:.2f} s against {plain:.3f} s"
            yield Result(f"Reasons for 1,000 rows of 20 columns, {method}", explained / plain, "×", detail, at_most=50)
            replace(model, profile=None).save(folder / "model.nik")
            for rows, repeats in ((1000, 5), (20_000, 2)):
                (frame := table(rows, 2)).drop(columns="label").to_csv(folder / "new.csv", index=False)
                typed, stored = load_dataset(frame, ReadOptions()).features, json.dumps(model.profile.to_json())
                checking, unchecked = least_cpu(repeats, partial(check_drift, stored, typed), predict)
                added, detail = 100 * checking / unchecked, f"of {unchecked:.2f} s, without Python's start"
                yield Result(f"The drift check on {rows:,} rows, {method}", added, "%", detail, at_most=10)


def alarms() -> Iterator[Result]:
    sizes = (100, 300, 1000, 3000, 20_000)
    profiles = [Profile.of(typed_table(sizes[seed % len(sizes)], (0, seed))) for seed in range(TRIES // 5)]
    for rows in (30, 300, 3000, 30_000):
        found = [bool(drifted(profiles[seed // 5], typed_table(rows, (rows, seed)))) for seed in range(TRIES)]
        detail = f"{sum(found)} of {TRIES}; 100 to 20,000 training rows"
        yield Result(f"False alarms on {rows:,} rows of 11 columns", 100 * np.mean(found), "%", detail, at_most=2)
    changes = {
        "a bell curve around 0 scaled by 1.5": lambda typed: {"centred": 1.5 * typed["centred"]},
        "a skewed amount scaled by 1.5": lambda typed: {"income": 1.5 * typed["income"]},
        "three levels collapsed to the commonest": lambda typed: {"plan": pd.Categorical(["l0"] * len(typed))},
        "a blanked column": lambda typed: {"income": np.nan},
    }
    for what, change in changes.items():
        hits = {}
        for rows in (30, 100, 300, 1000):
            tables = [typed_table(rows, (1, seed)) for seed in range(50)]
            pairs = zip(profiles[3::5] * 5, tables, strict=True)
            hits[rows] = 100 * np.mean([set(drifted(p, t.assign(**change(t)))) == set(change(t)) for p, t in pairs])
        detail = "; ".join(f"{hits[rows]:.0f}% at {rows} rows" for rows in (30, 100, 300))
        yield Result(f"Named alone on 1,000 rows: {what}", hits[1000], "%", detail, at_least=95)


if __name__ == "__main__":
    print(machine(), "\n\n| Work | Measured | Target | | |\n|---|---:|---:|---|---|")
    for part in sys.argv[1:] or ("cost", "alarms"):
        for result in {"cost": cost, "alarms": alarms}[part]():
            print(result.row(), flush=True)
