"""Writing predictions as CSV. It needs neither Prefect nor MLflow, so that a plain `nik predict` stays quick."""

import io
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path
from typing import IO

from ...data.formats.several import is_pattern
from ...data.table import NoRowsError
from ...data.text import counted
from ...errors import InputError, WorkError
from ...evaluation.metrics import default_metric
from ...models.labels import needs_known_labels
from ...models.prediction import PredictedBlocks
from ...models.predictor import PREDICTION, Predictor
from ...reports.wording import capital, figure
from ...system.files import atomic_write, check_output, write_rows

_OTHER_FORMATS = (".xlsx", ".xls", ".ods", ".parquet", ".json", ".tsv", ".gz", ".zip", ".arff")


@dataclass(frozen=True)
class Written:
    rows: int
    shares: dict[str, float]
    """Of the rows, by predicted class. Empty for a number."""
    mean: float | None
    """Of the predicted numbers."""


def check_out(out: Path, model: str, data: str) -> None:
    """Refuse an output that cannot be written, would replace an input, or would be taken for one next time."""
    source = Path(data).expanduser()
    check_output(out, Path(model).expanduser(), source)
    if out.suffix.lower() in _OTHER_FORMATS:
        raise InputError(f"Predictions are written as CSV, which {out} would not be taken for. End --out in .csv.")
    if _would_be_read(out.resolve(), source):
        raise InputError(f"{out} would be read as part of {data} next time. Write it to another folder.")


def _would_be_read(target: Path, source: Path) -> bool:
    if is_pattern(source):
        pattern = str(source.resolve())
        return fnmatch(str(target), pattern.replace("**/", "*")) if "**/" in pattern else target.match(pattern)
    return source.resolve() in target.parents


def write_predictions(model: Predictor, blocks: PredictedBlocks, data: str, out: Path | None) -> Written:
    """To stdout, or to a file that appears only once it is whole."""
    counts, total = Counter[str](), 0.0
    with _output(out) as stream:
        for number, block in enumerate(blocks):
            write_rows(block, stream, header=number == 0)
            if model.target.is_number:
                total += block[PREDICTION].sum()
            else:
                counts.update(block[PREDICTION].value_counts().to_dict())
        if not blocks.rows:
            raise NoRowsError(f"{data} has no rows of data. Check the export that made it.")
    shares = {name: counts[name] / blocks.rows for name in model.target.classes}
    return Written(blocks.rows, shares, total / blocks.rows if model.target.is_number else None)


def score_lines(model: Predictor, blocks: PredictedBlocks) -> list[str]:
    """The model's own metric and the task's usual one, and any coverage, on the rows that have a label."""
    labels = blocks.labels
    shown = figure if model.target.is_number else "{:.4f}".format
    scores, unknown = labels.score(), labels.unknown_rows
    known = f"{counted(labels.rows - unknown, 'row')} with a known label"
    every = f"{counted(labels.rows, 'labelled row')}, with {counted(unknown, 'unknown label')} counted as wrong"
    return [
        f"{capital(metric.title)} on the {known if needs_known_labels(metric) or not unknown else every}: "
        + (shown(value) if (value := scores[metric.key]) == scores[metric.key] else "not defined on these rows")
        for metric in dict.fromkeys((model.goal.metric, default_metric(model.target.task)))
        if metric.key in scores
    ] + ([blocks.reached.sentence] if blocks.reached and blocks.reached.rows else [])


@contextmanager
def _output(path: Path | None) -> Iterator[IO[str]]:
    if path is None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")
        yield sys.stdout
        sys.stdout.flush()
        return
    try:
        with atomic_write(path) as temporary, temporary.open("w", encoding="utf-8", newline="") as stream:
            yield stream
    except OSError as error:
        raise WorkError(f"Cannot write {path}: {error.strerror or error}. Check that its disk has room.") from error
