"""Each older format of the model file, turned into the current one. No other file knows a format's number."""

from collections.abc import Callable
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


_STEPS: dict[int, list[Callable[[Document, Arrays], None]]] = {
    1: [_add_task_and_goal],
    2: [],
}
"""What turns each format into the next."""
