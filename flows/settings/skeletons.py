"""Skeletons by name, from a YAML file, or as a mapping."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import InputError
from .yaml_files import SHIPPED, read_yaml

if TYPE_CHECKING:
    from nikcore import Skeleton

SkeletonSource = str | Path | Mapping[str, Any]


def shipped_skeletons() -> dict[str, Path]:
    return {path.stem: path for path in sorted((SHIPPED / "skeletons").glob("*.yaml"))}


def load_skeleton(source: SkeletonSource) -> "Skeleton":
    """The skeleton with this name in `conf/skeletons`, or in this YAML file."""
    from nikcore import Skeleton

    return Skeleton.from_spec(load_skeleton_spec(source))


def load_skeleton_spec(value: SkeletonSource, base_dir: Path | None = None) -> dict[str, Any]:
    """The checked mapping of a skeleton. A relative path is taken from `base_dir`, and a file gives its `name`."""
    from nikcore import Skeleton

    if isinstance(value, Mapping):
        place, spec = "skeleton", value
    elif isinstance(value, str | Path):
        path = _find(value, base_dir or Path())
        place, spec = str(path), {"name": path.stem} | read_yaml(path)
    else:
        raise InputError(f"A skeleton is a name, a YAML file or a mapping, not {value!r}.")
    try:
        Skeleton.from_spec(spec)
    except ValueError as error:
        raise InputError(f"{place}: {error}") from None
    return dict(spec)


def _find(name: str | Path, base_dir: Path) -> Path:
    shipped = shipped_skeletons()
    if isinstance(name, str) and name in shipped:
        return shipped[name]
    path = base_dir / Path(name).expanduser()
    if not path.is_file():
        raise InputError(f"There is no skeleton file {path}. Give a YAML file, or one of: {', '.join(shipped)}.")
    return path
