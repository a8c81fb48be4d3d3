"""`nik report`."""

from pathlib import Path

from ..errors import InputError, WorkError
from ..system.files import atomic_write, check_output
from .predict import open_model
from .reading import NO_FORMAT_FLAGS, FormatFlags
from .running import WorkspaceFlag
from .terminal import note, print_json, printable


def report(
    model: str,
    data: str,
    /,
    *,
    out: Path | None = None,
    coverage: float | None = None,
    json: bool = False,
    workspace: WorkspaceFlag = None,
    reading: FormatFlags = NO_FORMAT_FLAGS,
) -> None:
    """Write one page on a model and a table: metrics, calibration and lift, weak segments, importances and drift.

    Parameters
    ----------
    model
        A file that `nik train` wrote, or `models:/NAME@ALIAS`, `models:/NAME/3` or `runs:/ID/model`.
    data
        A file, a folder or a quoted pattern. Metrics need the label column, and the rest does not.
    out
        The page to write (report.html, or none with --json).
    coverage
        The coverage of the intervals or plausible classes to check against the labels (0.9).
    json
        Print the figures as JSON.
    """
    out = out or (None if json else Path("report.html"))
    if out is not None:
        check_output(out, Path(model).expanduser(), Path(data).expanduser())
        if out.suffix.lower() not in (".html", ".htm"):
            raise InputError(f"The report is a page, which {out} would not open as. End --out in .html, or use --json.")
    options = reading.options()

    from ..monitoring.assessment import assess
    from ..monitoring.page import headline, leans_on, report_page
    from .notes import show_warnings
    from .progress import encoding_bar

    with encoding_bar():
        found = assess(open_model(model, workspace), data, options, coverage)
    show_warnings(found.warnings)
    if out is not None:
        page = report_page(found, Path(model).name, Path(data).name or data)
        try:
            with atomic_write(out) as temporary:
                temporary.write_text(page, encoding="utf-8", errors="replace")
        except OSError as error:
            raise WorkError(f"Cannot write {out}: {error.strerror or error}. Check that its disk has room.") from error
        note(f"Wrote the report to {out}")
    if json:
        print_json(found.to_json())
    else:
        reached = [f"{found.reached.sentence}."] if found.reached else []
        print(printable("\n".join([*headline(found), *leans_on(found), *reached])))
