"""What Parquet row groups unpack to, found without unpacking them. A footer counts a repeated value only once."""

import io
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from .source import MB

_BATCH_BYTES = 64 * MB


def stated_bytes(footer: pq.FileMetaData, group: int) -> int:
    """From the footer alone: each value takes at least 8 bytes, those inside lists too."""
    chunks = map(footer.row_group(group).column, range(footer.num_columns))
    return sum(
        max(chunk.total_uncompressed_size, chunk.num_values * max(8, footer.schema.column(leaf).length))
        for leaf, chunk in enumerate(chunks)
    )


def text_bytes(file: Path | io.BytesIO, footer: pq.FileMetaData, groups: tuple[int, ...]) -> Iterator[int]:
    """The sizes, batch by batch, of the texts that are stored by reference: to a dictionary, or to the text before."""
    leaves = [leaf for leaf in range(footer.num_columns) if footer.schema.column(leaf).physical_type == "BYTE_ARRAY"]
    in_dictionary, by_prefix, longest = [], [], 1
    for leaf in leaves:
        chunks = [footer.row_group(group).column(leaf) for group in groups]
        encodings = {encoding for chunk in chunks for encoding in chunk.encodings}
        if any(encoding.startswith("DELTA") for encoding in encodings):
            by_prefix.append(chunks[0].path_in_schema)
            longest += max(chunk.total_uncompressed_size for chunk in chunks)
        elif any("DICTIONARY" in encoding for encoding in encodings):
            in_dictionary.append(chunks[0].path_in_schema)
    for columns, rows in ((in_dictionary, 2**16), (by_prefix, min(max(8, _BATCH_BYTES // longest), 2**16))):
        if columns:
            parquet = pq.ParquetFile(file, metadata=footer, read_dictionary=in_dictionary)
            for batch in parquet.iter_batches(rows, list(groups), columns, use_threads=False):
                yield sum(map(_decoded_bytes, batch.columns))


def _decoded_bytes(cells: pa.Array) -> int:
    if pa.types.is_dictionary(cells.type):
        return int(pc.sum(pc.binary_length(cells.dictionary).take(cells.indices)).as_py() or 0)
    if pa.types.is_struct(cells.type):
        return sum(map(_decoded_bytes, cells.flatten()))
    return _decoded_bytes(cells.values) if hasattr(cells, "values") else int(cells.nbytes)
