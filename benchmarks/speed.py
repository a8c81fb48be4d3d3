"""Speed and memory, as ratios to baselines that are measured in the same run. Run it on an idle machine.

python -m benchmarks.speed [CASE ...] [--quick] [--plot FILE]
"""

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from . import baselines, cluster, orchestration, passes, scaling
from .measuring import Result, machine


def pipeline(share: float) -> Iterator[Result]:
    yield Result("A Prefect task, with its history stored", orchestration.milliseconds_per_task(), " ms", at_most=40)
    yield Result("`nik --help`", orchestration.help_seconds(), " s", at_most=0.5)
    least, median, most = orchestration.demo_seconds()
    detail = f"median of three new workspaces, {least:.0f} s to {most:.0f} s"
    yield Result("`make demo`, once installed", median, " s", detail, at_most=60)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", help="dense, small, scale, passes, svc, dask or pipeline; all by default")
    parser.add_argument("--quick", action="store_true", help="a tenth of the rows; the targets are for the full size")
    parser.add_argument("--plot", type=Path, help="save the plot of time against rows here")
    arguments = parser.parse_args()
    cases: dict[str, Callable[[float], Iterator[Result]]] = {
        "dense": baselines.dense,
        "small": baselines.small,
        "scale": partial(scaling.scale, plot=arguments.plot),
        "passes": passes.passes,
        "svc": baselines.svc,
        "dask": cluster.dask,
        "pipeline": pipeline,
    }
    if unknown := set(arguments.cases) - set(cases):
        parser.error(f"unknown cases {sorted(unknown)}: choose from {list(cases)}")
    print(f"{machine()}.\n\n| Work | Measured | Target | Verdict | Detail |\n|---|---|---|---|---|", flush=True)
    for name in arguments.cases or cases:
        for result in cases[name](0.1 if arguments.quick else 1.0):
            print(result.row(), flush=True)


if __name__ == "__main__":
    main()
