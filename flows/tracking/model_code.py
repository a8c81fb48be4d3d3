"""What MLflow runs to load a nik model. It is copied into each logged model, beside a copy of nik's source.

The copy's packages have names of their own, so that they hide neither the installed nik nor another model's copy.
"""

import sys
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any

import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.models import set_model
from mlflow.pyfunc import PythonModel

_SERVER = "mlflow.pyfunc.scoring_server"


class NikModel(PythonModel):
    def load_context(self, context: Any) -> None:
        core, flows = sorted(Path(context.artifacts["source"]).iterdir())
        for package in (core, flows):
            _import_folder(package)
        self.requests = import_module(f"{flows.name}.models.requests")
        self.model = self.requests.load_model(context.artifacts["model"])
        if f"{_SERVER}.app" in sys.modules:
            _keep_cells_as_sent(sys.modules[_SERVER], self.requests)

    def predict(self, context: Any, model_input: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        try:
            return self.requests.answer(self.model, model_input, **params or {})
        except self.requests.InputError as error:
            raise MlflowException.invalid_parameter_value(str(error)) from None


def _import_folder(package: Path) -> None:
    if package.name in sys.modules:  # the same model again, whose earlier download may be gone
        for name, module in list(sys.modules.items()):
            if name.partition(".")[0] == package.name and hasattr(module, "__path__"):
                module.__path__ = [str(package.parent.joinpath(*name.split(".")))]
        return
    spec: Any = spec_from_file_location(package.name, package / "__init__.py")
    sys.modules[package.name] = module_from_spec(spec)
    spec.loader.exec_module(sys.modules[package.name])


def _keep_cells_as_sent(server: Any, requests: Any) -> None:
    """Only in the process of `mlflow models serve`, which exists for this model alone.

    Its own parsers take the levels NA and None for empty cells, round long codes beside a null, and refuse CSV for
    columns of the type `any`. It has no setting for these.
    """
    parse_json = server.infer_and_parse_data

    def parse_csv(csv_input: Any, schema: Any = None) -> Any:
        try:
            return requests.csv_cells(csv_input)
        except requests.InputError as error:
            raise MlflowException.invalid_parameter_value(str(error)) from None

    server.parse_csv_input = parse_csv
    server.infer_and_parse_data = lambda data, schema=None: parse_json(requests.long_codes_as_text(data), schema)


set_model(NikModel())
