"""Which columns a pretrained encoder reads."""

from dataclasses import replace

import pandas as pd

from ...errors import InputError
from ..embeddings.pins import DEFAULT_FOR_PICTURES, pin_encoder
from ..schema import ColumnType, Schema
from ..table import Table
from ..text import printable

_FEW_LEVELS = 40
"""Up to so many, each level is learnt from its own rows."""


def with_encoders(schema: Schema, table: Table, features: pd.DataFrame, name: str | None) -> Schema:
    """The encoder that was named takes every column of its sort. Pictures have a default, and text has none."""
    types = schema.features
    pictures = [column.name for column in types if column.kind == "picture"]
    chosen = {}
    if name is not None:
        pin = pin_encoder(name)
        texts = (column.name for column in types if _has_words(column, features[column.name]))
        chosen = dict.fromkeys(pictures if pin.takes == "picture" else texts, pin)
        if not chosen:
            lacks = "pictures" if pin.takes == "picture" else f"free text, or of over {_FEW_LEVELS} names"
            raise InputError(
                f"{printable(name)} is a {pin.takes} encoder, and {table.name} has no column of {lacks}. Leave "
                "--encoder out, or see with nik inspect how the columns are read."
            )
    if rest := [column for column in pictures if column not in chosen]:
        chosen |= dict.fromkeys(rest, pin_encoder(DEFAULT_FOR_PICTURES))
    return replace(schema, encoders=chosen)


def _has_words(column: ColumnType, cells: pd.Series) -> bool:
    if column.kind != "category":
        return column.kind == "text"
    levels = cells.cat.categories
    spelt = "".join(levels[:: 1 + len(levels) // 1000])
    return len(levels) > _FEW_LEVELS and sum(map(str.isdigit, spelt)) < len(spelt) / 4  # codes have no meaning
