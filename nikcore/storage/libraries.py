"""Other libraries' models as bytes that hold no pickle: skops for scikit-learn, and each booster's own format."""

import copy
import io
import json
import re
import zipfile
from collections.abc import Iterator
from pkgutil import resolve_name
from typing import Any

from .bounds import check_lightgbm

_TRUSTED = re.compile(
    r"builtins\.(dict|list|tuple|str|int|float|bool|NoneType)|numpy\.(ndarray|bool|(float|u?int)(32|64))"
    r"|sklearn\.(linear_model\._logistic\.LogisticRegression|linear_model\._ridge\.Ridge|svm\._classes\.SVC"
    r"|calibration\.(CalibratedClassifierCV|_CalibratedClassifier|_SigmoidCalibration)"
    r"|(ensemble\._forest\.RandomForest|tree\._classes\.DecisionTree)(Classifier|Regressor)|tree\._tree\.Tree"
    r"|ensemble\._hist_gradient_boosting\.(gradient_boosting\.HistGradientBoosting(Classifier|Regressor)"
    r"|binning\._BinMapper|predictor\.TreePredictor)|_loss\.(link|loss|_loss)\.\w+"
    r"|neural_network\._multilayer_perceptron\.MLP(Classifier|Regressor)|preprocessing\._label\.Label\w+er)"
)
"""The only types that are built from a file. skops by itself would also trust every other estimator."""

_ONLY_FOR_FITTING = (
    *("_sample_weight", "oob_decision_function_", "oob_prediction_"),  # these have a value for each training row
    *("_optimizer", "_best_coefs", "_best_intercepts", "_random_state", "_feature_subsample_rng", "_scorer"),
)
_MISSING = "it holds a model of {0}, which is not installed. Install it with: pip install 'nik[peers]'"


class MissingLibraryError(Exception):
    """The file is sound, and needs an extra."""


def library_of(value: Any) -> str | None:
    library = type(value).__module__.partition(".")[0]
    return library if library in ("sklearn", "catboost", "lightgbm") else None


def dump(model: Any) -> bytes:
    """Raises TypeError if it has a part that `load` would refuse."""
    if library_of(model) == "catboost":
        return bytes(model.__getstate__()["__model"])  # its public `save_model` writes the same bytes to a path
    if library_of(model) == "lightgbm":
        if "\nis_linear=1" in (text := model.model_to_string()):
            raise TypeError("a model file cannot hold a linear tree")
        return str(text).encode()
    from skops.io import dumps

    model = copy.copy(model)
    for name in _ONLY_FOR_FITTING:
        vars(model).pop(name, None)
    if not isinstance(getattr(model, "random_state", 0), int):
        model.random_state = None
    _trusted_types(content := dumps(model))
    return bytes(content)


def load(library: str, kind: str, content: bytes) -> Any:
    """`kind` is the name of the model's class."""
    if library == "sklearn":
        from skops.io import loads

        return loads(content, trusted=_trusted_types(content))
    try:
        if library == "catboost":
            task = {"CatBoostClassifier": "Classifier", "CatBoostRegressor": "Regressor"}[kind]
            return resolve_name(f"catboost:CatBoost{task}")().load_model(blob=content)
        check_lightgbm(text := content.decode())
        # With the sizes it parses trees on several threads, where an error ends the process.
        return resolve_name("lightgbm:Booster")(model_str=re.sub(r"(?m)^tree_sizes=.*\n", "", text))
    except ImportError as error:
        raise MissingLibraryError(_MISSING.format(library)) from error
    except Exception as error:  # each library has an error class of its own
        raise ValueError(str(error)) from error


def _trusted_types(content: bytes) -> list[str]:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > len(content):
            raise ValueError("its estimator unpacks to more than its size")
        types = sorted(set(_types_in(json.loads(archive.read("schema.json")))))
    if others := [name for name in types if not _TRUSTED.fullmatch(name)]:
        raise TypeError(f"a model file cannot hold a {others[0]}")
    return types


def _types_in(node: Any) -> Iterator[str]:
    if isinstance(node, dict) and "__class__" in node:
        yield f"{node['__module__']}.{node['__class__']}"
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        yield from _types_in(child)
