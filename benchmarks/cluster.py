"""`nik train` on Dask workers whose memory limit is below the size of the data, against the same command in memory."""

import json
import logging
import os
import subprocess
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd

from nikflows import load_model

from .measuring import NETWORKS, Result, noisy_table, peak_mb
from .orchestration import NIK, on_its_own

WORKER_MB = 700
_COLUMNS, _FILE_ROWS, _FILES = 200, 20_000, 32
_LAYERS = {"ws": 2, "wstar": 2, "whitened": 3}


def dask(share: float) -> Iterator[Result]:
    from dask import config
    from distributed import Client, LocalCluster

    files = max(4, int(_FILES * share))
    size = f"{8 * files * _FILE_ROWS * _COLUMNS / 1e6:.0f} MB of Parquet"
    with tempfile.TemporaryDirectory() as folder, config.set(temporary_directory=folder):
        Path(folder, "rows").mkdir()
        for number in range(files):
            path = Path(folder, "rows", f"{number}.parquet")
            _frame(number).to_parquet(path, row_group_size=_FILE_ROWS // 2, use_dictionary=False)
        new = _frame(files)[:5000]
        for method in NETWORKS:
            train = partial(_train, folder, on_its_own(folder), method, new)
            expected, in_memory = train()
            with (
                patch.dict(os.environ),  # Dask sets OMP_NUM_THREADS=1 here for its workers, and would leave it so
                LocalCluster(
                    n_workers=2,
                    threads_per_worker=1,
                    memory_limit=f"{WORKER_MB}MB",
                    host="127.0.0.1",
                    dashboard_address=None,
                    scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
                    silence_logs=logging.ERROR,
                ) as pool,
                Client(pool) as client,
            ):
                workers = set(client.nthreads())
                found, seconds = train("--dask-address", pool.scheduler_address)
                peaks = client.run(peak_mb)
            if set(peaks) != workers:
                raise RuntimeError(f"A worker was restarted while it fitted {method}, so it passed its memory limit.")
            detail = (
                f"{size}; 2 workers limited to {WORKER_MB} MB, peak {max(peaks.values()):.0f} MB; "
                f"fit {seconds:.1f} s, in memory {in_memory:.1f} s"
            )
            gap = np.abs(found - expected).max()
            yield Result(f"`{method}` on Dask, largest change in a probability", gap, "", at_most=1e-3)
            yield Result(
                f"`{method}` fit on Dask against the fit in memory", seconds / in_memory, "×", detail, at_most=3
            )


def _frame(seed: int) -> pd.DataFrame:
    x, y = noisy_table(_FILE_ROWS, seed=seed, columns=_COLUMNS)
    return pd.DataFrame(x).add_prefix("x").assign(label=np.array(["no", "yes"])[y])


def _train(folder: str, env: dict[str, str], method: str, new: pd.DataFrame, *flags: str) -> tuple[np.ndarray, float]:
    """The model's probabilities for `new`, and the seconds of its fit."""
    command = [*NIK, "train", "rows", "--out", "model.nik", "--method", method, "--json", *flags]
    command += ["--param", f"max_layers={_LAYERS[method]}"]
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return load_model(Path(folder, "model.nik")).predict_proba(new), json.loads(done.stdout)["fit_seconds"]
