"""How often the intervals or the plausible classes held the truth, on the rows of a table that have a label."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from ..data.text import counted

_CHANCE = 0.001
_LEAST_SHORTFALL = 0.05


@dataclass
class ReachedCoverage:
    asked: float
    rows: int = 0
    held: int = 0

    def add(self, covering: np.ndarray, truth: np.ndarray) -> None:
        """`covering` is what `Predictor.covering` gives, and `truth` what `GivenLabels.add` does."""
        known = ~np.isnan(truth)
        covering, truth = covering[known], truth[known]
        if covering.dtype == bool:  # a label that is no class of the model is in no set
            inside = (covering & (truth[:, None] == np.arange(covering.shape[1]))).any(axis=1)
        else:
            inside = (covering[:, 0] <= truth) & (truth <= covering[:, 1])
        self.rows, self.held = self.rows + len(truth), self.held + int(inside.sum())

    @property
    def share(self) -> float | None:
        return self.held / self.rows if self.rows else None

    @property
    def falls_short(self) -> bool:
        """By a margin that matters, and that chance does not explain."""
        is_far = self.held < (self.asked - _LEAST_SHORTFALL) * self.rows
        return is_far and bool(special.bdtr(self.held, self.rows, self.asked) < _CHANCE)

    @property
    def sentence(self) -> str:
        rows = counted(self.rows, "labelled row")
        advice = ". These rows are harder for the model than its training rows were: train it again" * self.falls_short
        return f"Coverage reached on the {rows}: {self.share:.4f}, where {self.asked:g} was asked for{advice}"
