"""Skeletons by name, from a YAML file, or as a mapping."""

from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml

from .errors import InputError

if TYPE_CHECKING:
    from nikcore import Skeleton

SkeletonSource = str | Path | Mapping[str, Any]


def shipped_skeletons() -> dict[str, Path]:
    folder = Path(str(files("nikflows.conf") / "skeletons"))
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def load_skeleton(source: SkeletonSource) -> "Skeleton":
    """The skeleton with this name in `conf/skeletons`, or in this YAML file."""
    from nikcore import Skeleton

    return Skeleton.from_spec(load_skeleton_spec(source))


def load_skeleton_spec(value: SkeletonSource, base_dir: Path | None = None) -> dict[str, Any]:
    """The checked mapping of a skeleton. A relative path is taken from `base_dir`."""
    from nikcore import Skeleton

    if isinstance(value, Mapping):
        place, spec = "skeleton", value
    elif isinstance(value, str | Path):
        path = _find(value, base_dir or Path())
        place, spec = str(path), _read(path)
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


def _read(path: Path) -> Any:
    try:
        with path.open("rb") as stream:
            return yaml.load(stream, _UniqueKeyLoader)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {error}") from None


class _UniqueKeyLoader(yaml.SafeLoader):
    """YAML keeps the last of two equal keys, which would drop a node without a word."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(problem=f"{key.value!r} is given twice", problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)
