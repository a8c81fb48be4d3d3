"""What a table's label is: one of some classes, or a number."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Literal

import numpy as np

Task = Literal["classification", "regression"]


@dataclass(frozen=True)
class Target:
    """Methods and metrics work on `y`: positions in `classes`, or the numbers themselves."""

    task: Task
    classes: tuple[str, ...] = ()
    """Sorted as text, which is the order of every matrix of probabilities."""

    @property
    def is_number(self) -> bool:
        return self.task == "regression"

    def encode(self, labels: np.ndarray) -> np.ndarray:
        if self.is_number:
            return np.asarray(labels, dtype=float)
        return np.searchsorted(np.array(self.classes), labels).astype(np.int32)

    def decode(self, y: np.ndarray) -> np.ndarray:
        return y if self.is_number else np.array(self.classes)[y]

    @property
    def natural_order(self) -> list[int]:
        """Positions in `classes`, in the order that people expect: 2 before 10, and "grade 2" before "grade 10"."""

        def parts(position: int) -> list[str | float]:
            pieces = re.split(r"((?:^-)?[0-9]+(?:\.[0-9]+)?)", self.classes[position].casefold())
            return [float(piece) if at % 2 else piece for at, piece in enumerate(pieces)]

        return sorted(range(len(self.classes)), key=parts)
