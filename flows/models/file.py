"""The model file: a zip archive of one JSON document and plain NumPy arrays. Loading it runs no code."""

import hashlib
import io
import json
import tokenize
import zipfile
import zlib
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from nikcore.conformal import ClassSets, ErrorQuantiles
from nikcore.storage.libraries import MissingLibraryError
from nikcore.storage.migrations import VERSION, NewerFormatError, upgrade
from nikcore.storage.state import decode, encode, export_network, restore_network

from ..data.embeddings.frames import embedding_name
from ..data.features.preprocess import Preprocessor
from ..data.formats.source import open_member
from ..data.profile import Profile
from ..data.schema import Schema
from ..data.target import Target
from ..data.text import printable
from ..errors import InputError
from ..evaluation.goal import Goal
from ..settings.goal import GoalSettings
from ..system.files import atomic_write
from .predictor import ColumnUse, Predictor

FORMAT = "nik-model"
_DOCUMENT = "model.json"
_LARGEST_EXPANSION = 100
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, tokenize.TokenError, EOFError, OSError, RuntimeError, MemoryError, SyntaxError),
    *(ArithmeticError, AttributeError, LookupError, TypeError, ValueError),
)


def write_model(model: Predictor, path: str | Path) -> None:
    try:
        network, arrays = export_network(model.network)
    except TypeError as error:
        raise InputError(
            f"This model cannot be saved: {error}. Train it without the parameter that adds it."
        ) from error
    document = {
        "format": FORMAT,
        "version": VERSION,
        "info": model.info,
        "task": model.target.task,
        "classes": model.target.classes,
        "goal": {"metric": model.goal.metric.name, "positive": model.goal.positive_class, "cost": model.goal.cost},
        "schema": asdict(model.schema),
        "preprocessor": model.preprocessor.to_json(arrays),
        "profile": model.profile and model.profile.to_json(),
        "network": network,
        "uses": {name: asdict(use) for name, use in model.uses.items()},
        "calibration": encode(model.calibration, arrays),
        "bounds": encode(model.bounds, arrays),
    }
    document["digests"] = {name: _digest(array) for name, array in arrays.items()}
    # ZipInfo's fixed date makes the file depend on the model alone.
    with atomic_write(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_DOCUMENT), json.dumps(document, allow_nan=False))
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(f"arrays/{name}.npy"), "w", force_zip64=array.nbytes > 2**30) as entry:
                np.lib.format.write_array(entry, array, allow_pickle=False)


def read_model(path: str | Path) -> Predictor:
    """Raises InputError if the file is missing, damaged or too new."""
    path, shown = Path(path).expanduser(), printable(str(path))
    if not path.is_file():
        problem = "is not a file" if path.exists() else "does not exist"
        raise InputError(f"The model {shown} {problem}. Give the file that `nik train --out` wrote.")
    try:
        with path.open("rb") as stream:
            start = stream.read(30 + len(_DOCUMENT))
        if start and not b"PK\x03\x04".startswith(start[:4]):
            raise _not_a_model(shown)
        with zipfile.ZipFile(path) as archive:
            if _DOCUMENT not in archive.namelist() and not start.endswith(_DOCUMENT.encode()):
                raise _not_a_model(shown)
            return _read(archive, path.stat().st_size, shown)
    except InputError:
        raise
    except NewerFormatError as error:
        raise InputError(
            f"The model {shown} comes from a newer version of nik ({error}). Upgrade nik to use it."
        ) from error
    except MissingLibraryError as error:
        raise InputError(f"The model {shown} cannot be opened: {error}") from error
    except PermissionError as error:
        raise InputError(f"Cannot read {shown}: permission denied.") from error
    except _DAMAGE as error:
        reason = printable(" ".join(str(error).split()))[:200]
        raise InputError(f"The model {shown} is damaged ({reason}). Copy it again, or train it again.") from error


def _not_a_model(shown: str) -> InputError:
    return InputError(f"{shown} is not a nik model file. The order is: nik predict MODEL DATA.")


