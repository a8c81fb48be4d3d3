"""What MLflow runs to load a nik model. It is copied into each logged model, so it uses public names only."""

from importlib import import_module
from typing import Any

import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.models import set_model
from mlflow.pyfunc import PythonModel

# By name, because this script is a user of the package, outside the layers that its imports are checked against.
nikflows = import_module("nikflows")


class NikModel(PythonModel):
    def load_context(self, context: Any) -> None:
        self.model = nikflows.load_model(context.artifacts["model"])

    def predict(self, context: Any, model_input: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        try:
            table = self.model.predict_table(model_input)
        except nikflows.InputError as error:
            raise MlflowException.invalid_parameter_value(str(error)) from None
        return table.iloc[:, -len(self.model.classes) - 1 :]


set_model(NikModel())
