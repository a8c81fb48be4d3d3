"""The wait for the verdict of `nik compare wine` in an existing workspace, beside that of another version of nik.

python -m benchmarks.command 7134276     # a git revision, or the folder of a checkout

Both versions are laid out and compiled as an install would, use this environment's libraries, and take turns.
"""

import argparse
import compileall
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from .orchestration import on_its_own

CHECKOUT = Path(__file__).parents[1]
FRESH, REUSED, BESIDE_UI = "--fresh", "every fold reused", "--fresh, while nik ui runs"


class Version:
    """One version of nik, with a workspace of its own."""

    def __init__(self, source: Path, folder: Path) -> None:
        site = folder / "site"
        for name, installed_as in (("nikcore", "nikcore"), ("flows", "nikflows"), ("conf", "nikflows/conf")):
            shutil.copytree(source / name, site / installed_as, ignore=shutil.ignore_patterns("__pycache__"))
        for compiled in (CHECKOUT / "nikcore").glob("*.so"):
            if not (site / "nikcore" / compiled.name).exists():
                shutil.copy(compiled, site / "nikcore")
        compileall.compile_dir(site, quiet=1)
        self._command = [sys.executable, "-P", "-c", "from nikflows.cli.app import main; main()"]
        self._env = on_its_own(str(folder / "mlruns")) | {"PYTHONPATH": str(site), "PYTHONUNBUFFERED": "1"}
        self._env.pop("PYTHONDONTWRITEBYTECODE", None)

    def compare(self, *, fresh: bool) -> tuple[float, float]:
        """Seconds until the verdict, and of the processors for the whole command and the server that it starts."""
        words = [*self._command, "compare", "wine", *["--fresh"] * fresh]
        start, used = time.perf_counter(), _processor_seconds()
        with subprocess.Popen(words, env=self._env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as run:
            lines = [(line, time.perf_counter() - start) for line in run.stdout or ()]
        output = "".join(line for line, _ in lines)
        if run.returncode or ("taken from the workspace" in output) == fresh:
            raise RuntimeError(f"The command failed, or did other work than is to be timed.\n{output}")
        return next(seconds for line, seconds in lines if line.startswith("Verdict:")), _processor_seconds() - used

    @contextmanager
    def ui(self) -> Iterator[None]:
        words = [*self._command, "ui", "--no-browser"]
        with subprocess.Popen(words, env=self._env, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
            try:
                if not (process.stdout and process.stdout.readline()):
                    raise RuntimeError("nik ui did not start.")
                yield
            finally:
                process.send_signal(signal.SIGTERM)


def measure(versions: list[Version], repeats: int) -> dict[tuple[str, Version], list[tuple[float, float]]]:
    times = defaultdict(list)
    for version in versions:
        version.compare(fresh=True)  # makes the workspace
    for _ in range(repeats):
        for version in versions:
            times[FRESH, version].append(version.compare(fresh=True))
            times[REUSED, version].append(version.compare(fresh=False))
            with version.ui():
                times[BESIDE_UI, version].append(version.compare(fresh=True))
    return times


def _processor_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _source_of(other: str, folder: Path) -> Path:
    if Path(other).is_dir():
        return Path(other)
    subprocess.run(["git", "archive", "--output", folder / "source.zip", other], cwd=CHECKOUT, check=True)
    shutil.unpack_archive(folder / "source.zip", folder / "source")
    return folder / "source"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("other", help="a git revision, or the folder of a checkout")
    parser.add_argument("--repeats", type=int, default=1, help="the figures are medians of this many runs")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        other = Version(_source_of(arguments.other, folder), folder / "other")
        this = Version(CHECKOUT, folder / "this")
        times = measure([other, this], arguments.repeats)
    medians = {key: [median(column) for column in zip(*runs, strict=True)] for key, runs in times.items()}
    print(f"| `nik compare wine` | {arguments.other} | This checkout | Ratio | Ratio to its `--fresh` |")
    print("|---|---|---|---|---|")
    for case in (FRESH, BESIDE_UI, REUSED):
        cells = ["{:.1f} s ({:.1f} CPU s)".format(*medians[case, version]) for version in (other, this)]
        cells += [f"{medians[case, this][0] / medians[base, other][0]:.2f}" for base in (case, FRESH)]
        print(f"| {case} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
