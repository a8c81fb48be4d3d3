"""How a table was read, as plain data."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd

from .dataset import Dataset
from .schema import ColumnType
from .text import counted, listing, quoted


def describe(dataset: Dataset) -> dict[str, Any]:
    types = {column.name: column for column in dataset.schema.features}
    features, columns = dataset.features, []
    missing = dataset.features.isna().sum().to_dict()
    items = defaultdict(list)
    for column in types.values():
        items[column.source].append(column.name)
    for name in (name for source in dataset.schema.columns for name in items.get(source, [source])):
        if name in types:
            cells = features[name]
            present = cells[cells.notna()] if missing[name] else cells
            values = _values(types[name], present, dataset.spellings.get(name))
            columns.append({"name": name, "type": types[name].kind, "missing": missing[name], "values": values})
        elif name == dataset.label:
            values = counted(len(dataset.class_counts), "class", "classes")
            if dataset.schema.number:
                values = f"a number: {_values(dataset.schema.number, pd.Series(dataset.labels))}"
            columns.append({"name": name, "type": "label", "missing": 0, "values": values})
        else:
            columns.append(
                {"name": name, "type": "left out", "missing": None, "values": dataset.left_out.get(name, "empty")}
            )
    return {
        "rows": len(dataset.labels),
        "label": dataset.label,
        "task": dataset.target.task,
        "group": dataset.schema.group,
        "time": dataset.schema.time and dataset.schema.time.name,
        "features": list(types),
        "classes": dataset.class_counts,
        "missing_cells": dataset.missing_cells,
        "warnings": dataset.warnings,
        "columns": columns,
        "format": dataset.format,
    }


def _values(column: ColumnType, present: pd.Series, spellings: dict[str, str] | None = None) -> str:
    if present.empty:
        return "none"
    if column.kind == "number":
        unit = "" if column.unit == "%" else column.unit
        values = present.to_numpy()
        return f"{values.min():.8g} to {values.max():.8g}, mean {values.mean():.6g} {unit}".strip()
    if column.kind == "date":
        return " to ".join(str(moment).removesuffix(" 00:00:00") for moment in (present.min(), present.max()))
    if column.kind == "boolean":
        return f"{present.mean():.0%} true"
    if column.kind == "picture":
        return counted(present.nunique(), "different picture")
    if column.kind == "text":
        return f"such as {quoted(present.iloc[0], 40)}"
    levels = present.array.categories.tolist()
    commonest = (levels[code] for code in np.argsort(-np.bincount(present.array.codes), kind="stable")[:3])
    shown = listing(quoted((spellings or {}).get(level, level), 20) for level in commonest)
    return f"{counted(len(levels), 'level')}: {shown}{', ...' * (len(levels) > 3)}"
