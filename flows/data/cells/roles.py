"""Which column is the label, which are features and of what type, and which are left out."""

from __future__ import annotations

import difflib
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nikcore.columns.text import is_free_text

from ...errors import InputError
from ..options import ReadOptions
from ..schema import READING, ColumnType, Schema
from ..structure.detection import Structure, detect
from ..structure.order import could_be_a_time
from ..table import LABEL_NAMES, Block, Table, count_texts, distinct, is_text, name_key
from ..text import listing, names, quoted
from .columns import ColumnReader
from .identifiers import id_reason, is_whole, named_like_an_id
from .inference import has_padded_codes, infer_type
from .labels import check_classes, find_no_labels, has_label
from .lists import list_types
from .pictures import ABSENT, holds_pictures
from .task import has_number, number_type


@dataclass(frozen=True)
class Roles:
    """`features` holds the labelled rows of the block from which the roles were decided."""

    schema: Schema
    split_notes: list[str]
    left_out: dict[str, str]
    features: pd.DataFrame
    reading_warnings: list[str]


def find_column(wanted: str, table: Table, flag: str) -> str:
    """The column that a user means: by its name, by its name in another case, or by its number from 1."""
    for name in (wanted, str((wanted, ""))):  # as in pandas, a name of two levels may leave out an empty one
        if name in table.columns:
            return name
    alike = [name for name in table.columns if name_key(name) == name_key(wanted)]
    if len(alike) == 1:
        return alike[0]
    if wanted.isascii() and wanted.isdigit() and len(wanted) < 9 and 1 <= int(wanted) <= len(table.columns):
        return table.columns[int(wanted) - 1]
    near = alike or difflib.get_close_matches(wanted, table.columns, 1)
    hint = f"Did you mean {quoted(near[0])}?" if near else f"Its columns are {names(table.columns, 20)}."
    if not table.has_header:
        hint = f"No header was found, so give a number from 1 to {len(table.columns)}, or --header."
    raise InputError(f"{table.name} has no column {quoted(wanted)} for {flag}. {hint}")


def find_columns(wanted: Iterable[str], table: Table, flag: str) -> list[str]:
    keys = {name_key(name) for name in table.columns}
    parts = (part for item in wanted for part in ([item] if name_key(item) in keys else item.split(",")))
    return list(dict.fromkeys(find_column(part.strip(), table, flag) for part in parts if part.strip()))


