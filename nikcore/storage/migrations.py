"""Each older format of the model file, turned into the current one. No other file knows a format's number."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, fields
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from ..columns.cells import Column
from ..columns.kinds import DateColumn, LevelColumn, NumberColumn
from ..columns.standard import Scaled, Standardiser
from ..stored import stored
from .state import decode, encode

Document = dict[str, Any]
Arrays = dict[str, np.ndarray]

VERSION = 3


class NewerFormatError(Exception):
    """The file comes from a later release. Its message names both formats."""


def upgrade(document: Document, arrays: Arrays) -> None:
    """Bring a model's document and its arrays to the current format, in place."""
    version = document["version"]
    if type(version) is not int or version < 1:
        raise ValueError("it has no valid format version")
    if version > VERSION:
        raise NewerFormatError(f"format {version}; this one reads up to {VERSION}")
    for old in range(version, VERSION):
        for step in _STEPS[old]:
            step(document, arrays)
    document["version"] = VERSION


def _add_task_and_goal(document: Document, arrays: Arrays) -> None:
    """Format 1 held only classifiers, with no decision rule and no profile of the training rows."""
    document.update({"task": "classification", "goal": {}, "profile": None} | document)


_AXES = {
    "Centring": "shift:a",
    "ClassChances": "offsets:a",
    "ClassSums": "sums:ac gram:cc",
    "ColumnExpansion": "numbers:a medians:a with_gaps:b coded:c codes:c",
    "Conformal": "scores:a coverages:a",
    "Contrasts": "pairs:ab slopes:b units:b is_ratio:b",
    "FourierFeatures": "frequencies:ab",
    "KernelColumns": "centres:ab",
    "LatentFunction": "trend:ab intercept:b",
    "LayerMetric": "coordinates:a rotation:bc scales:d",
    "LevelTable": "flags:a statistics:ab",
    "NumberMeans": "residuals:a",
    "Partition": "directions:ab thresholds:a",
    "Projection": "weights:ab bias:b",
    "RadialActivation": "centres:ab",
    "Readout": "counts:a offsets:a",
    "Recall": "keys:a masses:ab",
    "RowEncoding": "flags:a numbers:b origins:c units:c knots:d knot_ranks:d knot_ends:e ramp_numbers:f ramps:gf",
    "Spread": "knots:a coordinates:b weights:c",
    "WhitenedLayer": "coefficients:ab prior:c importances:d blend:e",
}
"""A letter for each axis of the arrays of formats 1 and 2. In one object, the same letter is the same length."""


def _check_shapes(document: Document, arrays: Arrays) -> None:
    """These files have no digests, and an array of a wrong shape would often broadcast, and predict something else."""
    for name, layout in _AXES.items():
        for parts in _of_type(document["network"], name):
            lengths: dict[str, int] = {}
            for field, axes in (each.split(":") for each in layout.split()):
                shape = arrays[parts[field]["array"]].shape if "array" in (parts.get(field) or ()) else None
                if shape is not None and shape != tuple(map(lengths.setdefault, axes, [*shape, *[-1] * len(axes)])):
                    raise ValueError(f"the array {field} has a wrong shape")
    fitted = dict(map(tuple, document["network"]["fitted"]["dict"]))

    def shapes(name: str, field: str) -> list[tuple[int, ...]]:
        return [arrays[parts[field]["array"]].shape for parts in _of_type(document["network"], name)]

    fits = [shape == (fitted["n_features_in_"],) for shape in shapes("Centring", "shift")]
    metrics = zip(*(shapes("LayerMetric", field) for field in ("coordinates", "rotation", "scales")), strict=True)
    fits += [coordinates[0] == rotation[0] + scales[0] for coordinates, rotation, scales in metrics]
    if "classes_" in fitted and len(arrays[fitted["classes_"]["array"]]) > 2:  # two classes may share one output
        fits += [shape[-1] != 1 for field in ("coefficients", "prior") for shape in shapes("WhitenedLayer", field)]
        solves = (
            solve["tuple"]
            for each in _of_type(document["network"], "LocalSolves")
            for _, solve in each["solves"]["dict"]
        )
        fits += [arrays[part["array"]].shape[-1] != 1 for solve in solves for part in solve if "array" in part]
    if not all(fits):
        raise ValueError("its arrays do not fit each other")


