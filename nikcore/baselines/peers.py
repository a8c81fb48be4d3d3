"""What a practitioner would otherwise pick, fitted as its makers intend. CatBoost and LightGBM are optional."""

import inspect
from pkgutil import resolve_name
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.svm import SVR
from threadpoolctl import threadpool_info


class StandardisedSVR(SVR):
    """SVR's C and epsilon are in the target's units, and their defaults suit a deviation of 1."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self.centre_, self.scale_ = float(np.mean(y)), float(np.std(y)) or 1.0
        super().fit(X, (np.asarray(y) - self.centre_) / self.scale_, sample_weight)
        return self

    def predict(self, X: Any) -> np.ndarray:
        return np.asarray(super().predict(X) * self.scale_ + self.centre_)


class _Booster(BaseEstimator):
    """A library's own estimator on typed columns: it treats the categories and the empty cells itself."""

    path: ClassVar[str]

    def __init__(self, **params: Any) -> None:
        self.params = {"random_state": None} | params

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return dict(self.params)

    def set_params(self, **params: Any) -> Self:
        self.params = self.params | params
        return self

    @classmethod
    def parameter_names(cls) -> list[str]:
        return [name for name in inspect.signature(resolve_name(cls.path)).parameters if name != "kwargs"]

    def fit(self, X: Any, y: Any) -> Self:
        table = self._table(X)
        # Both libraries would take every core, whatever limit the caller has set.
        threads = min(library["num_threads"] for library in threadpool_info())
        self.booster_ = resolve_name(self.path)(**self._settings(table, threads) | self.params).fit(table, y)
        return self

    def predict(self, X: Any) -> np.ndarray:
        return np.ravel(self.booster_.predict(self._table(X)))

    def _settings(self, table: pd.DataFrame, threads: int) -> dict[str, Any]:
        raise NotImplementedError

    def _levels(self, cells: pd.Series) -> pd.Series:
        return cells.astype("category")

    def _table(self, X: Any) -> pd.DataFrame:
        """Numbers and categories, named by position, since LightGBM refuses some characters in names."""
        columns = {}
        for position, (_, cells) in enumerate(pd.DataFrame(X).items()):
            if cells.dtype.kind == "M":
                cells = (cells - pd.Timestamp(0, tz=cells.dt.tz)) / pd.Timedelta(days=1)
            columns[f"x{position}"] = cells.astype(float) if cells.dtype.kind in "biuf" else self._levels(cells)
        return pd.DataFrame(columns)


class _BoostedClassifier(ClassifierMixin, _Booster):
    @property
    def classes_(self) -> np.ndarray:
        return np.asarray(self.booster_.classes_)

    def predict_proba(self, X: Any) -> np.ndarray:
        return np.asarray(self.booster_.predict_proba(self._table(X)))


class _CatBoost(_Booster):
    def _settings(self, table: pd.DataFrame, threads: int) -> dict[str, Any]:
        levels = [name for name, cells in table.items() if cells.dtype.kind != "f"]
        return {"cat_features": levels, "thread_count": threads, "verbose": False, "allow_writing_files": False}

    def _levels(self, cells: pd.Series) -> pd.Series:
        return cells.astype("str").fillna("").astype(object)  # it takes an empty cell only as a level


class _LightGBM(_Booster):
    def _settings(self, table: pd.DataFrame, threads: int) -> dict[str, Any]:
        return {"n_jobs": threads, "verbose": -1}


class CatBoostPeer(_CatBoost, _BoostedClassifier):
    path = "catboost:CatBoostClassifier"


class CatBoostRegressionPeer(RegressorMixin, _CatBoost):
    path = "catboost:CatBoostRegressor"


class LightGBMPeer(_LightGBM, _BoostedClassifier):
    path = "lightgbm:LGBMClassifier"


class LightGBMRegressionPeer(RegressorMixin, _LightGBM):
    path = "lightgbm:LGBMRegressor"
