"""A Parquet file, or a folder of them, as pieces that can be read apart from one another."""

from __future__ import annotations

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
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
from .lakes import live_files
from .parquet_sizes import stated_bytes, text_bytes
from .several import in_name_order, partition_values
from .source import MB, check_expansion, check_size, check_width, files_under, most_unpacked_bytes

PIECE_CELLS = 2_000_000
_DASK_INDEX = "__null_dask_index__"
_PANDAS_INDEX = re.compile(r"__index_level_\d+__")


@dataclass(frozen=True)
class Piece:
    """Whole row groups of one file. `constants` are the columns that folder names such as year=2024 stand for."""

    name: str
    file: Path | io.BytesIO
    row_groups: tuple[int, ...]
    fields: tuple[str, ...]
    constants: tuple[str, ...]
    first_row: int
    rows: int
    most_bytes: int
    """What its texts and lists may unpack to."""

    def blocks(self, reading: int = READING) -> Iterator[Block]:
        start = self.first_row
        with _reporting_damage(self.name), _open(self.file) as parquet:
            self._check_unpacked_size(parquet.metadata)
            size = max(1000, BLOCK_CELLS // len(self.fields))
            for batch in parquet.iter_batches(size, list(self.row_groups), use_threads=False):
                batch.validate(full=True)
                stored = batch.columns if batch.schema.names == list(self.fields) else map(batch.column, self.fields)
                columns = [plain_column(column, reading) for column in stored]
                columns += [pa.repeat(pa.scalar(value, pa.large_string()), len(batch)) for value in self.constants]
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
    pieces: list[Piece]
    files: int
    packed_bytes: int
    unpacked_bytes: int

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
        return Table(self.name, columns, blocks, notes, shown, unnamed=unnamed, categorical=declared, files=starts)

    def check_size(self, options: ReadOptions) -> None:
        size = max(self.unpacked_bytes, 8 * self.rows * len(self.header))
        check_size(self.name, size, options)
        check_expansion(self.name, self.packed_bytes, size, options)


def parquet_files(folder: Path) -> list[Path]:
    suffixes = (".parquet", ".parq", ".pq")
    return [path for path in files_under(folder) if path.suffix.lower() in suffixes or _has_magic(path)]


def folder_layout(folder: Path, options: ReadOptions) -> ParquetLayout:
    if not (files := in_name_order(live_files(parquet_files(folder)))):
        raise InputError(f"{printable(str(folder))} is a folder with no table files. Check the export that fills it.")
    entries = [(printable(str(path)), path.resolve(), partition_values(path.relative_to(folder))) for path in files]
    return _layout(printable(str(folder)), list(entries), options)


def file_layout(name: str, file: Path | io.BytesIO, options: ReadOptions) -> ParquetLayout:
    return _layout(name, [(name, file.resolve() if isinstance(file, Path) else file, {})], options)


def _open(file: Path | io.BytesIO) -> pq.ParquetFile:
    # In nanoseconds, the default for Spark's INT96 times, the year 9999 wraps round.
    return pq.ParquetFile(file, coerce_int96_timestamp_unit="ms")


def _has_magic(path: Path) -> bool:
    with _reporting_damage(str(path)), path.open("rb") as stream:
        return stream.read(4) == b"PAR1"


def _layout(
    name: str, files: list[tuple[str, Path | io.BytesIO, dict[str, str]]], options: ReadOptions
) -> ParquetLayout:
    pieces: list[Piece] = []
    fields: list[str] = []
    header: list[str] = []
    categorical: set[str] = set()
    rows = packed = unpacked = 0
    for shown, file, constants in files:
        with _reporting_damage(shown), _open(file) as parquet:
            schema, footer = parquet.schema_arrow, parquet.metadata
            groups = [footer.row_group(index) for index in range(footer.num_row_groups)]
            # pandas stores its index last, where it would pass for the label.
            index = (schema.pandas_metadata or {}).get("index_columns", [])
            stored = sorted(
                (name for name in schema.names if name != _DASK_INDEX), key=lambda column: column not in index
            )
            categorical.update(field.name for field in schema if pa.types.is_dictionary(field.type))
        constants = {column: value for column, value in constants.items() if column not in stored}
        if not header:
            fields, header = stored, [*stored, *constants]
            check_width(shown, len(header), options)
        if not fields:
            raise InputError(f"{shown} has no columns. Check the export that made it.")
        if sorted(stored) != sorted(fields) or list(constants) != header[len(fields) :]:
            odd = names(sorted({*stored, *constants} ^ set(header)))
            raise InputError(f"{shown} and {files[0][0]} differ in the columns {odd}. Give all files the same columns.")
        size = file.stat().st_size if isinstance(file, Path) else len(file.getbuffer())
        packed, unpacked = packed + size, unpacked + sum(stated_bytes(footer, index) for index in range(len(groups)))
        for chosen in _runs([group.num_rows for group in groups], max(1, PIECE_CELLS // len(header))):
            count = sum(groups[index].num_rows for index in chosen)
            most = most_unpacked_bytes(size * count // max(footer.num_rows, count), options)
            pieces.append(Piece(shown, file, chosen, tuple(fields), tuple(constants.values()), rows, count, most))
            rows += count
    return ParquetLayout(name, header, frozenset(categorical), pieces, len(files), packed, unpacked)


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
