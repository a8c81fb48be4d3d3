"""A fitted method as plain data and arrays, and back, with no pickle."""

from dataclasses import fields, is_dataclass
from enum import Enum
from math import isfinite
from pkgutil import resolve_name
from typing import Any

import numpy as np

from ..methods import METHODS
from ..stored import STORED_TYPES
from . import libraries
from .bounds import check_bounds

Arrays = dict[str, np.ndarray]

_PARTS = {
    "Skeleton": "nikcore.compositional.skeleton",
    "Realization": "nikcore.compositional.realization",
    "Lift": "nikcore.compositional.sphere",
}
"""What nik's baselines are made of. These and the baselines are stored attribute by attribute."""


def why_not_storable(network: Any) -> str | None:
    """Why `export_network` would fail once this estimator is fitted, or None."""
    if _kind(network) is None:
        return (
            f"a model file runs no code when it is opened, so it holds only the methods that nik names, and not a "
            f"{type(network).__name__}"
        )
    for name, value in (network.get_params(deep=False) | {"random_state": 0}).items():
        try:
            encode(value, {})
        except TypeError:
            return f"a model file holds only numbers, text, lists and dicts as parameters, and {name} is {value!r}"
    return None


def export_network(network: Any) -> tuple[dict[str, Any], Arrays]:
    """A header that JSON can hold, and the numeric arrays that it names."""
    if (kind := _kind(network)) is None:
        raise TypeError(f"The network cannot be stored: {why_not_storable(network)}.")
    arrays: Arrays = {}
    header = {"method": kind[0], "task": kind[1]}
    if not METHODS[kind[0]].closed_form:
        return header | {"estimator": encode(network, arrays)}, arrays
    params = encode(network.get_params() | {"random_state": network.seed_}, arrays)
    fitted = encode({name: value for name, value in vars(network).items() if name.endswith("_")}, arrays)
    return header | {"params": params, "fitted": fitted}, arrays


def restore_network(header: dict[str, Any], arrays: Arrays) -> Any:
    """The network that `export_network` described. Raises ValueError if the parts do not make one."""
    try:
        method, task = header["method"], header.get("task", "classification")
        if not METHODS[method].closed_form:
            if _kind(network := decode(header["estimator"], arrays)) != (method, task):
                raise ValueError(f"it is not of the method {method}")
            check_bounds(network, network.n_features_in_)
            return network
        network = METHODS[method].class_for(task)(**decode(header["params"], arrays))
        for name, value in decode(header["fitted"], arrays).items():
            if not name.endswith("_") or name.startswith("_"):
                raise ValueError(f"{name} is not a fitted attribute")
            setattr(network, name, value)
        network.check_parts()
    except (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        raise ValueError(f"The stored network is incomplete or inconsistent ({error}).") from error
    return network


def _kind(network: Any) -> tuple[str, str] | None:
    """Its method and task. A subclass has none, even under the same name: what it changed would be lost."""
    if type(network).__name__ == "CalibratedClassifierCV":  # it gives probabilities to a method that has none
        network = network.estimator
    for name, method in METHODS.items():
        for task, path in (("classification", method.classifier), ("regression", method.regressor or "")):
            if path.endswith(f":{type(network).__name__}") and method.class_for(task) is type(network):
                return name, task
    return None


def _baseline_type(name: str) -> Any:
    """None for a name that is no baseline of nik's, and no part of one."""
    paths = [path or "" for method in METHODS.values() for path in (method.classifier, method.regressor)]
    homes = dict(path.split(":")[::-1] for path in paths if path.startswith("nikcore.baselines.")) | _PARTS
    return resolve_name(f"{homes[name]}:{name}") if name in homes else None


def encode(value: Any, arrays: Arrays) -> Any:
    if isinstance(value, Enum):
        return {"enum": type(value).__name__, "value": value.value}
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not isfinite(value):
        return {"float": str(value)}
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, np.ndarray):
        if value.dtype.kind in "OU":
            return {"objects" if value.dtype.kind == "O" else "texts": [encode(item, arrays) for item in value]}
        name = next((known for known, array in arrays.items() if array is value), f"array{len(arrays)}")
        arrays[name] = value
        return {"array": name}
    if isinstance(value, list | tuple):
        return {type(value).__name__: [encode(item, arrays) for item in value]}
    if isinstance(value, dict):
        return {"dict": [[encode(key, arrays), encode(item, arrays)] for key, item in value.items()]}
    if is_dataclass(value) and STORED_TYPES.get(type(value).__name__) is type(value):
        parts = {field.name: encode(getattr(value, field.name), arrays) for field in fields(value) if field.init}
        return {"type": type(value).__name__, "fields": parts}
    if _baseline_type(type(value).__name__) is type(value):
        return {"baseline": type(value).__name__, "attributes": encode(vars(value), arrays)}
    if library := libraries.library_of(value):
        content = np.frombuffer(libraries.dump(value), np.uint8)
        return {"library": library, "class": type(value).__name__, "content": encode(content, arrays)}
    raise TypeError(f"A {type(value).__name__} cannot be stored.")


def decode(value: Any, arrays: Arrays) -> Any:
    match value:
        case None | str() | int() | float():
            return value
        case {"float": text}:
            return float(text)
        case {"array": name}:
            return arrays[name]
        case {"texts": items}:
            return np.array(items, dtype=str)
        case {"objects": items}:
            return np.array([decode(item, arrays) for item in items], dtype=object)
        case {"list": items}:
            return [decode(item, arrays) for item in items]
        case {"tuple": items}:
            return tuple(decode(item, arrays) for item in items)
        case {"dict": pairs}:
            return {decode(key, arrays): decode(item, arrays) for key, item in pairs}
        case {"enum": name, "value": member}:
            return STORED_TYPES[name](member)
        case {"type": name, "fields": parts}:
            return STORED_TYPES[name](**{key: decode(item, arrays) for key, item in parts.items()})
        case {"baseline": name, "attributes": attributes}:
            restored = object.__new__(_baseline_type(name))
            vars(restored).update(decode(attributes, arrays))
            return restored
        case {"library": library, "class": kind, "content": {"array": name}}:
            return libraries.load(library, kind, arrays[name].tobytes())
    raise ValueError("a value has an unknown form")
