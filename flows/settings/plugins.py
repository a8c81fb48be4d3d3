"""A user's own estimator as a method: named as `module:Class`, or given as an object in Python."""

import hashlib
import inspect
import io
import pickle
import re
import site
import sys
import sysconfig
from contextlib import suppress
from importlib import invalidate_caches
from pathlib import Path
from pkgutil import resolve_name
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle

_NAME = re.compile(r"(?!\d)\w+(\.\w+)*:\w+(\.\w+)*")
_INSTALLED = tuple(
    str(Path(folder).resolve())
    for folder in (
        *(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")),
        *site.getsitepackages(),
        site.getusersitepackages(),
    )
)
_as_imported: dict[str, tuple[Any, str]] = {}
"""By module name: its spec, which a reload replaces, and the hash of its file when that spec was first seen."""


def is_plugin_name(name: str) -> bool:
    return _NAME.fullmatch(name) is not None


class Plugin:
    """An estimator's class or an unfitted estimator, with a hash of the code behind it.

    It travels to other processes with the user's modules inside, so that workers need not have those files.
    """

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator
        self.code = _code_hash(estimator)

    @classmethod
    def named(cls, name: str, folder: str | None) -> "Plugin":
        """Import it, which runs its module. Installed packages go before the modules in `folder`."""
        if (place := str(Path(folder or "").absolute())) not in sys.path:
            sys.path.append(place)
        _forget_if_edited(name.partition(":")[0])
        try:
            return cls(resolve_name(name))
        except SystemExit as error:
            raise ImportError(f"importing {name} called exit({error.code!r})") from error

    def build(self, seed: int, params: dict[str, Any]) -> Any:
        """A new estimator. A `random_state` that the user left at None takes the run's seed."""
        from sklearn.base import clone

        if inspect.isclass(self.estimator) or inspect.isfunction(self.estimator):
            estimator: Any = self.estimator(**params)
        else:
            estimator = clone(self.estimator, safe=False)
            estimator = estimator.set_params(**params) if params else estimator
        for needed in ("fit", "predict"):
            if not callable(getattr(estimator, needed, None)):
                raise TypeError(f"{type(estimator).__name__} has no method `{needed}`, which an estimator needs.")
        known = estimator.get_params() if hasattr(estimator, "get_params") else {}
        if seeds := {name: seed for name in known if name.split("__")[-1] == "random_state" and known[name] is None}:
            estimator.set_params(**seeds)
        return estimator

    def __getstate__(self) -> bytes:
        return bytes(cloudpickle.dumps(vars(self)))

    def __setstate__(self, state: bytes) -> None:
        vars(self).update(pickle.loads(state))


def _code_hash(estimator: Any) -> str:
    """Covers an object's parameters, the user's modules that it reaches, and the versions of installed ones."""
    definitions: list[Any] = []

    class Tracer(pickle.Pickler):
        def persistent_id(self, value: Any) -> str | None:
            if not isinstance(value, type | FunctionType):
                return None
            definitions.extend(getattr(value, "__mro__", [value]))
            return f"{value.__module__}:{value.__qualname__}"

    stream = io.BytesIO()
    tracer = Tracer(stream)
    tracer.fast = True  # without the memo, equal parameters give equal bytes
    tracer.dump(estimator)
    modules = _reached_modules([sys.modules.get(definition.__module__) for definition in definitions])
    for name, module in sorted(modules.items()):
        stream.write(f"{name} {_module_version(module)}".encode())
        if _is_the_users(module):
            cloudpickle.register_pickle_by_value(module)
    # What a notebook or a function defines has no file of its own, but is pickled with its code.
    for definition in definitions:
        if definition.__module__ == "__main__" or "<" in definition.__qualname__:
            stream.write(cloudpickle.dumps(definition))
    return hashlib.sha256(stream.getvalue()).hexdigest()[:16]


def _reached_modules(waiting: list[Any]) -> dict[str, ModuleType]:
    """These modules, and all that the user's own among them import."""
    found: dict[str, ModuleType] = {}
    while waiting:
        module = waiting.pop()
        if isinstance(module, ModuleType) and module.__name__ not in (*found, "__main__"):
            found[module.__name__] = module
            if _is_the_users(module):
                waiting += [sys.modules.get(name) for name in _imported_names(module)]
    return found


def _imported_names(module: ModuleType) -> list[str]:
    """From its source, since `from settings import WIDTH` leaves no trace in the module itself."""
    import ast
    from importlib.util import resolve_name as absolute

    names = []
    with suppress(OSError, SyntaxError, ValueError, ImportError):
        for node in ast.walk(ast.parse(Path(str(module.__file__)).read_bytes())):
            if isinstance(node, ast.Import):
                names += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                parent = absolute("." * node.level + (node.module or ""), module.__package__)
                names += [parent, *(f"{parent}.{alias.name}" for alias in node.names)]
    # A module that a function imports when it is called counts too.
    for name in names:
        if name not in sys.modules and "." not in name and Path(str(module.__file__)).with_name(f"{name}.py").exists():
            with suppress(Exception):
                resolve_name(name)
    return names


def _is_the_users(module: ModuleType) -> bool:
    file = getattr(module, "__file__", None) or ""
    is_nik = module.__name__.partition(".")[0] in ("nikcore", "nikflows")
    installed = "site-packages" in file or str(Path(file).resolve()).startswith(_INSTALLED)
    return file.endswith(".py") and not is_nik and not installed


def _file_hash(module: ModuleType) -> str:
    try:
        return hashlib.sha256(Path(str(module.__file__)).read_bytes()).hexdigest()
    except (AttributeError, OSError):
        return ""


def _module_version(module: ModuleType) -> str:
    """Of the code that runs, which in a long-lived process may be older than the file."""
    name = module.__name__
    if name not in _as_imported or _as_imported[name][0] is not module.__spec__:
        _as_imported[name] = (module.__spec__, _file_hash(module))
    return f"{getattr(sys.modules.get(name.partition('.')[0]), '__version__', '')} {_as_imported[name][1]}"


def _forget_if_edited(name: str) -> None:
    """So that a notebook's next comparison imports a plug-in's files again once one has changed."""
    invalidate_caches()
    own = {name: each for name, each in _reached_modules([sys.modules.get(name)]).items() if _is_the_users(each)}
    if any(name in _as_imported and _as_imported[name][1] != _file_hash(module) for name, module in own.items()):
        for name, module in own.items():
            del sys.modules[name]
            with suppress(OSError):  # Python dates bytecode to the second, and would miss a quick edit
                Path(getattr(module, "__cached__", None) or "").unlink()
