"""Time and memory against rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from nikcore import WhitenedRegressor
from nikcore.methods import METHODS

from .measuring import NETWORKS, Result, in_new_process, noisy_table, peak_mb, resident_mb, timed

SIZES = (100, 1000, 10_000, 100_000, 1_000_000)
MANY_THREADS = 16
REGRESSOR = "WhitenedRegressor"


@dataclass(frozen=True)
class Fit:
    seconds: float
    memory: float
    layers: dict[str, float]
    """The seconds of each layer that was tried. The whitened network's go by kind, since their order can differ."""


def _fit(method: str, rows: int, threads: int | None = None) -> Fit:
    x, y = noisy_table(rows)
    if method == REGRESSOR:
        network, y = WhitenedRegressor(random_state=0), np.exp(np.sin(2 * x[:, 0]) * x[:, 1] / 2 + x[:, 2] / 2 + y / 10)
    else:
        network = METHODS[method].build(0)
    network.fit(x[:100], y[:100])
    before = resident_mb()
    with threadpool_limits(threads, user_api="blas"):
        seconds = timed(network.fit, x, y)[1]
    kinds = [str(getattr(report, "kind", "layer")) for report in network.history_]
    names = [f"{kind} {kinds[:at].count(kind) + 1}" for at, kind in enumerate(kinds)]
    layers = {name: report.seconds for name, report in zip(names, network.history_, strict=True)}
    return Fit(seconds, peak_mb() - before, layers)


def scale(share: float, plot: Path | None = None) -> Iterator[Result]:
    sizes = sorted({max(100, int(rows * share)) for rows in SIZES})
    fits = {method: [in_new_process(_fit, method, rows) for rows in sizes] for method in NETWORKS}
    numbers = {REGRESSOR: [in_new_process(_fit, REGRESSOR, rows) for rows in sizes[-2:]]}
    for method, (*_, smaller, larger) in (fits | numbers).items():
        growth = {
            name: larger.layers[name] / seconds for name, seconds in smaller.layers.items() if name in larger.layers
        }
        worst = max(growth, key=growth.__getitem__)
        whole = " and ".join(f"{fit.seconds:.1f} s" for fit in (smaller, larger))
        work = f"`{method}` time of the layer that grows most, {sizes[-2]:,} to {sizes[-1]:,} rows"
        yield Result(work, growth[worst], "×", f"{worst}; whole fits {whole}", at_most=12)
        yield Result(f"`{method}` memory above the input, {sizes[-1]:,} rows", larger.memory, " MB", at_most=1000)
    crowded = in_new_process(_fit, "whitened", sizes[-2], MANY_THREADS)
    yield Result(
        f"`whitened` memory on {MANY_THREADS} threads, {sizes[-2]:,} rows", crowded.memory, " MB", at_most=1000
    )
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
