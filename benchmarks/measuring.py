"""What the speed benchmarks share: their data, their clocks, and the form of a result."""

import multiprocessing
import resource
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import psutil
from threadpoolctl import threadpool_info

from nikcore import sweeps

NETWORKS = ("ws", "wstar", "whitened")

Value = TypeVar("Value")


@dataclass(frozen=True)
class Result:
    work: str
    value: float
    unit: str
    detail: str = ""
    at_least: float | None = None
    at_most: float | None = None

    def row(self) -> str:
        target = verdict = ""
        if self.at_least is not None:
            target, verdict = f"≥ {self.at_least:g}", "met" if self.value >= self.at_least else "MISSED"
        if self.at_most is not None:
            target, verdict = f"≤ {self.at_most:g}", "met" if self.value <= self.at_most else "MISSED"
        value = f"{self.value:.0f}" if abs(self.value) >= 100 else f"{self.value:.3g}"
        return f"| {self.work} | {value}{self.unit} | {target} | {verdict} | {self.detail} |"


def noisy_table(rows: int, seed: int = 0, columns: int = 20, classes: int = 2) -> tuple[np.ndarray, np.ndarray]:
    """Three Gaussian clusters for each class in ten columns, noise in the rest, and a fifth of the labels redrawn."""
    centres = 0.8 * np.random.default_rng(0).standard_normal((3 * classes, 10))
    rng = np.random.default_rng((1, seed))
    x, clusters = rng.standard_normal((rows, columns)), rng.integers(0, len(centres), rows)
    for column, positions in enumerate(centres.T):
        x[:, column] = (x[:, column] + positions[clusters] - positions.mean()) / np.sqrt(1 + positions.var())
    return x, np.where(rng.random(rows) < 0.2, rng.integers(0, classes, rows), clusters % classes)


def timed(
    function: Callable[..., Value], *args: Any, clock: Callable[[], float] = time.perf_counter
) -> tuple[Value, float]:
    start = clock()
    return function(*args), clock() - start


def fastest(repeats: int, function: Callable[..., Any], *args: Any) -> float:
    return min(timed(function, *args)[1] for _ in range(repeats))


def in_new_process(function: Callable[..., Value], *args: Any) -> Value:
    """A process of its own gives the work a peak memory of its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *args).result()


def resident_mb() -> float:
    return psutil.Process().memory_info().rss / 1e6


def peak_mb() -> float:
    # On Linux, getrusage would report the parent's peak if that was higher.
    if (status := Path("/proc/self/status")).exists():
        return int(status.read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def matmul_gflops(repeats: int = 5, size: int = 3000) -> float:
    a, b = np.random.default_rng(0).random((2, size, size), dtype=np.float32)
    return 2 * size**3 / fastest(repeats, np.matmul, a, b) / 1e9


def machine() -> str:
    # NumPy and SciPy may each bring a BLAS, and the passes use NumPy's.
    libraries = (library for library in threadpool_info() if library["user_api"] == "blas")
    blas = max(libraries, key=lambda library: "numpy" in library["filepath"])
    return (
        f"{psutil.cpu_count()} cores, {blas['internal_api']} {blas['version']} with the {blas.get('architecture')} "
        f"kernel on {blas['num_threads']} threads, float32 matrix multiplication at {matmul_gflops():.0f} GFLOP/s, "
        f"sines {'compiled' if sweeps.compiled else 'by NumPy'}"
    )
