"""Rows as the skeleton's input nodes see them: points on unit spheres."""

from dataclasses import dataclass

import numpy as np


def split_row(X: np.ndarray, n_inputs: int) -> np.ndarray:
    """rows × inputs × d: each row cut into equal parts, one for each input node."""
    if X.shape[1] % n_inputs:
        raise ValueError(
            f"The skeleton has {n_inputs} input nodes, and {X.shape[1]} columns do not fit: each node takes "
            f"an equal part of a row, so the columns must be a multiple of {n_inputs}."
        )
    return X.reshape(len(X), n_inputs, -1)


def on_spheres(X: np.ndarray, n_inputs: int) -> np.ndarray:
    """inputs × rows × (d + 1) unit vectors.

    An all-zero part has no direction, so it gets one of its own, the extra coordinate. It is then alike only to other
    all-zero parts, in the kernel and in a realization.
    """
    parts = split_row(X, n_inputs).transpose(1, 0, 2)
    # Dividing by the largest entry first keeps the squares from overflowing or vanishing.
    largest = np.abs(parts).max(axis=2, keepdims=True)
    vectors = np.concatenate([parts / np.where(largest > 0, largest, 1), largest == 0], axis=2)
    return np.ascontiguousarray(vectors / np.linalg.norm(vectors, axis=2, keepdims=True))


@dataclass(frozen=True)
class Lift:
    """Centres rows and appends a constant to each input node's part, so that scaling to the sphere loses nothing.

    The constant is the parts' root mean square length, which puts a typical part 45° from the pole in any units.
    """

    mean: np.ndarray
    constant: float
    n_inputs: int

    @classmethod
    def fit(cls, X: np.ndarray, n_inputs: int) -> "Lift":
        split_row(X, n_inputs)
        return cls(X.mean(axis=0), float(np.sqrt(X.var(axis=0).sum() / n_inputs)) or 1.0, n_inputs)

    def __call__(self, X: np.ndarray) -> np.ndarray:
        parts = split_row(X - self.mean, self.n_inputs)
        constants = np.full((*parts.shape[:2], 1), self.constant)
        return np.concatenate([parts, constants], axis=2).reshape(len(X), -1)
