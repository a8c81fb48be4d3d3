"""A trained model: how to read a table, how to encode it, and the network that labels it."""

from __future__ import annotations

import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..data.features.encoders import NumberEncoder
from ..data.features.preprocess import Preprocessor
from ..data.options import ReadOptions
from ..data.schema import ColumnType, Schema

PREDICTION = "prediction"
PROBABILITY = "probability_"
_MATRIX_CELLS = 4_000_000


@dataclass(frozen=True, eq=False)
class Model:
    """Made by `nikflows.train` or `nikflows.load_model`.

    Attributes:
        method: the network's name, such as "whitened".
        classes: the class names, in the order of the probabilities.
        network: the fitted scikit-learn estimator. Its inputs are encoded, and its classes are positions in `classes`.
        info: where the model came from: the data's name, size and fingerprint, and the version of nik.
    """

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

    def predict(self, data: pd.DataFrame | str | Path, **options: Any) -> np.ndarray:
        """The class name of each row."""
        return self.predict_table(data, **options)[PREDICTION].to_numpy(dtype=object)

    def predict_proba(self, data: pd.DataFrame | str | Path, **options: Any) -> np.ndarray:
        """The probability of each class (columns, as in `classes`) for each row."""
        return self.predict_table(data, **options).iloc[:, -len(self.classes) :].to_numpy()

    def predict_table(self, data: pd.DataFrame | str | Path, **options: Any) -> pd.DataFrame:
        """What `nik predict` writes: any id columns, `prediction`, and `probability_CLASS` for each class.

        `options` are that command's flags, such as `decimal=","`. A data frame's index is kept.
        """
        from .prediction import Predictions

        predictions = Predictions(self, data, ReadOptions.of(options))
        table = pd.concat(list(predictions) or [self.output(np.zeros((0, len(self.classes))))], ignore_index=True)
        for warning in predictions.warnings():
            warnings.warn(warning, stacklevel=2)
        return table.set_axis(data.index) if isinstance(data, pd.DataFrame) else table

    def save(self, path: str | Path) -> None:
        """Write the model file, atomically."""
        from .file import save_model

        save_model(self, path)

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
