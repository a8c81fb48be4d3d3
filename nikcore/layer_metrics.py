"""The layer metrics, each defined once for every method that has layers, and each taken as a sum over rows.

H    the centred alignment of the activation's kernel with the labels
C    the kernel's sum between classes over its sum within classes
CE   the cross-entropy of the activation, with the unit class means as its basis (corollary 2)
T    the preactivation's squared distances within classes over those between classes (eq. 11)
MSE  the mean squared distance of a preactivation from its class mean (corollary 1)
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from .blocks.rows import CHUNK_ROWS, Rows, Weights, class_slices, class_totals, one_hot, weighted
from .fourier import FourierFeatures
from .hsic import Labels, centred_norm

# Random features can give a class a similarity at or below zero, which has no logarithm.
_SIMILARITY_FLOOR = 1e-6

Classify = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class KernelMoments:
    """An activation's sums over rows. `activation @ class_sums` is each row's kernel sum with each class."""

    class_sums: np.ndarray
    class_gram: np.ndarray
    """YᵀKY."""
    kernel_norm: float
    second: np.ndarray
    """The weighted scatter of explicit features about their mean, or the exact kernel itself."""

    def kernel_sums(self, activations: Rows) -> Rows:
        return activations.map(partial(_times, self.class_sums), len(self.class_gram))


def feature_moments(features: Rows, labels: Labels) -> KernelMoments:
    """The moments of explicit features Φ, whose kernel is ΦΦᵀ."""
    # Each block costs a copy and a sum of D×D numbers whatever its size, so these blocks are large.
    class_sums, second = features.sum(partial(_moment_sums, labels), CHUNK_ROWS)
    return _centred_moments(class_sums, second, labels)


def fourier_moments(preactivations: Rows, activation: FourierFeatures, labels: Labels) -> KernelMoments:
    """The `feature_moments` of random features, which go straight into one symmetric product with the labels."""
    width = activation.width
    design_bytes = 4 * CHUNK_ROWS * (width + labels.n_classes)
    (products,) = preactivations.sum(partial(_wave_products, activation, labels), CHUNK_ROWS, 2 * design_bytes)
    class_sums = activation.amplitude * products[:width, width:] / labels.weights
    return _centred_moments(class_sums, activation.amplitude**2 * products[:width, :width], labels)


def _centred_moments(class_sums: np.ndarray, second: np.ndarray, labels: Labels) -> KernelMoments:
    total = class_sums @ labels.weights
    second -= np.outer(total, total / labels.masses.sum())
    return KernelMoments(class_sums, class_sums.T @ class_sums, float(np.linalg.norm(second)), second)


def kernel_moments(kernel: np.ndarray, y: np.ndarray, labels: Labels, w: Weights = None) -> KernelMoments:
    """The moments of a dense kernel between all rows."""
    members = one_hot(y, labels.n_classes, kernel.dtype, w)
    class_gram = members.T @ (kernel @ members).astype(np.float64)
    return KernelMoments(members, class_gram, centred_norm(kernel, labels.row_weights(y, w)), kernel)


def layer_metrics(
    preactivations: Rows, kernel_sums: Rows, moments: KernelMoments, labels: Labels, classify: Classify | None = None
) -> dict[str, Any]:
    """H, MSE, CE, C, T and the accuracy of `classify`, which maps rows' kernel sums with each class to class numbers.

    Without `classify` the accuracy is that of the nearest class mean.
    """
    if classify is None:
        classify = partial(_nearest_mean, labels.counts, moments.class_gram)
    norms = np.sqrt(np.maximum(np.diag(moments.class_gram), 1e-30))
    entropy, correct = kernel_sums.sum(partial(_prediction_sums, norms, classify))
    within = np.trace(moments.class_gram)
    n_rows = labels.counts.sum()
    return {
        "H": labels.alignment(moments.class_gram, moments.kernel_norm),
        "CE": float(entropy / n_rows),
        "C": _ratio(max(moments.class_gram.sum() - within, 0), within),
        "accuracy": float(correct / n_rows),
        **_scatter_metrics(preactivations, labels.counts),
    }


def closeness(kernel_sums: np.ndarray, counts: np.ndarray, class_gram: np.ndarray) -> np.ndarray:
    """Minus the squared distance of each activation from each class mean, up to a constant for each row."""
    sizes = np.maximum(counts, 1)
    return 2 * kernel_sums / sizes - np.diag(class_gram) / sizes**2.0


def _times(weights: np.ndarray, block: np.ndarray) -> np.ndarray:
    return block @ weights.astype(block.dtype, copy=False)


def _nearest_mean(counts: np.ndarray, class_gram: np.ndarray, kernel_sums: np.ndarray) -> np.ndarray:
    return closeness(kernel_sums, counts, class_gram).argmax(axis=1)


def _moment_sums(labels: Labels, features: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    (class_sums,) = class_totals(labels.n_classes, features, y)
    if (labels.weights != 1).any():
        features = features * np.sqrt(labels.weights[y, None]).astype(features.dtype)
    return class_sums, features.T @ features


def _wave_products(
    activation: FourierFeatures, labels: Labels, z: np.ndarray, y: np.ndarray, w: Weights = None
) -> tuple[np.ndarray]:
    width, size = activation.width, activation.width + labels.n_classes
    # Classes with no rows round the size up, since BLAS is slow on a ragged edge.
    design = np.empty((size + -size % 8, len(z)), z.dtype)
    activation.waves(z, out=design[:width])
    design[width:] = one_hot(y, len(design) - width, z.dtype).T
    if w is not None or (labels.weights != 1).any():
        design *= np.sqrt(labels.row_weights(y, w)).astype(z.dtype)
    return ((design @ design.T)[:size, :size],)


def _prediction_sums(
    norms: np.ndarray, classify: Classify, kernel_sums: np.ndarray, y: np.ndarray, w: Weights = None
) -> tuple[float, float]:
    coordinates = np.maximum(kernel_sums / norms, _SIMILARITY_FLOOR)
    own = coordinates[np.arange(len(y)), y] / (coordinates @ np.ones(len(norms)))
    return -weighted(np.log(own), w).sum(), weighted(1.0 * (classify(kernel_sums) == y), w).sum()


def _scatter_sums(n_classes: int, z: np.ndarray, y: np.ndarray, w: Weights = None) -> tuple[np.ndarray, np.ndarray]:
    sums, squares = np.zeros((n_classes, z.shape[1])), np.zeros(n_classes)
    for k, members in class_slices(y):
        block = z[members].astype(np.float64, order="C")
        counted = block if w is None else weighted(block, w[members])
        sums[k], squares[k] = np.ones(len(block)) @ counted, np.vdot(counted, block)
    return sums, squares


def _scatter_metrics(preactivations: Rows, counts: np.ndarray) -> dict[str, float]:
    sums, squares = preactivations.sum(partial(_scatter_sums, len(counts)), CHUNK_ROWS)
    spreads = np.maximum(squares - np.square(sums).sum(axis=1) / np.maximum(counts, 1), 0)
    within = counts @ spreads
    between = counts.sum() * squares.sum() - np.square(sums.sum(axis=0)).sum() - within
    return {"MSE": float(spreads.sum() / counts.sum()), "T": _ratio(within, between)}


def _ratio(numerator: float, denominator: float) -> float:
    # Rows that all coincide show no separation at all.
    return float(numerator / denominator) if denominator > 0 else 1.0
