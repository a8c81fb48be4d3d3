"""A model file as an MLflow model, with a signature, an input example, and no pickle."""

import shutil
import sys
import warnings
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import pandas as pd
from mlflow.entities import LoggedModelOutput
from mlflow.models import Model as MlflowModel
from mlflow.models import ModelSignature
from mlflow.pyfunc import save_model
from mlflow.types.schema import AnyType, ColSpec, ParamSchema, ParamSpec, Schema

import nikcore

from ..data.parts import Part
from ..models.model import Model
from ..models.predictor import PREDICTION, PROBABILITY
from ..settings.yaml_files import SHIPPED
from ..system.leftovers import scratch_folder
from .tracker import Tracker

_NEEDED_TO_PREDICT = (
    *("chardet", "mlflow", "numpy", "pandas", "pyarrow", "pydantic", "pyyaml"),
    *("scikit-learn", "scipy", "threadpoolctl"),
)
_EXAMPLE_ROWS = 3


@dataclass(frozen=True)
class LoggedModel:
    model_id: str
    run_id: str
    location: str

    @property
    def uri(self) -> str:
        return f"runs:/{self.run_id}/model"


def log_model(tracker: Tracker, experiment: str, run: str, model: Model, sample: Part) -> LoggedModel:
    call, client = tracker.store.call, tracker.client
    created = call(client.create_logged_model, experiment, "model", run, params={"method": model.method})
    try:
        with tracker.workspace.writing(), scratch_folder() as folder:
            description = MlflowModel(created.artifact_location, run, model_id=created.model_id)
            _save(model, sample.features, description, folder)
            call(client.log_model_artifacts, created.model_id, str(folder / "mlflow"))
    except BaseException:
        call(client.finalize_logged_model, created.model_id, "FAILED")
        raise
    call(client.finalize_logged_model, created.model_id, "READY")
    call(client.log_outputs, run, [LoggedModelOutput(created.model_id, step=0)])
    return LoggedModel(created.model_id, run, created.artifact_location)


def _save(model: Model, features: pd.DataFrame, description: MlflowModel, folder: Path) -> None:
    model.save(folder / "model.nik")
    # The model carries nik's source. A requirement on `nik` would be looked up in a registry that does not hold it.
    packages = {"nikcore": Path(nikcore.__file__).parent, "nikflows": Path(__file__).parents[1]}
    packages["nikflows/conf"] = SHIPPED
    this_machines = shutil.ignore_patterns("__pycache__", "*.so")
    for name, source in packages.items():
        shutil.copytree(source, folder / name, ignore=this_machines, dirs_exist_ok=True)
    search_path = list(sys.path)
    try:
        with warnings.catch_warnings(action="ignore"):
            save_model(
                folder / "mlflow",
                python_model=str(Path(__file__).with_name("model_code.py")),
                artifacts={"model": str(folder / "model.nik")},
                code_paths=[str(folder / "nikcore"), str(folder / "nikflows")],
                signature=_signature(model),
                input_example=_example(model, features),
                pip_requirements=[f"{name}=={version(name)}" for name in _NEEDED_TO_PREDICT],
                mlflow_model=description,
            )
    finally:
        sys.path = search_path  # MLflow tries the model out, and leaves the copied source first on the path


def _signature(model: Model) -> ModelSignature:
    """Inputs are `any`, since MLflow converts a request to stricter types before nik can read it.

    It would refuse whole numbers or "" as doubles, and categories or an empty column as strings.
    """
    inputs = [ColSpec(AnyType(), name) for name in dict.fromkeys(column.source for column in model.needed_types)]
    kind = "f" if model.target.is_number else model.class_values.dtype.kind
    outputs = [ColSpec({"f": "double", "i": "long", "b": "boolean", "O": "string"}[kind], PREDICTION)]
    outputs += [ColSpec("double", PROBABILITY + model.target.classes[at]) for at in model.class_order]
    return ModelSignature(Schema([*inputs]), Schema([*outputs]), ParamSchema([ParamSpec("coverage", "double", None)]))


def _example(model: Model, features: pd.DataFrame) -> pd.DataFrame:
    needed = features[model.features]
    example = needed.iloc[needed.isna().sum(axis=1).to_numpy().argsort(kind="stable")[:_EXAMPLE_ROWS]]
    plain = {
        name: cells
        if cells.dtype.kind == "f"
        else (cells.astype("str") if cells.dtype.kind == "M" else cells).astype(object)
        for name, cells in example.items()
    }
    columns = {
        name: cells if cells.dtype.kind == "f" else cells.where(cells.notna(), None) for name, cells in plain.items()
    }
    for source in dict.fromkeys(column.source for column in model.needed_types if column.item_of):
        items = [column.name for column in model.schema.features if column.source == source]
        columns = {name: cells for name, cells in columns.items() if name not in items}
        columns[source] = features.loc[example.index, items].apply(lambda row: str(row.tolist()), axis=1)
    return pd.DataFrame(columns).reset_index(drop=True)
