"""Writing files so that a reader never sees half of one, and a spreadsheet never runs one."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from ..errors import InputError
from .leftovers import temporary_name

if TYPE_CHECKING:
    import pandas as pd

_ACCESS_LIST = "system.posix_acl_access"
_FORMULA = re.compile(r"\s*[=+\-@＝＋－＠]|[\t\r]")
# Signed numbers and bare signs are common class names, and a spreadsheet computes nothing from them.
_HARMLESS = re.compile(r"[+-]+|[+-][0-9.,]+(?:[eE][+-]?[0-9]+)?%?")


@contextmanager
def atomic_write(path: str | Path, like: Path | None = None) -> Iterator[Path]:
    """Yield a temporary path beside `path`, which replaces `path` only if the block finishes.

    It gets the permissions of the file that it replaces, or else those of `like`, and is never open to more readers.
    """
    target = Path(os.path.realpath(path))
    target.parent.mkdir(parents=True, exist_ok=True)
    # The suffix stays last, because writers such as matplotlib and NumPy go by it.
    temporary = target.with_name(temporary_name(target.parent, ".partial-") + target.suffix)
    try:
        model = target if target.is_file() else like
        mode = _copy_access(model, temporary) if model else None
        yield temporary
        with temporary.open("r+b") as written:
            os.fsync(written.fileno())
        if mode is not None:
            with suppress(OSError):
                temporary.chmod(mode)
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def _copy_access(old: Path, new: Path) -> int:
    """Make `new` for the readers of `old` alone. Gives the mode for it once it is written."""
    status = old.stat()
    mode = status.st_mode & 0o777
    new.touch(0o600)
    try:
        os.chown(new, status.st_uid if os.geteuid() == 0 else -1, status.st_gid)
    except OSError:  # the writer's own group must not get the rights of another
        return mode & ~0o070 | (mode & 0o007) << 3
    with suppress(OSError, AttributeError):  # it has no list, or the system has none
        os.setxattr(new, _ACCESS_LIST, os.getxattr(old, _ACCESS_LIST))
        new.chmod(mode | 0o600)
    return mode


def check_output(path: str | Path, *inputs: str | Path) -> None:
    """Refuse, before any work is done, an output that cannot be written or that would replace an input."""
    target = Path(os.path.realpath(path))
    if target.is_dir():
        raise InputError(f"{path} is a folder. Give --out the name of a file.")
    if target.exists() and not target.is_file():
        raise InputError(f"{path} is not an ordinary file. Give --out the name of a file.")
    for source in map(Path, inputs):
        if target.exists() and source.exists() and target.samefile(source):
            raise InputError(f"{path} is an input of this command, and would be overwritten. Choose another --out.")
        if source.is_dir() and source.resolve() in target.parents and target.suffix.lower() == ".parquet":
            raise InputError(f"{path} would become part of the input folder {source}. Choose another --out.")
    folder = next(parent for parent in target.parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"Cannot write {path}: {folder} is not a folder that you can write to. Choose another --out.")


def spreadsheet_safe(value: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would take for a formula."""
    if isinstance(value, str) and _FORMULA.match(value) and not _HARMLESS.fullmatch(value):
        return "'" + value
    return value


def write_rows(frame: pd.DataFrame, stream: IO[str], *, header: bool = True) -> None:
    """Write a frame as formula-safe CSV to an open text stream."""
    safe = frame.copy(deep=False)
    for position, dtype in enumerate(frame.dtypes):
        if dtype.kind not in "biufmM":
            safe.isetitem(position, frame.iloc[:, position].astype(object).map(_safe_cell))
    names = [_safe_cell(str(name)) for name in frame.columns]
    safe.to_csv(stream, index=False, header=names if header else False, lineterminator="\n")


def _safe_cell(value: Any) -> Any:
    # The csv module leaves a lone carriage return unquoted, and spreadsheets start a new row at it.
    return spreadsheet_safe(re.sub(r"\r(?!\n)", "\n", value) if isinstance(value, str) and "\r" in value else value)
