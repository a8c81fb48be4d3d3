"""Training rows, wherever they are, and a model fitted on them by the pipeline's stages."""

import operator
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from importlib.metadata import version
from typing import Any

import numpy as np

from nikcore.methods import METHODS

from ...data.dataset import dataset_name
from ...data.parts import Part, RowsInMemory, Selection, TrainingRows
from ...evaluation.goal import Goal
from ...evaluation.metrics import default_metric
from ...models.model import Model
from ...runtime.tasks import run_task
from ...settings.train import TrainSettings
from ..stages import grow_network, load, standardize
from .checks import new_network, parquet_layout


@contextmanager
def load_rows(settings: TrainSettings) -> Iterator[TrainingRows]:
    name = dataset_name(settings.data)
    if settings.runner != "dask":
        yield RowsInMemory(load(name, settings.data, settings.options))
        return
    layout = parquet_layout(settings)

    from ...data.dask_parts import RowsOnDask
    from ...runtime.cluster import on_dask

    with on_dask(settings):
        yield run_task("load", name, RowsOnDask, name, layout, settings.options)


def fit_model(
    title: str,
    rows: TrainingRows,
    settings: TrainSettings,
    goal: Goal,
    selection: Selection = None,
    network: Any = None,
) -> tuple[Model, float]:
    """Standardize, then solve weights, search σ and check convergence for each layer. Also gives the seconds."""
    overview = rows.overview
    train = standardize(title, rows, selection, METHODS[settings.method].takes_frames)
    network = new_network(settings, goal.target) if network is None else network
    fitted = grow_network(title, network, train.x, train.y, **train.extras)
    info = {"data": overview.name, "rows": len(train.y), "fingerprint": overview.fingerprint, "nik": version("nik")}
    return Model(settings.method, goal, overview.schema, train.preprocessor, fitted.estimator, info), fitted.seconds


def training_score(model: Model, rows: TrainingRows) -> dict[str, float]:
    """The task's default metric on all rows, from a sum, so that no process needs all the predictions."""
    mean = float(np.divide(*rows.total(partial(_hits_or_squares, model), operator.add)))
    return {default_metric(model.target.task).train_key: mean**0.5 if model.target.is_number else mean}


def _hits_or_squares(model: Model, part: Part) -> np.ndarray:
    """Their weighted sum, and the sum of the weights."""
    predicted = model.decide(model.scores(part.features))
    weights = np.ones(len(part.y)) if part.weights is None else part.weights
    each = np.square(predicted - part.y) if model.target.is_number else predicted == part.y
    return np.array([weights @ each, weights.sum()])
