"""`nik predict`."""

import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from ..errors import InputError, WorkError
from ..system.files import atomic_write, check_output, write_rows
from .reading import NO_FORMAT_FLAGS, FormatFlags
from .terminal import note

_OTHER_FORMATS = (".xlsx", ".xls", ".ods", ".parquet", ".json", ".tsv", ".gz", ".zip", ".arff")


def predict(
    model: Path,
    data: str,
    /,
    *,
    out: Path | None = None,
    keep: list[str] | None = None,
    reading: FormatFlags = NO_FORMAT_FLAGS,
) -> None:
    """Label new rows with a model file, as CSV: any id columns, the prediction, and each class's probability.

    Parameters
    ----------
    model
        A file that `nik train` wrote.
    data
        A table in any format that `nik inspect` reads. Columns are matched by name.
    out
        The CSV file to write, instead of printing it.
    keep
        More columns to copy beside the predictions, separated by commas.
    """
    if out is not None:
        check_output(out, model, Path(data).expanduser())
        if out.suffix.lower() in _OTHER_FORMATS:
            raise InputError(f"Predictions are written as CSV, which {out} would not be taken for. End --out in .csv.")
    options = reading.options().model_copy(update={"keep": tuple(keep or ())})

    from ..data.text import counted
    from ..models.file import load_model
    from ..models.prediction import Predictions

    predictions = Predictions(load_model(model), data, options)
    with _output(out) as stream:
        for number, block in enumerate(predictions):
            write_rows(block, stream, header=number == 0)
        if not predictions.rows:
            raise InputError(f"{data} has no rows of data. Check the export that made it.")
    for warning in predictions.warnings():
        note(f"Warning: {warning}")
    if predictions.labelled:
        share = predictions.correct / predictions.labelled
        note(f"Accuracy on the {counted(predictions.labelled, 'row')} with a known label: {share:.4f}")
    if out is not None:
        note(f"Wrote {counted(predictions.rows, 'prediction')} to {out}")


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
