"""The kernels of a skeleton: what its infinitely wide random network computes, and how that network trains."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils import check_array

from ..blocks.threads import in_threads
from .activations import DualActivation, dual_activation
from .skeleton import Skeleton, as_skeleton
from .sphere import on_spheres

# The kernel is built in square tiles, small enough that the widest layer's values stay in the processor's cache.
_VALUES_PER_LAYER = 2**17
_TILE_SIDES = (8, 128)
# Duals with a kink or jump are infinitely steep at ±1, where rounding would grow with every layer.
_ALIGNED = 1 - 1e-14


def compositional_kernel(
    skeleton: Skeleton | Mapping[str, Any], X: ArrayLike, Y: ArrayLike | None = None
) -> np.ndarray:
    """κ between the rows of X and of Y (by default X), as len(X) × len(Y).

    At an input node κ is the inner product of the rows' parts, scaled to unit length. At any other node
    κ_v = σ̂_v(ρ_v), where ρ_v is the mean of κ over the nodes that feed v.
    """
    return _kernel(as_skeleton(skeleton), X, Y, tangent=False)


def tangent_kernel(skeleton: Skeleton | Mapping[str, Any], X: ArrayLike, Y: ArrayLike | None = None) -> np.ndarray:
    """The neural tangent kernel Θ of the skeleton with a linear output, as len(X) × len(Y).

    Θ = κ at an input node, and Θ_v = κ_v + σ̂′_v(ρ_v) · (mean of Θ over the nodes that feed v).
    """
    return _kernel(as_skeleton(skeleton), X, Y, tangent=True)


@dataclass
class _Stage:
    """The nodes of one level that share an activation. Stage 0, which is not stored, is the inputs."""

    dual: DualActivation
    averages: dict[int, sparse.csr_array]
    """For each earlier stage that feeds this one, the weights (these nodes × those) of the mean."""
    frees: list[int]
    """The stages that no later one reads."""

    def mean_of(self, values: dict[int, np.ndarray]) -> np.ndarray:
        first, *others = (weights @ values[stage] for stage, weights in self.averages.items())
        return sum(others, first)


def _kernel(skeleton: Skeleton, X: ArrayLike, Y: ArrayLike | None, tangent: bool) -> np.ndarray:
    left = check_array(X, dtype=np.float64, input_name="X")
    right = left if Y is None else check_array(Y, dtype=np.float64, input_name="Y")
    if left.shape[1] != right.shape[1]:
        raise ValueError(f"X has {left.shape[1]} columns and Y has {right.shape[1]}. They must have the same number.")
    symmetric = Y is None or np.array_equal(left, right)
    left = on_spheres(left, len(skeleton.inputs))
    right = left if symmetric else on_spheres(right, len(skeleton.inputs))

    stages = _stages(skeleton)
    widest = max(map(len, skeleton.levels()))
    side = int(np.clip(math.isqrt(_VALUES_PER_LAYER // widest), *_TILE_SIDES))
    kernel = np.empty((left.shape[1], right.shape[1]))

    def fill_band(top: int) -> None:
        for start in range(top if symmetric else 0, kernel.shape[1], side):
            rows, columns = slice(top, top + side), slice(start, start + side)
            tile = _tile(stages, left[:, rows], right[:, columns], tangent)
            if symmetric and top == start:
                tile = (tile + tile.T) / 2
            kernel[rows, columns] = tile
            if symmetric:
                kernel[columns, rows] = tile.T

    list(in_threads(fill_band, range(0, len(kernel), side)))
    return kernel


def _tile(stages: list[_Stage], left: np.ndarray, right: np.ndarray, tangent: bool) -> np.ndarray:
    """Each stage's values are one array, nodes × pairs of rows."""
    kappa = {0: (left @ right.transpose(0, 2, 1)).reshape(len(left), -1)}
    theta = dict(kappa) if tangent else {}
    for number, stage in enumerate(stages, 1):
        rho = stage.mean_of(kappa)
        rho[rho > _ALIGNED] = 1
        rho[rho < -_ALIGNED] = -1
        kappa[number] = stage.dual.unchecked_dual(rho)
        if tangent:
            theta[number] = kappa[number] + stage.dual.unchecked_slope_dual(rho) * stage.mean_of(theta)
        for finished in stage.frees:
            del kappa[finished]
            theta.pop(finished, None)
    return (theta if tangent else kappa)[len(stages)].reshape(left.shape[1], right.shape[1])


def _stages(skeleton: Skeleton) -> list[_Stage]:
    groups = [list(skeleton.inputs)]
    for level in skeleton.levels()[1:]:
        alike: dict[str | int, list[str]] = {}
        for node in level:
            activation = skeleton.activations[node]
            alike.setdefault(activation if isinstance(activation, str) else id(activation), []).append(node)
        groups.extend(alike.values())
    places = {node: (number, index) for number, group in enumerate(groups) for index, node in enumerate(group)}

    stages = []
    for group in groups[1:]:
        entries: dict[int, list[tuple[float, int, int]]] = {}
        for row, node in enumerate(group):
            for source in skeleton.sources(node):
                number, column = places[source]
                entries.setdefault(number, []).append((1 / len(skeleton.sources(node)), row, column))
        averages = {}
        for number, triples in entries.items():
            weights, rows, columns = zip(*triples, strict=True)
            averages[number] = sparse.csr_array((weights, (rows, columns)), shape=(len(group), len(groups[number])))
        stages.append(_Stage(dual_activation(skeleton.activations[group[0]]), averages, []))

    last_readers = {number: stage for stage in stages for number in stage.averages}
    for number, stage in last_readers.items():
        stage.frees.append(number)
    return stages
