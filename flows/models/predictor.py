"""The fitted parts of a model, and what they give for columns that are already typed."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from nikcore.columns.cells import TEXT
from nikcore.conformal import ClassSets, ErrorQuantiles

from ..data.cells.labels import class_values
from ..data.features.preprocess import Preprocessor
from ..data.profile import Profile
from ..data.schema import ColumnType, Schema
from ..data.target import Target
from ..errors import InputError
from ..evaluation.goal import Goal
from ..evaluation.metrics import Predictions

PREDICTION = "prediction"
PROBABILITY = "probability_"
_MATRIX_CELLS = 4_000_000


class UncalibratedError(InputError):
    """The model can give no such intervals or sets."""


@dataclass(frozen=True)
class ColumnUse:
    importance: float
    """The column's share of the variance of the predictions."""
    longest_run: int
    """The most training rows in a row, by time or by group, that had one value."""


@dataclass(frozen=True)
class Ready:
    """A few rows in the form that the method takes, in place of typed columns."""

    x: Any

    def __len__(self) -> int:
        return len(self.x)


Typed: TypeAlias = pd.DataFrame | Ready


@dataclass(frozen=True, eq=False)
class Predictor:
    method: str
    goal: Goal = field(repr=False)
    """Its costs are the decision rule."""
    schema: Schema = field(repr=False)
    preprocessor: Preprocessor = field(repr=False)
    network: Any = field(repr=False)
    info: dict[str, Any] = field(default_factory=dict)
    profile: Profile | None = field(default=None, repr=False)
    """None in files of format 1."""
    uses: dict[str, ColumnUse] = field(default_factory=dict, repr=False)
    calibration: ClassSets | ErrorQuantiles | None = field(default=None, repr=False)
    """From the trial model's held-out rows. None if the network calibrates itself."""
    bounds: tuple[float, float] | None = field(default=None, repr=False)
    """The label's range, unless the network keeps to it by itself."""

    @property
    def target(self) -> Target:
        return self.goal.target

    @cached_property
    def class_values(self) -> np.ndarray:
        """What stands for each of the target's classes in Python."""
        return class_values(self.target.classes, self.schema.text_label)

    @cached_property
    def class_order(self) -> np.ndarray:
        """Positions among the target's classes, by value. Users get probabilities in this order."""
        return np.argsort(self.class_values)

    @property
    def label(self) -> str:
        return self.schema.label

    @property
    def features(self) -> list[str]:
        """The columns that a table needs for prediction."""
        return [column.name for column in self.needed_types]

    @cached_property
    def needed_types(self) -> list[ColumnType]:
        """A column that was empty or constant in training has no effect, so nobody has to supply it."""
        used = set(self.preprocessor.needed)
        return [column for column in self.schema.features if column.name in used] or self.schema.features

    @property
    def picture_column(self) -> str | None:
        """The first, if it has several."""
        return next((column.name for column in self.needed_types if column.kind == "picture"), None)

    def scores(self, typed: Typed) -> np.ndarray:
        """Probabilities (rows × classes), or numbers (rows × 1)."""
        if self.target.is_number:
            return self._in_range(self._ask(self.network.predict, typed, 1))
        return self._ask(self.network.predict_proba, typed, len(self.target.classes))

    def decide(self, scores: np.ndarray) -> np.ndarray:
        """The number, or the position of the class with the least expected cost."""
        return scores[:, 0] if self.target.is_number else self.goal.decide(scores)

    def answers(self, typed: pd.DataFrame, truth: np.ndarray) -> Predictions:
        """As the metrics take them."""
        scores = self.scores(typed)
        return Predictions(truth, self.decide(scores), None if self.target.is_number else scores)

    def covering(self, typed: Typed, scores: np.ndarray, coverage: float) -> np.ndarray:
        """The ends of each row's interval (rows × 2), or whether each class is in its set (rows × classes)."""
        network = self.network
        with _calibrated():
            if isinstance(self.calibration, ClassSets):
                return self.calibration(scores, coverage)
            if self.calibration:
                return self._in_range(scores + self.calibration.interval(coverage))
            if self.target.is_number:
                return self._ask(lambda x: np.column_stack(network.predict_interval(x, coverage=coverage)), typed, 2)
            return self._ask(partial(network.predict_set, coverage=coverage), typed, scores.shape[1]) > 0

    def quantiles(self, typed: Typed, scores: np.ndarray, levels: Sequence[float]) -> np.ndarray:
        """Rows × levels."""
        with _calibrated():
            if isinstance(self.calibration, ErrorQuantiles):
                return self._in_range(scores + self.calibration.quantiles(levels))
            return self._ask(lambda x: self.network.predict_quantiles(x, levels), typed, len(levels))

    def output(self, scores: np.ndarray, covering: np.ndarray | None = None) -> dict[str, Any]:
        """`prediction`, then `probability_CLASS` for each class, then `plausible`, or `lower` and `upper`."""
        if self.target.is_number:
            ends = {} if covering is None else {"lower": covering[:, 0], "upper": covering[:, 1]}
            return {PREDICTION: scores[:, 0]} | ends
        classes = self.target.classes
        columns = {PREDICTION: pd.array(list(classes), dtype=TEXT).take(self.decide(scores))}
        columns |= {PROBABILITY + classes[at]: scores[:, at] for at in self.class_order}
        return columns if covering is None else columns | {"plausible": self._name_sets(covering)}

    def _in_range(self, numbers: np.ndarray) -> np.ndarray:
        return numbers.clip(*self.bounds) if self.bounds else numbers

    def _name_sets(self, chosen: np.ndarray) -> Any:
        order = self.target.natural_order
        sets, which = np.unique(chosen[:, order], axis=0, return_inverse=True)
        classes = np.array(self.target.classes, dtype=object)[order]
        return pd.array(["|".join(classes[members]) for members in sets], dtype=TEXT).take(which)

    def _ask(self, function: Callable[[Any], np.ndarray], typed: Typed, width: int) -> np.ndarray:
        """A few rows at a time, since the encoded matrix can be much wider. A class that the fit lacked gets zeros."""
        step = 1024 * max(1, _MATRIX_CELLS // (1024 * self.preprocessor.width))
        columns = slice(None) if self.target.is_number else self.network.classes_
        result = np.zeros((len(typed), width))
        for start in range(0, len(typed), step):
            x = typed.x if isinstance(typed, Ready) else self.preprocessor.transform(typed.iloc[start : start + step])
            result[start : start + step, columns] = function(x).reshape(len(x), -1)
        return result


@contextmanager
def _calibrated() -> Iterator[None]:
    try:
        yield
    except ValueError as error:  # the model has too few rows to calibrate on, or is from before calibration
        raise UncalibratedError(str(error)) from error