def _calibrate_each_class(document: Document, arrays: Arrays) -> None:
    """Ws and W* had one threshold for the sets of all classes."""
    for readout in _of_type(document["network"], "Readout"):
        if shared := readout.pop("conformal", None):
            classes = {"tuple": [shared] * len(arrays[readout["counts"]["array"]])}
            readout["sets"] = {"type": "ClassSets", "fields": {"classes": classes}}


@stored
@dataclass(frozen=True)
class TextColumn(Column):
    """Text before n-grams: a flag for each of its commonest words or, with `weights`, those at unit length."""

    kind: ClassVar[str] = "text"
    words: tuple[str, ...]
    weights: tuple[float, ...] = ()

    @property
    def width(self) -> int:
        return max(len(self.words), 1)

    def encode(self, cells: pd.Series, out: np.ndarray) -> None:
        place = {word: index for index, word in enumerate(self.words)}
        out[:] = 0
        for row, text in zip(np.flatnonzero(cells.notna()), cells.dropna(), strict=True):
            found = re.findall(r"[\u3040-\u30ff\u3400-\u9fff]|[^\W_]{2,30}", str(text).casefold())
            out[row, [place[word] for word in found if word in place]] = 1
        if self.weights:
            out *= self.weights
            out /= np.linalg.norm(out, axis=1, keepdims=True).clip(1e-12)


def _use_one_column_encoder(document: Document, arrays: Arrays) -> None:
    """The pipeline had encoders of its own, and an estimator held its dates within their training range."""
    for date in _of_type(document["network"], "DateColumn"):
        first, last = date.pop("first"), date.pop("last")
        date.update(cycles=1 + (last - first >= 7) + (last - first >= 360), low=first, high=last)
    old, columns = document["preprocessor"], []
    for entry in old["encoders"]:
        column = {
            "number": NumberColumn(),
            "date": DateColumn(),
            "category": LevelColumn(tuple(entry.get("levels", ()))),
            "text": TextColumn(tuple(entry.get("words", ())), tuple(entry.get("weights", ()))),
        }[entry["kind"]]
        entry = {"fill": entry.get("centre", 0.0)} | entry | {"name": entry["column"], "column": column}
        entry["cycles"] = tuple(entry.get("cycles", ()))
        columns.append(Scaled(**{each.name: entry[each.name] for each in fields(Scaled) if each.name in entry}))
    document["preprocessor"] = {
        "standardiser": encode(Standardiser(tuple(columns)), arrays),
        "first": old["first_column"],
        "typed": bool(old.get("typed_columns")),
    }


def _use_one_layer_type(document: Document, arrays: Arrays) -> None:
    """The whitened network had ridge layers and evidence layers, and its last layer held what belongs to the whole."""
    if document["network"]["method"] != "whitened":
        return
    fitted = dict(map(tuple, document["network"]["fitted"]["dict"]))
    stack = _plain(fitted["stack_"], arrays)
    kept, last = [at for at, layer in enumerate(stack) if layer], stack[-1]
    is_number, none = last.link.type == "NumberScale", np.empty(0, int)
    columns = np.arange(fitted["n_features_in_"])
    # Without an expansion, the pipeline has filled the empty cells.
    expansion = last.expansion or _Stored(
        "ColumnExpansion", numbers=columns, medians=0.0 * columns, with_gaps=none, tables=(), coded=none, codes=none
    )
    coordinates = _Stored(
        "Coordinates",
        expansion=expansion.changed(contrasts=expansion.contrasts),
        views=last.encoding.changed("Views", "gain", vectors=none),
        bounded=none,
        bounds=np.empty((2, 0)),
    )
    network = _Stored(
        "Network",
        coordinates=coordinates,
        layers=tuple(_whitened_layer(stack[at], is_number) for at in kept),
        blends=np.array([np.pad(stack[at].blend, (0, len(stack)))[kept] for at in kept]),
        importances=sum(last.blend[at] * stack[at].importances for at in kept),
        calibration=_whitened_calibration(last, fitted, arrays),
    )
    if recall := last.recall:
        sums, weights = recall.masses.astype(np.float64), recall.masses.sum(axis=1, dtype=np.float64)
        network.repeats = recall.changed(
            "Repeats", "masses", sums=np.diff(sums) if is_number else sums, weights=weights
        )
    fitted["stack_"] = _encoded(network, arrays)
    document["network"]["fitted"]["dict"] = list(map(list, fitted.items()))
    for report in _of_type(document["network"], "WhitenedReport"):
        report["kind"] = report["kind"]["value"]
        for name in ("source", "exact", "skill", "blend", "needs_centres"):
            report.pop(name, None)


