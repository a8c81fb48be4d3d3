"""Opening a user's file: what it holds, judged by content, and whether it is small enough to read."""

from __future__ import annotations

import bz2
import copy
import difflib
import gzip
import io
import lzma
import os
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from ...errors import InputError
from ..options import ReadOptions
from ..table import Block, NoRowsError
from ..text import names, printable

MB = 2**20
_LARGEST_EXPANSION = 400
"""Tables pack about 5 to 50 times. Far beyond that, a large file is filler."""

_COMPRESSIONS = {b"\x1f\x8b": "gzip", b"\xfd7zXZ\x00": "xz", b"PK\x03\x04": "zip"}
_OPENERS: dict[str, Any] = {"gzip": gzip.open, "bzip2": bz2.open, "xz": lzma.open}
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml", "encrypted-package"}
_NOT_TABLES = {
    b"%PDF-": "a PDF document",
    b"\x89PNG": "an image",
    b"\xff\xd8\xff": "an image",
    b"GIF89a": "an image",
    b"SQLite format 3": "a SQLite database",
    b"\x93NUMPY": "a NumPy array",
    b"Rar!\x1a": "a RAR archive",
    b"7z\xbc\xaf": "a 7-Zip archive",
    b"\x28\xb5\x2f\xfd": "a Zstandard archive",
    b"Obj\x01": "an Avro file",
    b"ARROW1": "an Arrow file",
    b"version https://git-lfs": "a Git LFS pointer",
}
SAVE_AS = "Save the table as CSV, Excel, Parquet, ARFF or JSON Lines (one record on each line)."
DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, NotImplementedError)


@dataclass(frozen=True)
class Source:
    """A file, and the compression to undo when reading it."""

    path: Path
    compression: str | None = None
    member: str | None = None

    def __str__(self) -> str:
        return printable(str(self.path))

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with ExitStack() as stack:
            if self.member is not None:
                archive = stack.enter_context(zipfile.ZipFile(self.path))
                yield stack.enter_context(open_member(archive, archive.getinfo(self.member)))
            else:
                yield stack.enter_context(_OPENERS.get(self.compression or "", open)(self.path, "rb"))

    @contextmanager
    def reporting_damage(self) -> Iterator[None]:
        try:
            yield
        except PermissionError as error:
            raise InputError(f"Cannot read {self}: permission denied.") from error
        except DAMAGE as error:
            raise InputError(f"{self} is truncated or damaged ({error}). Copy or export it again.") from error

    def chunks(self, options: ReadOptions, *, limited: bool = True) -> Iterator[bytes]:
        """The unpacked bytes, a little at a time, refusing as soon as they pass a limit."""
        packed = self.path.stat().st_size
        if limited:
            check_size(str(self), packed, options)
        size = 0
        with self.reporting_damage(), self.open() as stream:
            while chunk := stream.read(MB):
                size += len(chunk)
                check_expansion(str(self), packed, size, options)
                if limited:
                    check_size(str(self), size, options)
                yield chunk

    def seekable(self, options: ReadOptions) -> Path | io.BytesIO:
        """For formats that are read from the end."""
        if self.compression is None:
            return self.path
        for _ in self.chunks(options):  # measure it before holding it
            pass
        return io.BytesIO(b"".join(self.chunks(options)))


