"""How close the pass over the rows that dominates a large fit comes to matrix multiplication."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any
from unittest.mock import patch

import numpy as np
from threadpoolctl import threadpool_limits

from nikcore.blocks.rows import Rows, Sums
from nikcore.fourier import FourierFeatures
from nikcore.layerwise.layers import Projection
from nikcore.methods import METHODS

from .measuring import NETWORKS, Result, in_new_process, matmul_gflops, noisy_table, timed

_REPLAY_SECONDS = 1.0
_ROUNDS = 7
# After a product, OpenBLAS's own threads spin for a moment, and would take a core from the pass.
_SETTLING_SECONDS = 0.3


@dataclass(frozen=True)
class Pass:
    seconds: float
    rows: Rows
    """The first chunks, for replaying it."""
    name: str
    function: Any
    sums: Sums
    replay: Callable[[], Sums]


def passes(share: float) -> Iterator[Result]:
    for method in NETWORKS:
        yield from in_new_process(_dominant_pass, method, int(400_000 * max(share, 0.3)))


def _dominant_pass(method: str, rows: int) -> list[Result]:
    calls, total = _watched_fit(method, rows)
    name, found = max(calls.items(), key=lambda item: sum(call.seconds for call in item[1]))
    longest = max(found, key=lambda call: call.seconds)
    flops = len(longest.rows) * _flops_per_row(longest)
    rates, peaks = np.empty((2, 2, _ROUNDS))
    # The machine's speed drifts, so the pass and the product take turns, and each ratio is the median over the turns.
    for turn, threads in product(range(_ROUNDS), (1, 2)):
        with threadpool_limits(threads):
            time.sleep(_SETTLING_SECONDS)
            rates[threads - 1, turn] = flops / timed(longest.replay)[1] / 1e9
            peaks[threads - 1, turn] = matmul_gflops(repeats=1)
    shares = 100 * rates[1] / peaks[1]
    speed = (
        f"{shares.min():.0f}% to {shares.max():.0f}%, of about {np.median(peaks[1]):.0f} GFLOP/s; "
        f"`{name}` is {sum(call.seconds for call in found) / total:.0%} of a fit on {rows:,} rows"
    )
    gain, their_gain = (float(np.median(two / one)) for one, two in (rates, peaks))
    cores = f"matrix multiplication itself {their_gain:.2f}×"
    return [
        Result(f"`{method}` dominant pass against matrix multiplication", float(np.median(shares)), "%", speed, 50),
        Result(f"`{method}` dominant pass, two cores against one", gain, "×", cores, 1.6),
    ]


def _watched_fit(method: str, rows: int) -> tuple[dict[str, list[Pass]], float]:
    """The passes of a fit by the name of their block function, and the seconds of the whole fit."""
    calls, plain_sum = defaultdict(list), Rows.sum

    def watched_sum(self: Rows, function: Any, *options: Any, **named: Any) -> Sums:
        sums, seconds = timed(partial(plain_sum, self, function, *options, **named))
        kept = max(8, 2 * round(len(self.chunks) * _REPLAY_SECONDS / seconds / 2))
        some = replace(self, chunks=self.chunks[:kept], chunk_counts=self.chunk_counts[:kept])
        inner = function
        while isinstance(inner, partial) and inner.args and isinstance(inner.args[0], partial):
            inner = inner.args[0]
        name = inner.func.__name__ if isinstance(inner, partial) else type(inner).__name__
        calls[name].append(
            Pass(seconds, some, name, inner, sums, partial(plain_sum, some, function, *options, **named))
        )
        return sums

    with patch.object(Rows, "sum", watched_sum):
        return calls, timed(METHODS[method].build(0).fit, *noisy_table(rows))[1]


def _transform_flops(transform: Any) -> int:
    if isinstance(transform, FourierFeatures):
        return 2 * transform.frequencies.size
    if isinstance(transform, Projection):
        return _transform_flops(transform.activation) + 2 * transform.weights.size
    return 0


def _flops_per_row(found: Pass) -> int:
    """Those of matrix products alone, with a symmetric product counted at half. Sines count for nothing."""
    flops, first = sum(map(_transform_flops, found.rows.transforms)), found.sums[0]
    match found.name, getattr(found.function, "args", ()):
        case "_wave_products", (features, _):
            return flops + _transform_flops(features) + first.size
        case "_block_sums", (w, features, _):
            return flops + _transform_flops(features) + 2 * (w.size + first[0].size) + found.sums[1].size
        case "_BlockGram", _:
            whitening, centres = found.function.features.whitening, found.function.features.activation.centres
            return flops + 2 * centres.size + whitening.size + first.size
        case "class_totals", _:
            return flops + _transform_flops(getattr(found.function.func, "__self__", None)) + 2 * first.size
        case name, _:
            raise NotImplementedError(f"`{name}` now dominates the fit: count its products here.")
