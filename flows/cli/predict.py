"""`nik predict`."""

from pathlib import Path
from typing import TYPE_CHECKING

from .reading import NO_FORMAT_FLAGS, FormatFlags
from .running import WorkspaceFlag
from .terminal import note

if TYPE_CHECKING:
    from ..models.model import Model


def predict(
    model: str,
    data: str,
    /,
    *,
    out: Path | None = None,
    keep: list[str] | None = None,
    coverage: float | None = None,
    quantiles: str | None = None,
    explain: int | None = None,
    workspace: WorkspaceFlag = None,
    reading: FormatFlags = NO_FORMAT_FLAGS,
) -> None:
    """Predict new rows, as CSV: any id columns, the prediction, and each class's probability.

    Parameters
    ----------
    model
        A file that `nik train` wrote, or an MLflow address such as `models:/NAME@champion` or `models:/NAME/3`.
    data
        A file, a folder or a quoted pattern, of tables or of pictures. Columns are matched by name.
    out
        The CSV file to write, instead of printing it.
    keep
        More columns to copy beside the predictions, separated by commas.
    coverage
        Add `lower` and `upper`, or the `plausible` classes, which hold the truth this often, such as 0.9.
    quantiles
        Add these quantiles of a number, such as 0.1,0.5,0.9.
    explain
        Add this many of each row's strongest reasons.
    """
    options = reading.options().model_copy(update={"keep": tuple(keep or ())})

    from ..data.text import counted
    from ..models.prediction import PredictedBlocks
    from ..pipelines.predict.writing import check_out, score_lines, write_predictions
    from .notes import show_warnings
    from .progress import encoding_bar

    if out is not None:
        check_out(out, model, data)
    loaded = open_model(model, workspace)
    blocks = PredictedBlocks(loaded, data, options, coverage, explain, quantiles)
    with encoding_bar():
        write_predictions(loaded, blocks, data, out)
    show_warnings([*blocks.warnings(), *blocks.drift_warnings()])
    for line in score_lines(loaded, blocks):
        note(line)
    if out is not None:
        note(f"Wrote {counted(blocks.rows, 'prediction')} to {out}")


def open_model(source: str, workspace: Path | None) -> "Model":
    """For an address, say which version answers."""
    from ..tracking.model_address import load_model

    model = load_model(source, workspace)
    if model.source:
        note(f"Using {model.source} ({model.address})")
    return model
