"""Small made-up tables."""

import numpy as np
from sklearn.datasets import load_wine
from sklearn.preprocessing import scale


def blobs(n=150, columns=4, classes=3, gap=1.5, seed=0, shares=None):
    rng = np.random.default_rng(seed)
    centres = gap * np.random.default_rng(99).standard_normal((classes, columns))
    y = np.sort(np.append(np.arange(classes), rng.choice(classes, n - classes, p=shares)))
    return centres[y] + rng.standard_normal((n, columns)), y


def rings(n, columns=4, seed=0):
    """Three classes by distance from the origin in the first two columns, which no linear layer separates."""
    x = np.random.default_rng(seed).standard_normal((n, columns))
    return x, np.digitize(np.linalg.norm(x[:, :2], axis=1), [0.9, 1.5])


def wine():
    x, y = load_wine(return_X_y=True)
    return scale(x), y