def assign_roles(table: Table, block: Block, options: ReadOptions, total_rows: int) -> Roles:
    """Decide from `block`, which is the whole table or an ordered sample of its `total_rows`."""
    if not len(block):
        raise InputError(f"{table.name} has no rows of data. Check the export that made it.")
    drop, keep, categorical = (
        dict.fromkeys(find_columns(getattr(options, o), table, f"--{o}")) for o in ("drop", "keep", "categorical")
    )
    given = {flag: getattr(options, flag) for flag in ("group", "time", "weight")}
    group, time, weight = (name and find_column(name, table, f"--{flag}") for flag, name in given.items())
    if options.shuffle and (group or time):
        raise InputError(f"--shuffle and --{'group' if group else 'time'} ask for different splits. Give only one.")
    cells = dict(zip(table.columns, block.columns, strict=True))
    columns = [name for name in table.columns if name not in table.unnamed or not is_empty(cells[name])]
    label = _find_label(table, columns, {*drop, *keep, *categorical, group, time, weight}, options)
    for flag, chosen in (("--drop", drop), ("--group", [group]), ("--time", [time]), ("--weight", [weight])):
        if label in chosen:
            raise InputError(f"{quoted(label)} is the label, so it cannot also be given to {flag}.")
    if both := [name for name in drop if name in keep]:
        raise InputError(f"{names(both)} is given to both --drop and --keep. Choose one.")

    present = cells[label].filter(has_label(cells[label]))
    number = None if label in categorical else number_type(table, label, present, options, kept=label in keep)
    no_labels = [] if number or label in keep else find_no_labels(cells[label], table)
    labelled = has_number(cells[label], number) if number else has_label(cells[label], no_labels)
    if not labelled.all():
        block = block.take(np.flatnonzero(labelled))
        cells = dict(zip(table.columns, block.columns, strict=True))
    where, way_out = label_advice(table, label)
    # A sample can miss a rare second class.
    if not number and (len(counts := count_texts(cells[label])) > 1 or len(labelled) == total_rows):
        check_classes(counts, where, way_out, options, [])

    left_out = dict.fromkeys(drop, "given to --drop")
    left_out |= {
        name: role for name, role in ((group, "the group"), (weight, "the weight")) if name and name not in keep
    }
    candidates = [name for name in columns if name != label and name not in left_out]
    padded = {name for name in candidates if name not in keep and has_padded_codes(cells[name])}
    pictures = [n for n in candidates if n not in categorical and holds_pictures(n, cells[n], block.row_numbers, table)]
    types: list[ColumnType] = []
    for name in candidates:
        if name in pictures:
            types.append(ColumnType(name, "picture"))
            continue
        items = [] if name in categorical else list_types(name, cells[name], table, options)
        as_category = name in categorical or name in padded
        types += items or [infer_type(name, cells[name], table, as_category=as_category, kept=name in keep)]
    reader = ColumnReader(table, types, options)
    features = reader.read(block)
    types = reader.settled_types

    found, spoken_for = Structure(), {*keep, *categorical, *pictures}
    if not (options.shuffle or group or time):
        may_group = {name: cells[name] for name in columns if name not in (label, weight) and name not in spoken_for}
        found = detect(may_group, _with_dropped_times(features, drop, table, block, options), total_rows)
        if set(candidates) <= {found.group, *found.within}:  # an id that is the only feature is meant as one
            found = Structure()
        group, time = found.group, found.time
    grouping = {found.group: "the group"} | dict.fromkeys(found.within, "an id within the group") if found.group else {}
    left_out |= grouping

    ids: dict[str, str] = {}
    codes: dict[str, ColumnType] = {}
    for column, (name, values) in zip(types, features.items(), strict=True):
        if name in spoken_for or column.item_of or name in grouping or name == time:
            continue
        named = name not in table.unnamed
        first = name == columns[0]
        if reason := id_reason(name, values, total_rows, first=first, named=named, has_header=table.has_header):
            ids[name], left_out[name] = reason, "an id"
        elif name in padded or (named and named_like_an_id(name) and is_whole(values)):
            codes[name] = ColumnType(name, "category") if column.kind == "number" else column
    for reason in dict.fromkeys(ids.values()):
        alike = [name for name in ids if ids[name] == reason]
        which = f"Column {names(alike)}" if len(alike) == 1 else f"Each of the columns {names(alike)}"
        table.notes.append(f"{which} is left out as an id: {reason}. Give it to --keep to use it.")
    if codes:
        table.notes.append(
            f"The numbers in {names(codes)} look like codes, and are categories. --keep makes them amounts."
        )
        types = [codes.get(column.name, column) for column in types]
        recoded = ColumnReader(table, list(codes.values()), options).read(block)
        features = pd.concat([features.drop(columns=list(codes)), recoded], axis=1)[features.columns]
    unused = [name for name in candidates if name in ids or name in grouping]
    if len(unused) == len(candidates):
        raise _no_features(table, label, left_out)

    copied = {*unused, group, *(name for name in drop if named_like_an_id(name) or _all_differ(cells[name]))}
    used = [column for column in types if column.name not in unused]
    copied |= {c.name for c in used if c.kind == "text" and not is_free_text(distinct(cells[c.name])[0], len(block))}
    last = table.columns.index(columns[-1])
    schema = Schema(
        table.columns[: last + 1],
        table.has_header,
        label,
        used,
        [name for name in columns if name in copied],
        number=number and _settled(number, table, block, options),
        time=None if time is None else _settled(_time_type(time, cells[time], table, used), table, block, options),
        text_label=is_text(cells[label]) and table.format.get("format") in ("data frame", "Parquet"),
        no_labels=no_labels,
        reading=READING,
        group=group,
        weight=None if weight is None else _settled(_weight_type(weight, cells[weight], table), table, block, options),
        detected=bool(found.notes),
        undated=found.undated,
    )
    retyped = {*unused, *codes}
    reader.unreadable = {name: odd for name, odd in reader.unreadable.items() if name not in retyped}
    return Roles(schema, list(found.notes), left_out, features.drop(columns=unused), reader.warnings())


def _with_dropped_times(
    features: pd.DataFrame, drop: Iterable[str], table: Table, block: Block, options: ReadOptions
) -> pd.DataFrame:
    """The rows happened in order even if the model is not to see their dates."""
    quiet = replace(table, notes=[])
    for name in filter(could_be_a_time, drop):
        with suppress(InputError):  # it may have been dropped because it cannot be read
            column = infer_type(name, block.columns[table.columns.index(name)], quiet, kept=True)
            features = pd.concat([features, ColumnReader(quiet, [column], options).read(block)], axis=1)
    return features


