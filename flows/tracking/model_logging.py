"""A model file as an MLflow model, with a signature, an input example, and no pickle."""

import hashlib
import re
import warnings
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path

from mlflow.entities import LoggedModelOutput
from mlflow.models import Model as MlflowModel
from mlflow.models import ModelSignature
from mlflow.pyfunc import save_model
from mlflow.types.schema import AnyType, ColSpec, ParamSchema, ParamSpec, Schema

import nikcore
from nikcore.methods import METHODS

from ..data.embeddings.pins import PIXELS
from ..models.model import Model
from ..models.predictor import PREDICTION, PROBABILITY
from ..models.requests import example_request
from ..settings.yaml_files import SHIPPED
from ..system.leftovers import scratch_folder
from .tracker import Tracker

_NEEDED_TO_PREDICT = (
    *("babel", "chardet", "mlflow", "numpy", "pandas", "pillow", "pyarrow", "pydantic", "pyyaml"),
    *("scikit-learn", "scipy", "threadpoolctl"),
)
_NEEDED_TO_ENCODE = ("huggingface-hub", "sentence-transformers", "torch", "transformers")
_NOT_FOR_PREDICTION = ("cli", "monitoring", "pipelines", "reports", "runtime", "studies", "tracking")


@dataclass(frozen=True)
class LoggedModel:
    model_id: str
    run_id: str
    location: str

    @property
    def uri(self) -> str:
        return f"runs:/{self.run_id}/model"


def log_model(tracker: Tracker, experiment: str, run: str, model: Model) -> LoggedModel:
    call, client = tracker.store.call, tracker.client
    created = call(client.create_logged_model, experiment, "model", run, params={"method": model.method})
    try:
        with tracker.workspace.writing(), scratch_folder() as folder:
            description = MlflowModel(created.artifact_location, run, model_id=created.model_id)
            _save(model, description, folder)
            call(client.log_model_artifacts, created.model_id, str(folder / "mlflow"))
    except BaseException:
        call(client.finalize_logged_model, created.model_id, "FAILED")
        raise
    call(client.finalize_logged_model, created.model_id, "READY")
    call(client.log_outputs, run, [LoggedModelOutput(created.model_id, step=0)])
    return LoggedModel(created.model_id, run, created.artifact_location)


def _save(model: Model, description: MlflowModel, folder: Path) -> None:
    model.save(folder / "model.nik")
    _copy_source(folder / "source")
    with warnings.catch_warnings(action="ignore"):
        save_model(
            folder / "mlflow",
            python_model=str(Path(__file__).with_name("model_code.py")),
            artifacts={"model": str(folder / "model.nik"), "source": str(folder / "source")},
            signature=_signature(model),
            input_example=example_request(model),
            pip_requirements=_requirements(model),
            mlflow_model=description,
            uv_project_path=folder,  # else the lock file of a project in the working directory would go along
        )


def _copy_source(folder: Path) -> None:
    """The model carries nik's source, since a requirement on `nik` would be looked up in a registry that lacks it.

    The two packages are renamed after their content, so that a process can hold several versions of them. Where the
    compiled module does not load, NumPy takes its place.
    """
    packages = {"nikcore": Path(nikcore.__file__).parent, "nikflows": Path(__file__).parents[1]}
    packages["nikflows/conf"] = SHIPPED
    files = {
        f"{name}/{inside.as_posix()}": path.read_bytes()
        for name, root in packages.items()
        for path in sorted(root.rglob("*"))
        if (inside := path.relative_to(root)).parts[0] not in _NOT_FOR_PREDICTION
        and path.is_file()
        and "__pycache__" not in inside.parts
    }
    digest = hashlib.sha256(b"".join(files.values())).hexdigest()[:12]
    renamed = partial(re.sub, r"\bnik(?:core|flows)\b", rf"\g<0>_{digest}")
    for name, content in files.items():
        (path := folder / renamed(name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(renamed(content.decode()).encode() if name.endswith(".py") else content)


def _requirements(model: Model) -> list[str]:
    """Without a local version, as in PyTorch's 2.9.0+cpu, which PyPI does not hold."""
    encodes = any(pin != PIXELS for pin in model.schema.encoders.values())
    method = METHODS[model.method]
    names = _NEEDED_TO_PREDICT + _NEEDED_TO_ENCODE * encodes + (method.library or "skops",) * (not method.closed_form)
    return [f"{name}=={version(name).partition('+')[0]}" for name in names]


def _signature(model: Model) -> ModelSignature:
    """Inputs are `any`, since MLflow converts a request to stricter types before nik can read it.

    It would refuse whole numbers or "" as doubles, and categories or an empty column as strings.
    """
    inputs = [ColSpec(AnyType(), name) for name in dict.fromkeys(column.source for column in model.needed_types)]
    kind = "f" if model.target.is_number else model.class_values.dtype.kind
    outputs = [ColSpec({"f": "double", "i": "long", "b": "boolean", "O": "string"}[kind], PREDICTION)]
    outputs += [ColSpec("double", PROBABILITY + model.target.classes[at]) for at in model.class_order]
    params = [ParamSpec("coverage", "double", None), ParamSpec("quantiles", "double", [], shape=(-1,))]
    return ModelSignature(Schema([*inputs]), Schema([*outputs]), ParamSchema(params))
