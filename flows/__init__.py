"""The pipeline that trains, compares and serves the networks. Only the names in `__all__` are public."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .api import compare, read_table, sweep, train
    from .errors import InputError, WorkError
    from .models.model import Model
    from .settings.skeletons import load_skeleton
    from .studies.skeleton_figure import draw_skeleton
    from .tracking.model_address import load_model

__all__ = [
    "InputError",
    "Model",
    "WorkError",
    "compare",
    "draw_skeleton",
    "load_model",
    "load_skeleton",
    "read_table",
    "sweep",
    "train",
]

# Each is imported on first use, so that `nik --help` and a served model load only what they need.
_HOMES = {
    "InputError": ".errors",
    "Model": ".models.model",
    "WorkError": ".errors",
    "compare": ".api",
    "draw_skeleton": ".studies.skeleton_figure",
    "load_model": ".tracking.model_address",
    "load_skeleton": ".settings.skeletons",
    "read_table": ".api",
    "sweep": ".api",
    "train": ".api",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)


def __dir__() -> list[str]:
    return list(__all__)
