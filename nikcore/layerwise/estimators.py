"""Ws and W* as scikit-learn estimators, after "Deep Layer-wise Networks Have Closed-Form Weights"."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import validate_data

from ..blocks.rows import Rows, dense, map_blocks
from ..conformal import ClassSets
from ..fourier import FourierFeatures
from ..hsic import Labels
from ..kernels import KernelColumns
from ..parameters import BOOLEAN, CLASS_WEIGHT, SEED, WIDTH, one_of, positive, whole
from .bandwidth import Objective
from .base import LayerwiseNetwork, class_weights
from .chain import SAMPLE_ROWS
from .convergence import Stopping
from .inputs import FLOATS
from .layers import Layer
from .loop import Stages
from .ws.online import updated_layers
from .ws.rule import MeanEmbeddingRule
from .wstar.rule import SpectralRule


class ChainNetwork(LayerwiseNetwork):
    """A network whose layers are applied one after the other. It trains in float32 and predicts in float64."""

    _training_dtype: type = np.float32
    allowed: ClassVar = {
        "width": WIDTH,
        "threshold": positive(1),
        "max_layers": whole(1),
        "sigma_objective": one_of("hsic", "separation"),
        "exact_rows": whole(0, SAMPLE_ROWS),
        "guard": BOOLEAN,
        "use_priors": BOOLEAN,
        "class_weight": CLASS_WEIGHT,
        "random_state": SEED,
    }

    width: int
    threshold: float
    max_layers: int
    sigma_objective: Objective
    exact_rows: int
    guard: bool
    use_priors: bool

    def layer_views(self, X: Any) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        z, depths = self._input(X), self._depths()
        for depth, layer in enumerate(self.stack_, start=1):
            z = map_blocks(layer, z)
            if depth in depths:
                yield z, KernelColumns(z, layer.readout.activation.sigma)(z)

    def layer_weights(self) -> list[dict[str, np.ndarray]]:
        found = []
        for report, depth in zip(self.layers_, self._depths(), strict=True):
            arrays = self.stack_[depth - 1].weights.arrays()
            for number, dip in enumerate(self.stack_[depth - 1 - report.dips : depth - 1], start=1):
                arrays |= {f"dip{number}_{name}": array for name, array in dip.weights.arrays().items()}
            found.append(arrays)
        return found

    def _logits(self, stack: Sequence[Layer], x: np.ndarray) -> np.ndarray:
        return stack[-1].readout(_preactivation(stack, x))

    def _class_sets(self) -> ClassSets | None:
        return self.stack_[-1].readout.sets

    def _labelled(self, rows: Rows, classes: Any) -> tuple[Rows, Labels]:
        """Each class's mean sample weight moves into its class weight, so that the counts stay counts of rows."""
        rows, labels = super()._labelled(rows, classes)
        if rows.masses is None:
            return rows, labels
        counts = rows.class_counts
        return rows.with_relative_weights(), Labels(counts, labels.shares * len(rows) / np.maximum(counts, 1))

    def _activation(self, x: np.ndarray) -> np.ndarray:
        z, activation = _preactivation(self.stack_, x), self.stack_[-1].readout.activation
        if isinstance(activation, KernelColumns):
            # The exact activation has no finite form, so its random features stand in for it.
            activation = FourierFeatures.draw(
                z.shape[1], self.width, activation.sigma, np.random.default_rng(self.seed_)
            )
        return activation(z)

    def _settings(self, labels: Labels, seed: int, lookahead: int) -> dict[str, Any]:
        return {
            "labels": labels,
            "seed": seed,
            "width": self.width,
            "objective": self.sigma_objective,
            "exact_rows": self.exact_rows,
            "guard": bool(self.guard),
            "use_priors": bool(self.use_priors),
            "stopping": Stopping(self.threshold, self.max_layers, lookahead),
            "dtype": self._training_dtype,
        }


def _preactivation(stack: Sequence[Layer], x: np.ndarray) -> np.ndarray:
    return reduce(lambda z, layer: layer(z), stack, x)


