"""What MLflow runs to load a nik model. It is copied into each logged model, so it uses public names only."""

from importlib import import_module
from typing import Any

import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.models import set_model
from mlflow.pyfunc import PythonModel
from mlflow.types.schema import AnyType, Schema

# By name, because this script is a user of the package, outside the layers that its imports are checked against.
nikflows = import_module("nikflows")


class NikModel(PythonModel):
    def load_context(self, context: Any) -> None:
        self.model = nikflows.load_model(context.artifacts["model"])
        _read_csv_as_text()

    def predict(self, context: Any, model_input: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        if len(model_input) == 1 and all(isinstance(cell, list) for cell in model_input.iloc[0]):
            model_input = pd.DataFrame(model_input.iloc[0].to_dict())  # MLflow takes columns of text for one row
        try:
            table = self.model.predict_table(model_input, coverage=(params or {}).get("coverage"))
        except nikflows.InputError as error:
            raise MlflowException.invalid_parameter_value(str(error)) from None
        return table.loc[:, "prediction":]


def _read_csv_as_text() -> None:
    """MLflow's server reads a text/csv request with the signature's pandas types, and raises if a column is `any`.

    It has no setting for this, and no other type takes every ordinary frame. Only that error is replaced.
    """
    strict = getattr(Schema.pandas_types, "__wrapped__", Schema.pandas_types)

    def pandas_types(schema: Any) -> list[Any]:
        if schema.inputs and all(isinstance(column.type, AnyType) for column in schema.inputs):
            return [object] * len(schema.inputs)
        return list(strict(schema))

    pandas_types.__wrapped__ = strict  # type: ignore[attr-defined]
    Schema.pandas_types = pandas_types  # type: ignore[assignment]


set_model(NikModel())