def _settled(column: ColumnType, table: Table, block: Block, options: ReadOptions) -> ColumnType:
    reader = ColumnReader(table, [column], options)
    reader.read(block)
    table.notes[:] = dict.fromkeys(table.notes)  # a column that is a feature too has been read before
    return reader.settled_types[0]


def _time_type(name: str, cells: pa.Array, table: Table, features: list[ColumnType]) -> ColumnType:
    dated = next((column for column in features if (column.name, column.kind) == (name, "date")), None)
    column = dated or infer_type(name, cells, replace(table, notes=[], categorical=frozenset()), kept=True)
    texts = [text for text in distinct(cells)[0] if text]
    if len(texts) < 2 or column.kind not in ("date", "number"):
        problem = (
            f"holds {names(texts, 3)}, which are no dates or numbers" if len(texts) > 1 else "has one value at most"
        )
        raise InputError(f"{table.name}: {quoted(name)} {problem}, so it gives no order. Choose another for --time.")
    return column


def _weight_type(name: str, cells: pa.Array, table: Table) -> ColumnType:
    column = infer_type(name, cells, replace(table, notes=[], categorical=frozenset()), kept=True)
    # Read as a number, a column of anything else is refused at its first cell.
    return column if column.kind == "number" else ColumnType(name, "number")


def label_advice(table: Table, label: str) -> tuple[str, str]:
    """The start and the end of a message about an unfit label."""
    likely = [name for name in table.columns if name != label and name_key(name) in LABEL_NAMES]
    way_out = "Name the column to predict with --label" + (f": perhaps {quoted(likely[0])}." if likely else ".")
    return f"{table.name}: the label column {quoted(label)}", way_out


def _find_label(table: Table, columns: list[str], taken: set[str | None], options: ReadOptions) -> str:
    if options.label is not None:
        return find_column(options.label, table, "--label")
    free = [name for name in columns if name not in taken]
    if not free:
        raise InputError(f"{table.name} has no column left to be the label. Name it with --label.")
    stored = [name for name in free if name not in table.from_folders or name_key(name) in LABEL_NAMES]
    label, keys = (stored or free)[-1], {name_key(name) for name in columns}
    likely = [name for name in free if name != label and name_key(name) in LABEL_NAMES - {"y", "category"}]
    # A class in the middle may be a passenger's, and a target beside a source is one end of a link.
    sure = {"label", "labels", *["target"] * ("source" not in keys), *["class"] * (name_key(free[0]) == "class")}
    if len(named := [name for name in likely if name_key(name) in sure]) == 1 and name_key(label) not in LABEL_NAMES:
        table.notes.append(
            f"The label is {quoted(named[0])}, as its name says. If it is {quoted(label)}, give --label."
        )
        return named[0]
    if label != columns[-1]:
        table.notes.append(f"The label is {quoted(label)}, the last column that has no other role. See --label.")
    elif likely and name_key(label) not in LABEL_NAMES:
        table.notes.append(
            f"The label is the last column, {quoted(label)}. If it is {quoted(likely[0])}, give --label."
        )
    return label


def _no_features(table: Table, label: str, left_out: dict[str, str]) -> InputError:
    if not left_out:
        return InputError(
            f"{table.name} has only one column, {quoted(label)}, and needs features beside the label. "
            "If its cells were not split, name the separator with --separator."
        )
    reasons = listing(f"{quoted(name)} is {reason}" for name, reason in left_out.items())
    way_out = next((note for note in table.notes if ABSENT in note), "Use --keep, or drop fewer columns.")
    return InputError(f"{table.name} has no feature left: {reasons}. {way_out}")


def is_empty(cells: pa.Array) -> bool:
    return bool(pc.all(pc.equal(cells, "")).as_py()) if is_text(cells) else cells.null_count == len(cells)


def _all_differ(cells: pa.Array) -> bool:
    texts = cells.unique()
    fractional = pa.types.is_floating(cells.type) and not pc.all(pc.equal(pc.floor(texts), texts)).as_py()
    decimals = is_text(cells) and pc.any(pc.match_substring_regex(texts, r"^-?[0-9]*[.,][0-9]+$")).as_py()
    return len(texts) == len(cells) and not fractional and not decimals
