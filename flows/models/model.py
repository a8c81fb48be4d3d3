"""The public model: it predicts for tables as users have them, and is saved as one file."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..data.options import ReadOptions
from .file import read_model, write_model
from .prediction import Predictions
from .predictor import PREDICTION, Predictor


class Model(Predictor):
    """Made by `nikflows.train` or `nikflows.load_model`.

    Attributes:
        method: the network's name, such as "whitened".
        classes: the class names, in the order of the probabilities.
        network: the fitted scikit-learn estimator. Its inputs are encoded, and its classes are positions in `classes`.
        info: where the model came from: the data's name, size and fingerprint, and the version of nik.
    """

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
        predictions = Predictions(self, data, ReadOptions.of(options))
        table = pd.concat(list(predictions) or [self.output(np.zeros((0, len(self.classes))))], ignore_index=True)
        for warning in predictions.warnings():
            warnings.warn(warning, stacklevel=2)
        return table.set_axis(data.index) if isinstance(data, pd.DataFrame) else table

    def save(self, path: str | Path) -> None:
        """Write the model file, atomically."""
        write_model(self, path)


def load_model(path: str | Path) -> Model:
    """Read a model file that `nik train` wrote. Raises InputError if it is missing, damaged or too new."""
    return Model(**vars(read_model(path)))
