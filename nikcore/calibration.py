"""Probabilities from scores: softmax(scale · scores + offsets), with both fitted on held-out scores."""

import numpy as np

_MAX_STEPS = 40


def softmax(logits: np.ndarray) -> np.ndarray:
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def fit_scale(
    scores: np.ndarray, y: np.ndarray, weights: np.ndarray | None = None, offsets: np.ndarray | None = None
) -> float:
    """The positive scale with the least log loss. `scores` (n×c) must not have seen their own rows' labels.

    As in Platt's method the targets are softened by one imagined error, so perfect scores give a finite scale.
    The loss is convex in the scale, and Newton's steps are kept inside a bracket.
    """
    n_rows, n_classes = scores.shape
    # Classes are the slow axis: NumPy reduces a short last axis slowly.
    gaps = np.array(scores.T, dtype=np.float64, order="C")
    gaps -= gaps.max(axis=0)
    spread = -gaps.mean()
    if not spread > 0:
        return 1.0
    gaps /= spread
    shares = np.full(n_rows, 1 / n_rows) if weights is None else weights / weights.sum()
    priors = 0.0 if offsets is None else (offsets - offsets.max())[:, None]
    doubt = 1 / (n_rows + 2)
    wrong = (gaps.sum(axis=0) - gaps[y, np.arange(n_rows)]) / (n_classes - 1)
    target = shares @ ((1 - doubt) * gaps[y, np.arange(n_rows)] + doubt * wrong)
    low, high, scale = 1e-3, 1e4, 2.0
    for _ in range(_MAX_STEPS):
        odds = np.exp(scale * gaps + priors)
        odds /= odds.sum(axis=0)
        odds *= gaps
        means = odds.sum(axis=0)
        slope = shares @ means - target
        curvature = shares @ ((odds * gaps).sum(axis=0) - means**2)
        low, high = (low, scale) if slope > 0 else (scale, high)
        step = scale - slope / max(curvature, 1e-300)
        previous, scale = scale, step if low <= step <= high else np.sqrt(low * high)
        if abs(scale - previous) < 1e-3 * scale:
            break
    return float(scale / spread)


def fit_offsets(logits: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """What to add to each class's held-out `logits` for the least log loss, under a standard normal prior."""
    n_classes = logits.shape[1]
    weights = weights / weights.mean()
    wanted = np.bincount(y, weights, n_classes)
    offsets = np.zeros(n_classes)
    for _ in range(_MAX_STEPS):
        probabilities = softmax(logits + offsets)
        expected = weights @ probabilities
        curvature = np.diag(expected + 1) - (probabilities.T * weights) @ probabilities
        step = np.linalg.solve(curvature, wanted - expected - offsets)
        size = np.abs(step).max()
        offsets += step / max(size, 1)
        if size < 0.02:
            break
    return offsets
