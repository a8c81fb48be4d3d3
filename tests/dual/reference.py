"""Slow, obvious versions of the dual view, written from the definitions."""

import math

import numpy as np
from scipy import integrate

from nikcore import Skeleton, dual_activation

REACH = 12


def normal_density(x):
    return math.exp(-x * x / 2) / math.sqrt(2 * math.pi)


def normal_mean(function, kinks=()):
    inside = [kink for kink in kinks if abs(kink) < REACH]
    return integrate.quad(lambda x: function(x) * normal_density(x), -REACH, REACH, points=inside, epsabs=1e-9)[0]


def integrated_dual(function, rho, kinks=(0,)):
    """E f(X)f(Y) / E f(X)², with Y = ρX + √(1 − ρ²)Z."""
    spread = math.sqrt(1 - rho * rho)

    def given(x):
        if spread == 0:
            return function(rho * x)
        return normal_mean(lambda z: function(rho * x + spread * z), [(kink - rho * x) / spread for kink in kinks])

    return normal_mean(lambda x: function(x) * given(x), kinks) / normal_mean(lambda x: function(x) ** 2, kinks)


def unit_parts(skeleton, row):
    parts = np.split(row, len(skeleton.inputs))
    return {node: part / np.linalg.norm(part) for node, part in zip(skeleton.inputs, parts, strict=True)}


def kernels_of_pair(skeleton, x, y):
    """(κ, Θ) by recursion from the output."""
    left, right = unit_parts(skeleton, x), unit_parts(skeleton, y)

    def at(node):
        if node in left:
            return (left[node] @ right[node],) * 2
        rho, theta = np.mean([at(source) for source in skeleton.sources(node)], axis=0)
        dual = dual_activation(skeleton.activations[node])
        return dual(rho), dual(rho) + dual.derivative(rho) * theta

    return at(skeleton.output)


def gradient_products(skeleton, X, width, rng):
    """Inner products of the gradients, in every weight, of a finite network's linear output, by backpropagation."""
    parts = [unit_parts(skeleton, row) for row in X]
    outputs = {node: np.array([row[node] for row in parts]) for node in skeleton.inputs}
    nodes = [node for level in skeleton.levels()[1:] for node in level]
    weights, slopes = {}, {}
    for node in nodes:
        sources = skeleton.sources(node)
        for source in sources:
            weights[source, node] = rng.standard_normal((outputs[source].shape[1], width))
        z = sum(outputs[source] @ weights[source, node] for source in sources) / math.sqrt(len(sources))
        activation = dual_activation(skeleton.activations[node]).activation
        outputs[node] = activation(z) / math.sqrt(width)
        slopes[node] = (activation(z + 1e-9) - activation(z - 1e-9)) / 2e-9 / math.sqrt(width)

    products = outputs[skeleton.output] @ outputs[skeleton.output].T
    by_output = {skeleton.output: rng.standard_normal(width)}
    for node in reversed(nodes):
        by_sum = by_output[node] * slopes[node] / math.sqrt(len(skeleton.sources(node)))
        for source in skeleton.sources(node):
            products += (outputs[source] @ outputs[source].T) * (by_sum @ by_sum.T)
            by_output[source] = by_output.get(source, 0) + by_sum @ weights[source, node].T
    return products


SKELETONS = {
    "dense": Skeleton.fully_connected(3),
    "conv1d": Skeleton.convolutional(6, width=2, stride=2),
    "conv2d": Skeleton.convolutional((2, 3), width=2, activation="erf"),
    "step": Skeleton.fully_connected(3, "step", inputs=2),
    "mixed": Skeleton(
        ["left", "right"],
        {"a": "sine", "b": "relu", "c": np.tanh, "out": "erf"},
        [("left", "a"), ("left", "b"), ("right", "b"), ("a", "c"), ("right", "c"), ("c", "out"), ("b", "out")],
    ),
}
