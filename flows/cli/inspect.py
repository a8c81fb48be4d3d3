"""`nik inspect`."""

from typing import Any

from .reading import NO_READ_FLAGS, ReadFlags
from .terminal import console, print_json

_MOST_LINES = 60


def inspect(data: str, /, *, folds: int = 10, json: bool = False, reading: ReadFlags = NO_READ_FLAGS) -> None:
    """Show how a table is read: its format, columns, classes and anything suspicious.

    Parameters
    ----------
    data
        A CSV, TSV, Excel, Parquet, ARFF or .npz file, a folder or a pattern of them, a folder of pictures with one
        folder for each class, or a named set such as wine.
    folds
        Warn of classes with fewer rows than this.
    json
        Print one JSON object, which lists every column.
    """
    from ..data.dataset import load_dataset
    from ..data.description import describe
    from ..evaluation.splitters import fold_warnings
    from .notes import show_warnings

    dataset = load_dataset(data, reading.options(), to_fit=False)
    warnings = dataset.warnings + dataset.split_notes + fold_warnings(dataset, folds)
    description = describe(dataset) | {"warnings": warnings}
    if json:
        print_json(description)
    else:
        _show(dataset.name, description)
    show_warnings(warnings)


def _show(name: str, description: dict[str, Any]) -> None:
    from ..data.text import counted, printable

    rows, classes = description["rows"], description["classes"]
    sizes = (
        counted(rows, "row"),
        counted(len(description["features"]), "feature"),
        counted(len(classes), "class", "classes") if classes else "a number to predict (regression)",
        counted(description["missing_cells"], "missing cell"),
    )
    console().print(printable(f"{name}: {', '.join(sizes)}"), style="bold")
    console().print(printable(", ".join(f"{what}: {value}" for what, value in description["format"].items())))
    columns = [
        (c["name"], c["type"], f"{c['missing']:,}" if c["missing"] else "", c["values"]) for c in description["columns"]
    ]
    _table({"Column": "left", "Read as": "left", "Missing": "right", "Values": "left"}, columns)
    by_size = sorted(classes.items(), key=lambda item: -item[1])
    if classes:
        _table(
            {"Class": "left", "Rows": "right", "Share": "right"}, [(c, f"{n:,}", f"{n / rows:.1%}") for c, n in by_size]
        )


def _table(headings: dict[str, Any], lines: list[Any]) -> None:
    from rich import box
    from rich.table import Column, Table
    from rich.text import Text

    from ..data.text import printable

    if len(lines) > _MOST_LINES:
        gap = (f"({len(lines) - _MOST_LINES + 1:,} more; see --json)",)
        lines = [*lines[: _MOST_LINES - 6], gap, *lines[-5:]]
    columns = (Column(heading, justify=side, overflow="fold") for heading, side in headings.items())
    table = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for line in lines:
        table.add_row(*(Text(printable(cell)) for cell in line))
    console().print()
    console().print(table)
