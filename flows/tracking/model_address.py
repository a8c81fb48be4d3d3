"""A model by its file or by its address in MLflow. For a file, MLflow is not imported."""

from pathlib import Path

from ..models import model


def is_address(source: str | Path) -> bool:
    return str(source).startswith(("models:/", "runs:/"))


def load_model(path: str | Path, workspace: str | Path | None = None) -> model.Model:
    """Read a model file, or the one at an MLflow address such as `models:/NAME@ALIAS`. No stored code runs.

    An address is looked up in MLFLOW_TRACKING_URI, or else in `workspace` (NIK_WORKSPACE, or ./mlruns). Raises
    InputError if the model is missing, damaged or too new, and WorkError if MLflow fails.
    """
    if not is_address(path):
        return model.load_model(path)
    from .model_lookup import look_up

    return look_up(str(path), workspace)