class MeanEmbeddingNetwork(ChainNetwork):
    """Ws: each layer's weights are the class sums of the previous activation, a kernel mean embedding.

    Standardise the columns first. After `fit`, `layers_` reports each layer and `stop_reason_` says why it stopped.

    Args:
        width: the number of random Fourier features. An odd number is rounded up.
        threshold: stop when H exceeds this.
        max_layers: the most layers to try.
        sigma_objective: choose σ by "hsic", or by kernel "separation".
        exact_rows: use the exact kernel for up to this many rows. 0 always uses random features, as the paper does.
        guard: refuse a σ that loses leave-one-out accuracy. The paper has no such guard.
        use_priors: offset the distance to each class mean by the class's share and spread. The paper does not.
        class_weight: "balanced", or a weight for each class. A weight of 2 counts each of the class's rows twice.
        random_state: seeds the features and the samples of rows.
    """

    def __init__(
        self,
        width: int = 300,
        *,
        threshold: float = 0.99,
        max_layers: int = 20,
        sigma_objective: Objective = "hsic",
        exact_rows: int = 2000,
        guard: bool = True,
        use_priors: bool = True,
        class_weight: Any = None,
        random_state: Any = None,
    ) -> None:
        self.width = width
        self.threshold = threshold
        self.max_layers = max_layers
        self.sigma_objective = sigma_objective
        self.exact_rows = exact_rows
        self.guard = guard
        self.use_priors = use_priors
        self.class_weight = class_weight
        self.random_state = random_state

    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """Add rows to the class sums of every layer. The depth, each σ and the calibration stay as they are.

        On an unfitted network this fits one with random features, whose size then never grows. `classes` names
        every class that will ever appear, and is needed only if these first rows lack some.
        """
        self.check_params()
        first = not self.__sklearn_is_fitted__()
        x, y = validate_data(self, X, y, dtype=FLOATS, accept_sparse="csr", reset=first)
        check_classification_targets(y)
        known = np.unique(y if classes is None else classes) if first else self.classes_
        if classes is not None and not np.array_equal(np.unique(classes), known):
            raise ValueError(f"Expected the classes {known.tolist()} of the first call, got {list(classes)}.")
        unknown = sorted(set(y.tolist()) - set(known.tolist()))
        if unknown:
            raise ValueError(f"The classes {unknown} are new: list every class in `classes` on the first call.")
        codes = np.searchsorted(known, y)
        if first:
            for _ in self._grow(Rows.from_arrays(x, codes, len(known)), known, Stages(), self._online_rule):
                pass
            return self
        old = self.stack_[-1].readout.counts
        before, after = (
            Labels(counts, class_weights(self.class_weight, known, counts))
            for counts in (old, old + np.bincount(codes, minlength=len(known)))
        )
        self.stack_ = tuple(updated_layers(self.stack_, dense(x), codes, before, after, self.use_priors))
        return self

    def _make_rule(self, labels: Labels, seed: int) -> MeanEmbeddingRule:
        return MeanEmbeddingRule(**self._settings(labels, seed, lookahead=0))

    def _online_rule(self, labels: Labels, seed: int) -> MeanEmbeddingRule:
        return replace(self._make_rule(labels, seed), exact_rows=0)


class SpectralNetwork(ChainNetwork):
    """W*: each layer's weights maximise HSIC with the labels subject to WᵀW = I, by the iterative spectral method.

    Standardise the columns first. After `fit`, `layers_` reports each layer and `stop_reason_` says why it stopped.

    Args:
        width: the number of random Fourier features. An odd number is rounded up.
        keep: a layer is as wide as the singular values that reach this share of their sum. The paper's is 0.9.
        threshold: stop when H exceeds this.
        max_layers: the most layers to try.
        lookahead: how many further layers to try after one that does not raise H.
        max_iterations: the most spectral iterations in a layer.
        tolerance: end the iteration when the eigenvalues move by less than this share.
        sigma_objective: choose σ by "hsic", or by kernel "separation".
        exact_rows: use the exact kernel for up to this many rows. 0 always uses random features, as the paper does.
        guard: refuse a layer that loses leave-one-out accuracy. The paper has no such guard.
        use_priors: offset the distance to each class mean by the class's share and spread. The paper does not.
        class_weight: "balanced", or a weight for each class. A weight of 2 counts each of the class's rows twice.
        random_state: seeds the features and the samples of rows.
    """

    allowed: ClassVar = ChainNetwork.allowed | {
        "keep": positive(1),
        "lookahead": whole(0),
        "max_iterations": whole(1),
        "tolerance": positive() | one_of(0),
    }

    def __init__(
        self,
        width: int = 300,
        *,
        keep: float = 0.5,
        threshold: float = 0.99,
        max_layers: int = 20,
        lookahead: int = 1,
        max_iterations: int = 8,
        tolerance: float = 0.01,
        sigma_objective: Objective = "hsic",
        exact_rows: int = 600,
        guard: bool = True,
        use_priors: bool = True,
        class_weight: Any = None,
        random_state: Any = None,
    ) -> None:
        self.width = width
        self.keep = keep
        self.threshold = threshold
        self.max_layers = max_layers
        self.lookahead = lookahead
        self.max_iterations = max_iterations
        self.tolerance = tolerance
        self.sigma_objective = sigma_objective
        self.exact_rows = exact_rows
        self.guard = guard
        self.use_priors = use_priors
        self.class_weight = class_weight
        self.random_state = random_state

    def _make_rule(self, labels: Labels, seed: int) -> SpectralRule:
        settings = self._settings(labels, seed, self.lookahead)
        return SpectralRule(**settings, keep=self.keep, max_iterations=self.max_iterations, tolerance=self.tolerance)