class _SmallReads(io.RawIOBase):
    """zipfile unpacks all the LZMA that it reads, and 4 KB of that holds 29 MB at most."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        part = self._stream.read(min(len(buffer), 4096))
        buffer[: len(part)] = part
        return len(part)


@contextmanager
def open_member(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> Iterator[IO[bytes]]:
    """A stream whose reads unpack little more than is asked for. zipfile bounds only those of deflated members."""
    if entry.compress_type == zipfile.ZIP_BZIP2:  # forty bytes of which can hold 45 MB
        packed = copy.copy(entry)
        packed.compress_type, packed.file_size = zipfile.ZIP_STORED, entry.compress_size
        del packed.CRC  # bzip2 has its own
        with archive.open(packed) as stream, bz2.open(stream) as unpacked:
            yield unpacked
    else:
        with archive.open(entry) as stream:
            yield io.BufferedReader(_SmallReads(stream)) if entry.compress_type == zipfile.ZIP_LZMA else stream


def _is_bookkeeping(path: Path) -> bool:
    return any(part.startswith((".", "_")) for part in path.parts)


def files_under(folder: Path, is_hidden: Callable[[Path], bool] = _is_bookkeeping) -> list[Path]:
    """Also those behind links, each folder once."""

    def refuse(error: OSError) -> None:
        raise InputError(f"Cannot read {printable(str(error.filename))}: {error.strerror}.")

    found, root = [], folder.resolve()
    seen = {root}
    for parent, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        for name in sorted(folders):
            path = Path(parent, name)
            real = path.resolve()
            is_an_alias = path.is_symlink() and real.is_relative_to(root) and not is_hidden(real.relative_to(root))
            if is_hidden(Path(name)) or is_an_alias or real in seen or real in root.parents:
                folders.remove(name)
            else:
                seen.add(real)
        for path in (Path(parent, name) for name in files if not is_hidden(Path(name))):
            if not path.exists():
                raise InputError(
                    f"{printable(str(path))} is a link to nothing, so rows may be missing. Mend or remove it."
                )
            found += [path] if path.is_file() else []
    return found


def identify(path: Path) -> tuple[Source, str]:
    """The source, and one of "text", "workbook" and "parquet"."""
    source = Source(path)
    if not path.is_file():
        raise _not_a_file(path)
    head = _head(source)
    compression = next((name for magic, name in _COMPRESSIONS.items() if head.startswith(magic)), None)
    if head.startswith(b"BZh") and head[4:10] == b"1AY&SY":
        compression = "bzip2"
    if compression == "zip":
        member = _only_member(source)
        if member is None:
            return source, "workbook"
        source = Source(path, "zip", member)
    elif compression:
        source = Source(path, compression)
    head = _head(source) if compression else head
    if not head:
        raise NoRowsError(f"{source} is empty. Check the export that made it.")
    if head.startswith(b"PAR1") and (head[4:5] < b" " or path.suffix.lower() == ".parquet"):
        return source, "parquet"
    if head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return source, "workbook"
    what = next((what for magic, what in _NOT_TABLES.items() if head.startswith(magic)), None)
    if what or head[257:263] in (b"ustar\x00", b"ustar "):
        raise InputError(f"{source} is {what or 'a tar archive'}, not a table. {SAVE_AS}")
    return source, "text"


def _head(source: Source) -> bytes:
    with source.reporting_damage(), source.open() as stream:
        return stream.read(512)


def _only_member(source: Source) -> str | None:
    """The one file in a zip archive, or None if the archive is a workbook."""
    try:
        with source.reporting_damage(), zipfile.ZipFile(source.path) as archive:
            entries = archive.infolist()
    except UnicodeDecodeError as error:
        raise InputError(f"{source} is damaged. Copy or export it again.") from error
    if _WORKBOOK_PARTS & {entry.filename for entry in entries}:
        return None
    files = [entry for entry in entries if not entry.filename.endswith("/") and "__MACOSX" not in entry.filename]
    if len(files) != 1:
        held = names((entry.filename for entry in files), 4) or "nothing"
        raise InputError(f"{source} is a zip archive that holds {held}. Unpack it and name the one table to read.")
    if files[0].flag_bits & 1:
        raise InputError(f"{source} is protected by a password. Unpack it first.")
    return files[0].filename


def _not_a_file(path: Path) -> InputError:
    from ..catalog.named import NAMED_SETS

    shown = printable(str(path))
    if path.exists():
        return InputError(f"{shown} is a pipe or device, which cannot be read twice. Save the table to a file.")
    try:
        beside = [str(path.with_name(other.name)) for other in path.parent.iterdir()]
    except (OSError, ValueError):
        beside = []
    near = difflib.get_close_matches(str(path), beside, 1, 1 - 0.3 * len(path.name) / len(str(path)))
    near = near or difflib.get_close_matches(str(path).lower(), NAMED_SETS, 1)
    hint = f"Did you mean {printable(near[0])}?" if near else f"Give a file, or one of {', '.join(NAMED_SETS)}."
    return InputError(f"{shown} does not exist. {hint}")


def check_size(name: str, size: float, options: ReadOptions) -> None:
    if size > options.max_file_mb * MB:
        raise InputError(
            f"{name} holds at least {size / MB:,.0f} MB, over the limit of {options.max_file_mb:,} MB. Raise the limit "
            "with --max-file-mb, or train on a folder of Parquet files with --runner dask."
        )


def most_unpacked_bytes(packed: int, options: ReadOptions) -> int:
    """The largest size that passes both `check_size` and `check_expansion`."""
    limit = options.max_file_mb * MB
    return limit if options.overrides("max_file_mb") else min(limit, max(64 * MB, _LARGEST_EXPANSION * packed))


def check_expansion(name: str, packed: int, size: int, options: ReadOptions) -> None:
    if size > max(64 * MB, _LARGEST_EXPANSION * packed) and not options.overrides("max_file_mb"):
        raise InputError(
            f"{name} unpacks to over {_LARGEST_EXPANSION} times its size, which tables rarely do. "
            "If it is one, allow its unpacked size with --max-file-mb."
        )


def within_limits(name: str, packed: int, blocks: Iterator[Block], options: ReadOptions) -> Iterator[Block]:
    """For a table in pieces, each of which may be within the limits alone."""
    size = cells = 0
    for block in blocks:
        size, cells = size + sum(column.nbytes for column in block.columns), cells + len(block) * len(block.columns)
        check_size(name, size, options)
        check_expansion(name, packed, size - 8 * cells, options)  # what the texts take
        yield block


def check_width(name: str, columns: int, options: ReadOptions) -> None:
    if columns > options.max_columns:
        raise InputError(
            f"{name} has {columns:,} columns, over the limit of {options.max_columns:,}. "
            "Raise the limit with --max-columns, or check that it has one row for each example."
        )
