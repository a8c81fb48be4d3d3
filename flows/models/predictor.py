"""The fitted parts of a model, and what they give for columns that are already typed."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ..data.features.encoders import NumberEncoder
from ..data.features.preprocess import Preprocessor
from ..data.schema import ColumnType, Schema

PREDICTION = "prediction"
PROBABILITY = "probability_"
_MATRIX_CELLS = 4_000_000


@dataclass(frozen=True, eq=False)
class Predictor:
    method: str
    classes: list[str]
    schema: Schema = field(repr=False)
    preprocessor: Preprocessor = field(repr=False)
    network: Any = field(repr=False)
    info: dict[str, Any] = field(default_factory=dict)

    @property
    def label(self) -> str:
        return self.schema.label

    @property
    def features(self) -> list[str]:
        """The columns that a table needs for prediction."""
        return [column.name for column in self.needed_types]

    @property
    def needed_types(self) -> list[ColumnType]:
        """A column that was empty or constant in training has no effect, so nobody has to supply it."""
        used = {e.column for e in self.preprocessor.encoders if not (isinstance(e, NumberEncoder) and e.is_constant)}
        return [column for column in self.schema.features if column.name in used] or self.schema.features

    def probabilities(self, typed: pd.DataFrame) -> np.ndarray:
        """For columns that are already typed. A few rows at a time, since the encoded matrix can be much wider."""
        step = 1024 * max(1, _MATRIX_CELLS // (1024 * len(self.preprocessor.source_columns)))
        result = np.zeros((len(typed), len(self.classes)))
        for start in range(0, len(typed), step):
            matrix = self.preprocessor.transform(typed.iloc[start : start + step])
            result[start : start + step, self.network.classes_] = self.network.predict_proba(matrix)
        return result

    def output(self, probabilities: np.ndarray) -> pd.DataFrame:
        table = pd.DataFrame(probabilities, columns=[PROBABILITY + name for name in self.classes])
        table.insert(0, PREDICTION, pd.array(self.classes, dtype="str").take(probabilities.argmax(axis=1)))
        return table
