"""Time and memory against rows, and how close the pass that dominates a large fit comes to matrix multiplication."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from unittest.mock import patch

from threadpoolctl import threadpool_limits

from nikcore.fourier import FourierFeatures
from nikcore.layerwise.layers import Projection
from nikcore.methods import METHODS
from nikcore.rows import Rows

from .measuring import (
    NETWORKS,
    Result,
    fastest,
    in_new_process,
    matmul_gflops,
    noisy_table,
    peak_mb,
    resident_mb,
    timed,
)

SIZES = (100, 1000, 10_000, 100_000, 1_000_000)
_REPLAYED_CHUNKS = 24


@dataclass(frozen=True)
class Fit:
    seconds: float
    layers: int
    memory: float


def _fit(method: str, rows: int) -> Fit:
    network, (x, y) = METHODS[method].build(0), noisy_table(rows)
    network.fit(x[:100], y[:100])
    before = resident_mb()
    seconds = timed(network.fit, x, y)[1]
    return Fit(seconds, len(network.history_), peak_mb() - before)


def scale(share: float, plot: Path | None = None):
    sizes = sorted({max(100, int(rows * share)) for rows in SIZES})
    fits = {method: [in_new_process(_fit, method, rows) for rows in sizes] for method in NETWORKS}
    for method, (*_, smaller, larger) in fits.items():
        # The two fits need not end at the same depth, so they are compared by their mean layer.
        ratio = (larger.seconds / larger.layers) / (smaller.seconds / smaller.layers)
        detail = "; ".join(f"{fit.layers} layers tried in {fit.seconds:.1f} s" for fit in (smaller, larger))
        work = f"`{method}` time for each layer, {sizes[-2]:,} to {sizes[-1]:,} rows"
        yield Result(work, ratio, "×", detail, at_most=12)
        yield Result(f"`{method}` memory above the input, {sizes[-1]:,} rows", larger.memory, " MB", at_most=1000)
    if plot:
        _draw(sizes, fits, plot)


def _draw(sizes: list[int], fits: dict[str, list[Fit]], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6.4, 4), layout="constrained")
    axes = figure.subplots()
    for (method, found), colour, marker in zip(fits.items(), ("#0072B2", "#D55E00", "#009E73"), "os^", strict=True):
        axes.loglog(sizes, [fit.seconds for fit in found], color=colour, marker=marker, label=METHODS[method].title)
    anchor = fits["ws"][-1].seconds / 3
    axes.loglog(
        sizes[-3:], [anchor * rows / sizes[-1] for rows in sizes[-3:]], "--", color="grey", label="Linear slope"
    )
    axes.set(xlabel="Rows (20 columns, 2 classes)", ylabel="Seconds for a whole fit", title="Fit time against rows")
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(path, dpi=110)


def _innermost(function):
    while isinstance(function, partial) and function.args and isinstance(function.args[0], partial):
        function = function.args[0]
    return function


def _transform_flops(transform) -> int:
    if isinstance(transform, FourierFeatures):
        return 2 * transform.frequencies.size
    if isinstance(transform, Projection):
        return _transform_flops(transform.activation) + 2 * transform.weights.size
    return 0


def _flops_per_row(rows: Rows, function, sums) -> int:
    """Those of matrix products alone, with a symmetric product counted at half. Sines count for nothing."""
    flops = sum(map(_transform_flops, rows.transforms))
    if function.func.__name__ == "_moment_sums":
        return flops + sums[1].size + 2 * sums[0].size
    if function.func.__name__ == "_block_sums":
        w, features, _ = function.args
        return flops + 2 * (w.size + sums[0][0].size + sums[1].size) + _transform_flops(features)
    # The class sums of Ws, and the packed triangle of the whitened network.
    return flops + 2 * sums[0].size


def _dominant_pass(method: str, rows: int) -> list[Result]:
    calls, plain_sum = defaultdict(list), Rows.sum

    def watched_sum(self, function, *args, **options):
        sums, seconds = timed(partial(plain_sum, self, function, *args, **options))
        some = replace(self, chunks=self.chunks[:_REPLAYED_CHUNKS], chunk_counts=self.chunk_counts[:_REPLAYED_CHUNKS])
        inner = _innermost(function)
        replay = partial(plain_sum, some, function, *args, **options)
        calls[inner.func.__name__].append((seconds, replay, len(some) * _flops_per_row(some, inner, sums)))
        return sums

    with patch.object(Rows, "sum", watched_sum):
        total = timed(METHODS[method].build(0).fit, *noisy_table(rows))[1]
    name, found = max(calls.items(), key=lambda item: sum(call[0] for call in item[1]))
    _, replay, flops = max(found, key=lambda call: call[0])
    seconds = {}
    for threads in (1, 2):
        with threadpool_limits(threads):
            seconds[threads] = fastest(3, replay)
            peak = matmul_gflops()
    rate = flops / seconds[2] / 1e9
    detail = f"{rate:.0f} of {peak:.0f} GFLOP/s; `{name}` is {sum(call[0] for call in found) / total:.0%} of the fit"
    return [
        Result(f"`{method}` dominant pass against matrix multiplication", 100 * rate / peak, "%", detail, 50),
        Result(f"`{method}` dominant pass, two cores against one", seconds[1] / seconds[2], "×", f"{rows:,} rows", 1.6),
    ]


def passes(share: float):
    for method in NETWORKS:
        yield from in_new_process(_dominant_pass, method, int(400_000 * max(share, 0.3)))
