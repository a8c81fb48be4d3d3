"""Finding a model's columns in a new table: by name where it has names, and else by position."""

from __future__ import annotations

import difflib
from dataclasses import dataclass, replace

import numpy as np

from ..data.cells.columns import ColumnReader
from ..data.cells.identifiers import named_like_an_id
from ..data.cells.levels import TRUTH
from ..data.cells.roles import find_columns, is_empty
from ..data.formats.pictures import PATH, PICTURES
from ..data.options import ReadOptions
from ..data.table import Block, Known, Table, name_key
from ..data.text import counted, key, listing, names, quoted
from ..errors import InputError
from .novelty import novel_cells
from .predictor import Predictor


@dataclass(frozen=True)
class Match:
    """Positions in the new table."""

    features: list[int]
    ids: dict[str, int]
    label: int | None


def known_to(model: Predictor) -> Known:
    levels = (level for levels in model.preprocessor.levels.values() for level in levels)
    values = {*map(key, levels), *map(key, model.target.classes)}
    if any(column.kind == "boolean" for column in model.needed_types):
        values |= set(TRUTH)
    names = frozenset(name_key(column.source) for column in model.needed_types)
    return Known(names, frozenset(values), model.schema.has_header, model.schema.reading, model.picture_column)


def match_columns(model: Predictor, table: Table, first: Block, options: ReadOptions) -> Match:
    if table.format.get("format") == PICTURES:
        if others := [column.source for column in model.needed_types if column.name != model.picture_column]:
            raise InputError(
                f"{table.name} holds only pictures, and the model also needs {names(dict.fromkeys(others))}. Give a "
                f"table with those columns, and the pictures' paths in {quoted(model.picture_column)}."
            )
        return Match([0], {PATH: 0}, 1 if table.columns[1:] else None)
    places = _by_name(model, table) if table.has_header else {}
    if not table.has_header or not (model.schema.has_header or any(c.source in places for c in model.needed_types)):
        places = _by_position(model, table, first, options)
    places |= {c.name: places[c.source] for c in model.needed_types if c.name not in places and c.source in places}
    if missing := [column.source for column in model.needed_types if column.name not in places]:
        raise _missing(list(dict.fromkeys(missing)), table, places)
    taken = set(places.values())
    copied = [*model.schema.ids, *([model.schema.time.name] if model.schema.time else [])]
    ids = {name: places[name] for name in copied if name in places}
    ids |= {name: i for i, name in enumerate(table.columns) if i not in taken and _names_rows(name, i, table, first)}
    ids |= {name: places[name] for name in model.features if named_like_an_id(name) or name == model.picture_column}
    kept = {name: table.columns.index(name) for name in find_columns(options.keep, table, "--keep")}
    ids |= {name: place for name, place in kept.items() if place not in ids.values()}
    in_order = dict(sorted(ids.items(), key=lambda item: item[1]))
    return Match([places[name] for name in model.features], in_order, places.get(model.label))


def _names_rows(name: str, place: int, table: Table, first: Block) -> bool:
    """Whether a column that training never saw is an id. Copying one too many does no harm."""
    cells = first.columns[place]
    return named_like_an_id(name) or (place == 0 and len(cells.unique()) == len(cells) > 1)


def _by_name(model: Predictor, table: Table) -> dict[str, int]:
    exact = {name: place for place, name in enumerate(table.columns)}
    places = {name: exact[name] for name in (*model.schema.columns, *model.features) if name in exact}
    alike: dict[str, list[int]] = {}
    for place, name in enumerate(table.columns):
        if name not in places:
            alike.setdefault(name_key(name), []).append(place)
    for name in model.schema.columns:
        if name not in places and len(alike.get(name_key(name), [])) == 1:
            places[name] = alike.pop(name_key(name))[0]
    return places


def _by_position(model: Predictor, table: Table, first: Block, options: ReadOptions) -> dict[str, int]:
    """Training's order, with or without the label and the columns that training left out."""
    everything, features = model.schema.columns, list(dict.fromkeys(c.source for c in model.schema.features))
    used = {*features, model.label}
    layouts = {
        "in training's order": everything,
        "in training's order, without the label": [name for name in everything if name != model.label],
        "the features in training's order": features,
        "the features and the label in training's order": [name for name in everything if name in used],
    }
    width = len(table.columns)
    while all(len(layout) != width for layout in layouts.values()):
        if width == 1 or not is_empty(first.columns[width - 1]):
            counts = sorted({len(layout) for layout in layouts.values()})
            raise InputError(
                f"{table.name} has {counted(len(table.columns), 'column')} and no header that the model knows. By "
                f"position it needs {' or '.join(map(str, counts))}. Add a header that names "
                f"{listing(map(quoted, model.features))}."
            )
        width -= 1
    fitting = {how: layout for how, layout in layouts.items() if len(layout) == width}
    doubt = len({tuple(layout) for layout in fitting.values()}) > 1
    how = min(fitting, key=lambda how: _oddness(model, table, first, fitting[how], options) if doubt else 0)
    if model.schema.has_header or table.has_header or doubt:
        why = "Training had no header" if table.has_header else "No header was found"
        table.notes.append(f"{why}, so the columns are taken to be {how}.")
    return {name: place for place, name in enumerate(fitting[how])}


def _oddness(model: Predictor, table: Table, first: Block, layout: list[str], options: ReadOptions) -> float:
    """How many cells would be unlike any in training if the columns were laid out so."""
    reader = ColumnReader(
        replace(table, notes=[]), model.needed_types, options, [layout.index(c.source) for c in model.needed_types]
    )
    try:
        typed = reader.read(first.take(np.arange(min(len(first), 1000))))
    except InputError:
        return np.inf
    novel = sum(int(cells.sum()) for cells in novel_cells(model.preprocessor, typed).values())
    return novel + sum(cells.count for cells in reader.unreadable.values())


def _missing(missing: list[str], table: Table, places: dict[str, int]) -> InputError:
    spare = [name for place, name in enumerate(table.columns) if place not in places.values()][:500]
    near = [(name, *found) for name in missing[:5] if (found := difflib.get_close_matches(name, spare, 1))]
    hint = f" Is {quoted(near[0][0])} called {quoted(near[0][1])} here? Rename it." if near else ""
    if not places:
        hint += " If the first row is data, give --no-header."
    return InputError(
        f"{table.name} lacks {counted(len(missing), 'column')} that the model needs: "
        f"{listing(map(quoted, missing), 50)}.{hint} A column whose values are unknown may be added empty."
    )
