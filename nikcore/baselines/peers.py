"""What a practitioner would otherwise pick, fitted as its makers intend. CatBoost and LightGBM are optional."""

import inspect
import io
import re
from collections.abc import Iterable
from contextlib import redirect_stdout
from pkgutil import resolve_name
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier
from sklearn.svm import SVR
from threadpoolctl import threadpool_info

from ..columns.cells import TEXT
from ..columns.coding import FewRows, are_untidy_names
from ..columns.kinds import EmbeddingColumn, LevelColumn, NumberColumn
from ..columns.summaries import Summary, summarize
from ..columns.text import common_phrases, is_free_text, phrases, plain

_POOLED = "(rare)"


class StandardisedSVR(SVR):
    """SVR's C and epsilon are in the target's units, and their defaults suit a deviation of 1."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self.centre_, self.scale_ = float(np.mean(y)), float(np.std(y)) or 1.0
        super().fit(X, (np.asarray(y) - self.centre_) / self.scale_, sample_weight)
        return self

    def predict(self, X: Any) -> np.ndarray:
        return np.asarray(super().predict(X) * self.scale_ + self.centre_)


class _Booster(BaseEstimator):
    """A library's own estimator on typed columns: it treats the categories and the empty cells itself.

    With `keep_rows=False`, levels of under five distinct rows reach the library as one, so that it stores none.
    """

    path: ClassVar[str]
    synonyms: ClassVar[tuple[tuple[str, ...], ...]]
    seeds = ("random_state", "random_seed", "seed")

    def __init__(self, **params: Any) -> None:
        self.params = {"random_state": None} | params

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return dict(self.params)

    def set_params(self, **params: Any) -> Self:
        self.params = self.params | params
        return self

    @classmethod
    def parameter_names(cls, asked: Iterable[str] = ()) -> list[str]:
        """Those that the library lists, and those of `asked` that it takes beside them."""
        names = [*inspect.signature(resolve_name(cls.path)).parameters, "keep_rows"]
        return [name for name in names if name != "kwargs"]

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self.n_features_in_ = np.shape(X)[1]
        self.levels_: dict[str, list[str]] = {}
        self.phrases_: dict[str, list[str]] = {}
        table = self._table(X)
        columns = [NumberColumn() if dtype.kind == "f" else LevelColumn() for dtype in table.dtypes]
        self._fit_strings([each for each in summarize(table, columns) if each.counts])
        table = self._table(X)
        # Both libraries would take every core, whatever limit the caller has set.
        threads = min(library["num_threads"] for library in threadpool_info())
        # A setting of nik's gives way to the user's, under whichever of the library's names for it.
        given = {
            name for names in self.synonyms if any(self.params.get(n) is not None for n in names) for name in names
        }
        settings = {name: value for name, value in self._settings(table, threads).items() if name not in given}
        params = {name: value for name, value in self.params.items() if value is not None and name != "keep_rows"}
        if params.keys() & (set(self.seeds) - {"random_state"}):
            params.pop("random_state", None)
        fitted = resolve_name(self.path)(**settings | params).fit(table, y, sample_weight=sample_weight)
        if is_classifier(self):
            self.classes_ = np.asarray(fitted.classes_)
        self.booster_ = getattr(fitted, "booster_", fitted)  # LightGBM's own format holds only that part
        return self

    def predict(self, X: Any) -> np.ndarray:
        return np.ravel(self.booster_.predict(self._input(X)))

    def _fit_strings(self, summary: Summary) -> None:
        if not self.params.get("keep_rows", True):
            self.levels_ = {each.name: sorted(each.levels(keep_rows=False)) for each in summary}

    def _settings(self, table: pd.DataFrame, threads: int) -> dict[str, Any]:
        raise NotImplementedError

    def _levels(self, cells: pd.Series) -> pd.Series:
        return cells.astype("category")

    def _of_few(self, cells: np.ndarray, levels: list[int]) -> np.ndarray:
        """From objects, of which the columns `levels` hold strings or None."""
        raise NotImplementedError

    def _input(self, X: Any) -> Any:
        if not isinstance(X, FewRows):
            return self._table(X)
        if self.phrases_:
            return self._table(pd.DataFrame(dict(enumerate(X.numbers.T)) | X.others))
        cells, levels = X.numbers.astype(object), []
        for at, values in X.others.items():
            if isinstance(values[0], np.datetime64):
                cells[:, at] = (np.array(values) - np.datetime64(0, "s")) / np.timedelta64(1, "D")
                continue
            kept = self.levels_.get(f"x{at}")
            cells[:, at] = [value if value is None or kept is None or value in kept else _POOLED for value in values]
            levels.append(at)
        return self._of_few(cells, levels)

    def _table(self, X: Any) -> pd.DataFrame:
        """Numbers and categories, named by position, since LightGBM refuses some characters in names."""
        columns: dict[str, Any] = {}
        for position, (_, cells) in enumerate(pd.DataFrame(X).items()):
            if width := getattr(getattr(cells.dtype, "pyarrow_dtype", None), "list_size", 0):  # an embedding
                numbers = EmbeddingColumn(np.zeros(width)).read(cells).T
                columns |= {f"x{position}_{at}": pd.Series(each, cells.index) for at, each in enumerate(numbers)}
                continue
            if cells.dtype.kind == "M":
                cells = (cells - pd.Timestamp(0, tz=cells.dt.tz)) / pd.Timedelta(days=1)
            if known := set(self.phrases_.get(f"x{position}", ())):
                found = (
                    [each for each in phrases(plain(text)) if each in known] for text in cells.astype(TEXT).fillna("")
                )
                tokens = [" ".join(each.replace(" ", "_") for each in some) for some in found]
                columns[f"text{position}"] = pd.Series(tokens, cells.index, object)
            if (kept := self.levels_.get(f"x{position}")) is not None:
                cells = (texts := cells.astype(TEXT)).where(texts.isin(kept) | texts.isna(), _POOLED)
            columns[f"x{position}"] = cells.astype(float) if cells.dtype.kind in "biuf" else self._levels(cells)
        return pd.DataFrame(columns)


class _BoostedClassifier(ClassifierMixin, _Booster):
    def predict(self, X: Any) -> np.ndarray:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

    def predict_proba(self, X: Any) -> np.ndarray:
        probabilities = getattr(self.booster_, "predict_proba", self.booster_.predict)(self._input(X))
        return np.column_stack([1 - probabilities, probabilities]) if probabilities.ndim == 1 else probabilities


class _CatBoost(_Booster):
    synonyms = (("verbose", "silent", "verbose_eval", "logging_level"),)

    def _fit_strings(self, summary: Summary) -> None:
        """Text and untidy names are `text_features` too.

        CatBoost splits at spaces alone and stores what it finds, so it gets the words and pairs that five rows have.
        """
        super()._fit_strings(summary)
        texts = [each for each in summary if is_free_text(list(each.counts), each.rows) or are_untidy_names(each)]
        self.phrases_ = {each.name: common_phrases(each.distinct_rows) for each in texts}

    def _settings(self, table: pd.DataFrame, threads: int) -> dict[str, Any]:
        texts = [name for name in table if name.startswith("text")]
        levels = [name for name, cells in table.items() if cells.dtype.kind != "f" and name not in texts]
        settings = {"cat_features": levels, "thread_count": threads, "verbose": False, "allow_writing_files": False}
        if texts:  # its default features, on one dictionary
            settings["text_features"] = texts
            settings["dictionaries"] = [{"dictionary_id": "Word", "occurrence_lower_bound": "1"}]
            settings["feature_calcers"] = ["BoW", "NaiveBayes"] if is_classifier(self) else ["BoW"]
        return settings

    def _levels(self, cells: pd.Series) -> pd.Series:
        return cells.astype(TEXT).fillna("").astype(object)  # it takes an empty cell only as a level

    def _of_few(self, cells: np.ndarray, levels: list[int]) -> np.ndarray:
        return np.where(np.equal(cells, np.array(None)), "", cells)


class _LightGBM(_Booster):
    synonyms = (("verbose", "verbosity"), ("n_jobs", "num_threads", "num_thread", "nthread", "nthreads"))

    @classmethod
    def parameter_names(cls, asked: Iterable[str] = ()) -> list[str]:
        """Most go through **kwargs, and LightGBM publishes no list. It only logs a name that it does not know."""
        from lightgbm import Dataset

        listed = super().parameter_names()
        if others := [name for name in asked if name not in listed]:
            with redirect_stdout(log := io.StringIO()):
                params = dict.fromkeys(others, "") | {"verbosity": 0}
                Dataset(np.eye(2), params=params).construct()
            unknown = re.findall(r"Unknown parameter: (\S+)", log.getvalue())
            listed += [name for name in others if name not in unknown]
        return listed

    def _settings(self, table: pd.DataFrame, threads: int) -> dict[str, Any]:
        return {"n_jobs": threads, "verbose": -1}

    def _of_few(self, cells: np.ndarray, levels: list[int]) -> np.ndarray:
        for at, known in zip(levels, self.booster_.pandas_categorical or (), strict=True):
            cells[:, at] = [known.index(level) if level in known else np.nan for level in cells[:, at]]
        return cells.astype(float)


class CatBoostPeer(_CatBoost, _BoostedClassifier):
    path = "catboost:CatBoostClassifier"


class CatBoostRegressionPeer(RegressorMixin, _CatBoost):
    path = "catboost:CatBoostRegressor"


class LightGBMPeer(_LightGBM, _BoostedClassifier):
    path = "lightgbm:LGBMClassifier"


class LightGBMRegressionPeer(RegressorMixin, _LightGBM):
    path = "lightgbm:LGBMRegressor"
