"""One row: its CPU time in Python beside CatBoost's, and the wait for `mlflow models serve`.

python -m benchmarks.one_row [python] [served]
"""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import httpx
import numpy as np
import pandas as pd

import nikflows
from benchmarks.measuring import Result, machine

SHARED = Path("../shared/data/classification")
TABLES = ("wine", "coil2000")
TRAINING_ROWS, REQUESTS = 2000, 300


def split(name: str) -> tuple[pd.DataFrame, list[pd.DataFrame]]:
    """The training rows, and other rows as frames of their own, as pandas reads them."""
    table = nikflows.read_table(name) if name == "wine" else pd.read_csv(SHARED / f"{name}.csv.gz")
    table, cut = table.sample(frac=1, random_state=0), min(TRAINING_ROWS, len(table) * 4 // 5)
    new = table.iloc[cut:, :-1]
    return table[:cut], [new.iloc[[at % len(new)]] for at in range(REQUESTS)]


def milliseconds(
    answer: Callable[[Any], object], requests: list[Any], clock: Callable[[], float] = time.perf_counter
) -> np.ndarray:
    def once(request: Any) -> float:
        started = clock()
        answer(request)
        return 1000 * (clock() - started)

    answer(requests[0])
    return np.array(list(map(once, requests)))


def in_python(workspace: str) -> Iterator[Result]:
    from catboost import CatBoostClassifier

    for name in TABLES:
        table, rows = split(name)
        model, X = nikflows.train(table, workspace=workspace), table.iloc[:, :-1]
        levels = dict.fromkeys((column for column in X if X[column].dtype.kind not in "biuf"), "")
        peer = CatBoostClassifier(cat_features=list(levels), verbose=False, allow_writing_files=False)
        peer.fit(X.fillna(levels), table.iloc[:, -1])
        sides = ((model.predict_proba, rows), (peer.predict_proba, [row.fillna(levels) for row in rows]))
        # They take turns, so that a busy moment cannot favour one.
        ours, theirs = np.min(
            [[np.median(milliseconds(*side, time.process_time)) for side in sides] for _ in range(3)], axis=0
        )
        detail = f"{ours:.2f} ms against CatBoost's {theirs:.2f}"
        yield Result(f"One row of {X.shape[1]} columns ({name})", ours / theirs, "×", detail, at_most=2)


@contextmanager
def serving(address: str, workspace: str) -> Iterator[httpx.Client]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    words = ["models", "serve", "-m", address, "--env-manager", "local", "-h", "127.0.0.1", "-p", str(port)]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    server = subprocess.Popen(
        [sys.executable, "-m", "mlflow", *words],
        env=os.environ | {"MLFLOW_TRACKING_URI": f"sqlite:///{workspace}/mlflow.db", "PATH": path},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120, trust_env=False) as http:
            while server.poll() is None:
                with suppress(httpx.TransportError):
                    if http.get("/ping").is_success:
                        break
                time.sleep(0.2)
            yield http
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def served(workspace: str) -> Iterator[Result]:
    for name in TABLES:
        table, rows = split(name)
        bodies = [f'{{"dataframe_records": {row.to_json(orient="records")}}}' for row in rows]
        with serving(str(nikflows.train(table, workspace=workspace).address), workspace) as http:

            def ask(body: str, http: httpx.Client = http) -> None:
                http.post("/invocations", content=body, headers={"Content-Type": "application/json"}).raise_for_status()

            median, slow = np.percentile(milliseconds(ask, bodies), [50, 99])
        yield Result(
            f"One served row of {rows[0].shape[1]} columns, median", median, "ms", f"99th percentile {slow:.1f}"
        )


if __name__ == "__main__":
    print(machine(), "\n\n| Work | Measured | Target | | |\n|---|---:|---:|---|---|")
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        for part in sys.argv[1:] or ("python", "served"):
            for result in {"python": in_python, "served": served}[part](folder):
                print(result.row(), flush=True)
