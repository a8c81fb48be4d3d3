"""Which files of a folder or a pattern hold its table, and in what order."""

import glob
import os
import re
from pathlib import Path
from urllib.parse import unquote

from ...errors import InputError
from ..text import names, printable
from .lakes import live_files
from .source import files_under

_PARQUET = (".parquet", ".parq", ".pq")
_TABLE = re.compile(
    r".*\.(?:[ctp]sv|tab|txt|data?|arff|jsonl?|ndjson|parquet|xls[xmb]?|ods|npz|zip|gz|bz2|xz)"
    r"(?:\.[0-9]+|\.zst|\.7z|\.lz4|\.snappy)?"
    r"|.*\.(?:feather|arrow|orc|avro|sav|dta|sas7bdat)"  # these are refused, since their rows would be lost
    r"|[^.]*[0-9]",  # part-00000
    re.IGNORECASE,
)
_DESCRIPTION = re.compile(
    r"~\$|readme|licen[cs]e|(?:state|(?:.*[\W_])?(?:meta|metadata|schema|manifest|config|info|datapackage))\.json$",
    re.IGNORECASE,
)


def is_pattern(data: str | Path) -> bool:
    return bool(re.search(r"[*?]|\[.+\]", str(data))) and not os.path.exists(os.path.expanduser(data))


def matching_files(pattern: str | Path) -> list[Path]:
    """Without lock files, Spark's marks and deleted files of Delta Lake. A folder named "old [2]" is no pattern."""
    path = Path(pattern).expanduser()
    root = next(folder for folder in path.parents if not is_pattern(folder))
    found = (root / name for name in glob.glob(str(path.relative_to(root)), root_dir=root, recursive=True))
    files = [file for file in found if file.is_file() and not file.name.startswith(("~$", "_SUCCESS"))]
    files = [file for file in files if "_delta_log" not in file.parts]
    parquet = live_files([file for file in files if file.suffix == ".parquet"])
    return in_name_order([*(file for file in files if file.suffix != ".parquet"), *parquet])


def table_files(folder: Path, notes: list[str] | None = None) -> list[Path]:
    """Of every format. The files that are left out are named in `notes`. A Delta Lake table is what its log lists."""
    files = sorted(path for path in files_under(folder) if not path.name.startswith("~$"))
    parquet = {path for path in files if is_parquet(path)}
    live = live_files(sorted(parquet))
    others = [path for path in files if path not in parquet]
    tables = [] if any(live.values()) else [path for path in others if is_table_name(path.name)]
    if notes is not None and (left := sorted(set(others) - set(tables))):
        notes.append(f"Left out as no part of the table: {names((path.name for path in left), 4)}.")
    return in_name_order([*tables, *live])


def is_table_name(name: str) -> bool:
    return bool(_TABLE.fullmatch(name)) and not _DESCRIPTION.match(name)


def is_parquet(path: Path) -> bool:
    if path.suffix.lower() in _PARQUET:
        return True
    try:
        with path.open("rb") as stream:
            return re.match(rb"PAR1[\0-\x1f]", stream.read(5)) is not None
    except OSError as error:
        raise InputError(f"Cannot read {printable(str(path))}: {error.strerror}.") from error


def partition_values(relative: Path) -> dict[str, str]:
    """The columns that folder names such as year=2024 stand for."""
    pairs = (part.split("=", 1) for part in relative.parts[:-1] if "=" in part)
    return {unquote(name): "" if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value) for name, value in pairs}


def common_folder(files: list[Path]) -> Path:
    return Path(os.path.commonpath([path.absolute().parent for path in files]))


def in_name_order(paths: list[Path]) -> list[Path]:
    """Numbers count as numbers: part-2 comes before part-10."""
    return sorted(paths, key=lambda path: (re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), str(path)), path))
