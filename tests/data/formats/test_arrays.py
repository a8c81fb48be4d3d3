"""A pair (X, y), and NumPy's archives."""

import numpy as np
import pandas as pd
import pytest

from nikflows.data.dataset import load_dataset
from nikflows.errors import InputError

RANDOM = np.random.default_rng(0)


def test_arrays_and_archives(tmp_path):
    X, y = RANDOM.normal(size=(20, 3)), np.arange(20) % 2
    np.savez(tmp_path / "named.npz", y=y, X=X)
    np.savez_compressed(tmp_path / "plain.npz", X, y)
    some_rows = (pd.DataFrame(X, index=3 * RANDOM.permutation(20)), pd.Series(y))
    for data in ((X, y), (X.tolist(), y[:, None]), some_rows, tmp_path / "named.npz", tmp_path / "plain.npz"):
        dataset = load_dataset(data)
        assert (dataset.features.to_numpy().tolist(), dataset.y.tolist()) == (X.tolist(), y.tolist())
    with pytest.raises(InputError, match="X has 20 rows"):
        load_dataset((X, y[:5]))
    np.savez(tmp_path / "objects.npz", X=X, y=y.astype(object))
    with pytest.raises(InputError, match="Python objects"):
        load_dataset(tmp_path / "objects.npz")


def test_labels_follow_their_index():
    X = pd.DataFrame({"x": np.arange(20) / 7}, index=np.arange(20) + 100)
    y = 3 * X["x"].rename("y")
    dataset = load_dataset((X.sample(frac=1, random_state=0), y[::-1]))
    assert dataset.labels.tolist() == (3 * dataset.features["x"]).tolist()
    fresh = X.reset_index(drop=True)
    for pair in ((fresh[::-1], y.reset_index(drop=True)), (X, y.set_axis(y.index + 5))):
        with pytest.raises(InputError, match=r"y\.loc\[X\.index\]"):
            load_dataset(pair)