def _whitened_layer(old: "_Stored", is_number: bool) -> "_Stored":
    """A ridge layer gave a number z as the pair (1 − z, 1 + z) / 2."""
    views, latent = old.encoding, old.latent
    width = len(views.origins) + len(views.ramp_numbers if old.stepped else views.numbers)
    if latent:
        link = latent.scores.changed("NumberLink" if is_number else "ClassLink")
    elif is_number:
        link = _Stored("NumberLink", centre=-1.0, unit=2.0)
    else:
        link = old.own_link and old.own_link.changed("ClassLink", offsets=np.zeros(1))

    def activation(radial: _Stored) -> _Stored:
        smoothing, precise = radial.smoothing or 0.0, not radial.smoothing or len(radial.centres) <= 256
        return radial.changed(
            "Activation", "gaussian", smoothing=np.inf if radial.gaussian else smoothing, precise=precise
        )

    layer = _Stored(
        "WhitenedLayer",
        stepped=old.stepped,
        metric=old.metric.changed("Metric"),
        activation=activation(old.activation),
        coefficients=old.coefficients,
        trend=latent.trend if latent else np.zeros((width, len(old.prior))),
        intercept=latent.intercept if latent else old.prior,
        link=link,
    )
    if latent and (local := latent.local):
        solves = {cell: (activation(radial), weights) for cell, (radial, weights) in local.solves.items()}
        layer.cells = local.changed("Cells", metric=local.metric.changed("Metric"), solves=solves)
    return layer


def _whitened_calibration(last: "_Stored", fitted: Document, arrays: Arrays) -> "_Stored":
    """Intervals were symmetric, so each tail gets half of the misses."""
    conformal = last.conformal
    if last.link.type == "NumberScale":
        tail = conformal.changed(coverages=(1 + conformal.coverages) / 2)
        errors = _Stored("ErrorQuantiles", below=tail, above=tail)
        return last.link.changed("NumberCalibration", bounds=(-np.inf, np.inf), spread=last.spread, errors=errors)
    sets = conformal and _Stored("ClassSets", classes=(conformal,) * len(decode(fitted["classes_"], arrays)))
    return _Stored("ClassCalibration", link=last.link.changed("ClassLink", offsets=np.zeros(1)), sets=sets)


class _Stored:
    """A stored object whose class need not exist. A field that its format did not have yet is None."""

    def __init__(self, type: str, /, **parts: Any) -> None:
        vars(self).update(parts, type=type)

    def __getattr__(self, name: str) -> Any:
        return None

    def __setattr__(self, name: str, value: Any) -> None:
        vars(self)[name] = value

    def changed(self, type: str = "", without: str = "", /, **parts: Any) -> "_Stored":
        kept = {name: value for name, value in vars(self).items() if name not in ("type", without)}
        return _Stored(type or self.type, **kept | parts)


def _plain(node: Any, arrays: Arrays) -> Any:
    match node:
        case {"type": name, "fields": parts}:
            return _Stored(name, **{key: _plain(item, arrays) for key, item in parts.items()})
        case {"tuple": items}:
            return tuple(_plain(item, arrays) for item in items)
        case {"dict": pairs}:
            return {key: _plain(item, arrays) for key, item in pairs}
    return decode(node, arrays)


def _encoded(value: Any, arrays: Arrays) -> Any:
    match value:
        case _Stored():
            parts = {name: _encoded(item, arrays) for name, item in vars(value).items() if name != "type"}
            return {"type": value.type, "fields": parts}
        case tuple():
            return {"tuple": [_encoded(item, arrays) for item in value]}
        case dict():
            return {"dict": [[key, _encoded(item, arrays)] for key, item in value.items()]}
    return encode(value, arrays)


def _of_type(node: Any, name: str) -> Iterator[Document]:
    """The fields of each stored object of a type, at any depth."""
    if isinstance(node, dict) and node.get("type") == name:
        yield node["fields"]
    elif isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from _of_type(child, name)


_STEPS: dict[int, list[Callable[[Document, Arrays], None]]] = {
    1: [_add_task_and_goal],
    2: [
        _check_shapes,
        _use_one_column_encoder,
        _calibrate_each_class,
        _use_one_layer_type,
    ],
}
"""What turns each format into the next."""
