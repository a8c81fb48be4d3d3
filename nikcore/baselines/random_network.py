"""The (r, k)-fold realization of a skeleton, with only its last layer trained."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from ..compositional.realization import MOST_NEURONS, Realization
from ..compositional.skeleton import Skeleton
from ..compositional.sphere import Lift
from ..parameters import whole
from ..ridge import RidgePath
from .kernel_classifiers import DEPTH, chosen_skeleton
from .readout import RidgeReadout, streamed_path


class RandomNetworkClassifier(RidgeReadout):
    """A random network under one output neuron for each class, trained by ridge regression, which is convex.

    It lifts rows and trains as `ArcCosineClassifier` does, and so tends to that classifier as the width grows.

    Parameters
    ----------
    depth : the number of fully connected ReLU layers, if there is no `skeleton`.
    skeleton : a Skeleton or its mapping.
    width : r, the neurons for each node of the skeleton.
    ridge : the penalty. By default, the one with the least leave-one-out error.
    random_state : seeds the weights.
    """

    allowed: ClassVar = RidgeReadout.allowed | {"depth": DEPTH, "width": whole(1, MOST_NEURONS)}

    def __init__(
        self,
        depth: int = 3,
        skeleton: Skeleton | Mapping[str, Any] | None = None,
        width: int = 1024,
        ridge: float | None = None,
        random_state: Any = None,
    ) -> None:
        self.depth = depth
        self.skeleton = skeleton
        self.width = width
        self.ridge = ridge
        self.random_state = random_state

    def _design(self, X: np.ndarray) -> np.ndarray:
        return self.realization_.transform(self._lift(X))

    def _fit_path(self, X: np.ndarray, targets: np.ndarray, rng: np.random.RandomState) -> RidgePath:
        self.skeleton_ = chosen_skeleton(self.skeleton, self.depth)
        self._lift = Lift.fit(X, len(self.skeleton_.inputs))
        realization = Realization(self.skeleton_, self.width, rng.randint(2**31 - 1))
        self.realization_ = realization.set_output(transform="default").fit(self._lift(X[:1]))
        if len(X) > self.width:
            return streamed_path(self._design, X, targets, rng.permutation(len(X)))
        # With fewer rows than neurons the rows' kernel is the smaller matrix to diagonalise.
        features = self._design(X)
        path = RidgePath.from_kernel(features @ features.T, targets)
        return replace(path, eigenvectors=features.T @ path.eigenvectors, input_mean=features.mean(axis=0))
