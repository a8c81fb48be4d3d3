"""Measurements that a sweep's folds do not keep. Each takes seconds, on a small sample of one training fold."""

from collections.abc import Iterator
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np

from nikcore import Skeleton
from nikcore.hsic import Labels
from nikcore.kernels import squared_distances
from nikcore.layerwise.bandwidth import Objective, best_sigma, pair_histogram, pair_weights
from nikcore.methods import METHODS

from ..data.dataset import Dataset
from ..data.features.preprocess import Preprocessor
from ..evaluation.splitters import folds_of
from ..pipelines.figure_inputs import layer_views
from ..results import LayerView
from .concentration import fitted_slope, kernel_error
from .objective import LayerObjective, gaussian_kernel, gradient_gap, label_kernel, layer_objectives
from .paper import paper_rules

PROBE_ROWS = 300
NOISE_SETS = ("random", "adversarial")
"""Their labels cannot be learnt, only memorised."""
SETTLED = {"tolerance": 1e-5, "max_iterations": 100}
TINY_SIGMA = 1e-5
WIDTHS = (32, 64, 128, 256, 512)
DRAWS = 64


@dataclass(frozen=True)
class SigmaCurves:
    """Both objectives on the input, by the dense formulas, and the σ that the networks' search finds for each."""

    sigmas: np.ndarray
    within: np.ndarray
    between: np.ndarray
    hsic: np.ndarray
    found: dict[str, float]


@dataclass(frozen=True)
class Unfolding:
    """Ws on two classes. Each layer has two outputs, and their difference is its one-dimensional output."""

    title: str
    outputs: list[np.ndarray]
    sigmas: list[float]
    alignments: list[float]


@dataclass(frozen=True)
class Surrogate:
    """Relative differences between eq. 15 and the objective, eq. 4, at W*'s weights."""

    frozen_gradient: float
    value: float
    free_gradient: float
    unsquared_gradient: float


@dataclass(frozen=True)
class Probe:
    points: np.ndarray
    labels: np.ndarray
    input_view: LayerView
    curves: SigmaCurves
    off_span: dict[str, list[float]]
    """For Ws, W* and W* iterated until it settles: the share of the gradient outside W's span, layer by layer."""
    surrogate: Surrogate
    slope: float
    tiny_sigma_alignment: float
    unfoldings: list[Unfolding]


def probe(dataset: Dataset, folds: int, seed: int) -> Probe:
    train = folds_of(dataset, folds, seed)[0].train
    features, names = dataset.features.iloc[train], dataset.labels[train]
    X, classes = Preprocessor.fit(features).transform(features), np.unique(dataset.labels)
    sample = np.random.default_rng(seed).permutation(len(X))[:PROBE_ROWS]
    sample = sample[np.argsort(names[sample], kind="stable")]
    points, y = X[sample], np.unique(names[sample], return_inverse=True)[1]

    curves = sigma_curves(points, y)
    unlayered = SimpleNamespace(layer_views=lambda rows: [(rows, gaussian_kernel(rows, curves.found["hsic"]))])
    networks = {
        "settled": METHODS["wstar"].build(seed, exact_rows=PROBE_ROWS).set_params(**SETTLED),
        "wstar": METHODS["wstar"].build(seed, exact_rows=PROBE_ROWS),
        "ws": METHODS["ws"].build(seed, exact_rows=PROBE_ROWS),
    }
    objectives = {name: layer_objectives(network.fit(points, y), points, y) for name, network in networks.items()}
    tiny = _at_tiny_sigma(points, y)
    return Probe(
        points=points,
        labels=y,
        input_view=layer_views(unlayered, X, names, classes.tolist(), seed)[0],
        curves=curves,
        off_span={
            method: [layer.gradient_off_span() for layer in layers if not layer.is_rotation()]
            for method, layers in objectives.items()
        },
        surrogate=_surrogate(objectives["wstar"]),
        slope=fitted_slope([kernel_error(Skeleton.fully_connected(), X, width, DRAWS, seed) for width in WIDTHS]),
        tiny_sigma_alignment=max(tiny.alignments),
        unfoldings=[*_unfoldings(points, y, seed), tiny] if dataset.name in NOISE_SETS else [],
    )


def sigma_curves(X: np.ndarray, y: np.ndarray) -> SigmaCurves:
    """The rows are sorted by class."""
    distances, counts = squared_distances(X, X), np.bincount(y)
    labels = Labels(counts, np.ones(len(counts)))
    objectives: tuple[Objective, ...] = ("hsic", "separation")
    found = {str(name): best_sigma(pair_histogram(distances, y, pair_weights(labels, name))) for name in objectives}
    sigmas = np.geomspace(min(found.values()) / 30, 3 * np.sqrt(distances.max()), 80)
    same, gamma = y[:, None] == y, label_kernel(y)
    kernels = (np.exp(distances / (-2 * sigma**2)) for sigma in sigmas)
    within, between, hsic = np.transpose([(k[same].mean(), k[~same].mean(), np.vdot(gamma, k)) for k in kernels])
    return SigmaCurves(sigmas, within, between, hsic / len(y) ** 2, found)


def _surrogate(layers: list[LayerObjective]) -> Surrogate:
    return Surrogate(
        frozen_gradient=gradient_gap(layers, frozen=True, power=2),
        value=max(layer.value_gap() for layer in layers),
        free_gradient=gradient_gap(layers, frozen=False, power=2),
        unsquared_gradient=gradient_gap(layers, frozen=True, power=1),
    )


def _unfoldings(X: np.ndarray, y: np.ndarray, seed: int) -> Iterator[Unfolding]:
    for title, params in (("The paper's rules", paper_rules()["ws"]), ("nik's defaults", {})):
        network = METHODS["ws"].build(seed, **params).fit(X, y)
        outputs = [z[:, 1] - z[:, 0] for z, _ in network.layer_views(X)]
        yield Unfolding(title, outputs, [each.sigma for each in network.layers_], [each.H for each in network.layers_])


def _at_tiny_sigma(X: np.ndarray, y: np.ndarray) -> Unfolding:
    """The construction behind theorem 1: two layers of Ws, with the exact kernel at a σ that tells all rows apart."""
    members, outputs, alignments, z = np.eye(y.max() + 1)[y], [], [], X
    for _ in range(2):
        sums = gaussian_kernel(z, TINY_SIGMA) @ members
        z = sums / np.sqrt((sums * members).sum(axis=0))
        outputs.append(z[:, 1] - z[:, 0])
        alignments.append(_alignment(gaussian_kernel(z, sigma_curves(z, y).found["hsic"]), label_kernel(y)))
    return Unfolding(f"Two layers with σ = {TINY_SIGMA:g}", outputs, [TINY_SIGMA] * 2, alignments)


def _alignment(kernel: np.ndarray, gamma: np.ndarray) -> float:
    centred = kernel - kernel.mean(axis=0)
    centred -= centred.mean(axis=1, keepdims=True)
    return float(np.vdot(centred, gamma) / (np.linalg.norm(centred) * np.linalg.norm(gamma)))
