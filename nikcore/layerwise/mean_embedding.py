"""Ws: the class sums of the previous activation (eq. 5), at a σ that is walked down until H improves."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..fourier import FourierFeatures
from ..kernels import KernelColumns, gaussian, squared_distances
from ..metrics import kernel_moments
from ..rows import class_totals, one_hot
from ..threads import single_threaded_blas
from .bandwidth import best_sigma, coarse_sigma
from .chain import ChainRule, Proposal, Signal
from .convergence import MIN_GAIN, HeldOut
from .layers import Activation, ClassSums, Identity
from .readout import class_offsets, held_out_closeness

_SHRINK = 0.75
_MAX_CANDIDATES = 20
# The walk aims to close this share of the gap between H and 1, so that a few layers do the work of many.
_AIM = 0.15
# With accuracy to protect, the walk ends after this many candidates in a row that were no better.
_PATIENCE = 2
# At a narrow σ one draw of random features can be much worse than another, so the chosen σ gets a few more.
_REDRAWS = 3
# Past this many rows, more of them no longer change which σ wins. Only the winner is summed over all rows.
_WALK_ROWS = 2**15
_TRIANGLE_ROWS = 96


@dataclass(frozen=True)
class Quality:
    """A preactivation at its own best σ, judged on the probe's rows with the exact kernel."""

    H: float
    held_out: HeldOut

    @property
    def accuracy(self) -> float:
        return self.held_out.accuracy


