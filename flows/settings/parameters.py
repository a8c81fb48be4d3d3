"""Checks of method names and their parameters, made before any work starts."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from nikcore.methods import METHODS

from ..errors import InputError
from .yaml_files import suggestion


def check_method(name: str) -> str:
    if name not in METHODS:
        titles = {method.title.lower(): key for key, method in METHODS.items()}
        hint = suggestion(titles.get(name.lower(), name), METHODS)
        raise InputError(f"unknown method {name!r}. {hint}")
    return name


def resolve_parameters(params: Mapping[str, Any], base: Path) -> dict[str, Any]:
    """The parameters as plain JSON values, with a skeleton's name or file replaced by its content."""
    resolved = dict(params)
    if resolved.get("skeleton") is not None:
        from .skeletons import load_skeleton_spec

        resolved["skeleton"] = load_skeleton_spec(resolved["skeleton"], base)
    try:
        return dict(json.loads(json.dumps(resolved, allow_nan=False)))
    except (TypeError, ValueError) as error:
        raise InputError(f"parameters must be numbers, text, lists or mappings ({error}).") from None


def check_parameters(method: str, params: Mapping[str, Any]) -> None:
    if not params:
        return
    estimator = METHODS[method].build(0)
    known = estimator.get_params()
    for name in params:
        if name not in known:
            raise InputError(f"{method} has no parameter {name!r}. {suggestion(name, known)}")
    try:
        if hasattr(estimator.set_params(**params), "_parameter_constraints"):
            estimator._validate_params()
    except (TypeError, ValueError) as error:
        raise InputError(f"{method}: {error}") from None
