"""The r-fold realization of a skeleton: a finite network with random weights."""

import math
from collections import Counter
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from ..blocks.rows import slices
from ..parameters import SEED, Checked, whole
from .activations import dual_activation
from .skeleton import Skeleton, as_skeleton
from .sphere import on_spheres, split_row

MOST_NEURONS = 2**20
_STORED_WEIGHTS = 2**26
_LIVE_ACTIVATIONS = 2**25


class Realization(Checked, TransformerMixin, BaseEstimator):
    """Random features whose inner products approach the skeleton's compositional kernel as the width grows.

    Every node becomes r neurons, and every edge a block of independent normal weights, so a convolution shares none.
    A weight into node v has variance 1/|in(v)| from an input and 1/(r·|in(v)|) from a neuron, whose activation is
    normalised (Daniely, Frostig and Singer, definitions 2 and 3). The features are the output node's neurons over √r.

    Parameters
    ----------
    skeleton : a Skeleton or its mapping. By default, three fully connected ReLU layers.
    width : r.
    random_state : seeds the weights. A network too large to keep draws the same weights again when it needs them.
    """

    allowed: ClassVar = {"width": whole(1, MOST_NEURONS), "random_state": SEED}

    def __init__(
        self, skeleton: Skeleton | Mapping[str, Any] | None = None, width: int = 1024, random_state: Any = None
    ) -> None:
        self.skeleton = skeleton
        self.width = width
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Draw the weights. Only the number of columns is taken from X."""
        self.check_params()
        self._width = int(self.width)
        self.skeleton_ = Skeleton.fully_connected() if self.skeleton is None else as_skeleton(self.skeleton)
        split_row(validate_data(self, X), len(self.skeleton_.inputs))
        self._seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        self._edge_numbers = {edge: number for number, edge in enumerate(self.skeleton_.edges)}
        self._stored: dict[tuple[str, str], np.ndarray] = {}
        room = _STORED_WEIGHTS
        for edge in self.skeleton_.edges:
            if (size := self._fan_in(edge[0]) * self._width) <= room:
                self._stored[edge] = self._normals(*edge)
                room -= size
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        """rows × r features, in single precision if X is."""
        check_is_fitted(self)
        rows = validate_data(self, X, dtype=[np.float64, np.float32], reset=False)
        widest = max(map(len, self.skeleton_.levels()[1:]))
        step = max(1, _LIVE_ACTIVATIONS // (widest * self._width))
        features = np.empty((len(rows), self._width), dtype=rows.dtype)
        for block in slices(len(rows), step):
            features[block] = self._forward(rows[block])
        return features

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self)
        return np.array([f"realization{column}" for column in range(self._width)], dtype=object)

    def _forward(self, X: np.ndarray) -> np.ndarray:
        """Each node's output has length near 1, so standard normal weights give the variances above."""
        skeleton = self.skeleton_
        outputs = dict(zip(skeleton.inputs, on_spheres(X, len(skeleton.inputs)), strict=True))
        readers_left = Counter(source for source, _ in skeleton.edges)
        for node in (node for level in skeleton.levels()[1:] for node in level):
            sources = skeleton.sources(node)
            if all(source not in skeleton.activations for source in sources):
                # Inputs are narrow: one product over them all is far faster than one for each.
                weights = np.vstack([self._normals(source, node) for source in sources])
                total = np.hstack([outputs[source] for source in sources]) @ weights
            else:
                total = sum(outputs[source] @ self._normals(source, node) for source in sources)
            activation = dual_activation(skeleton.activations[node]).activation
            neurons = activation(total / math.sqrt(len(sources))) / math.sqrt(self._width)
            outputs[node] = neurons.astype(X.dtype, copy=False)
            for source in sources:
                readers_left[source] -= 1
                if not readers_left[source]:
                    del outputs[source]
        return outputs[skeleton.output]

    def _fan_in(self, source: str) -> int:
        if source in self.skeleton_.activations:
            return self._width
        return self.n_features_in_ // len(self.skeleton_.inputs) + 1

    def _normals(self, source: str, node: str) -> np.ndarray:
        if (source, node) in self._stored:
            return self._stored[source, node]
        rng = np.random.default_rng([self._seed, self._edge_numbers[source, node]])
        return rng.standard_normal((self._fan_in(source), self._width), dtype=np.float32)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
