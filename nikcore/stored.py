"""The list of types that a saved network may hold. Loading builds these and nothing else."""

from typing import TypeVar

Stored = TypeVar("Stored", bound=type)

STORED_TYPES: dict[str, type] = {}


def stored(cls: Stored) -> Stored:
    """Allow a dataclass or an enum in saved networks. Its name and its fields' names become part of the format."""
    if cls.__name__ in STORED_TYPES:
        raise TypeError(f"Two stored types are named {cls.__name__}.")
    STORED_TYPES[cls.__name__] = cls
    return cls
