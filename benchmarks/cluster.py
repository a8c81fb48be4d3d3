"""A fit on Dask workers whose memory limits together are below the size of the data, against the fit in memory."""

import tempfile
from pathlib import Path

import numpy as np

from nikcore.methods import METHODS

from .measuring import NETWORKS, Result, noisy_table, peak_mb

WORKER_MB = 700
_COLUMNS, _PART_ROWS, _PARTS = 200, 25_000, 40
_LAYERS = {"ws": 2, "wstar": 2, "whitened": 3}


def dask(share: float):
    import dask.array as da
    from dask import config, delayed
    from distributed import Client, LocalCluster

    parts = max(4, int(_PARTS * share))
    with tempfile.TemporaryDirectory() as folder, config.set(temporary_directory=folder):
        labels = []
        for part in range(parts):
            x, y = noisy_table(_PART_ROWS, seed=part, columns=_COLUMNS)
            np.save(Path(folder, f"{part}.npy"), x)
            labels.append(y)
        paths = [str(Path(folder, f"{part}.npy")) for part in range(parts)]
        spread = da.concatenate([da.from_delayed(delayed(np.load)(path), x.shape, x.dtype) for path in paths])
        y, new = np.concatenate(labels), noisy_table(5000, seed=parts, columns=_COLUMNS)[0]
        whole = np.concatenate([np.load(path) for path in paths])
        for method in NETWORKS:
            build = METHODS[method].build
            expected = build(0, max_layers=_LAYERS[method]).fit(whole, y)
            settings = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
            with LocalCluster(n_workers=2, memory_limit=f"{WORKER_MB}MB", **settings) as pool, Client(pool) as client:
                found = build(0, max_layers=_LAYERS[method]).fit(spread, y)
                peak = max(client.run(peak_mb).values())
            gap = np.abs(found.predict_proba(new) - expected.predict_proba(new)).max()
            detail = f"{whole.nbytes / 1e6:.0f} MB of data, 2 workers limited to {WORKER_MB} MB, peak {peak:.0f} MB"
            yield Result(f"`{method}` on Dask, largest change in a probability", gap, "", detail, at_most=1e-3)
