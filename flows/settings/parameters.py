"""Checks of method names and their parameters, made before any work starts."""

import inspect
import json
from collections.abc import Iterable, Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from nikcore.methods import METHODS

from ..errors import InputError
from .plugins import Plugin
from .yaml_files import suggestion


def check_method(name: str) -> str:
    if name not in METHODS:
        titles = {method.title.lower(): key for key, method in METHODS.items()}
        hint = suggestion(titles.get(name.lower(), name), METHODS)
        raise InputError(f"unknown method {name!r}. {hint} Name an estimator of your own as module:Class.")
    if (library := METHODS[name].library) and find_spec(library) is None:
        raise InputError(f"The method {name} needs nik's extra of peers. Install it with: pip install 'nik[peers]'")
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


def check_parameters(method: str, params: Mapping[str, Any], task: str | None = None) -> None:
    """Without a task, parameters pass if the method's classifier or its regressor takes them."""
    problems, row = [], METHODS[method]
    for each in filter(row.does, [task] if task else ["classification", "regression"]) if params else ():
        try:
            return _check_estimator(method, row.build(0, each), params)
        except InputError as error:
            problems.append(error)
    if problems:
        raise problems[0]
    return None


def takes_parameter(method: str, name: str) -> bool:
    built = (METHODS[method].build(0, task) for task in ("classification", "regression") if METHODS[method].does(task))
    return any(name in (e.parameter_names([name]) if hasattr(e, "parameter_names") else e.get_params()) for e in built)


def check_plugin_parameters(method: str, plugin: Plugin, params: dict[str, Any]) -> None:
    """A misspelt parameter is bad input. Any other error is the plug-in's own."""
    if not inspect.isroutine(plugin.estimator) and not inspect.isclass(plugin.estimator):
        _check_names(method, params, plugin.estimator.get_params() if params else ())
    elif params:
        known = inspect.signature(plugin.estimator).parameters
        if all(parameter.kind != parameter.VAR_KEYWORD for parameter in known.values()):
            _check_names(method, params, known)
    plugin.build(0, params)


def _check_names(method: str, params: Mapping[str, Any], known: Iterable[str]) -> None:
    for name in params:
        if name not in known:
            raise InputError(f"{method} has no parameter {name!r}. {suggestion(name, known)}")


def _check_estimator(method: str, estimator: Any, params: Mapping[str, Any]) -> None:
    has_own_names = hasattr(estimator, "parameter_names")
    _check_names(method, params, estimator.parameter_names(params) if has_own_names else estimator.get_params())
    estimator.set_params(**params)
    try:
        if hasattr(estimator, "check_params"):
            estimator.check_params()
        elif not has_own_names:
            # scikit-learn checks parameters first in `fit`, and only that error is of both these types.
            estimator.fit(None, [0.0])
    except (TypeError, ValueError) as error:
        if hasattr(estimator, "check_params") or (isinstance(error, TypeError) and isinstance(error, ValueError)):
            raise InputError(f"{method}: {error}") from None
