"""Ws: the class sums of the previous activation (eq. 5), at a σ that is walked down until H improves."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ...blocks.rows import class_totals, map_blocks, one_hot
from ...blocks.threads import in_batches, single_threaded_blas
from ...fourier import FourierFeatures
from ...kernels import gaussian, squared_distances
from ..bandwidth import best_sigma
from ..chain import ChainRule, LayerInput, Proposal
from ..convergence import MIN_GAIN
from ..layers import Activation, ClassSums, Identity
from ..pairs import Alignment, symmetric_kernel_sums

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
# With fewer rows a candidate's time is mostly Python's, which a second thread only adds to.
_THREADED_ROWS = 4000

Candidate = tuple[ClassSums, Alignment]


@dataclass(frozen=True)
class MeanEmbeddingRule(ChainRule):
    def solve(self, state: LayerInput, step: int) -> Proposal:
        """W = ΦᵀY with unit columns (D × c, eq. 5), where Φ (n × D) is the previous activation and Y (n × c) the
        one-hot labels. Φ's σ is the widest at which the new preactivation ΦW (n × c) raises H by enough."""
        with single_threaded_blas():
            quality: Alignment | None
            if len(state.rows) <= 2 * _WALK_ROWS:
                (sums, quality), tried = self._walk(replace(state, rows=state.rows.cached()), step)
            else:
                some = state.rows.sample(state.rows.affordable(_WALK_ROWS), self.rng(step, 0)).rows()
                (sums, _), tried = self._walk(replace(state, rows=some), step)
                sums, quality = self._feature_sums(state, sums.activation), None
            z = state.sample.x
            kernel_sums = map_blocks(sums.kernel_sums, z)
            copy_sums = kernel_sums if state.held_out is z else map_blocks(sums.kernel_sums, state.held_out)
            z, held_out = _embed(sums, kernel_sums, sums.without_self(copy_sums, state.held_out, state.sample))
        sigma = None if isinstance(sums.activation, Identity) else sums.activation.sigma
        return Proposal(sums, z, held_out, iterations=tried, refused=tried - 1, sigma=sigma, quality=quality)

    def _walk(self, state: LayerInput, step: int) -> tuple[Candidate, int]:
        """The chosen class sums, and how many σ were tried."""
        z, copy = _pair_rows(state)
        before = state.quality or state.pairs.quality(z, copy)
        if state.activated is None:
            widest = self.activation_for(state, state.sample.x, best_sigma(before.histogram), step - 1)
        else:
            widest = state.activated.activation
        evaluate = self._exact_evaluation(state) if self.is_exact(state) else partial(self._with_features, state)
        at_once = 2 if len(state.rows) >= _THREADED_ROWS else 1
        narrower = [replace(widest, sigma=widest.sigma * _SHRINK**power) for power in range(1, _MAX_CANDIDATES)]

        aim = before.H + max(MIN_GAIN, _AIM * (1 - before.H))
        floor = self._floor(before)
        chosen, best, misses, tried = None, before, 0, 0
        for sums, quality in in_batches(evaluate, [widest, *narrower], at_once):
            tried += 1
            if chosen is None or _is_better(quality, best, floor, aim):
                chosen, best, misses = sums, quality, 0
                floor = max(floor, self._floor(quality))
            else:
                misses += 1
            if self._has_arrived(best, misses, floor, aim):
                break
        assert chosen is not None
        is_first = state.activated is None
        if floor and isinstance(chosen.activation, FourierFeatures) and (is_first or before.H < best.H):
            draw = partial(FourierFeatures.draw, z.shape[1], self.width, chosen.activation.sigma)
            redrawn = in_batches(evaluate, [draw(self.rng(step, 2 + number)) for number in range(_REDRAWS)], at_once)
            chosen, best = max([(chosen, best), *redrawn], key=lambda each: each[1].H + each[1].accuracy)
            tried += _REDRAWS
        if is_first and best.accuracy < floor:
            # Every σ lost accuracy, so try the class sums of the input's own columns, as in the paper's first layer.
            sums, quality = self._with_features(state, Identity())
            return (sums, quality) if quality.accuracy > best.accuracy else (chosen, best), tried + 1
        return (chosen, best), tried

    def _has_arrived(self, best: Alignment, misses: int, floor: float, aim: float) -> bool:
        if floor:
            return misses == _PATIENCE or (misses > 0 and aim < best.H and best.accuracy >= floor)
        # Labels that cannot be predicted can only be memorised, and a half-hearted σ would misplace rows for good.
        return aim < best.H and (not self.guard or misses >= _PATIENCE or self.stopping.threshold < best.H)

    def _floor(self, quality: Alignment) -> float:
        return quality.held_out.floor(self.allowed_errors) if self.guard else 0.0

    def _exact_evaluation(self, state: LayerInput) -> Callable[[Activation], Candidate]:
        """The distances do not depend on σ, so they are found once for all candidates."""
        z, positions = state.sample.x, state.pairs.positions
        members = one_hot(state.sample.y, self.labels.n_classes, z.dtype, state.sample.w)
        distances = squared_distances(z, z, z.dtype)
        copy_distances = squared_distances(state.held_out[positions], z, z.dtype)

        def evaluate(activation: Activation) -> Candidate:
            kernel_sums = symmetric_kernel_sums(distances, activation.sigma, members)
            sums = ClassSums(activation, members, members.T @ kernel_sums.astype(np.float64))
            return _evaluated(state, sums, kernel_sums[positions], gaussian(copy_distances, activation.sigma) @ members)

        return evaluate

    def _with_features(self, state: LayerInput, activation: Activation | Identity) -> Candidate:
        if state.activated is not None and activation is state.activated.activation:
            sums = state.activated.class_sums
        else:
            sums = self._feature_sums(state, activation)
        return _evaluated(state, sums, *map(sums.kernel_sums, _pair_rows(state)))

    def _feature_sums(self, state: LayerInput, activation: Activation | Identity) -> ClassSums:
        block_totals = activation.class_totals if isinstance(activation, FourierFeatures) else class_totals
        (totals,) = state.rows.sum(partial(block_totals, self.labels.n_classes))
        return ClassSums(activation, totals, totals.T @ totals)


def _pair_rows(state: LayerInput) -> tuple[np.ndarray, np.ndarray]:
    return state.sample.x[state.pairs.positions], state.held_out[state.pairs.positions]


def _evaluated(state: LayerInput, sums: ClassSums, kernel_sums: np.ndarray, copy_sums: np.ndarray) -> Candidate:
    positions = state.pairs.positions
    unseen = sums.without_self(copy_sums, state.held_out[positions], state.sample.take(positions))
    return sums, state.pairs.quality(*_embed(sums, kernel_sums, unseen))


def _is_better(quality: Alignment, best: Alignment, floor: float, aim: float) -> bool:
    if best.accuracy < floor:
        return quality.accuracy > best.accuracy
    # Once H has risen enough, a narrower σ has to earn its place with accuracy too.
    if floor and aim < best.H and quality.accuracy <= best.accuracy:
        return False
    return quality.H > best.H and quality.accuracy >= floor


def _embed(sums: ClassSums, kernel_sums: np.ndarray, unseen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    norms = sums.norms.astype(kernel_sums.dtype)
    return kernel_sums / norms, unseen / norms
