"""A method with one choice of parameters."""

from dataclasses import dataclass
from typing import Any

from nikcore.methods import METHODS, Method


@dataclass(frozen=True)
class Variant:
    """On a data set it makes a cell."""

    method: str
    params: dict[str, Any]
    widths_from: "Variant | None" = None
    """Whose layer widths, found on the same fold, this one takes."""

    @property
    def row(self) -> Method:
        return METHODS[self.method]
