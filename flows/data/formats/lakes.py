"""Table formats that keep old Parquet files beside the live ones, and list the live ones in a log."""

from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import pyarrow as pa

from ...errors import InputError
from ..text import printable

_UNREAD_FEATURES = {"deletionVectors", "columnMapping"}
_EXPORT = "Export its current rows as plain Parquet."


class LogEntry(NamedTuple):
    """What a Delta Lake log says of a file."""

    schema: pa.Schema
    partition: dict[str, pa.Scalar]


def live_files(files: list[Path]) -> dict[Path, LogEntry | None]:
    """Without the files that a Delta Lake log, in any folder above them, has removed. Plain files have no entry."""
    found: dict[Path, LogEntry | None] = dict.fromkeys(files)
    folders = {folder for parent in {path.absolute().parent for path in files} for folder in (parent, *parent.parents)}
    for folder in folders:
        is_iceberg = (folder / "data") in folders and any(folder.glob("metadata/*.metadata.json"))
        if is_iceberg or (folder / ".hoodie").is_dir():
            kind = "an Iceberg" if is_iceberg else "a Hudi"
            raise InputError(f"{printable(str(folder))} is {kind} table, whose files hold deleted rows too. {_EXPORT}")
        if (folder / "_delta_log").is_dir():
            log = _delta_log(folder)
            found = {
                path: log.get(path.resolve(), entry)
                for path, entry in found.items()
                if path.resolve() in log or not path.absolute().is_relative_to(folder)
            }
    return found


def _delta_log(folder: Path) -> dict[Path, LogEntry]:
    shown = f"{printable(str(folder))} is a Delta Lake table"
    if find_spec("deltalake") is None:
        raise InputError(f"{shown}, whose files hold deleted rows too. To read it: pip install 'nik[delta]'")
    from deltalake import DeltaTable

    try:
        table = DeltaTable(folder)
        features, settings = set(table.protocol().reader_features or ()), table.metadata().configuration
        schema, added = pa.schema(table.schema().to_arrow()), pa.table(table.get_add_actions())
        paths = [(folder / unquote(path).removeprefix("file://")).resolve() for path in added["path"].to_pylist()]
        values = added["partition"] if "partition" in added.schema.names else [{}] * len(paths)
        log = {path: LogEntry(schema, dict(each.items())) for path, each in zip(paths, values, strict=True)}
    except Exception as error:
        raise InputError(f"{shown} whose log cannot be read ({printable(str(error))[:200]}). {_EXPORT}") from error
    if features & _UNREAD_FEATURES or settings.get("delta.columnMapping.mode", "none") != "none":
        raise InputError(f"{shown} with deletion vectors or column mapping, which nik does not read. {_EXPORT}")
    if gone := [path for path in log if not path.exists()]:
        raise InputError(f"{shown} that lacks its file {printable(str(gone[0]))}. Copy the whole folder again.")
    return log
