"""Ws: the class sums of the previous activation (eq. 5), at a σ that is walked down until H improves."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..hsic import Labels
from ..kernels import KernelColumns, gaussian, squared_distances
from ..metrics import kernel_moments
from ..rows import one_hot
from ..threads import single_threaded_blas
from .bandwidth import coarse_sigma
from .chain import ChainRule, Proposal, Signal
from .convergence import MIN_GAIN, HeldOut
from .layers import Activation, ClassSums
from .readout import class_offsets, held_out_closeness

SHRINK = 0.75
_MAX_CANDIDATES = 16
GAIN = 0.1
WALK = True


@dataclass(frozen=True)
class Quality:
    """A preactivation at its own best σ, judged on the probe's rows with the exact kernel."""

    H: float
    held_out: HeldOut


@dataclass(frozen=True)
class Candidate:
    sums: ClassSums
    quality: Quality


@dataclass(frozen=True)
class MeanEmbeddingRule(ChainRule):
    def solve(self, state: Signal, step: int) -> Proposal:
        with single_threaded_blas():
            sums, tried = self._walk(state, step)
            z, held_out = _embed(sums, state.sample.x, state.held_out, state.sample.y)
        return Proposal(sums, z, held_out, iterations=tried, refused=tried - 1, sigma=sums.activation.sigma)

    def _walk(self, signal: Signal, step: int) -> tuple[ClassSums, int]:
        """The chosen class sums, and how many σ were tried."""
        z, copy, y = (part[signal.probe] for part in (signal.sample.x, signal.held_out, signal.sample.y))
        before = self._quality(signal, z, copy)
        floor = before.held_out.floor(errors=1) if self.guard else 0.0
        enough = before.H + max(MIN_GAIN, GAIN * (1 - before.H))
        chosen, tried, misses = None, 0, 0
        for sums in self._candidates(signal, step):
            tried += 1
            quality = self._quality(signal, *_embed(sums, z, copy, y))
            if chosen is not None:
                last = chosen.quality
                if last.H > enough and not (quality.H > last.H and quality.held_out.accuracy > last.held_out.accuracy):
                    break
                if quality.held_out.accuracy < floor and quality.held_out.accuracy < last.held_out.accuracy:
                    misses += 1
                    if misses == 2:
                        break
                    continue
            if chosen is None or quality.H > chosen.quality.H or chosen.quality.held_out.accuracy < floor:
                chosen = Candidate(sums, quality)
                if self.guard:
                    floor = max(floor, quality.held_out.floor(errors=1))
            if chosen.quality.H > enough and not (WALK and floor):
                break
        assert chosen is not None
        return chosen.sums, tried

    def _candidates(self, signal: Signal, step: int) -> Iterator[ClassSums]:
        """The class sums of all rows, at σ from its HSIC optimum downwards."""
        z = signal.sample.x
        if signal.activated is None:
            activation = self.activation_for(z, self.sigma_for(signal, z), step - 1)
            yield self._class_sums(signal, activation)
        else:
            activation = signal.activated.activation
            yield signal.activated.class_sums
        for _ in range(_MAX_CANDIDATES - 1):
            activation = replace(activation, sigma=activation.sigma * SHRINK)
            yield self._class_sums(signal, activation)

    def _class_sums(self, signal: Signal, activation: Activation) -> ClassSums:
        if isinstance(activation, KernelColumns):
            members = one_hot(signal.sample.y, self.labels.n_classes, self.dtype)
            return ClassSums(activation, members, members.T @ (activation(signal.sample.x) @ members).astype(float))
        (sums,) = signal.rows.sum(partial(_feature_sums, activation, self.labels.n_classes))
        return ClassSums(activation, sums, sums.T @ sums)

    def _quality(self, signal: Signal, z: np.ndarray, copy: np.ndarray) -> Quality:
        y, labels = signal.sample.y[signal.probe], self.probe_labels(signal)
        distances = squared_distances(z, z, np.float32)
        sigma = coarse_sigma(self.histogram(signal, distances))
        moments = kernel_moments(gaussian(distances, sigma), y, labels)
        unseen = gaussian(squared_distances(copy, z, np.float32), sigma)
        np.fill_diagonal(unseen, 0)
        scores = held_out_closeness(unseen @ moments.class_sums, y, labels.counts, moments.class_gram)
        held_out = HeldOut.measure(scores, class_offsets(labels, use_priors=False), y, labels)
        return Quality(labels.alignment(moments.class_gram, moments.kernel_norm), held_out)


def _embed(sums: ClassSums, z: np.ndarray, copy: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Training rows after the layer, and their leave-one-out copies, which only drop the self term."""
    kernel_sums = sums.kernel_sums(z)
    unseen = sums.without_self(kernel_sums if copy is z else sums.kernel_sums(copy), copy, z, y)
    norms = sums.norms.astype(z.dtype)
    return kernel_sums / norms, unseen / norms


def _feature_sums(activation: Activation, n_classes: int, z: np.ndarray, y: np.ndarray) -> tuple[np.ndarray]:
    return (activation(z).T @ one_hot(y, n_classes, z.dtype),)
