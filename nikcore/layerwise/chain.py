"""What the rules for Ws and W* share: the rows as they move from layer to layer, the σ stage and the check."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

import numpy as np

from ..blocks.rows import Rows, Sample, map_blocks
from ..blocks.threads import single_threaded_blas
from ..fourier import FourierFeatures
from ..hsic import Labels
from ..kernels import KernelColumns
from ..layer_metrics import KernelMoments, closeness, fourier_moments, kernel_moments, layer_metrics
from .bandwidth import Objective, best_sigma
from .convergence import Stopping
from .layers import Activation, Centring, ClassSums, Layer, Projection
from .loop import Decision, Step
from .pairs import Alignment, PairSample
from .readout import fit_readout, held_out_closeness
from .report import LayerReport

SAMPLE_ROWS = 4096
"""Rows that are followed in memory, for the spectral iteration and the leave-one-out estimates."""
_PAIRED_CLASSES = 512
"""The most classes whose pairs choose σ. Each brings two rows at least, and pairs grow with the square of the rows."""


@dataclass(frozen=True)
class Activated:
    """A preactivation's activation at one σ, with its sums over all rows."""

    activation: Activation
    moments: KernelMoments

    @property
    def class_sums(self) -> ClassSums:
        return ClassSums(self.activation, self.moments.class_sums, self.moments.class_gram)


@dataclass(frozen=True)
class LayerInput:
    """The training rows at one layer's preactivation."""

    rows: Rows
    sample: Sample
    held_out: np.ndarray
    """Where each sampled row would be if the layers so far had been fitted without it."""
    pairs: PairSample
    centring: Centring | None = None
    activated: Activated | None = None
    accuracy_floor: float = 0.0
    H: float = 0.0
    quality: Alignment | None = None

    @property
    def is_whole(self) -> bool:
        return len(self.sample) == len(self.rows)


@dataclass(frozen=True)
class Proposal:
    """A layer's weights, and the sample and its leave-one-out copy after them."""

    weights: Projection | ClassSums
    z: np.ndarray
    held_out: np.ndarray
    iterations: int
    refused: int = 0
    sigma: float | None = None
    """The σ to report, if it is not the one that the σ stage finds."""
    quality: Alignment | None = None
    """That of `z`, if the rule has measured it."""


@dataclass(frozen=True)
class ChainRule:
    """A rule whose layers each take the previous layer's activation. Subclasses add `solve`."""

    labels: Labels
    seed: int
    width: int
    objective: Objective
    exact_rows: int
    guard: bool
    use_priors: bool
    stopping: Stopping
    dtype: type

    sample_rows: ClassVar[int] = SAMPLE_ROWS
    allowed_errors: ClassVar[float] = 1
    """How many standard errors of leave-one-out accuracy a layer may lose."""

    def is_exact(self, state: LayerInput) -> bool:
        return state.is_whole and len(state.rows) <= self.exact_rows

    def rng(self, step: int, purpose: int) -> np.random.Generator:
        return np.random.default_rng((self.seed, step, purpose))

    def start(self, rows: Rows) -> LayerInput:
        rng = self.rng(0, 0)
        sample = rows.sample(rows.affordable(self.sample_rows), rng)
        centring = Centring.of(sample.x)
        sample = replace(sample, x=centring(sample.x, self.dtype))
        whole = len(sample) == len(rows)
        rows = sample.rows() if whole else rows.map(partial(centring, dtype=self.dtype), rows.n_columns)
        pair_rows = min(max(len(rows) // 8, 256, 12 * self.labels.n_classes), 1024)
        positions = sample.thinned(pair_rows, rng)
        if self.labels.n_classes > _PAIRED_CLASSES:
            chosen = rng.choice(self.labels.n_classes, _PAIRED_CLASSES, replace=False)
            positions = positions[np.isin(sample.y[positions], chosen)]
        paired = replace(sample, x=sample.x[:, :0]).take(positions)
        pairs = PairSample(
            positions, replace(paired, w=paired.relative), self.labels.for_sample(paired.class_counts), self.objective
        )
        return LayerInput(rows, sample, sample.x, pairs, centring)

    def activation_for(self, state: LayerInput, z: np.ndarray, sigma: float, step: int) -> Activation:
        if self.is_exact(state):
            return KernelColumns(z, sigma)
        return FourierFeatures.draw(z.shape[1], self.width, sigma, self.rng(step, 1))

    def search(self, state: LayerInput, weights: Proposal, step: int) -> Step:
        with single_threaded_blas():
            histogram = weights.quality.histogram if weights.quality else state.pairs.histogram(weights.z)
            return self.finish(state, weights, best_sigma(histogram), step)

    def check(self, history: Sequence[LayerReport], report: LayerReport) -> Decision:
        return self.stopping.check(history, report)

    def finish(self, before: LayerInput, proposal: Proposal, sigma: float, step: int) -> Step:
        """Activate the proposed layer at `sigma`, fit its readout and measure it."""
        sample = replace(before.sample, x=proposal.z)
        width = proposal.z.shape[1]
        rows = sample.rows() if before.is_whole else before.rows.map(proposal.weights, width).cached()
        activation = self.activation_for(before, sample.x, sigma, step)
        if isinstance(activation, KernelColumns):
            moments = kernel_moments(activation(sample.x), sample.y, self.labels, sample.w)
        else:
            moments = fourier_moments(rows, activation, self.labels)
        activated = Activated(activation, moments)

        classes, counts = activated.class_sums, self.labels.counts
        copy_sums = map_blocks(classes.kernel_sums, proposal.held_out)
        unseen = classes.without_self(copy_sums, proposal.held_out, sample)
        held_out = held_out_closeness(unseen, sample, counts, classes.gram)
        own_sums = moments.second @ classes.sums if self.is_exact(before) else map_blocks(classes.kernel_sums, sample.x)
        kernel_sums = (
            replace(sample, x=own_sums).rows() if before.is_whole else rows.map(classes.kernel_sums, len(counts))
        )
        trained = closeness(own_sums, counts, classes.gram)
        readout, estimate = fit_readout(classes, self.labels, trained, held_out, sample, self.use_priors)

        report = LayerReport(
            **layer_metrics(rows, kernel_sums, moments, self.labels, readout.classify),
            sigma=sigma if proposal.sigma is None else proposal.sigma,
            width=width,
            iterations=proposal.iterations,
            refused=proposal.refused,
            held_out_accuracy=estimate.accuracy,
            memorises=self.guard and estimate.accuracy < before.accuracy_floor,
        )
        floor = max(before.accuracy_floor, estimate.floor(self.allowed_errors))
        after = LayerInput(rows, sample, proposal.held_out, before.pairs, None, activated, floor, report.H)
        return Step(Layer(before.centring, proposal.weights, readout), report, replace(after, quality=proposal.quality))
