"""A Parquet file, or a folder of them, as pieces that can be read apart from one another."""

from __future__ import annotations

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ...errors import InputError
from ..options import ReadOptions
from ..schema import READING
from ..table import BLOCK_CELLS, Block, FileStart, Table, column_names
from ..text import names, printable
from .frames import plain_column
from .lakes import LogEntry, live_files
from .parquet_sizes import stated_bytes, text_bytes
from .several import is_parquet, partition_values, table_files
from .source import MB, check_expansion, check_size, check_width, most_unpacked_bytes

PIECE_CELLS = 2_000_000
_DASK_INDEX = "__null_dask_index__"
_PANDAS_INDEX = re.compile(r"__index_level_\d+__")
_File = tuple[str, Path | io.BytesIO, dict[str, str], LogEntry | None]
"""Its name, its content, and what its folders' names and a log say of it."""


@dataclass(frozen=True)
class Piece:
    """Whole row groups of one file. `constants` are the columns that it does not store, such as its partition's."""

    name: str
    file: Path | io.BytesIO
    row_groups: tuple[int, ...]
    header: list[str]
    constants: dict[str, pa.Scalar]
    first_row: int
    rows: int
    most_bytes: int
    """What its texts and lists may unpack to."""

    def blocks(self, reading: int = READING) -> Iterator[Block]:
        start = self.first_row
        with _reporting_damage(self.name), _open(self.file) as parquet:
            self._check_unpacked_size(parquet.metadata)
            size = max(1000, BLOCK_CELLS // len(self.header))
            for batch in parquet.iter_batches(size, list(self.row_groups), use_threads=False):
                batch.validate(full=True)
                for column, value in self.constants.items():
                    batch = batch.append_column(column, pa.repeat(value, len(batch)))
                stored = batch.columns if batch.schema.names == self.header else map(batch.column, self.header)
                columns = [plain_column(column, reading) for column in stored]
                yield Block(columns, np.arange(start, start + len(batch)) + 1)
                start += len(batch)
        if start != self.first_row + self.rows:
            raise InputError(f"{self.name} changed while it was read, or is damaged. Run the command again.")

    def _check_unpacked_size(self, footer: pq.FileMetaData) -> None:
        # Plain numbers are read a batch at a time, however many there are.
        stated = sum(stated_bytes(footer, group) for group in self.row_groups) - 8 * self.rows * footer.num_columns
        if any(
            size > self.most_bytes
            for size in accumulate(text_bytes(self.file, footer, self.row_groups), initial=stated)
        ):
            raise InputError(
                f"{self.name} has texts or lists that unpack to over {self.most_bytes // MB:,} MB, far more than the "
                "file holds. If that is meant, allow its unpacked size with --max-file-mb."
            )


@dataclass(frozen=True)
class ParquetLayout:
    """What the footers say. Rows are numbered through the files in the order of their names."""

    name: str
    header: list[str]
    categorical: frozenset[str]
    from_folders: frozenset[str]
    pieces: list[Piece]
    files: int
    packed_bytes: int
    unpacked_bytes: int
    folder: Path = Path()
    """Where the paths in its cells start."""

    @property
    def rows(self) -> int:
        return sum(piece.rows for piece in self.pieces)

    def table(self, blocks: Iterator[Block] | None = None) -> Table:
        notes: list[str] = []
        columns, unnamed = column_names(("" if _PANDAS_INDEX.fullmatch(n) else n for n in self.header), notes)
        if blocks is None:
            blocks = (block for piece in self.pieces for block in piece.blocks())
        shown = {"format": "Parquet"} | ({"files": str(self.files)} if self.files > 1 else {})
        declared = frozenset(new for new, old in zip(columns, self.header, strict=True) if old in self.categorical)
        firsts = {piece.name: piece.first_row for piece in reversed(self.pieces) if self.files > 1}
        starts = sorted(FileStart(row, file.removeprefix(f"{self.name}/"), "row") for file, row in firsts.items())
        table = Table(self.name, columns, blocks, notes, shown, unnamed=unnamed, categorical=declared, files=starts)
        return replace(table, from_folders=self.from_folders, folder=self.folder)

    def check_size(self, options: ReadOptions) -> None:
        size = max(self.unpacked_bytes, 8 * self.rows * len(self.header))
        check_size(self.name, size, options)
        check_expansion(self.name, self.packed_bytes, size, options)


def folder_layout(folder: Path, options: ReadOptions) -> ParquetLayout:
    name, files = printable(str(folder)), table_files(folder)
    if others := names(path.name for path in files if not is_parquet(path)):
        raise InputError(f"The runner dask reads only Parquet, and {name} has {others}. Convert or move those files.")
    if not files:
        raise InputError(f"{name} is a folder with no table files. Check the export that fills it.")
    return files_layout(name, folder, files, options)


def files_layout(name: str, folder: Path, files: list[Path], options: ReadOptions) -> ParquetLayout:
    entries: list[_File] = [
        (printable(str(path)), path.resolve(), partition_values(path.absolute().relative_to(folder.absolute())), entry)
        for path, entry in live_files(files).items()
    ]
    return _layout(name, entries, options)


def file_layout(name: str, file: Path | io.BytesIO, options: ReadOptions) -> ParquetLayout:
    return _layout(name, [(name, file.resolve() if isinstance(file, Path) else file, {}, None)], options)


def _open(file: Path | io.BytesIO) -> pq.ParquetFile:
    # In nanoseconds, the default for Spark's INT96 times, the year 9999 wraps round.
    return pq.ParquetFile(file, coerce_int96_timestamp_unit="ms")


def _columns(
    schema: pa.Schema, folders: dict[str, str], entry: LogEntry | None
) -> tuple[list[str], dict[str, pa.Scalar], bool]:
    """A file's columns, the values of those that it does not store, and whether their place is known."""
    if entry:
        absent = (field for field in entry.schema if field.name not in schema.names)
        return entry.schema.names, {f.name: entry.partition.get(f.name, pa.scalar(None, f.type)) for f in absent}, True
    constants = {name: pa.scalar(text, pa.large_string()) for name, text in folders.items() if name not in schema.names}
    columns, pandas = (
        [name for name in (*schema.names, *constants) if name != _DASK_INDEX],
        schema.pandas_metadata or {},
    )
    written = {column.get("field_name"): place for place, column in enumerate(pandas.get("columns", []))}
    if is_placed := bool(constants) and set(columns) <= written.keys():
        columns.sort(key=written.__getitem__)
    # pandas stores its index last, where it would pass for the label.
    return sorted(columns, key=lambda name: name not in pandas.get("index_columns", [])), constants, is_placed


def _layout(name: str, files: list[_File], options: ReadOptions) -> ParquetLayout:
    pieces: list[Piece] = []
    header: list[str] = []
    categorical, from_folders = set[str](), frozenset[str]()
    rows = packed = unpacked = 0
    for shown, file, folders, entry in files:
        with _reporting_damage(shown), _open(file) as parquet:
            schema, footer = parquet.schema_arrow, parquet.metadata
            groups = [footer.row_group(index) for index in range(footer.num_row_groups)]
            columns, constants, is_placed = _columns(schema, folders, entry)
            categorical.update(field.name for field in schema if pa.types.is_dictionary(field.type))
        if not header:
            header, from_folders = columns, frozenset(() if is_placed else constants)
            check_width(shown, len(header), options)
        if not header:
            raise InputError(f"{shown} has no columns. Check the export that made it.")
        if sorted(columns) != sorted(header):
            odd = names(sorted(set(columns) ^ set(header)))
            raise InputError(f"{shown} and {files[0][0]} differ in the columns {odd}. Give all files the same columns.")
        size = file.stat().st_size if isinstance(file, Path) else len(file.getbuffer())
        packed, unpacked = packed + size, unpacked + sum(stated_bytes(footer, index) for index in range(len(groups)))
        for chosen in _runs([group.num_rows for group in groups], max(1, PIECE_CELLS // len(header))):
            count = sum(groups[index].num_rows for index in chosen)
            most = most_unpacked_bytes(size * count // max(footer.num_rows, count), options)
            pieces.append(Piece(shown, file, chosen, header, constants, rows, count, most))
            rows += count
    return ParquetLayout(name, header, frozenset(categorical), from_folders, pieces, len(files), packed, unpacked)


def _runs(sizes: list[int], most_rows: int) -> Iterator[tuple[int, ...]]:
    """Consecutive row groups of at most `most_rows` rows together, or one larger group alone."""
    run: list[int] = []
    rows = 0
    for index, size in enumerate(sizes):
        if run and rows + size > most_rows:
            yield tuple(run)
            run, rows = [], 0
        if size > 0:
            run.append(index)
            rows += size
    if run:
        yield tuple(run)


@contextmanager
def _reporting_damage(name: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        raise InputError(f"{name} is gone, or a Dask worker cannot see it at the same path.") from error
    except InputError:
        raise
    except (pa.ArrowException, OSError, ValueError, KeyError, OverflowError) as error:
        reason = printable(str(error).strip())[:200]
        raise InputError(f"{name} is not a whole Parquet file ({reason}). Copy or export it again.") from error
