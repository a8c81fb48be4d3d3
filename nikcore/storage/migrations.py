"""Each older format of the model file, turned into the current one. No other file knows a format's number."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

Document = dict[str, Any]
Arrays = dict[str, np.ndarray]

VERSION = 3


class NewerFormatError(Exception):
    """The file comes from a later release. Its message names both formats."""


def upgrade(document: Document, arrays: Arrays) -> None:
    """Bring a model's document and its arrays to the current format, in place."""
    version = document["version"]
    if type(version) is not int or version < 1:
        raise ValueError("it has no valid format version")
    if version > VERSION:
        raise NewerFormatError(f"format {version}; this one reads up to {VERSION}")
    for old in range(version, VERSION):
        for step in _STEPS[old]:
            step(document, arrays)
    document["version"] = VERSION


def _add_task_and_goal(document: Document, arrays: Arrays) -> None:
    """Format 1 held only classifiers, with no decision rule and no profile of the training rows."""
    document.update({"task": "classification", "goal": {}, "profile": None} | document)


def _calibrate_each_class(document: Document, arrays: Arrays) -> None:
    """Ws and W* had one threshold for the sets of all classes."""
    for readout in _of_type(document["network"], "Readout"):
        if shared := readout.pop("conformal", None):
            classes = {"tuple": [shared] * len(arrays[readout["counts"]["array"]])}
            readout["sets"] = {"type": "ClassSets", "fields": {"classes": classes}}


def _of_type(node: Any, name: str) -> Iterator[Document]:
    """The fields of each stored object of a type, at any depth."""
    if isinstance(node, dict) and node.get("type") == name:
        yield node["fields"]
    elif isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from _of_type(child, name)


_STEPS: dict[int, list[Callable[[Document, Arrays], None]]] = {
    1: [_add_task_and_goal],
    2: [
        _calibrate_each_class,
    ],
}
"""What turns each format into the next."""
