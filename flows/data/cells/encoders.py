"""Which columns a pretrained encoder reads."""

import pandas as pd

from nikcore.columns.text import share_words

from ...errors import InputError
from ..embeddings.pins import DEFAULT_FOR_PICTURES, Pin, pin_encoder
from ..schema import ColumnType
from ..table import Table
from ..text import printable

_FEW_LEVELS = 40
"""Up to so many, each level is learnt from its own rows."""


def choose_encoders(table: Table, types: list[ColumnType], features: pd.DataFrame, name: str | None) -> dict[str, Pin]:
    """The encoder that was named takes every column of its sort. Pictures have a default, and text has none."""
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
    return chosen | {column: pin_encoder(DEFAULT_FOR_PICTURES) for column in pictures if column not in chosen}


def _has_words(column: ColumnType, cells: pd.Series) -> bool:
    if column.kind != "category":
        return column.kind == "text"
    return len(levels := cells.cat.categories) > _FEW_LEVELS and share_words(levels.tolist())
