"""A fitted closed-form network as plain data and arrays, and back, with no pickle."""

from dataclasses import fields, is_dataclass
from enum import Enum
from importlib import import_module
from math import isfinite
from typing import Any

import numpy as np

from .stored import STORED_TYPES

Arrays = dict[str, np.ndarray]

_NETWORKS = {
    ("ws", "classification"): ("layerwise.estimators", "MeanEmbeddingNetwork"),
    ("wstar", "classification"): ("layerwise.estimators", "SpectralNetwork"),
    ("whitened", "classification"): ("whitened.estimator", "WhitenedNetwork"),
    ("whitened", "regression"): ("whitened.estimator", "WhitenedRegressor"),
}
"""The method and the task that a header names, and the estimator's module and class."""


def why_not_storable(network: Any) -> str | None:
    """Why `export_network` would fail once this estimator is fitted, or None."""
    if _kind(network) is None:
        return (
            f"a model file runs no code when it is opened, so it holds only nik's own networks (ws, wstar and "
            f"whitened), and not a {type(network).__name__}"
        )
    for name, value in (network.get_params() | {"random_state": 0}).items():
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
    params = encode(network.get_params() | {"random_state": network.seed_}, arrays)
    fitted = encode({name: value for name, value in vars(network).items() if name.endswith("_")}, arrays)
    return {"method": kind[0], "task": kind[1], "params": params, "fitted": fitted}, arrays


def restore_network(header: dict[str, Any], arrays: Arrays) -> Any:
    """The network that `export_network` described. Raises ValueError if the parts do not make one."""
    try:
        module, name = _NETWORKS[header["method"], header.get("task", "classification")]
        network = getattr(import_module(f"nikcore.{module}"), name)(**decode(header["params"], arrays))
        for name, value in decode(header["fitted"], arrays).items():
            if not name.endswith("_") or name.startswith("_"):
                raise ValueError(f"{name} is not a fitted attribute")
            setattr(network, name, value)
        network.check_parts()
    except (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        raise ValueError(f"The stored network is incomplete or inconsistent ({error}).") from error
    return network


def _kind(network: Any) -> tuple[str, str] | None:
    """A subclass has none, even under the same name: what it changed would be lost."""
    found = (type(network).__module__.removeprefix("nikcore."), type(network).__name__)
    return next((kind for kind, place in _NETWORKS.items() if place == found), None)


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
    raise ValueError("a value has an unknown form")
