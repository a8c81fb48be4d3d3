"""A user's own weight rule, on the loop, the σ search and the convergence check of Ws and W*."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ..blocks.rows import Rows, map_blocks
from ..hsic import Labels
from .chain import ChainRule, LayerInput, Proposal
from .estimators import ChainNetwork
from .layers import Identity, Projection

_PARTS = 5


class CustomRuleNetwork(ChainNetwork):
    """Subclass this and write `solve_weights`. Each layer is then z = features @ W, and a Gaussian activation of z.

    A subclass with parameters of its own writes an `__init__` that stores them, as in scikit-learn. It need not list
    those below, which then keep their defaults.

    Args:
        width: the number of random Fourier features in each activation.
        threshold: stop when H exceeds this.
        max_layers: the most layers to try.
        random_state: seeds the features and the samples of rows.
    """

    width, threshold, max_layers, random_state = 300, 0.99, 20, 0
    sigma_objective, exact_rows, guard, use_priors, class_weight = "hsic", 0, True, True, None

    def __init__(
        self, width: int = 300, *, threshold: float = 0.99, max_layers: int = 20, random_state: Any = 0
    ) -> None:
        self.width = width
        self.threshold = threshold
        self.max_layers = max_layers
        self.random_state = random_state

    @abstractmethod
    def solve_weights(self, features: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """The weights W (m × q, for any q) of one layer.

        `features` (n × m) is the centred input for the first layer, and the previous activation after that. `labels`
        (n) holds class numbers from 0. It is called on all the rows, or a stratified 20,000 of them, and again on
        parts of them, to find out how the layer treats rows that it has not seen.
        """

    def _labelled(self, rows: Rows, classes: Any) -> tuple[Rows, Labels]:
        if rows.masses is not None:
            raise ValueError("solve_weights is given no weights, so this network takes no sample_weight.")
        return super()._labelled(rows, classes)

    def _make_rule(self, labels: Labels, seed: int) -> "CustomRule":
        return CustomRule(**self._settings(labels, seed, lookahead=1), solver=self.solve_weights)


@dataclass(frozen=True)
class CustomRule(ChainRule):
    solver: Callable[[np.ndarray, np.ndarray], Any]

    sample_rows: ClassVar[int] = 20_000
    allowed_errors: ClassVar[float] = 2

    def solve(self, state: LayerInput, step: int) -> Proposal:
        activation = Identity() if state.activated is None else state.activated.activation
        features, copy = (map_blocks(activation, z.astype(np.float64)) for z in (state.sample.x, state.held_out))
        y, mean = state.sample.y, features.mean(axis=0)
        w = self._weights(features.copy(), y.copy())
        z, held_out = (features - mean) @ w, (copy - mean) @ w
        # The sample is sorted by class, so these parts are stratified. A class's only row is never left out.
        part = np.where(state.sample.class_counts[y] > 1, np.arange(len(y)) % _PARTS, -1)
        for left_out in (part == number for number in np.unique(part[part >= 0])):
            seen = features[~left_out] - mean
            other = self._weights(features[~left_out], y[~left_out])
            # Weights from other rows may come in another order, sign or basis, so they are first mapped onto W's.
            basis = np.linalg.lstsq(seen @ other, z[~left_out], rcond=1e-6)[0]
            held_out[left_out] = (copy[left_out] - mean) @ other @ basis
        projection = Projection(activation, w, mean @ w, 0.0)
        return Proposal(projection, z.astype(self.dtype), held_out.astype(self.dtype), iterations=1)

    def _weights(self, features: np.ndarray, y: np.ndarray) -> np.ndarray:
        w, m = np.asarray(self.solver(features, y)), features.shape[1]
        if w.ndim != 2 or len(w) != m or not w.size:
            raise ValueError(f"solve_weights must return a matrix of {m} rows, one for each feature, got {w.shape}.")
        if w.dtype.kind not in "biuf" or not np.isfinite(w).all():
            raise ValueError("solve_weights must return real, finite numbers.")
        return w.astype(np.float64)
