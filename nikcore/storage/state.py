"""A fitted closed-form network as plain data and arrays, and back, with no pickle."""

from dataclasses import fields, is_dataclass
from enum import Enum
from math import isfinite
from typing import Any

import numpy as np

from ..methods import METHODS
from .stored import STORED_TYPES

Arrays = dict[str, np.ndarray]


def export_network(network: Any) -> tuple[dict[str, Any], Arrays]:
    """A header that JSON can hold, and the numeric arrays that it names."""
    method = next(name for name, row in METHODS.items() if row.estimator == type(network).__name__)
    arrays: Arrays = {}
    params = network.get_params() | {"random_state": network.seed_}
    fitted = {name: value for name, value in vars(network).items() if name.endswith("_")}
    return {"method": method, "params": _encode(params, arrays), "fitted": _encode(fitted, arrays)}, arrays


def restore_network(header: dict[str, Any], arrays: Arrays) -> Any:
    """The network that `export_network` described. Raises ValueError if the parts do not make one."""
    try:
        method = METHODS[header["method"]]
        if not method.closed_form:
            raise ValueError(f"{header['method']} is not a closed-form network")
        network = method.estimator_class(**_decode(header["params"], arrays))
        for name, value in _decode(header["fitted"], arrays).items():
            if not name.endswith("_") or name.startswith("_"):
                raise ValueError(f"{name} is not a fitted attribute")
            setattr(network, name, value)
        network.check_parts()
    except (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        raise ValueError(f"The stored network is incomplete or inconsistent ({error}).") from error
    return network


def _encode(value: Any, arrays: Arrays) -> Any:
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
            return {"objects" if value.dtype.kind == "O" else "texts": [_encode(item, arrays) for item in value]}
        name = next((known for known, array in arrays.items() if array is value), f"array{len(arrays)}")
        arrays[name] = value
        return {"array": name}
    if isinstance(value, list | tuple):
        return {type(value).__name__: [_encode(item, arrays) for item in value]}
    if isinstance(value, dict):
        return {"dict": [[_encode(key, arrays), _encode(item, arrays)] for key, item in value.items()]}
    if is_dataclass(value) and STORED_TYPES.get(type(value).__name__) is type(value):
        parts = {field.name: _encode(getattr(value, field.name), arrays) for field in fields(value) if field.init}
        return {"type": type(value).__name__, "fields": parts}
    raise TypeError(f"A {type(value).__name__} cannot be stored.")


def _decode(value: Any, arrays: Arrays) -> Any:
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
            return np.array([_decode(item, arrays) for item in items], dtype=object)
        case {"list": items}:
            return [_decode(item, arrays) for item in items]
        case {"tuple": items}:
            return tuple(_decode(item, arrays) for item in items)
        case {"dict": pairs}:
            return {_decode(key, arrays): _decode(item, arrays) for key, item in pairs}
        case {"enum": name, "value": member}:
            return STORED_TYPES[name](member)
        case {"type": name, "fields": parts}:
            return STORED_TYPES[name](**{key: _decode(item, arrays) for key, item in parts.items()})
    raise ValueError("a value has an unknown form")
