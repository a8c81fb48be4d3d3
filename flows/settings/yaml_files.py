"""Reading settings from YAML, with errors that name the file, the key and the nearest valid choice."""

import difflib
import re
from collections.abc import Iterable, Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any, TypeVar, get_args

import yaml
from pydantic import BaseModel, ValidationError

from ..errors import InputError

Model = TypeVar("Model", bound=BaseModel)

SETTINGS_VERSION = 1
SHIPPED = Path(str(files("nikflows.conf")))
LARGEST_FILE = 1 << 20
MOST_VALUES = 200_000
MOST_CHARACTERS = 16 * LARGEST_FILE
DEEPEST = 50


class _Loader(yaml.SafeLoader):
    """Plain values as YAML 1.2 reads them: `no`, `007` and `12:30` are text, and `1e-3` is a number."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(problem=f"{key.value!r} is given twice", problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


_Loader.yaml_implicit_resolvers = {}
for _tag, _pattern in {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(?:0|[1-9][0-9_]*)",
    "float": r"[-+]?(?:(?:[0-9]+\.[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|[0-9]+[eE][-+]?[0-9]+)",
    "merge": r"<<",
}.items():
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(rf"(?:{_pattern})\Z"), None)


def suggestion(word: str, choices: Iterable[str]) -> str:
    """A sentence with the nearest choice, or all of them if none is near."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    if nearest := difflib.get_close_matches(word.lower(), by_lower_case, n=1, cutoff=0.55):
        return f"Did you mean {by_lower_case[nearest[0]]!r}?"
    return f"Choose from: {', '.join(by_lower_case.values())}." if by_lower_case else ""


def find_settings(name: str | Path, kind: str = "") -> Path:
    """The user's file, or else the one of that name that ships in conf/`kind`."""
    path = Path(name).expanduser()
    shipped = {file.stem: file for file in sorted((SHIPPED / kind).glob("*.yaml"))}
    if path.exists() and not path.is_dir():
        return path
    if str(name) in shipped:
        return shipped[str(name)]
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give a YAML file.")
    beside = [str(file) for file in sorted(path.parent.glob("*.y*ml"))[:20]]
    raise InputError(f"There is no settings file {path}. {suggestion(str(name), [*beside, *shipped])}")


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as stream:
            content = stream.read(LARGEST_FILE + 1)
        if len(content) > LARGEST_FILE:
            raise InputError(f"{path} is over 1 MB, too large for a settings file. Is it the data?")
        _check_expanded_size(content, path)
        document = yaml.load(content, _Loader)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        hint = " Put quotes around text that starts with *." if "alias" in f"{error.context} {error.problem}" else ""
        if "\xa0".encode() in content or "'\\t'" in str(error.problem):
            hint += " Replace tabs and non-breaking spaces with plain spaces."
        raise InputError(f"{path}{line}: not valid YAML: {error.problem}.{hint}") from None
    except InputError:
        raise
    except (yaml.YAMLError, ValueError):
        raise InputError(f"{path} is not a YAML file in UTF-8. Save it as plain text in that encoding.") from None
    if document is None:
        return {}
    if not isinstance(document, dict):
        raise InputError(f"{path} must hold lines of `key: value`, such as `folds: 10`.")
    version = document.get("version", SETTINGS_VERSION)
    if isinstance(version, int) and version > SETTINGS_VERSION:
        raise InputError(f"{path} has version {version}, and this nik reads up to {SETTINGS_VERSION}. Upgrade nik.")
    return document


def parse_value(text: str) -> Any:
    """One value as it would be read in a settings file, such as `{bad: 5, good: 1}`."""
    try:
        _check_expanded_size(text, repr(text[:40]))
        return yaml.load(text, _Loader)
    except InputError:
        raise
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{text[:80]!r} is not valid YAML: {getattr(error, 'problem', error)}.") from None


def validated(model: type[Model], values: Mapping[str, Any], source: str | Path = "") -> Model:
    """Build settings, or say what is wrong with each of the first few keys."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        # A misspelt key also leaves a required one missing, so it goes first.
        problems = sorted(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
        prefix = f"{source}: " if source else ""
        raise InputError("\n".join(prefix + _describe(model, problem) for problem in problems[:5])) from None


def _describe(model: type[BaseModel], problem: Mapping[str, Any]) -> str:
    *parents, key = problem["loc"] or ("",)
    inside = f" in {_place(parents)}" if parents else ""
    if problem["type"] == "extra_forbidden":
        return f"unknown key {key!r}{inside}. {suggestion(str(key), _fields_at(model, parents))}"
    if problem["type"] == "missing":
        return f"the key {key!r} is missing{inside}."
    place = f"{_place(problem['loc'])}: " if problem["loc"] else ""
    if problem["type"] == "value_error":
        return f"{place}{problem['msg'].removeprefix('Value error, ').rstrip('.')}.".replace("?.", "?")
    message = re.sub(r"a valid dictionary.*", "lines of `key: value`", problem["msg"]).replace("Input should", "should")
    return f"{place}{message}, not {repr(problem['input'])[:80]}."


def _place(location: Iterable[str | int]) -> str:
    return ", ".join(f"entry {part + 1}" if isinstance(part, int) else part for part in location)


def _fields_at(model: type[BaseModel], location: Iterable[str | int]) -> list[str]:
    for part in location:
        if part in model.model_fields:
            model = _model_in(model.model_fields[str(part)].annotation) or model
    return list(model.model_fields)


def _model_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_model_in, get_args(annotation))), None)


def _check_expanded_size(content: bytes | str, place: str | Path) -> None:
    """Aliases can make a small file stand for an endless or enormous value, so it is measured before it is built."""
    endless = (MOST_VALUES + 1, 0, 0)
    anchors: dict[str | None, tuple[int, int, int]] = {}
    # For each collection that is still open: its anchor, and its values, characters and depth so far.
    inside: list[tuple[str | None, tuple[int, int, int]]] = [(None, (0, 0, 0))]
    for event in yaml.parse(content, _Loader):
        if isinstance(event, yaml.CollectionStartEvent):
            anchors[event.anchor] = endless
            inside.append((event.anchor, (1, 0, 0)))
        elif isinstance(event, yaml.CollectionEndEvent | yaml.NodeEvent):
            if isinstance(event, yaml.CollectionEndEvent):
                anchor, size = inside.pop()
            elif isinstance(event, yaml.ScalarEvent):
                anchor, size = event.anchor, (1, len(event.value), 0)
            else:
                anchor, size = None, anchors.get(event.anchor, (0, 0, 0))
            anchors[anchor] = size
            owner, (values, characters, depth) = inside[-1]
            inside[-1] = (owner, (values + size[0], characters + size[1], max(depth, 1 + size[2])))
        values, characters, depth = inside[-1][1]
        if len(inside) + depth > DEEPEST:
            raise InputError(f"{place} is nested over {DEEPEST} levels deep. Settings need only a few.")
        if values > MOST_VALUES or characters > MOST_CHARACTERS:
            limit = f"{MOST_VALUES:,} values" if values > MOST_VALUES else f"{MOST_CHARACTERS >> 20} MB"
            raise InputError(f"{place} expands to over {limit}. Look for an alias that refers to itself, or repeats.")