@dataclass(frozen=True)
class MeanEmbeddingRule(ChainRule):
    def solve(self, state: Signal, step: int) -> Proposal:
        with single_threaded_blas():
            if len(state.rows) <= 2 * _WALK_ROWS:
                sums, tried = self._walk(state, step)
            else:
                some = state.rows.sample(_WALK_ROWS, self.rng(step, 0)).rows()
                sums, tried = self._walk(replace(state, rows=some), step)
                sums = self._feature_sums(state, sums.activation, len(sums.sums))
            z, y = state.sample.x, state.sample.y
            kernel_sums = sums.kernel_sums(z)
            copy_sums = kernel_sums if state.held_out is z else sums.kernel_sums(state.held_out)
            z, held_out = _embed(sums, kernel_sums, sums.without_self(copy_sums, state.held_out, z, y))
        sigma = None if isinstance(sums.activation, Identity) else sums.activation.sigma
        return Proposal(sums, z, held_out, iterations=tried, refused=tried - 1, sigma=sigma)

    def _walk(self, signal: Signal, step: int) -> tuple[ClassSums, int]:
        """The chosen class sums, and how many σ were tried."""
        z, copy, y = (part[signal.probe] for part in (signal.sample.x, signal.held_out, signal.sample.y))
        before = self._quality(signal, z, copy)
        aim = before.H + max(MIN_GAIN, _AIM * (1 - before.H))
        floor = self._floor(before)
        chosen, best, misses = None, before, 0
        for tried, (sums, kernel_sums, copy_sums) in enumerate(self._candidates(signal, step), start=1):  # noqa: B007
            quality = self._quality(signal, *_embed(sums, kernel_sums, sums.without_self(copy_sums, copy, z, y)))
            if chosen is None or _is_better(quality, best, floor, aim):
                chosen, best, misses = sums, quality, 0
                floor = max(floor, self._floor(quality))
            else:
                misses += 1
            if self._has_arrived(best, misses, floor, aim):
                break
        assert chosen is not None
        is_first = signal.activated is None
        if floor and isinstance(chosen.activation, FourierFeatures) and (is_first or before.H < best.H):
            sigma = chosen.activation.sigma
            for draw in range(_REDRAWS):
                redrawn = FourierFeatures.draw(z.shape[1], self.width, sigma, self.rng(step, 2 + draw))
                sums, quality = self._with_features(signal, redrawn, redrawn.width)
                if quality.H + quality.accuracy > best.H + best.accuracy:
                    chosen, best = sums, quality
            tried += _REDRAWS
        if is_first and best.accuracy < floor:
            # Every σ lost accuracy, so try the class sums of the input's own columns, as in the paper's first layer.
            sums, quality = self._with_features(signal, Identity(), z.shape[1])
            return sums if quality.accuracy > best.accuracy else chosen, tried + 1
        return chosen, tried

    def _with_features(
        self, signal: Signal, activation: Activation | Identity, width: int
    ) -> tuple[ClassSums, Quality]:
        z, copy, y = (part[signal.probe] for part in (signal.sample.x, signal.held_out, signal.sample.y))
        sums = self._feature_sums(signal, activation, width)
        unseen = sums.without_self(sums.kernel_sums(copy), copy, z, y)
        return sums, self._quality(signal, *_embed(sums, sums.kernel_sums(z), unseen))

    def _has_arrived(self, best: Quality, misses: int, floor: float, aim: float) -> bool:
        if floor:
            return misses == _PATIENCE or (misses > 0 and aim < best.H and best.accuracy >= floor)
        # Labels that cannot be predicted can only be memorised, and a half-hearted σ would misplace rows for good.
        return aim < best.H and (not self.guard or misses >= _PATIENCE or self.stopping.threshold < best.H)

    def _floor(self, quality: Quality) -> float:
        return quality.held_out.floor(self.allowed_errors) if self.guard else 0.0

    def _candidates(self, signal: Signal, step: int) -> Iterator[tuple[ClassSums, np.ndarray, np.ndarray]]:
        """From the best σ downwards: the class sums of all rows, and the kernel sums of the probe and of its copy."""
        z, probe, n_classes = signal.sample.x, signal.probe, self.labels.n_classes
        if signal.activated is None:
            widest = self.activation_for(z, best_sigma(self.histogram(signal, z)), step - 1)
        else:
            widest = signal.activated.activation
        activations = (replace(widest, sigma=widest.sigma * _SHRINK**power) for power in range(_MAX_CANDIDATES))
        if isinstance(widest, KernelColumns):
            members = one_hot(signal.sample.y, n_classes, z.dtype)
            distances = squared_distances(z, z, z.dtype)
            copy_distances = squared_distances(signal.held_out[probe], z, z.dtype)
            for activation in activations:
                kernel_sums = _symmetric_kernel_sums(distances, activation.sigma, members)
                sums = ClassSums(activation, members, members.T @ kernel_sums.astype(np.float64))
                yield sums, kernel_sums[probe], gaussian(copy_distances, activation.sigma) @ members
            return
        for activation in activations:
            if signal.activated is not None and activation.sigma == widest.sigma:
                sums = signal.activated.class_sums
            else:
                sums = self._feature_sums(signal, activation, widest.width)
            yield sums, sums.kernel_sums(z[probe]), sums.kernel_sums(signal.held_out[probe])

    def _feature_sums(self, signal: Signal, activation: Activation | Identity, width: int) -> ClassSums:
        (totals,) = signal.rows.map(activation, width).sum(partial(class_totals, self.labels.n_classes))
        return ClassSums(activation, totals, totals.T @ totals)

    def _quality(self, signal: Signal, z: np.ndarray, copy: np.ndarray) -> Quality:
        y, labels = signal.sample.y[signal.probe], signal.probe_labels
        distances = squared_distances(z, z, np.float32)
        sigma = coarse_sigma(self.histogram_of(signal, distances))
        moments = kernel_moments(gaussian(distances, sigma), y, labels)
        unseen = KernelColumns(z, sigma)(copy)
        np.fill_diagonal(unseen, 0)
        scores = held_out_closeness(unseen @ moments.class_sums, y, labels.counts, moments.class_gram)
        held_out = HeldOut.measure(scores, class_offsets(labels, use_priors=False), y, labels)
        return Quality(labels.alignment(moments.class_gram, moments.kernel_norm), held_out)


def _is_better(quality: Quality, best: Quality, floor: float, aim: float) -> bool:
    if best.accuracy < floor:
        return quality.accuracy > best.accuracy
    # Once H has risen enough, a narrower σ has to earn its place with accuracy too.
    if floor and aim < best.H and quality.accuracy <= best.accuracy:
        return False
    return quality.H > best.H and quality.accuracy >= floor


def _embed(sums: ClassSums, kernel_sums: np.ndarray, unseen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    norms = sums.norms.astype(kernel_sums.dtype)
    return kernel_sums / norms, unseen / norms


def _symmetric_kernel_sums(distances: np.ndarray, sigma: float, members: np.ndarray) -> np.ndarray:
    """KY from the upper triangle of K, a few rows at a time so that they never leave the cache."""
    sums = np.zeros_like(members)
    for at in range(0, len(members), _TRIANGLE_ROWS):
        end = at + _TRIANGLE_ROWS
        block = gaussian(distances[at:end, at:], sigma)
        sums[at:end] += block @ members[at:]
        sums[end:] += block[:, _TRIANGLE_ROWS:].T @ members[at:end]
    return sums
