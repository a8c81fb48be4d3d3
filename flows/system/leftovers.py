"""Temporary files that name their process, so that a later one can remove what SIGKILL left behind."""

import os
import platform
import re
import shutil
import tempfile
import time
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_MACHINE = f"{zlib.crc32(platform.node().encode()):08x}"
# Whether a process lives cannot be asked of another machine, as on a shared disk, so there its files' age decides.
_LONGEST_WRITE = 24 * 3600


def temporary_name(folder: Path, prefix: str) -> str:
    """A name that is new in that folder. What dead processes left there under such names is removed."""
    pattern = re.compile(rf"{re.escape(prefix)}([0-9a-f]{{8}})-(\d{{1,9}})-[0-9a-f]{{12}}(\.[^.]*)?")
    for path in folder.glob(f"{prefix}*"):
        with suppress(OSError):
            if (found := pattern.fullmatch(path.name)) and _is_abandoned(path, found[1], int(found[2])):
                (shutil.rmtree if path.is_dir() else os.unlink)(path)
    return f"{prefix}{_MACHINE}-{os.getpid()}-{uuid.uuid4().hex[:12]}"


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A private folder for the length of the block."""
    parent = Path(tempfile.gettempdir())
    folder = parent / temporary_name(parent, "nik-")
    folder.mkdir(mode=0o700)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _is_abandoned(path: Path, machine: str, pid: int) -> bool:
    if machine != _MACHINE:
        return time.time() - path.stat().st_mtime > _LONGEST_WRITE
    if pid == os.getpid():
        return False
    from psutil import pid_exists  # a served model has no psutil, and never comes here

    return not pid_exists(pid)
