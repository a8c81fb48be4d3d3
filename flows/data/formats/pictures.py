"""A folder of pictures as a table: each picture's path, and the name of its class's folder."""

from __future__ import annotations

import os
import re
from pathlib import Path

import numpy as np
import pyarrow as pa

from ...errors import InputError
from ..picture import is_picture_name
from ..table import Block, Known, Table
from ..text import counted, key, names, printable
from .several import in_name_order, is_pattern, is_table_name, matching_files
from .source import files_under

PATH, LABEL = "path", "label"
PICTURES = "pictures"
_SPLITS = frozenset({"train", "training", "test", "testing", "val", "valid", "validation"})
_BOOKKEEPING = frozenset({"__macosx", "@eadir", "thumbs.db", "desktop.ini"})


def files_at(path: Path) -> list[Path]:
    """Of a folder, a pattern or one file. Cameras start names with an underscore, so those are not hidden here."""
    if path.is_dir():
        return in_name_order(files_under(path, _is_hidden))
    return matching_files(path) if is_pattern(path) else [path] * path.is_file()


def read_pictures(path: Path, name: str, known: Known | None) -> Table | None:
    """None where tables are meant: a folder of exports may hold charts too."""
    if known and not known.picture:
        return None
    files = files_at(path)
    pictures = [file for file in files if is_picture_name(file.name)]
    tables = [file for file in files if is_table_name(file.name)]
    if not pictures or (tables and known and len(known.names) > 1):
        return None
    classes = _classes(pictures, set(known.values) if known else set())
    found = set(classes) - {""}
    if not known:
        if tables and (len(found) < 2 or len(tables) >= len(pictures) / 4):
            return None
        _check_layout(name, found, pictures)
    if odd := [file for file in pictures if re.search("[\ud800-\udfff]", str(file))]:
        raise InputError(f"The name of {printable(str(odd[0]))} is not in UTF-8. Rename it.")
    others = [file.name for file in files if not is_picture_name(file.name)]
    notes = [f"Left out for being no picture: {counted(len(others), 'file')} ({names(others, 3)})."] * bool(others)
    cells = {PATH: [str(file) for file in pictures]}
    if not known or set(map(key, found)) & known.values:  # a folder for each day, say, names no class
        cells[LABEL] = classes
    block = Block([pa.array(texts, pa.large_string()) for texts in cells.values()], np.arange(len(pictures)) + 1)
    return Table(
        name, list(cells), iter([block]), notes, {"format": PICTURES}, categorical=frozenset({LABEL}), place="picture"
    )


def _is_hidden(path: Path) -> bool:
    return any(part.startswith(".") or part.lower() in _BOOKKEEPING for part in path.parts)


def _classes(pictures: list[Path], known: set[str]) -> list[str]:
    """The first folder in which the paths differ, or below it one that is a known class. "" for a picture in none."""
    root = os.path.commonpath([picture.parent for picture in pictures])
    folders = (picture.parent.relative_to(root).parts for picture in pictures)
    return [next((part for part in parts if key(part) in known), parts[0] if parts else "") for parts in folders]


def _check_layout(name: str, classes: set[str], pictures: list[Path]) -> None:
    if len(classes) < 2:
        raise InputError(
            f"{name} holds {counted(len(pictures), 'picture')}, but not in a folder for each class. Sort them into "
            "such folders, or give a table with a column of their paths beside the label."
        )
    if len(splits := [each for each in sorted(classes) if each.lower() in _SPLITS]) > 1:
        raise InputError(
            f"The folders {names(splits)} in {name} are splits, not classes. Give the one to train on, with a folder "
            "for each class inside it. nik compare takes another in --test."
        )