def _read(archive: zipfile.ZipFile, file_size: int, shown: str) -> Predictor:
    if sum(entry.file_size for entry in archive.infolist()) > _LARGEST_EXPANSION * file_size:
        raise ValueError("it unpacks to far more than a model of its size")
    document = json.loads(_member(archive, _DOCUMENT))
    if document.get("format") != FORMAT:
        raise _not_a_model(shown)
    arrays = {
        Path(name).stem: np.lib.format.read_array(io.BytesIO(_member(archive, name)), allow_pickle=False)
        for name in archive.namelist()
        if name.startswith("arrays/") and name.endswith(".npy")
    }
    if any(_digest(arrays[name]) != digest for name, digest in document.get("digests", {}).items()):
        raise ValueError("an array is not the one that was saved")
    upgrade(document, arrays)
    schema = TypeAdapter(Schema).validate_python(document["schema"])
    model = Predictor(
        document["network"]["method"],
        _goal(document),
        schema,
        Preprocessor.from_json(document["preprocessor"], arrays, schema.encoders),
        restore_network(document["network"], arrays),
        TypeAdapter(dict[str, Any]).validate_python(document["info"]),
        Profile.from_json(document["profile"]) if document["profile"] else None,
        TypeAdapter(dict[str, ColumnUse]).validate_python(document.get("uses", {})),
        decode(document.get("calibration"), arrays),
        TypeAdapter(tuple[float, float] | None).validate_python(decode(document.get("bounds"), arrays)),
    )
    _check_parts(model)
    return model


def _member(archive: zipfile.ZipFile, name: str) -> bytes:
    """No more than the size that it declares, which has been checked."""
    with open_member(archive, entry := archive.getinfo(name)) as stream:
        return stream.read(entry.file_size)


def _digest(array: np.ndarray) -> str:
    """An array of another shape would often broadcast, and predict something else."""
    return hashlib.sha256(f"{array.dtype.descr} {array.shape}".encode() + array.tobytes()).hexdigest()


def _goal(document: dict[str, Any]) -> Goal:
    target = TypeAdapter(Target).validate_python({"task": document["task"], "classes": document["classes"]})
    try:
        return GoalSettings(**document["goal"]).goal_for(target, {})
    except InputError as error:
        raise ValueError("its decision rule does not match its classes") from error


def _check_parts(model: Predictor) -> None:
    kinds: dict[str, str] = {
        column.name: "number" if column.kind == "boolean" else column.kind for column in model.schema.features
    }
    kinds |= {embedding_name(name): "embedding" for name in model.schema.encoders if name in kinds}
    if not kinds or not {*(c.source for c in model.schema.features), model.label} <= set(model.schema.columns):
        raise ValueError("its features are not among its columns")
    if any(kinds.get(name) != each.column.kind for name, each in model.preprocessor.columns.items()):
        raise ValueError("its preprocessing does not match its columns")
    if not set(model.preprocessor.needed or [model.preprocessor.first_column]) <= set(model.features):
        raise ValueError("its preprocessing lacks a column")
    if len(model.preprocessor.source_columns) != model.network.n_features_in_:
        raise ValueError("its preprocessing does not match its network")
    if model.profile and not set(model.profile.columns) >= set(model.features):
        raise ValueError("its profile does not match its columns")
    if model.uses and not set(model.uses) >= set(model.features):
        raise ValueError("its importances do not match its columns")
    if model.calibration and not isinstance(model.calibration, ErrorQuantiles if model.target.is_number else ClassSets):
        raise ValueError("its calibration does not match its task")
    if model.target.is_number in (hasattr(model.network, "classes_"), bool(model.target.classes)):
        raise ValueError("its task does not match its network")
    known = np.asarray(getattr(model.network, "classes_", np.arange(0)))
    if known.dtype.kind not in "iu" or not set(known.tolist()) <= set(range(len(set(model.target.classes)))):
        raise ValueError("its class names do not match its network")
