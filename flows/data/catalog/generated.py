"""The synthetic sets. RandomState's streams are frozen by NumPy, so every version generates the same rows."""

import numpy as np
import pandas as pd


def spiral() -> pd.DataFrame:
    """Three arms of 400 points, each turning through four radians, with noise too light to make them touch."""
    random = np.random.RandomState(0)
    arm = np.repeat(np.arange(3), 400)
    along = np.tile(np.linspace(0, 1, 400), 3)
    radius = 0.1 + 0.9 * along
    angle = 4 * along + 2 * np.pi * arm / 3 + 0.15 * random.randn(1200)
    return _frame(np.column_stack([radius * np.cos(angle), radius * np.sin(angle)]), arm)


def random_labels() -> pd.DataFrame:
    """80 Gaussian points with balanced labels that have nothing to do with them."""
    random = np.random.RandomState(0)
    return _frame(random.randn(80, 2), random.permutation(np.repeat([0, 1], 40)))


def adversarial() -> pd.DataFrame:
    """40 uniform points, each with a near copy in the other class."""
    random = np.random.RandomState(0)
    points = random.rand(40, 2)
    return _frame(np.vstack([points, points + 0.01 * random.randn(40, 2)]), np.repeat([0, 1], 40))


def _frame(points: np.ndarray, labels: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame({"x1": points[:, 0], "x2": points[:, 1], "label": labels})
