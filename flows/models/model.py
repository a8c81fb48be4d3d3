"""The public model: it predicts for tables as users have them, works in scikit-learn's tools, and is one file."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import pandas as pd
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import ClassifierTags, InputTags, RegressorTags, Tags, TargetTags

from ..data.formats.frames import as_pandas
from ..data.options import ReadOptions
from ..data.text import key, quoted
from ..errors import InputError
from .few_rows import FewRowsReader
from .file import read_model, write_model
from .prediction import PredictedBlocks, check_coverage, quantile_columns, quantile_levels
from .predictor import PREDICTION, PROBABILITY, Predictor


@dataclass(frozen=True, eq=False)
class Model(Predictor):
    """Made by `nikflows.train` or `nikflows.load_model`.

    Attributes:
        method: the network's name, such as "whitened".
        network: the fitted scikit-learn estimator. Its inputs are encoded, and its classes are numbered.
        info: where the model came from: the data's name, size and fingerprint, and the version of nik.
        run_id: the MLflow run that trained it. None if it was loaded from a file.
        version: its version in the registry, or None.
        is_champion: whether that version had the alias `champion` when this model was trained or loaded.
    """

    run_id: str | None = None
    version: int | None = None
    is_champion: bool = False
    name: str | None = None
    """Its name in the registry."""

    @property
    def address(self) -> str | None:
        """One that goes on meaning this model when an alias moves."""
        return f"models:/{self.name}/{self.version}" if self.version else self.run_id and f"runs:/{self.run_id}/model"

    @property
    def source(self) -> str | None:
        if self.version:
            return f"version {self.version} of {self.name}" + ", the champion" * self.is_champion
        return self.run_id and f"the model of run {self.run_id}"

    def predict(self, data: Any, **options: Any) -> np.ndarray:
        """The class of each row, in the label's own type, or its number."""
        if not options and (ready := self._few_rows.read(data)):
            decided = self.decide(self.scores(ready))
            return decided if self.target.is_number else self.class_values[decided]
        predicted = self._table(data, options, what_if=True)[PREDICTION]
        return predicted.to_numpy(dtype=float if self.target.is_number else self.classes_.dtype)

    def predict_proba(self, data: Any, **options: Any) -> np.ndarray:
        """The probability of each class (columns, as in `classes_`) for each row."""
        if self.target.is_number:
            raise InputError(
                f"{quoted(self.label)} is a number, which has no class probabilities. "
                "For intervals, use predict_table(data, coverage=0.9)."
            )
        if not options and (ready := self._few_rows.read(data)):
            return self.scores(ready)[:, self.class_order]
        names = [PROBABILITY + self.target.classes[at] for at in self.class_order]
        return self._table(data, options, what_if=True)[names].to_numpy()

    def predict_table(
        self,
        data: Any,
        *,
        coverage: float | None = None,
        quantiles: Sequence[float] | None = None,
        explain: int | None = None,
        **options: Any,
    ) -> pd.DataFrame:
        """What `nik predict` writes: any id columns, `prediction`, and `probability_CLASS` for each class.

        The keywords are that command's flags, such as `coverage=0.9` or `decimal=","`. A data frame's index is kept.
        It warns of drift and refuses important columns that became constant. `predict` does neither, since
        scikit-learn's tools alter columns on purpose.
        """
        return self._table(data, options, coverage=coverage, quantiles=quantiles, explain=explain)

    def answer(self, request: pd.DataFrame, coverage: float | None, quantiles: Any) -> pd.DataFrame:
        """`predict_table` from the prediction on, as a served model gives it."""
        if not (ready := self._few_rows.read(request)):
            return self.predict_table(request, coverage=coverage, quantiles=quantiles).loc[:, PREDICTION:]
        check_coverage(coverage)
        levels, scores = quantile_levels(self, quantiles), self.scores(ready)
        columns = self.output(scores, None if coverage is None else self.covering(ready, scores, coverage))
        if not self.target.is_number and self.class_values.dtype != object:
            columns[PREDICTION] = self.class_values[self.decide(scores)]
        return pd.DataFrame(columns | quantile_columns(self, ready, scores, levels), index=request.index)

    def save(self, path: str | Path) -> None:
        """Write the model file, atomically."""
        write_model(self, path)

    @property
    def classes(self) -> list[Any]:
        """The values that `predict` gives, sorted, which is the order of `predict_proba`. Empty for a number."""
        return list(self.classes_.tolist())

    @property
    def classes_(self) -> np.ndarray:
        return self.class_values[self.class_order]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy, or R² for a number, as in scikit-learn. Labels in `y` may be text or of their original type."""
        if self.target.is_number:
            return float(r2_score(y, self.predict(X), sample_weight=sample_weight))
        spellings = (self.class_values, self.target.classes)
        known = {key(str(label)): at for labels in spellings for at, label in enumerate(labels)}
        truth, predicted = (
            [known.get(key(str(label)), -1) for label in np.ravel(side)] for side in (y, self.predict(X))
        )
        return float(accuracy_score(truth, predicted, sample_weight=sample_weight))

    def fit(self, X: Any, y: Any = None) -> NoReturn:
        """scikit-learn's tools for fitted models look for this method, and do not call it."""
        raise InputError("This model is trained already. Use nikflows.train, or fit a network from nikcore.")

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_tags__(self) -> Tags:
        inputs = InputTags(allow_nan=True, categorical=True, string=True)
        if self.target.is_number:
            return Tags("regressor", TargetTags(required=True), regressor_tags=RegressorTags(), input_tags=inputs)
        return Tags("classifier", TargetTags(required=True), classifier_tags=ClassifierTags(), input_tags=inputs)

    @cached_property
    def _few_rows(self) -> FewRowsReader:
        return FewRowsReader(self)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_few_rows"}

    def _table(self, data: Any, options: dict[str, Any], what_if: bool = False, **extras: Any) -> pd.DataFrame:
        blocks = PredictedBlocks(self, as_pandas(data), ReadOptions.of(options), **extras)
        table = blocks.whole(constants=not what_if)
        for warning in [*blocks.warnings(), *(() if what_if else blocks.drift_warnings())]:
            warnings.warn(warning, stacklevel=3)
        if self.class_values.dtype.kind != "O" and not self.target.is_number:
            table[PREDICTION] = self.class_values[pd.Index(self.target.classes).get_indexer(table[PREDICTION])]
        return table.set_axis(data.index) if isinstance(data, pd.DataFrame) else table


def load_model(path: str | Path) -> Model:
    """Read a model file that `nik train` wrote. Raises InputError if it is missing, damaged or too new."""
    stored = read_model(path)
    return Model(*(getattr(stored, field.name) for field in fields(stored)))
